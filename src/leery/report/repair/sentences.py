"""Gives a replayed repair its sentences."""

from collections.abc import Iterator
from typing import Any

from leery.metrics import METRICS
from leery.repairing import Effect, RepairRecord
from leery.report.numbers import decimal, figure, percent
from leery.report.sentences import words_of

TONES = {"helps": "steady", "partly": "at_risk", "retrain": "hurt", "not_needed": "steady", "unknown": "unknown"}
_USE = "Write it with `--save`, and keep it learning with `Repair.update`. Go on monitoring the raw outputs."
_ADVICE = {
    "helps": _USE,
    "partly": f"Retrain on recent rows, and use the repair until then. {_USE}",
    "retrain": "Retrain on recent rows. Until then, `leery guard` can hold back the least sure.",
    "not_needed": "Nothing for now. Run this again if `leery trend` says that the model is hurt.",
    "unknown": "Label more rows, in more than one period, and run this again. `leery sample` picks them.",
}
_NOTABLE = 0.01  # share of rows of a new class


def title(metric: str) -> str:
    return METRICS[metric].title if metric in METRICS else "the mean cost of a row"


def in_percent(metric: str) -> bool:
    return metric in METRICS and METRICS[metric].percent


def shown(metric: str, value: float | None) -> str:
    return figure(metric, value) if metric in METRICS else decimal(value)


def gained(metric: str, effect: Effect, unit: str = " points") -> str:
    """With its range, unless no decision was changed."""
    value, low, high = effect.gain.value, effect.gain.low, effect.gain.high
    if low == high:
        return "none"
    if in_percent(metric):
        return f"{100 * value:+.1f}{unit} ({100 * low:+.1f} to {100 * high:+.1f})"
    return f"{value:+.3f} ({low:+.3f} to {high:+.3f})"


@words_of.register
def _(record: RepairRecord) -> dict[str, Any]:
    return {"headline": _headline(record), "summary": list(_summary(record)), "advice": _ADVICE[record.verdict]}


def _headline(record: RepairRecord) -> str:
    if record.recent is None or record.verdict == "unknown":
        return "The labels cannot tell yet whether a repair helps."
    raw, repaired = shown(record.metric, record.recent.raw), shown(record.metric, record.recent.repaired)
    lately = f"lately it took {title(record.metric)} from {raw} to {repaired}"
    return {
        "helps": f"Repair helps: {lately}.",
        "partly": f"Repair wins back part of the loss: {lately}.",
        "retrain": "Repair will not help here: retrain.",
        "not_needed": "There is no harm to repair, and no clear gain from trying.",
    }[record.verdict]


def _summary(record: RepairRecord) -> Iterator[str]:
    metric, count, unit = record.metric, record.recent_periods, record.unit
    if record.recent and count < len(record.periods):
        yield f"In the last {f'{count:,} {unit}s' if count > 1 else unit}, {_told(metric, record.recent)}."
    if record.effect:
        yield f"Over the whole log, {_told(metric, record.effect)}."
    if record.reference is not None:
        yield f"On the reference it is {shown(metric, record.reference)}, without repair."
    if (share := record.new_class_share) >= _NOTABLE:
        yield f"{percent(share)} of recent rows are of classes that the model lacks. Only retraining can mend those."
    if record.active:
        yield f"The repair now corrects probabilities, from each row's {' and '.join(record.signals)}."
    else:
        yield "The repair now leaves probabilities as they are, since no labels show that it could do better."
    if record.threshold is not None:
        yield f"It decides on the positive class above a probability of {record.threshold:.3g}."


def _told(metric: str, effect: Effect) -> str:
    was, labels = f"{title(metric)} was {shown(metric, effect.raw)}", f"on {effect.labels:,} labels"
    if effect.gain.low == effect.gain.high:
        return f"no decision was changed, and {was}, {labels}"
    return (
        f"{was} without repair and {shown(metric, effect.repaired)} with it: a gain of {gained(metric, effect)}, "
        f"{labels} that it had not yet seen"
    )
