"""The sentences of a monitor's state, and of its events and episodes."""

from typing import Any

from leery.estimation import Judgement
from leery.metrics import METRICS
from leery.monitoring.episodes.events import Episode, Event, Movement, Reason
from leery.report.estimate.sentences import subject
from leery.report.numbers import about, amount, figure
from leery.report.sentences import words_of

_LONGEST_NAME = 120
_CAUSES = {
    "few_rows": "Too few rows have been watched to tell.",
    "unlabelled_reference": "The outputs have changed. Without labels in the reference, harm cannot be told.",
    "rebaselined": "The stream was accepted as the new normal.",
    "chance_conflict": "The latest labels point to harm, but they and their chances cannot both be right. "
    "Label every row that was picked, or mark the labels as not drawn at random.",
}
_MIXES = {"classes": "predicted classes", "tags": "tags"}
_MEASURES = {
    "spread": "The logits' spread is",
    "predictions": "The mean prediction is",
    "intervals": "The intervals' mean width is",
    "tag_count": "The expected number of tags is",
}
_UNJUDGED = {
    "steady": "The outputs are like the reference's.",
    "changed": "The outputs have changed, with no sign of harm so far.",
}


@words_of.register
def _(reason: Reason) -> dict[str, Any]:
    return {"text": _why(reason)}


@words_of.register
def _(episode: Episode) -> dict[str, Any]:
    return {"detail": _detail(episode)}


@words_of.register
def _(event: Event) -> dict[str, Any]:
    if event.ended is None:
        return {"detail": _detail(event)}
    return {"detail": event.ended.text + ("" if event.ended.cause else f" While it lasted: {_detail(event)}")}


def _detail(told: Event | Episode) -> str:
    return " ".join(([told.reason.text] if told.reason else []) + ([_moved(told.movement)] if told.movement else []))


def _why(reason: Reason) -> str:
    state, judgement = reason.state, reason.judgement
    if judgement is None:
        return _CAUSES.get(reason.cause or "") or _UNJUDGED.get(state, "")
    shown, labels = _figure(judgement), judgement.labelled_rows
    if reason.cause == "corrected":
        return f"Labels that showed harm have been corrected: {shown}."
    if state == "unknown":
        return f"The labels point to harm, and are too few to be sure: {shown}." if labels else f"No telling: {shown}."
    if state == "at_risk":
        slight = judgement.limit and judgement.fall is not None and judgement.fall <= judgement.limit.margin
        return f"The outputs point to harm: {shown}." + bool(slight) * " Outputs tend to show only part of a fall."
    if labels:
        return (
            f"{labels:,} label{'s show' if labels > 1 else ' shows'} {'' if state == 'hurt' else 'no '}harm: {shown}."
        )
    return f"The outputs {'show' if state == 'steady' else 'have changed, with'} no sign of harm: {shown}."


def _figure(judgement: Judgement) -> str:
    if (limit := judgement.limit) is None:
        return "the metric is undefined on the reference"
    if judgement.figure.value is None and METRICS[limit.metric].needs_labels:
        return f"outputs alone cannot tell {subject(limit)}, which takes labels"
    if judgement.figure.value is None:
        return f"{subject(limit)} is undefined on the latest {judgement.rows:,} rows"
    return (
        f"{subject(limit)} is {about(limit.metric, judgement.figure)} over {judgement.rows:,} rows, "
        f"against {figure(limit.metric, limit.usual)} in the reference"
    ) + (", and twice the errors is the limit" if judgement.harmed and limit.kind == "errors" else "")


def _moved(movement: Movement) -> str:
    rows, direction = movement.rows, movement.direction
    over = f"over {'' if movement.whole else 'the latest '}{rows:,} rows" if rows > 1 else "in one row"
    signal, classes, confidence = movement.signal, _classes(movement), _confidence(movement)
    if signal in _MIXES:
        caveat = " These rows are too few to rule out other changes." if movement.early else ""
        return f"The mix of {_MIXES[signal]} changed {over}: {classes}; {confidence}.{caveat}"
    clauses = "; ".join(filter(None, [confidence, classes]))
    if movement.measure is None:
        return f"Confidence is {direction} {over}: {clauses}."
    clauses = f"; {clauses}" if clauses else ""
    if signal == "embeddings":
        far, usually = movement.measure
        return (
            f"The embeddings are unfamiliar {over}: {far:.1%} lie as far out as the furthest {usually:.1%} "
            f"of the reference{clauses}."
        )
    seen, usual = map(amount, movement.measure) if movement.confidence is None else _told_apart("f", *movement.measure)
    return f"{_MEASURES[signal]} {direction} {over}: {seen}, against {usual} in the reference{clauses}."


def _confidence(movement: Movement) -> str:
    """The mean beside the reference's. It may go against the direction, which comes from ranks within classes."""
    mean, for_classes, overall = movement.confidence, movement.confidence_for_classes, movement.reference_confidence
    if mean is None or for_classes is None or overall is None:
        return ""
    seen, usual, overall_text = _told_apart("%", mean, for_classes, overall)
    tags = movement.task == "multilabel"
    clause = f"mean confidence{' in the least sure tag' * tags} is {seen}, against {overall_text} in the reference"
    if abs(for_classes - overall) >= 0.01:
        clause += f" ({usual} for the same mix of {'tags' if tags else 'classes'})"
    if movement.signal == "confidence" and (mean > overall) != (up := movement.direction == "up"):
        kin = "tags" if tags else "class"
        return f"rows are {'more' if up else 'less'} sure than is usual for their {kin}, though {clause}"
    return clause


def _classes(movement: Movement) -> str:
    tags = movement.task == "multilabel"
    noun, other = ("likeliest tag", "no tag") if tags else ("class", "classes new to the reference")
    return ", ".join(
        ("{} from {:.1%} to {:.1%}" if place else "{} went from {:.1%} to {:.1%} of rows").format(
            other if moved.name is None else f"{noun} {_shortened(moved.name)!r}",
            moved.before,
            moved.now,
        )
        for place, moved in enumerate(movement.classes)
    )


def _told_apart(style: str, first: float, second: float, *others: float) -> list[str]:
    """Figures with as many places as it takes to tell the first two apart, and the first from 1.

    >>> _told_apart("%", 0.5, 0.9), _told_apart("%", 0.9931, 0.9934), _told_apart("%", 0.9998, 0.9)
    (['50.0%', '90.0%'], ['99.31%', '99.34%'], ['99.98%', '90.00%'])
    """
    places = max(
        next((n for n in range(1, 5) if f"{first:.{n}{style}}" != f"{other:.{n}{style}}"), 1) for other in (second, 1)
    )
    return [f"{each:.{places}{style}}" for each in (first, second, *others)]


def _shortened(name: str) -> str:
    """Cut in the middle, since long names tend to share their beginnings."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[-half:]}"
