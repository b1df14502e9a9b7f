"""How one model stands, in a few words: what the overview shows of it, and what a notice tells."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import Literal, Self

from leery.estimation import HARMED, State
from leery.report.estimate.sentences import subject
from leery.report.trend.episodes import account
from leery.report.trend.wording import PeriodNames, counted, listed
from leery.stats.arrays import Range
from leery.trending import Trend

_WORST_FIRST = ("hurt", "at_risk", "failed", "segment", "silent", "unknown", "changed", "steady")
_MOST_DRAWN = 120  # periods, which have two pixels each on a phone


@dataclass(frozen=True)
class Spark:
    """A small chart: a metric's value and the state in each period, beside its `usual` value and its `floor`.

    Attributes:
        ranges: one for each value, if they are known.
        title: what the values are, if the metric's own title would not say it.
    """

    metric: str
    values: tuple[float | None, ...]
    states: tuple[State, ...]
    usual: float | None
    floor: float | None
    ranges: tuple[Range | None, ...] = ()
    title: str = ""


@dataclass(frozen=True, kw_only=True)
class Standing:
    """One model's present state. Any of its words may quote the data, except the `name` and the `command`.

    Attributes:
        since: when that state began, as it would follow the word "since".
        where: the segments or slices that the harm is in.
        command: one that follows the `advice`, ready to copy.
        silence: a sentence, if the log has gone silent. The state is then as of its last rows.
        harmed_segment: whether labels show harm in some segment, whatever the state of all rows is.
        labelled: whether its source of labels gives any, if it has one.
        incomplete: whether some of its log is still being written, and was left out.
        link: to the model's own page.
    """

    name: str
    state: State | Literal["failed"]
    headline: str
    since: str = ""
    where: str = ""
    advice: str = ""
    command: str = ""
    silence: str = ""
    harmed_segment: bool = False
    labelled: bool | None = None
    incomplete: bool = False
    link: str = ""
    spark: Spark | None = None

    @classmethod
    def failed(cls, name: str, message: str) -> Self:
        advice = "Mend that, and start leery again. Until then, nothing is being watched here."
        return cls(name=name, state="failed", headline=message, advice=advice)

    @classmethod
    def of(cls, name: str, trend: Trend) -> Self:
        advice, command = trend.summary.advice, ""
        if advice.endswith("`"):
            words, _, arguments = advice.removesuffix("`").rpartition(": `leery ")
            advice, command = f"{words}.", f"leery {arguments}"
        whole = next((each for each in trend.current if not each.segment and trend.harmed()), None)
        hurt = [each for each in trend.current if each.segment and each.state == "hurt"]
        first = whole.first if whole else hurt[0].first if hurt else _start_of_state(trend)
        limit, drawn = whole.limit if whole else trend.limits[0], trend.periods[-_MOST_DRAWN:]
        spans = [None if period.too_small else period.figure(limit).span for period in drawn]
        began = f" ({trend.start:%Y-%m-%d})" if trend.start and not trend.periods[first].start_row else ""
        return cls(
            name=name,
            state=trend.state,
            headline=trend.summary.headline,
            since=PeriodNames(trend).start_of(trend.periods[first]) + began,
            where=account(trend, whole).where if whole else listed(str(each.segment) for each in hurt),
            advice=advice,
            command=command,
            harmed_segment=bool(hurt),
            spark=Spark(
                metric=limit.metric,
                values=tuple(span and span.value for span in spans),
                states=tuple(period.state for period in drawn),
                usual=limit.usual,
                floor=limit.floor,
                ranges=tuple(span and (span.low, span.high) for span in spans),
                title=f"{subject(limit)} by {trend.unit}",
            ),
        )

    def silent_since(self, latest: datetime) -> Self:
        """Advice on the last rows is of no use then, unless they showed harm."""
        hours = (datetime.now(UTC) - latest) // timedelta(hours=1)
        wait = counted(hours // 24, "day") if hours >= 48 else counted(hours, "hour")
        silence = f"The log has been silent for {wait}, since {latest:%Y-%m-%d %H:%M %Z}."
        if self.state in HARMED or self.harmed_segment:
            return replace(self, silence=silence, advice=f"Check what writes the log. {self.advice}")
        return replace(self, silence=silence, advice="Check what writes the log.", command="")

    def without_labels(self) -> Self:
        headline = f"Its source of labels gives none, so only its outputs are judged. {self.headline}"
        advice = f"If labels should have come by now, check what writes them. {self.advice}"
        return replace(self, headline=headline, advice=advice, labelled=False)

    @property
    def marks(self) -> list[str]:
        """The state, and any other finding that needs a person, the worst first."""
        in_part = self.harmed_segment and self.state not in HARMED
        return sorted([self.state, *["segment"] * in_part, *["silent"] * bool(self.silence)], key=_WORST_FIRST.index)


def worst_first(standings: Iterable[Standing]) -> list[Standing]:
    return sorted(standings, key=lambda each: _WORST_FIRST.index(each.marks[0]))


def _start_of_state(trend: Trend) -> int:
    """The position from which no period has been judged otherwise."""
    state, periods = trend.state, trend.periods
    end = len(periods) - 1 if state == "unknown" else trend.now
    run = takewhile(lambda at: periods[at].state in (state, "unknown"), range(end, -1, -1))
    return min((at for at in run if periods[at].state == state), default=end)
