"""Episodes: the runs of periods that hold harm, in all the rows or in one segment."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from leery.estimation import Counts, Limit, Performance, State
from leery.estimation.series import Series
from leery.explaining import Cause, Explanation, causes_of
from leery.metrics import Figure
from leery.periods import Slot, Tally
from leery.repairing import Remedies
from leery.trending.records import Judged


@dataclass(frozen=True, kw_only=True)
class Episode:
    """A run of periods that holds harm. Periods are given by their positions.

    It goes on through those that cannot be judged, and those that are more than half the margin down, since many of
    them are spared only by chance. At its ends it keeps only those that are nearer to the harm than to the reference.

    Attributes:
        segment: the name of the one that it is confined to, or None for all rows.
        harmed: those from `first` to `last` that are at risk or hurt.
        awaits_labels: whether only labels could show that it has ended, and too few have come since.
        state: `hurt` if any is.
        limit: the one that most of the hurt ones have passed, or else of those at risk.
        figure: that limit's, on all the episode's `rows` if they all have labels, and else the mean of its periods'.
            It is furthest off in the period `worst`.
        gravity: what episodes are ranked by: rows times the square of their fall, as in a chi-squared statistic.
        causes: parts of its fall in accuracy, the largest first. There are none unless labels show that fall.
        explanation: for the few episodes of all rows that the summary tells of, if they have labels.
        remedies: for the one that the advice is about, if it is hurt.
    """

    segment: str | None
    first: int
    last: int
    start: datetime | None
    end: datetime | None
    harmed: tuple[int, ...]
    awaits_labels: bool
    rows: int
    labelled_rows: int
    state: State
    limit: Limit
    figure: Figure
    worst: int
    gravity: float
    causes: tuple[Cause, ...]
    explanation: Explanation | None = None
    remedies: Remedies | None = None

    @property
    def span(self) -> range:
        return range(self.first, self.last + 1)

    def share_in(self, *others: "Episode") -> float:
        """Of its harmed periods, those that lie in any of the others."""
        return sum(any(at in other.span for other in others) for at in self.harmed) / len(self.harmed)


def episodes_in(
    judged: Mapping[int, Judged],
    performances: Sequence[Performance],
    main: Limit,
    slots: Sequence[Slot],
    tally: Tally | None,
    segment: str | None = None,
) -> Iterator[Episode]:
    """Of the periods, or of one segment's parts of them, by position. Causes take the `tally` that they came from."""
    runs = list(_runs(judged, performances, main))
    awaited = next((each.awaits_labels for each in reversed(list(judged.values())) if each.state != "unknown"), False)
    for run in runs:
        harmed = {at: judged[at].judgement for at in run if judged[at].harmed}
        gravest = {at: each for at, each in harmed.items() if each.state == "hurt"} or harmed
        ((limit, _),) = Counter(each.limit or main for each in gravest.values()).most_common(1)
        worst = max((at for at in gravest if gravest[at].limit == limit), key=lambda at: harmed[at].fall or 0)
        ends = run if limit == main else list(harmed)  # the others are down by the main limit's measure alone
        span = slice(ends[0], ends[-1] + 1)
        series, parts = Series(performances[span], limit), [judged[at] for at in judged if ends[0] <= at <= ends[-1]]
        rows, labelled = sum(each.rows for each in parts), sum(each.labelled_rows for each in parts)
        if tally and labelled == rows and len(parts) > 1:  # only a mean over rows is the mean of its periods' figures
            figure = tally.estimator.assess([counts_in(tally, slots[span])])[0].reading(limit)[0]
        else:
            figure = series.figure(series.stretch(0, len(series.periods)))
        fall = 0.0 if figure.value is None else max(limit.fall(figure.value), 0.0)
        told = tally if tally and labelled and tally.estimator.task.kind == "classification" else None
        causes = causes_of(told.estimator, counts_in(told, slots[span])) if told else ()
        yield Episode(
            segment=segment,
            first=ends[0],
            last=ends[-1],
            start=slots[ends[0]].start,
            end=slots[ends[-1]].end,
            harmed=tuple(harmed),
            awaits_labels=awaited and run is runs[-1],
            rows=rows,
            labelled_rows=labelled,
            state=harmed[worst].state,
            limit=limit,
            figure=figure,
            worst=worst,
            gravity=rows * limit.rows / main.rows * fall**2,
            causes=tuple(cause for cause in causes if cause.part is not None),
        )


def counts_in(tally: Tally, slots: Sequence[Slot]) -> Counts:
    return Counts.total([tally.counts[slot.number] for slot in slots if slot.number in tally.counts])


def _runs(judged: Mapping[int, Judged], performances: Sequence[Performance], main: Limit) -> Iterator[list[int]]:
    def fall(at: int) -> float:
        return judged[at].judgement.fall or 0

    def kind(at: int) -> tuple[bool, bool]:
        return judged[at].harmed or fall(at) > main.margin / 2, performances[at].mislabelled

    known = (at for at, each in judged.items() if each.state != "unknown" and not each.awaits_labels)
    for _, group in groupby(known, kind):
        run = list(group)
        if harmed := [at for at in run if judged[at].harmed]:
            first = min([harmed[0], *(at for at in run if fall(at) > fall(harmed[0]) / 2)])
            last = max([harmed[-1], *(at for at in run if fall(at) > fall(harmed[-1]) / 2)])
            yield [at for at in run if first <= at <= last]
