"""From a user's arrays to a `Spec` and `Columns`: check each row, and decide its class."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from leery.errors import InputError, listing, warn
from leery.labels import FOREIGN, UNLABELLED, Labels, convert, tags
from leery.labels.classes import checked_names, obvious_positive, positions_as_names, sort_names
from leery.predictions import checks, inputs
from leery.predictions.columns import Columns
from leery.predictions.deciding import decide, tags_given, two_columns
from leery.predictions.spec import Kind, Naming, Spec, checked_rule, checked_thresholds
from leery.stats.arrays import Bools, Floats, Ints

Built = tuple[Spec, Columns, Ints]
"""With the places of the rows that were skipped."""

NO_ROWS = np.empty(0, dtype=np.int64)
_ENOUGH_TO_JUDGE = 30

# The columns that ride along with the outputs: how each is taken in, and what a message calls its values.
_EXTRAS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "labels": (Labels.of, "labels"),
    "chance": (convert.to_chances, "chances"),
    "time": (convert.to_times, "times"),
    "ids": (convert.to_ids, "ids"),
    "features": (inputs.to_features, "rows of features"),
    "embeddings": (inputs.to_embeddings, "embeddings"),
}


def from_scores(
    kind: Kind, values: Any, classes: Any, threshold: float | None, positive: Any, predicted: Any, **extras: Any
) -> Built:
    """See `Predictions.from_scores`."""
    scores, names, naming, lone = _table_of(values, kind, classes)
    naming = "lone" if naming == "counted" and lone and positive is None else naming
    spec = Spec(kind, names, naming, *checked_rule(names, threshold, positive), decided=predicted is not None)
    if lone and spec.positive == names[0]:
        scores = np.ascontiguousarray(scores[:, ::-1])

    own = None if predicted is None else _own_decisions(predicted, names, len(scores))
    index, confidence, odds = decide(spec, scores, own)
    if kind != "logits":
        sound = checks.sound_probs(scores, partial=kind == "top_k")
    else:  # the top class has some confidence unless a logit is NaN or infinite
        sound = confidence > 1e-300 if threshold is None and predicted is None else np.isfinite(scores.max(axis=1))
    if extras["labels"] is not None:
        extras["labels"] = Labels.of(extras["labels"]).spelt_as(names, positions=True)
    spec, columns, skipped = _checked(spec, Columns(confidence, index, scores, odds), sound, scores, **extras)

    if threshold is not None and positive is None:
        _warn_if_threshold_misplaced(spec, columns.labels)
    if naming == "lone" and columns.labels is None and np.shape(values) == (2,):
        _warn_if_one_row(kind, scores)
    return spec, columns, skipped


def from_top(confidence: Any, predicted: Any, classes: Any, **extras: Any) -> Built:
    """See `Predictions.from_top`."""
    values = np.atleast_1d(convert.to_floats(confidence, "confidence")).astype(np.float64)
    winners = Labels.of(predicted, what="predicted")
    if values.shape != (len(winners),):
        raise InputError(
            f"confidence has shape {values.shape} and predicted has {len(winners)} rows; give one of each per row"
        )
    labels = None if extras["labels"] is None else Labels.of(extras["labels"])
    names = sort_names(filter(None, winners.used())) if classes is None else checked_names(classes, None)
    if classes is None and labels is not None:
        names = sort_names(names + only_among(labels.spelt_as(names, positions=False), names))
    index = _positions(winners, names, numbered=classes is not None)
    extras["labels"] = None if labels is None else labels.spelt_as(names, positions=classes is not None)

    spec = Spec("top", names, "named", *checked_rule(names, None, None))
    sound = checks.in_unit_range(values) & (index != UNLABELLED)
    return _checked(spec, Columns(np.minimum(np.maximum(values, 0.0), 1.0), index), sound, values, **extras)


def from_values(predicted: Any, low: Any, high: Any, **extras: Any) -> Built:
    """See `Predictions.from_values`."""
    if (low is None) != (high is None):
        raise InputError("an interval needs both low and high; for one that is open on a side, give -inf or inf there")
    given = {"predicted": predicted} | ({} if low is None else {"low": low, "high": high})
    values, *bounds = (_one_a_row(column, what) for what, column in given.items())
    if any(len(bound) != len(values) for bound in bounds):
        raise InputError(f"low and high have {len(bounds[0]):,} and {len(bounds[1]):,} values for {len(values):,} rows")
    spec = Spec("values", (), "named", interval=bool(bounds))
    sound = np.isfinite(values) & (bounds[0] <= bounds[1]) if bounds else np.isfinite(values)
    columns = Columns(predicted_values=values, **dict(zip(("low", "high"), bounds, strict=False)))  # type: ignore[arg-type]
    return _checked(spec, columns, sound, values, **extras)


def from_tags(probs: Any, classes: Any, threshold: Any, **extras: Any) -> Built:
    """See `Predictions.from_tags`."""
    if isinstance(probs, list) and probs and np.ndim(probs[0]) == 2:  # scikit-learn's: rows × 2 for each tag
        probs = convert.to_floats(probs, "probs")[:, :, -1].T
    scores, names, naming, _ = _table_of(probs, "tags", classes)
    spec = Spec("tags", names, naming, thresholds=checked_thresholds(names, threshold))
    sound = np.asarray(checks.in_unit_range(scores).all(axis=1))
    if extras["labels"] is not None:
        labels = extras["labels"] = tags.written(extras["labels"])
        if len(labels) == len(scores) and tags.blanks_in_doubt(labels):
            checks.doubt_empty_tags(scores, sound & spec.task.labels_of(labels).given, sound & ~labels.given)
    return _checked(spec, Columns(scores=scores, predicted_values=tags_given(spec, scores)), sound, scores, **extras)


def _one_a_row(values: Any, what: str) -> Floats:
    array = np.atleast_1d(convert.to_floats(values, what)).astype(np.float64, copy=False)
    if array.shape[1:] not in ((), (1,)):
        raise InputError(f"{what} has shape {array.shape}; give one number per row, and each target a set of its own")
    return array.ravel()


def _table_of(values: Any, kind: Kind, classes: Iterable[Any] | None) -> tuple[Floats, tuple[str, ...], Naming, bool]:
    """The scores as rows × classes, their names, where those came from, and whether there was one score a row."""
    what = "logits" if kind == "logits" else "probs"
    scores = convert.to_floats(values, what)
    lone = kind != "tags" and (scores.ndim == 1 or (scores.shape[1:] == (1,) and kind != "top_k"))
    if lone:
        scores = two_columns(scores.ravel(), kind)
    elif classes is None and (columns := list(getattr(values, "columns", ()))) != list(range(len(columns))):
        classes = [str(name).removeprefix("logit_").removeprefix("prob_") for name in columns]
    if scores.ndim != 2 or scores.shape[1] == 0:
        raise InputError(f"{what} has shape {scores.shape}; give one row per prediction, one column per class")
    if classes is None:
        return scores, positions_as_names(scores.shape[1]), "counted", lone
    return scores, checked_names(classes, scores.shape[1]), "named", lone


def _own_decisions(predicted: Any, classes: tuple[str, ...], rows: int) -> Ints:
    index = _positions(Labels.of(predicted, what="predicted"), classes, numbered=True)
    if len(index) != rows:
        raise InputError(f"there are {len(index):,} predicted classes for {rows:,} rows; give one per row")
    if (index == UNLABELLED).any():
        raise checks.RowError("predicted", int(np.argmax(index == UNLABELLED)), "is empty; give every row its class")
    return index


def _positions(winners: Labels, classes: tuple[str, ...], *, numbered: bool) -> Ints:
    index = winners.spelt_as(classes, positions=numbered).index_in(classes)
    if (index == FOREIGN).any():
        row = int(np.argmax(index == FOREIGN))
        problem = f"is {winners.names[winners.codes[row]]!r}, not one of {listing(classes)}; add it to classes"
        raise checks.RowError("predicted", row, problem)
    return index


def only_among(labels: Labels, classes: tuple[str, ...]) -> tuple[str, ...]:
    """The classes that only labels show. Labels that share no name with the others are in another vocabulary."""
    index = labels.index_in(classes)
    return sort_names(labels[index == FOREIGN].used()) if (index >= 0).any() else ()


def _checked(spec: Spec, columns: Columns, sound: Bools, outputs: Floats, skip_bad: bool, **extras: Any) -> Built:
    """With the columns that ride along. Refuses the first row that is not sound or, with `skip_bad`, drops them all."""
    if extras["labels"] is not None:
        extras["labels"] = spec.task.labels_of(extras["labels"])
    given = {name: _EXTRAS[name][0](values) for name, values in extras.items() if values is not None}
    for name, column in given.items():
        if column is not None and len(column) != len(sound):
            raise InputError(f"there are {len(column):,} {_EXTRAS[name][1]} for {len(sound):,} rows; give one per row")
    columns = replace(columns, **given) if given else columns
    usable = sound if columns.embeddings is None else sound & checks.finite_rows(columns.embeddings)
    if np.count_nonzero(usable) == len(usable):
        return spec, columns, NO_ROWS
    if skip_bad:
        return spec, columns[usable], np.flatnonzero(~usable)
    if sound[row := int(np.argmin(usable))] and columns.embeddings is not None:
        raise checks.fault_in("embeddings", columns.embeddings, row)
    if spec.kind == "values":
        raise checks.fault_in_values(row, outputs, columns.low, columns.high)
    raise checks.fault_in(
        {"top": "confidence", "top_k": "probs", "tags": "probs"}.get(spec.kind, spec.kind), outputs, row
    )


def _warn_if_threshold_misplaced(spec: Spec, labels: Labels | None) -> None:
    """A low threshold is for the rare class, so one that fell to the common class by default is suspect."""
    if labels is None or spec.threshold is None or spec.threshold >= 0.5 or obvious_positive(spec.classes):
        return
    first, second = (int(np.count_nonzero(labels.index_in(spec.classes) == index)) for index in (0, 1))
    if second > max(2 * first, _ENOUGH_TO_JUDGE):
        warn(f"the threshold is on {spec.positive!r}, which most labels are; say which class it is for, as positive")


def _warn_if_one_row(kind: Kind, scores: Floats) -> None:
    if kind == "logits" or abs(scores[:, 1].sum() - 1) < 1e-4:
        warn("two scores in a flat array are read as two rows; write [[a, b]] for one row, or [[a], [b]] for two")
