"""From a user's arrays to the fields of `Predictions`: check each row, and decide its class."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import numpy as np

from leery.errors import InputError, listing
from leery.predictions import checks
from leery.predictions.classes import (
    checked_names,
    name_of,
    name_order,
    obvious_positive,
    positions_as_names,
    sort_names,
)
from leery.predictions.convert import to_floats, to_times
from leery.predictions.labels import FOREIGN, UNLABELLED, Labels
from leery.stats.arrays import Bools, Floats, Ints
from leery.stats.softmax import odds_against, top_class

Fields = dict[str, Any]
Naming: TypeAlias = Literal["named", "unordered", "counted", "lone"]
"""Where `classes` came from: names in the model's order; names in an order of ours; nameless columns; one such."""

PER_ROW = ("scores", "confidence", "predicted_index", "_odds_against", "_labels", "time")


def from_scores(
    kind: str, values: Any, classes: Iterable[Any] | None, threshold: float | None, positive: Any
) -> tuple[Fields, Bools]:
    """The fields for logits or probabilities, and which rows are sound."""
    what = "logits" if kind == "logits" else "probs"
    scores = to_floats(values, what)
    lone = scores.ndim == 1 or (scores.shape[1:] == (1,) and kind != "top_k")
    if lone:
        scores = two_columns(scores.ravel(), kind)
    elif classes is None and (columns := list(getattr(values, "columns", ()))) != list(range(len(columns))):
        classes = [str(name).removeprefix("logit_").removeprefix("prob_") for name in columns]
    if scores.ndim != 2 or scores.shape[1] == 0:
        raise InputError(f"{what} has shape {scores.shape}; give one row per prediction, one column per class")

    width = scores.shape[1]
    names = positions_as_names(width) if classes is None else checked_names(classes, width)
    naming = "named" if classes is not None else "lone" if lone and positive is None else "counted"
    fields: Fields = {"kind": kind, "classes": names, "_naming": naming} | decision_rule(names, threshold, positive)
    if lone and fields["positive"] == names[0]:
        scores = np.ascontiguousarray(scores[:, ::-1])
    fields["scores"] = scores
    fields |= decide(kind, scores, names, threshold, fields["positive"])
    if kind == "logits":
        return fields, fields["confidence"] > 1e-300 if threshold is None else _finite_top(scores)
    return fields, checks.sound_probs(scores, partial=kind == "top_k")


def from_top(confidence: Any, predicted: Any, labels: Labels | None, classes: Any) -> tuple[Fields, Bools]:
    """The fields for a log of winners, and which rows are sound."""
    values = np.atleast_1d(to_floats(confidence, "confidence")).astype(np.float64)
    winners = Labels.of(predicted, what="predicted")
    if values.shape != (len(winners),):
        raise InputError(
            f"confidence has shape {values.shape} and predicted has {len(winners)} rows; give one of each per row"
        )
    names = _classes_seen(winners, labels) if classes is None else checked_names(classes, None)
    index = winners.spelt_as(names, positions=classes is not None).index_in(names)
    if (index == FOREIGN).any():
        row = int(np.argmax(index == FOREIGN))
        problem = f"is {winners.names[winners.codes[row]]!r}, not one of {listing(names)}; add it to classes"
        raise checks.RowError("predicted", row, problem)
    fields: Fields = {"kind": "top", "scores": None, "classes": names, "_naming": "named"}
    fields |= {"confidence": values, "predicted_index": index, "_odds_against": None}
    return fields | decision_rule(names, None, None), checks.in_unit_range(values) & (index != UNLABELLED)


def finish(fields: Fields, sound: Bools, labels: Labels | None, time: Any, skip_bad: bool) -> Fields:
    """Add labels and times, and refuse or drop the rows that are not sound."""
    fields["_labels"], fields["time"] = labels, None if time is None else to_times(time)
    for what, column in (("labels", labels), ("times", fields["time"])):
        if column is not None and len(column) != len(sound):
            raise InputError(f"there are {len(column):,} {what} for {len(sound):,} rows; give one per row")
    if np.count_nonzero(sound) < len(sound):
        if not skip_bad:
            raise _fault(fields, int(np.argmin(sound)))
        fields |= {name: fields[name][sound] for name in PER_ROW if fields[name] is not None}
        fields["skipped"] = np.flatnonzero(~sound)
    if fields["kind"] != "logits":
        fields["confidence"] = np.minimum(np.maximum(fields["confidence"], 0.0), 1.0)
    return fields


def decision_rule(classes: tuple[str, ...], threshold: float | None, positive: Any) -> Fields:
    """A binary model's threshold and positive class, checked."""
    if len(classes) != 2:
        if threshold is not None or positive is not None:
            raise InputError(
                f"a threshold or a positive class needs two classes, and there are {len(classes)}; leave it out"
            )
        return {"threshold": None, "positive": None}
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"threshold is {threshold}; give a probability above 0 and below 1")
    name = obvious_positive(classes) or classes[1] if positive is None else name_of(positive)
    if name not in classes:
        raise InputError(f"the positive class {name!r} is not one of {listing(classes)}")
    return {"threshold": None if threshold is None else float(threshold), "positive": name}


def decide(
    kind: str, scores: Floats, classes: tuple[str, ...], threshold: float | None, positive: str | None
) -> Fields:
    """Each row's predicted class and confidence."""
    if threshold is None or positive is None:
        index = top_class(scores, name_order(classes))
    else:
        index = _at_threshold(kind, scores, classes.index(positive), threshold)
    if kind == "logits":
        odds = odds_against(scores, index)
        confidence = odds + 1
        return {
            "predicted_index": index,
            "confidence": np.reciprocal(confidence, confidence),
            "_odds_against": odds,
        }
    confidence = scores[np.arange(len(scores)), index].astype(np.float64)
    return {"predicted_index": index, "confidence": confidence, "_odds_against": None}


def _at_threshold(kind: str, scores: Floats, positive: int, threshold: float) -> Ints:
    if kind == "logits":
        with np.errstate(invalid="ignore"):
            lead = np.subtract(scores[:, positive], scores[:, 1 - positive], dtype=np.float64)
        reached = lead >= np.log(threshold / (1 - threshold))
    else:
        reached = scores[:, positive] >= threshold
    return np.where(reached, positive, 1 - positive).astype(np.int32)


def two_columns(positive: Floats, kind: str) -> Floats:
    """A binary model's one score, as a column for the other class and then its own."""
    return np.column_stack([np.zeros_like(positive) if kind == "logits" else 1 - positive, positive])


def _finite_top(logits: Floats) -> Bools:
    finite: Bools = np.isfinite(logits.max(axis=1))
    return finite


def _classes_seen(winners: Labels, labels: Labels | None) -> tuple[str, ...]:
    """The classes of a log that does not list them: those predicted, and any more among its labels.

    Labels that share no name with the predictions are in some other vocabulary, and add nothing.
    """
    predicted = sort_names(name for name in winners.used() if name)
    if labels is None:
        return predicted
    spelt = labels.spelt_as(predicted, positions=False)
    index = spelt.index_in(predicted)
    return sort_names([*predicted, *spelt[index == FOREIGN].used()]) if (index >= 0).any() else predicted


def _fault(fields: Fields, row: int) -> InputError:
    if fields["kind"] == "top":
        return checks.confidence_fault(fields["confidence"], row)
    describe = checks.logits_fault if fields["kind"] == "logits" else checks.probs_fault
    return describe(fields["scores"], row)
