"""`Memory`: the labels that a repair has been given, each once."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from leery.labels.keys import NO_ID, NO_TIME, keys_of, search
from leery.predictions import Predictions
from leery.predictions.repeats import fingerprints
from leery.repairing.aims import Aim, Decided
from leery.stats.arrays import Floats, Ints

SCORED = 100_000  # the latest labels, which measure the gain, and which are known if they come again
LESSONS = 1500  # the latest that are learnt from. A fit takes the cube of this in time.
AT_ONCE = 500  # of them from one update, so that the last few updates are always among them
_BLOCK = 20  # labels, at least, are held out together: the next few rows are too easy to foresee

_SCORE = [("weight", "f4"), ("idle", "?")]
_OF_AN_INTERVAL = [("interval", "i8"), ("low", "f8"), ("high", "f8")]  # its number, or −1, and its bounds
_LESSON = [("time", "i8"), ("block", "i8"), ("worth", "f4")]


@dataclass(frozen=True, eq=False)
class Memory:
    """Two tables, oldest first.

    Attributes:
        scores: how each row was decided by the repair that stood before its first label came.
        lessons: rows to learn from, with their inputs. A `block` that is negative is the reference's.
    """

    scores: np.ndarray
    lessons: np.ndarray

    @classmethod
    def of(cls, reference: Predictions, inputs: Floats, weights: Floats, aim: Aim) -> Self:
        """With some labelled rows of the reference as the oldest lessons."""
        lessons = _lessons(reference, inputs, _worth(weights))
        lessons["key"], lessons["time"], lessons["block"] = NO_ID, NO_TIME, np.arange(-len(lessons), 0) // _BLOCK
        return cls(_scores(reference[:0], aim), lessons)

    def corrected(self, rows: Predictions, weights: Floats) -> tuple[Self, Ints]:
        """With the present labels of those of these rows that it knows; and the places of the others.

        More labels for one stretch mean that each speaks for fewer rows, so then the weights change too.
        """
        keys, labels, scores, lessons = _keys(rows), labels_of(rows), self.scores.copy(), self.lessons.copy()
        new = np.flatnonzero((keys == NO_ID) | ~np.isin(keys, scores["key"]))
        if len(known := np.setdiff1d(np.arange(len(keys)), new)):
            known = known[keys[known].argsort()]
            for table, name, values in ((scores, "weight", weights), (lessons, "worth", _worth(weights))):
                found, places = search(keys[known], table["key"])
                table["label"][found] = labels[known[places]]
                if len(new):
                    table[name][found] = values[known[places]]
        return replace(self, scores=scores, lessons=lessons), new

    def scored(
        self, rows: Predictions, fixed: Predictions, weights: Floats, aim: Aim, *, idle: bool, interval: int
    ) -> Self:
        """With some more rows, as they were and as they were `fixed`."""
        scores = _scores(rows, aim)
        scores["repaired"], scores["weight"], scores["idle"] = aim.answers(fixed), weights, idle
        if rows.kind == "values":
            scores["interval"], scores["low"], scores["high"] = interval, fixed.low, fixed.high
        return replace(self, scores=np.concatenate([self.scores, scores])[-SCORED:])

    def taught(self, rows: Predictions, inputs: Floats, weights: Floats) -> Self:
        """Late labels go where their rows' times say. An update makes two blocks, so that a first one can be tested."""
        lessons = _lessons(rows, inputs, _worth(weights))
        lessons = lessons[lessons["time"].argsort(kind="stable")]
        lessons["block"] = self.lessons["block"].max(initial=-1) + 1 + (np.arange(len(rows)) >= len(rows) / 2)
        every = np.concatenate([self.lessons, lessons])
        return replace(self, lessons=every[every["time"].argsort(kind="stable")][-LESSONS:])


def starts_of(blocks: Ints) -> Ints:
    """Where each block begins, once small ones are joined."""
    starts = np.flatnonzero(np.diff(blocks, prepend=blocks[0] - 1))
    return starts[np.unique(starts // _BLOCK, return_index=True)[1]]


def decided(scores: np.ndarray) -> Decided:
    return Decided(scores["label"], scores["raw"], scores["repaired"], scores["weight"].astype(np.float64))


def labels_of(rows: Predictions) -> NDArray[Any]:
    """The `label_values` of labelled rows. Any class that the model lacks comes after its last."""
    if rows.task.kind != "classification":
        return rows.label_values
    return np.where(rows.label_index < 0, len(rows.classes), rows.label_index)


def spaced(count: int, most: int) -> Ints:
    """At most so many places, evenly spread."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def _keys(rows: Predictions) -> Ints:
    """A row is the same if its id, its time and its outputs are. One without an id is always new."""
    if rows.columns.ids is None:
        return np.full(len(rows), NO_ID)
    keys = keys_of(rows.columns.ids, lasting=True)
    return np.where(keys == NO_ID, NO_ID, fingerprints(rows.spec, rows.columns, slice(None), keys))


def _worth(weights: Floats) -> Floats:
    """Weights that add up to the number of random labels that would say as much (Kish)."""
    return weights * weights.sum() / (weights @ weights) if len(weights) else weights


def _table(rows: Predictions, answers: dict[str, NDArray[Any]], more: list[Any]) -> np.ndarray:
    """With each row's key and label, and its `answers`: a class, a number, some tags or some probabilities."""
    columns = {"label": labels_of(rows)} | answers
    fields = ((name, "i4" if each.dtype.kind == "i" else each.dtype, each.shape[1:]) for name, each in columns.items())
    table = np.zeros(len(rows), [("key", "i8"), *fields, *more])
    for name, each in (columns | {"key": _keys(rows)}).items():
        table[name] = each
    return table


def _scores(rows: Predictions, aim: Aim) -> np.ndarray:
    answers = dict.fromkeys(("raw", "repaired"), aim.answers(rows))
    return _table(rows, answers, _SCORE + _OF_AN_INTERVAL * (rows.kind == "values"))


def _lessons(rows: Predictions, inputs: Floats, worth: Floats) -> np.ndarray:
    lessons = _table(rows, {"raw": rows.predicted_values}, [*_LESSON, ("inputs", "f4", inputs.shape[1:])])
    lessons["time"] = NO_TIME if rows.time is None else rows.time.view(np.int64)
    lessons["worth"], lessons["inputs"] = worth, inputs
    return lessons
