"""`Answer`: what a model said about a batch, in one shape, whatever its library."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leery.errors import InputError
from leery.labels.convert import to_array, to_floats
from leery.stats.arrays import Floats, Ints


@dataclass(frozen=True)
class Answer:
    """One row for each input.

    Attributes:
        scores: rows × classes, or one column for a binary model.
        decisions: the column that the model itself decided on, if it has a way to decide.
        embeddings: rows × width, if they were captured.
    """

    scores: Floats
    decisions: Ints | None = None
    embeddings: Floats | None = None

    @classmethod
    def join(cls, parts: Sequence["Answer"]) -> "Answer":
        if len({part.scores.shape[1] for part in parts}) > 1:
            raise InputError(
                "the model's number of scores changed between batches; return one for every class each time"
            )
        if len({None if part.embeddings is None else part.embeddings.shape[1] for part in parts}) > 1:
            raise InputError("the embeddings' width changed between batches; give one vector of fixed width per input")
        columns: Any = zip(*(part._columns() for part in parts), strict=True)
        joined: list[Any] = [None if column[0] is None else np.concatenate(column) for column in columns]
        return cls(*joined)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Ints | slice) -> "Answer":
        taken: list[Any] = [None if column is None else column[rows] for column in self._columns()]
        return Answer(*taken)

    def _columns(self) -> tuple[Any, ...]:
        return self.scores, self.decisions, self.embeddings


def count(inputs: Any) -> int:
    """The number of rows in any container of inputs."""
    if isinstance(inputs, dict):
        return count(next(iter(inputs.values())))
    return int(inputs.shape[0]) if hasattr(inputs, "shape") else len(inputs)


def unpacked(returned: Any) -> tuple[Any, Any]:
    """The scores and the second value, or None, from whatever a function or a module returned."""
    if isinstance(returned, Mapping) and "logits" in returned:
        return returned["logits"], returned.get("embeddings")
    if isinstance(returned, tuple | list) and any(map(_is_matrix, returned[:2])):  # so not a tuple of rows
        return returned[0], returned[1] if len(returned) > 1 else None
    return getattr(returned, "logits", returned), None


def _is_matrix(value: Any) -> bool:
    return bool(value) and np.ndim(value[0]) > 0 if isinstance(value, list) else getattr(value, "ndim", 0) > 1


def as_scores(values: Any, rows: int) -> Floats:
    """A copy of a model's scores, as rows × classes."""
    array = to_array(values, "the model's output")
    if rows == 1 and array.ndim < 2:  # a model that squeezes its output
        array = array.reshape(1, -1)
    if array.ndim not in (1, 2) or len(array) != rows:
        raise InputError(
            f"the model returned a {type(values).__name__} of shape {array.shape} for {rows} inputs; "
            "return one row of scores for each input"
        )
    if array.size == rows and array.dtype.kind != "f":
        raise InputError("the model returned one class for each input; return its logits or probabilities")
    return to_floats(array.reshape(rows, -1), "the model's output").copy()  # it may reuse its buffer


def as_embeddings(values: Any, rows: int, attention_mask: Any = None) -> Floats:
    """One vector for each row.

    Activations of rows × tokens × width are averaged over the tokens that are not padding, and those of
    rows × channels × height × width over the picture.

    >>> as_embeddings([[[1.0, 2.0], [3.0, 4.0], [9.0, 9.0]]], 1, attention_mask=[[1, 1, 0]]).tolist()
    [[2.0, 3.0]]
    """
    array = to_floats(values, "the embeddings")
    if rows == 1 and array.ndim == 1:
        array = array[None]
    if array.ndim < 2 or len(array) != rows:
        raise InputError(f"the embeddings have shape {array.shape} for {rows} inputs; give one vector for each input")
    if array.ndim == 3:
        real = True if np.shape(attention_mask) != array.shape[:2] else to_array(attention_mask, "")[..., None] > 0
        array = array.mean(axis=1, where=real)
    elif array.ndim > 3:
        array = array.mean(axis=tuple(range(2, array.ndim)))
    return array.astype(np.float32)
