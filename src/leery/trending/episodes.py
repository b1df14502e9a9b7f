"""Episodes: the runs of periods that hold harm, each with its dates and its size."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from statistics import fmean

from leery.estimation import Limit, State
from leery.trending.records import Period


@dataclass(frozen=True, kw_only=True)
class Episode:
    """A run of periods that holds harm. Periods are given by their positions.

    It goes on through those that cannot be judged, and those that are more than half the margin down, since many of
    them are spared only by chance.

    Attributes:
        harmed: those from `first` to `last` that are at risk or hurt. They have so many `rows`.
        state: `hurt` if any is.
        limit: the one that most of the hurt ones have passed, or else of those at risk.
        value: that limit's figure, averaged over the rows of the periods that have passed it. It is lowest in `worst`.
    """

    first: int
    last: int
    start: datetime | None
    end: datetime | None
    harmed: tuple[int, ...]
    rows: int
    state: State
    limit: Limit
    value: float
    worst: int


def episodes_in(periods: Sequence[Period], main: Limit) -> Iterator[Episode]:
    def is_down(at: int) -> bool:
        return periods[at].harmed or (periods[at].judgement.fall or 0) > main.margin / 2

    judged = [at for at, period in enumerate(periods) if period.state != "unknown"]
    for run in (list(run) for _, run in groupby(judged, is_down)):
        if harmed := {at: periods[at].judgement for at in run if periods[at].harmed}:
            gravest = {at: each for at, each in harmed.items() if each.state == "hurt"} or harmed
            ((limit, _),) = Counter(each.limit or main for each in gravest.values()).most_common(1)
            values = {at: each.figure.value or 0.0 for at, each in harmed.items() if each.limit == limit}
            worst = max((at for at in values if at in gravest), key=lambda at: harmed[at].fall or 0)
            yield Episode(
                first=run[0],
                last=run[-1],
                start=periods[run[0]].start,
                end=periods[run[-1]].end,
                harmed=tuple(harmed),
                rows=sum(periods[at].rows for at in harmed),
                state=periods[worst].state,
                limit=limit,
                value=fmean(values.values(), [periods[at].rows for at in values]),
                worst=worst,
            )
