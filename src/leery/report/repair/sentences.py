"""Gives a replayed repair its sentences."""

from collections.abc import Iterator
from typing import Any

from leery.errors import listing
from leery.metrics import METRICS
from leery.repairing import Effect, RepairRecord
from leery.repairing.records import Coverage
from leery.report.numbers import amount, figure, percent
from leery.report.sentences import words_of

TONES = {"helps": "steady", "partly": "at_risk", "retrain": "hurt", "not_needed": "steady", "unknown": "unknown"}
_USE = "Use the file that `--save` writes, keep it learning with `Repair.update`, and monitor the raw outputs."
_ADVICE = {
    "helps": _USE,
    "partly": f"Retrain on recent rows, and use the repair until then. {_USE}",
    "retrain": "Retrain on recent rows.",
    "not_needed": "Nothing for now. Run this again if `leery trend` says that the model is hurt.",
    "unknown": "Label more rows, in more than one period, and run this again. `leery sample` picks them.",
}
_NOTABLE = 0.01  # share of rows of a new class


def gained(metric: str, effect: Effect, unit: str = " points") -> str:
    """With its range, unless no decision was changed."""
    value, low, high = effect.gain.value, effect.gain.low, effect.gain.high
    if low == high:
        return "none"
    if METRICS[metric].percent:
        return f"{100 * value:+.1f}{unit} ({100 * low:+.1f} to {100 * high:+.1f})"
    signed = ["+" * (each >= 0) + figure(metric, each) for each in (value, low, high)]
    return "{} ({} to {})".format(*signed)


@words_of.register
def _(record: RepairRecord) -> dict[str, Any]:
    advice = _ADVICE[record.verdict]
    if record.verdict == "retrain" and record.task == "classification":
        advice += " Until then, `leery guard` can hold back the least sure."
    return {"headline": _headline(record), "summary": list(_summary(record)), "advice": advice}


def _headline(record: RepairRecord) -> str:
    if record.recent is None or record.verdict == "unknown":
        return "The labels cannot tell yet whether a repair helps."
    raw, repaired = figure(record.metric, record.recent.raw), figure(record.metric, record.recent.repaired)
    lately = f"lately it took {METRICS[record.metric].title} from {raw} to {repaired}"
    return {
        "helps": f"Repair helps: {lately}.",
        "partly": f"Repair wins back part of the loss: {lately}.",
        "retrain": "Repair will not help here: retrain.",
        "not_needed": "There is no harm to repair, and no clear gain from trying.",
    }[record.verdict]


def _summary(record: RepairRecord) -> Iterator[str]:
    metric, count, unit = record.metric, record.recent_periods, record.unit
    if record.recent and count < len(record.periods):
        yield f"In the last {f'{count:,} {unit}s' if count > 1 else unit}, {_told(record, record.recent)}."
    if record.effect:
        yield f"Over the whole log, {_told(record, record.effect)}."
    if record.reference is not None:
        yield f"On the reference it is {figure(metric, record.reference)}, without repair."
    if (share := record.new_class_share) >= _NOTABLE:
        yield f"{percent(share)} of recent rows are of classes that the model lacks. Only retraining can mend those."
    outputs = "predictions" if record.task == "regression" else "probabilities"
    if record.active:
        tags = f" for {listing(tag.name for tag in record.tags if tag.active)}" if record.tags else ""
        signals = " and ".join(record.signals).replace(" and ", ", ", len(record.signals) - 2)
        yield f"The repair now corrects {outputs}{tags}, from each row's {signals}."
    else:
        yield f"The repair now leaves {outputs} as they are, since no labels show that it could do better."
    if record.interval:
        yield _held(record.interval)
    if record.threshold is not None:
        yield f"It decides on the positive class above a probability of {record.threshold:.3g}."


def _held(interval: Coverage) -> str:
    said = f"Its {interval.aim:.0%} interval held {percent(interval.held)} of the labels, at a mean width of "
    fixed = f" One that was fixed on the reference would have held {percent(interval.fixed)}."
    return f"{said}{amount(interval.width)}.{fixed * (interval.fixed is not None)}"


def _told(record: RepairRecord, effect: Effect) -> str:
    metric, answer = record.metric, "prediction" if record.task == "regression" else "decision"
    was, labels = f"{METRICS[metric].title} was {figure(metric, effect.raw)}", f"on {effect.labels:,} labels"
    if effect.gain.low == effect.gain.high:
        return f"no {answer} was changed, and {was}, {labels}"
    return (
        f"{was} without repair and {figure(metric, effect.repaired)} with it: a gain of {gained(metric, effect)}, "
        f"{labels} that it had not yet seen"
    )
