"""Bringing two sets of predictions onto the same classes, and joining them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from leery.errors import InputError, listing
from leery.predictions import building
from leery.predictions.classes import is_integer
from leery.predictions.labels import Labels
from leery.stats.arrays import Floats

if TYPE_CHECKING:
    from leery.predictions.rows import Predictions

_COMPLETE = ("logits", "probs")  # the kinds that list every class


def align(rows: "Predictions", reference: "Predictions") -> "Predictions":
    """See `Predictions.aligned_to`."""
    same_rule = rows.threshold == reference.threshold and rows.positive == reference.positive
    if rows.classes == reference.classes and same_rule:
        return rows

    names = _own_names(rows, reference)
    classes = _shared_classes(rows, names, reference)
    position = {name: i for i, name in enumerate(classes)}
    naming = "unordered" if reference._naming == "unordered" else "named"
    changes: dict[str, Any] = {"classes": classes, "_naming": naming}
    changes |= _shared_rule(rows, names, reference) if len(classes) == 2 else {"threshold": None, "positive": None}
    if rows._labels is not None:
        changes["_labels"] = rows._labels.spelt_as(classes, positions=names != rows.classes)

    destination = np.array([position.get(name, -1) for name in names], dtype=np.int32)
    if rows.scores is None:
        return replace(rows, **changes, predicted_index=destination[rows.predicted_index])
    scores = rows.scores if names == classes else _moved(rows.scores, destination, len(classes))
    changes |= building.decide(rows.kind, scores, classes, changes["threshold"], changes["positive"])
    changes["confidence"] = changes["confidence"].clip(0, 1)
    return replace(rows, **changes, scores=scores)


def concat(parts: Sequence["Predictions"]) -> "Predictions":
    """See `Predictions.concat`."""
    if not parts:
        raise InputError("there are no predictions to join")
    if len({part.kind for part in parts}) > 1:
        raise InputError(f"cannot join predictions of different kinds: {listing(sorted({p.kind for p in parts}))}")
    if len({part._foreign for part in parts}) > 1:
        raise InputError("cannot join a set that is declared foreign with one that is not")
    widest = parts[0]
    if widest.kind not in _COMPLETE:
        seen = tuple(dict.fromkeys(name for part in parts for name in part.classes))
        if seen != widest.classes:
            widest = replace(widest, classes=seen, **building.decision_rule(seen, None, None))
    parts = [align(part, widest) for part in parts]

    def joined(name: str) -> Any:
        return None if getattr(parts[0], name) is None else np.concatenate([getattr(p, name) for p in parts])

    columns = {name: joined(name) for name in ("scores", "confidence", "predicted_index", "_odds_against")}
    labels = times = None
    if any(part._labels is not None for part in parts):
        labels = Labels.join([p._labels or Labels(np.zeros(len(p), np.int32), ("",)) for p in parts])
    if any(part.time is not None for part in parts):
        times = np.concatenate([np.full(len(p), "NaT", "datetime64[us]") if p.time is None else p.time for p in parts])
    starts = np.cumsum([0] + [len(part) + len(part.skipped) for part in parts[:-1]])
    skipped = np.concatenate([part.skipped + start for part, start in zip(parts, starts, strict=True)])
    return replace(parts[0], **columns, _labels=labels, time=times, skipped=skipped)


def _own_names(rows: "Predictions", reference: "Predictions") -> tuple[str, ...]:
    """What the reference calls each of these rows' classes."""
    if rows.kind == "top":  # a log may spell its winners as labels are spelt
        winners = Labels(rows.predicted_index, rows.classes)
        numbered = reference.kind in _COMPLETE and all(map(is_integer, winners.used()))
        winners = winners.spelt_as(reference.classes, positions=numbered and reference._naming != "unordered")
        _refuse_other_vocabulary(winners.used(), reference.classes)
        return winners.names
    if rows._naming in ("named", "unordered") or reference.kind not in _COMPLETE:
        return rows.classes
    if len(rows.classes) != len(reference.classes):
        raise InputError(
            f"there are {len(rows.classes)} columns of scores, but the reference has {len(reference.classes)} "
            "classes; give outputs of the same model, shaped rows × classes even for one row"
        )
    lone = rows._naming == "lone"
    names = in_order_of(reference, lone=lone)
    if lone:
        refuse_labels_in_doubt(rows._labels, names, reference)
    return names


def refuse_labels_in_doubt(labels: Labels | None, pair: tuple[str, ...], reference: "Predictions") -> None:
    """Beside a lone score, 1 usually means positive; but it is a position too, and the two may disagree."""
    if labels is None or pair != reference.classes[::-1]:
        return
    if labels.spelt_as(pair, positions=True).used() != labels.spelt_as(pair, positions=False).used():
        raise InputError(
            f"the label 1 could mean {pair[1]!r}, which its one score is for, or {pair[0]!r}, the reference's second "
            "class; give the labels by name, or a label map (--label-map, or relabelled())"
        )


def in_order_of(reference: "Predictions", *, lone: bool = False) -> tuple[str, ...]:
    """The names that nameless columns take. `lone` columns were made from one, which was for the positive class."""
    if lone:
        return reference.classes if reference.positive == reference.classes[1] else reference.classes[::-1]
    if reference._naming == "unordered":
        raise InputError(
            f"its columns have no names, and the reference does not show the order of its classes "
            f"({listing(reference.classes)}); list them in the model's order with --classes"
        )
    return reference.classes


def _refuse_other_vocabulary(winners: list[str], classes: tuple[str, ...]) -> None:
    """A log may bring new classes, but numbers in the place of names, or the reverse, are the old ones in disguise."""
    here, there = set(map(is_integer, winners)), set(map(is_integer, classes))
    if len(winners) > 1 and there and here.isdisjoint(there):
        raise InputError(
            f"the classes differ from the reference's ({listing(winners)} here; {listing(classes)} there); "
            "log them in the same way, or list the names in the model's order with --classes"
        )


def _shared_classes(rows: "Predictions", names: tuple[str, ...], reference: "Predictions") -> tuple[str, ...]:
    present = names if rows.scores is not None else Labels(rows.predicted_index, names).used()
    known = set(reference.classes)
    extra = [name for name in dict.fromkeys(present) if name not in known]
    missing = sorted(known.difference(names)) if rows.kind in _COMPLETE else []
    if missing or (extra and reference.kind in _COMPLETE):
        found = [f"{listing(extra)} only here"] * bool(extra) + [f"{listing(missing)} only there"] * bool(missing)
        raise InputError(
            f"the classes differ from the reference's ({'; '.join(found)}); give outputs of the same model, "
            "with the same class names"
        )
    return (*reference.classes, *extra)


def _shared_rule(rows: "Predictions", names: tuple[str, ...], reference: "Predictions") -> building.Fields:
    if reference.positive is None:  # it knew only one of the two classes
        return building.decision_rule(tuple(dict.fromkeys(reference.classes + names))[:2], None, None)
    if rows.threshold is not None and rows.positive is not None:
        positive = names[rows.classes.index(rows.positive)]
        if (rows.threshold, positive) != (reference.threshold, reference.positive):
            theirs = "none" if reference.threshold is None else f"{reference.threshold} on {reference.positive!r}"
            raise InputError(
                f"the threshold is {rows.threshold} on {positive!r}, but the reference has {theirs}; "
                "give both the same, or set it on the reference alone"
            )
    return {"threshold": reference.threshold, "positive": reference.positive}


def _moved(scores: Floats, destination: Any, width: int) -> Floats:
    moved = np.zeros((len(scores), width), dtype=scores.dtype)
    moved[:, destination] = scores
    return moved
