"""The containers that inputs come in: counting, cutting, copying and joining their rows."""

from collections.abc import Mapping
from copy import deepcopy
from importlib import import_module
from os import PathLike
from typing import Any

import numpy as np

from leery.errors import InputError
from leery.models.answers import count
from leery.perturbations.base import is_frame
from leery.perturbations.text import is_text
from leery.stats.arrays import Ints


def checked(inputs: Any) -> Any:
    """Arrays, tensors, frames and sparse matrices as they are, a dict column by column, and the rest as a list."""
    if isinstance(inputs, Mapping):
        inputs = {name: checked(column) for name, column in inputs.items()}
        if len({count(column) for column in inputs.values()}) != 1:
            raise InputError("the inputs' columns differ in length; give each one value per row")
    elif hasattr(inputs, "tocsr"):
        inputs = inputs.tocsr()
    elif isinstance(inputs, str | bytes | PathLike) or not _has_rows(inputs):
        raise InputError(f"the inputs are one {type(inputs).__name__}; give an array, a list or a frame of rows")
    elif isinstance(inputs, np.ndarray):
        if inputs.dtype.kind in "OUT" and len(inputs) and is_text(inputs[:1].tolist()[0]):
            inputs = inputs.tolist()
    elif not (is_frame(inputs) or hasattr(inputs, "new_empty")):
        inputs = list(inputs)
    if count(inputs) == 0:
        raise InputError("there are no inputs; give at least one row")
    if isinstance(inputs, list) and _has_its_label(inputs[0]):
        raise InputError("each input comes with its label, as in a torch Dataset; give the inputs and the labels apart")
    return inputs


def _has_its_label(row: Any) -> bool:
    return isinstance(row, tuple) and len(row) == 2 and getattr(row[0], "ndim", 0) > 0 == getattr(row[1], "ndim", 0)


def _has_rows(inputs: Any) -> bool:
    return hasattr(inputs, "__len__") and hasattr(inputs, "__getitem__") and getattr(inputs, "ndim", 1) > 0


def take(inputs: Any, rows: Ints | slice) -> Any:
    """Some of the rows, which may share memory with the inputs."""
    if isinstance(inputs, dict):
        return {name: take(column, rows) for name, column in inputs.items()}
    if isinstance(inputs, list | tuple) and not isinstance(rows, slice):
        return [inputs[row] for row in rows.tolist()]
    return inputs.iloc[rows] if hasattr(inputs, "iloc") else inputs[rows]


def is_encoded(inputs: Any) -> bool:
    """Whether these are a data set's images, still in their files."""
    return isinstance(inputs, list) and hasattr(inputs[0], "decode_batch")


def fresh(inputs: Any) -> Any:
    """A copy that a model or a perturbation may overwrite. Images still in their files are decoded."""
    if isinstance(inputs, dict):
        return {name: fresh(column) for name, column in inputs.items()}
    if isinstance(inputs, list):
        if is_encoded(inputs):
            return inputs[0].decode_batch(inputs)
        return [row.detach().clone() if hasattr(row, "new_empty") else deepcopy(row) for row in inputs]
    if hasattr(inputs, "new_empty"):
        return inputs.detach().clone()
    if isinstance(inputs, np.ndarray):
        return deepcopy(inputs) if inputs.dtype == object else np.array(inputs)
    return inputs.clone() if hasattr(inputs, "clone") else inputs.copy()


def join(parts: list[Any]) -> Any:
    """The rows of all the parts, in the same kind of container."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, dict):
        return {name: join([part[name] for part in parts]) for name in first}
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)
    if hasattr(first, "tocsr"):
        return import_module("scipy.sparse").vstack(parts, format="csr")
    if hasattr(first, "new_empty"):  # a tensor, so torch is loaded already
        return import_module("torch").cat(parts)
    if is_frame(first):
        return import_module("pandas" if hasattr(first, "iloc") else "polars").concat(parts)
    return [row for part in parts for row in part]


def sample(total: int, most: int | None, seed: int) -> Ints:
    """At most so many of the rows, drawn at random and kept in their order."""
    if most is None or total <= most:
        return np.arange(total)
    return np.sort(np.random.default_rng(seed).choice(total, most, replace=False))


def working_order(inputs: Any, rows: Ints) -> Ints:
    """The order in which to run these rows: texts by length, so that a batch needs little padding."""
    if not (isinstance(inputs, list) and is_text(inputs[0])):
        return np.arange(len(rows))
    texts = take(inputs, rows)
    for row, text in zip(rows, texts, strict=True):
        if not is_text(text):
            raise InputError(f"input {row} is {text!r:.60}, among texts; mend or drop that row")
    return np.argsort([-len("".join(text)) for text in texts], kind="stable")
