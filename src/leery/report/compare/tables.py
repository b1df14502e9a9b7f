"""The breakdowns of a comparison, as the terminal and the page show them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from leery.comparing import Comparison, Part
from leery.metrics import METRICS
from leery.report.compare.sentences import kind_of, measure_of, unit_of


class Breakdown(NamedTuple):
    """`metric` is None where the differences are in rows, and `measure` says what they are in."""

    heading: str
    parts: Sequence[Part]
    metric: str | None
    measure: str


def breakdowns(match: Comparison) -> list[Breakdown]:
    """Those that labels say something about. Classes and segments come worst first, and periods latest first."""
    upwards = 1 if METRICS[match.metric].higher_is_better else -1
    measure = f"{measure_of(match.metric)}{unit_of(match.metric).replace(' ', ', ')}"
    found = [Breakdown(kind_of(match), _shown(match.classes), None, "rows right")]
    for column, parts in match.segments.items():
        worst = sorted(_shown(parts), key=lambda each: (not each.much_worse, upwards * (each.difference.value or 0)))
        found.append(Breakdown(column, _shown(parts) if column == "prediction" else worst, match.metric, measure))
    found.append(Breakdown("period", _shown(match.periods[::-1]), match.metric, measure))
    return [each for each in found if any(part.difference.value for part in each.parts)]


def _shown(parts: Sequence[Part]) -> list[Part]:
    """Without the values that are mere guesses from the outputs."""
    return [
        replace(part, difference=replace(found, value=None))
        if (found := part.difference).basis == "outputs" and found.low != found.high
        else part
        for part in parts
    ]
