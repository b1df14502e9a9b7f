"""Bringing two sets of predictions onto the same classes, and joining them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leery.errors import InputError, listing
from leery.labels import Labels, tags
from leery.labels.classes import is_integer
from leery.predictions.columns import Columns
from leery.predictions.deciding import decide, tags_given
from leery.predictions.spec import TASKS, USUAL_THRESHOLD, Naming, Spec, checked_rule
from leery.stats.arrays import Floats, Ints


def align(spec: Spec, columns: Columns, reference: Spec) -> tuple[Spec, Columns]:
    """See `Predictions.aligned_to`."""
    if TASKS.get(spec.kind) != TASKS.get(reference.kind):
        raise InputError(
            f"these are the outputs of {spec.task.noun}, and the reference's are those of {reference.task.noun}; give "
            "outputs of the same model, and read them with like=reference"
        )
    if spec.kind == "tags":
        return _align_tags(spec, columns, reference)
    if (spec.classes, spec.threshold, spec.positive) == (reference.classes, reference.threshold, reference.positive):
        return spec, columns

    names = _own_names(spec, columns, reference)
    classes = _shared_classes(spec, columns, names, reference)
    threshold, positive = _shared_rule(spec, names, reference) if len(classes) == 2 else (None, None)
    naming: Naming = "unordered" if reference.naming == "unordered" else "named"
    decided = spec.decided and threshold == spec.threshold  # a threshold from the reference decides anew
    aligned = replace(spec, classes=classes, naming=naming, threshold=threshold, positive=positive, decided=decided)
    if columns.labels is not None:
        columns = replace(columns, labels=columns.labels.spelt_as(classes, positions=names != spec.classes))

    position = {name: i for i, name in enumerate(classes)}
    destination = np.array([position.get(name, -1) for name in names], dtype=np.int32)
    if columns.scores is None:
        return aligned, replace(columns, predicted_index=destination[columns.outputs])
    scores = columns.scores if names == classes else _moved(columns.scores, destination, len(classes))
    index, confidence, odds = decide(aligned, scores, destination[columns.outputs] if decided else None)
    return aligned, replace(columns, scores=scores, predicted_index=index, confidence=confidence, odds_against=odds)


def _align_tags(spec: Spec, columns: Columns, reference: Spec) -> tuple[Spec, Columns]:
    """Thresholds that were left at 0.5 give way to the reference's."""
    if (spec.classes, spec.thresholds) == (reference.classes, reference.thresholds):
        return spec, columns
    names = _own_names(spec, columns, reference)
    order = [names.index(tag) for tag in _shared_classes(spec, columns, names, reference)]
    if {*spec.thresholds} != {USUAL_THRESHOLD} and tuple(spec.thresholds[i] for i in order) != reference.thresholds:
        raise InputError(
            "the thresholds are not the reference's; give both the same, or set them on the reference alone"
        )
    aligned = replace(reference, decided=spec.decided)
    assert columns.scores is not None
    scores = np.ascontiguousarray(columns.scores[:, order])
    given = np.ascontiguousarray(columns.outputs[:, order]) if spec.decided else tags_given(aligned, scores)
    labels = columns.labels and tags.tag_sets(columns.labels, names)
    return aligned, replace(columns, scores=scores, predicted_values=given, labels=labels)


def concat(parts: Sequence[tuple[Spec, Columns]]) -> tuple[Spec, Columns]:
    """See `Predictions.concat`."""
    specs = [spec for spec, _ in parts]
    if not specs:
        raise InputError("there are no predictions to join")
    if len(kinds := {spec.kind for spec in specs}) > 1:
        raise InputError(f"cannot join predictions of different kinds: {listing(sorted(kinds))}")
    if len({spec.foreign for spec in specs}) > 1:
        raise InputError("cannot join a set that is declared foreign with one that is not")
    if len({spec.interval for spec, columns in parts if len(columns)}) > 1:
        raise InputError("cannot join predictions that have an interval with some that have none")
    widest = specs[0]
    if not widest.complete:
        seen = tuple(dict.fromkeys(name for spec in specs for name in spec.classes))
        if seen != widest.classes:
            widest = replace(widest, classes=seen).with_rule(None, None)
    aligned = [align(spec, columns, widest) for spec, columns in parts]
    spec = replace(aligned[0][0], decided=any(spec.decided for spec, _ in aligned))
    columns = Columns.join([columns for _, columns in aligned])
    return replace(spec, interval=columns.low is not None), columns


def in_order_of(reference: Spec, *, lone: bool = False) -> tuple[str, ...]:
    """The names that nameless columns take. `lone` columns were made from one, which was for the positive class."""
    if lone:
        return reference.classes if reference.positive == reference.classes[1] else reference.classes[::-1]
    if reference.naming == "unordered":
        raise InputError(
            f"its columns have no names, and the reference does not show the order of its classes "
            f"({listing(reference.classes)}); list them in the model's order with --classes"
        )
    return reference.classes


def refuse_labels_in_doubt(labels: Labels | None, pair: tuple[str, ...], reference: Spec) -> None:
    """Beside a lone score, 1 usually means positive; but it is a position too, and the two may disagree."""
    if labels is None or pair != reference.classes[::-1]:
        return
    if labels.spelt_as(pair, positions=True).used() != labels.spelt_as(pair, positions=False).used():
        raise InputError(
            f"the label 1 could mean {pair[1]!r}, which its one score is for, or {pair[0]!r}, the reference's second "
            "class; give the labels by name, or a label map (--label-map, or relabelled())"
        )


def _own_names(spec: Spec, columns: Columns, reference: Spec) -> tuple[str, ...]:
    """What the reference calls each of these rows' classes."""
    if spec.kind == "top":  # a log may spell its winners as labels are spelt
        winners = Labels(columns.outputs, spec.classes)
        numbered = reference.complete and all(map(is_integer, winners.used()))
        winners = winners.spelt_as(reference.classes, positions=numbered and reference.naming != "unordered")
        _refuse_other_vocabulary(winners.used(), reference.classes)
        return winners.names
    if spec.naming in ("named", "unordered") or not reference.complete:
        return spec.classes
    if len(spec.classes) != len(reference.classes):
        raise InputError(
            f"there are {len(spec.classes)} columns of scores, but the reference has {len(reference.classes)} "
            "classes; give outputs of the same model, shaped rows × classes even for one row"
        )
    lone = spec.naming == "lone"
    names = in_order_of(reference, lone=lone)
    if lone:
        refuse_labels_in_doubt(columns.labels, names, reference)
    return names


def _refuse_other_vocabulary(winners: list[str], classes: tuple[str, ...]) -> None:
    """A log may bring new classes, but numbers in the place of names, or the reverse, are the old ones in disguise."""
    here, there = set(map(is_integer, winners)), set(map(is_integer, classes))
    if len(winners) > 1 and there and here.isdisjoint(there):
        raise InputError(
            f"the classes differ from the reference's ({listing(winners)} here; {listing(classes)} there); "
            "log them in the same way, or list the names in the model's order with --classes"
        )


def _shared_classes(spec: Spec, columns: Columns, names: tuple[str, ...], reference: Spec) -> tuple[str, ...]:
    present = names if columns.scores is not None else Labels(columns.outputs, names).used()
    known = set(reference.classes)
    extra = [name for name in dict.fromkeys(present) if name not in known]
    missing = sorted(known.difference(names)) if spec.complete else []
    if missing or (extra and reference.complete):
        found = [f"{listing(extra)} only here"] * bool(extra) + [f"{listing(missing)} only there"] * bool(missing)
        raise InputError(
            f"the classes differ from the reference's ({'; '.join(found)}); give outputs of the same model, "
            "with the same class names"
        )
    return (*reference.classes, *extra)


def _shared_rule(spec: Spec, names: tuple[str, ...], reference: Spec) -> tuple[float | None, str | None]:
    if reference.positive is None:  # it knew only one of the two classes
        return checked_rule(tuple(dict.fromkeys(reference.classes + names))[:2], None, None)
    if spec.threshold is not None and spec.positive is not None:
        positive = names[spec.classes.index(spec.positive)]
        if (spec.threshold, positive) != (reference.threshold, reference.positive):
            theirs = "none" if reference.threshold is None else f"{reference.threshold} on {reference.positive!r}"
            raise InputError(
                f"the threshold is {spec.threshold} on {positive!r}, but the reference has {theirs}; "
                "give both the same, or set it on the reference alone"
            )
    return reference.threshold, reference.positive


def _moved(scores: Floats, destination: Ints, width: int) -> Floats:
    moved = np.zeros((len(scores), width), dtype=scores.dtype)
    moved[:, destination] = scores
    return moved
