"""The unit of work, which is the same here and on Ray: some rows, degraded to one level, through the model."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from leery.errors import InputError
from leery.models import Forward, Model
from leery.perturbations import Perturbation
from leery.perturbations.pixels import pictures
from leery.predictions.convert import to_array, to_floats
from leery.running.inputs import count, fresh, join, take
from leery.stats.arrays import Floats, Range

BLOCK = 32
"""Rows that are degraded together, with a generator of their own. Changing it changes what a seed gives."""

_FEWEST_ROWS, _MOST_ROWS = 256, 2048


def task_rows(batch_size: int) -> int:
    """How many rows make a task: whole blocks, and whole batches too unless that takes very many.

    >>> task_rows(64), task_rows(100), task_rows(999)
    (256, 800, 1024)
    """
    whole = math.lcm(batch_size, BLOCK)
    unit = whole if whole <= _MOST_ROWS else BLOCK
    return math.ceil(max(_FEWEST_ROWS, batch_size) / unit) * unit


@dataclass(frozen=True)
class Task:
    """`inputs` are the rows of a longer run from `start` on, which is where a block begins."""

    inputs: Any
    batch_size: int
    start: int = 0
    perturbation: Perturbation | None = None
    level: float = 0.0
    seed: int = 0
    black_white: Range | None = None  # given if the model takes Pillow images

    def scores(self, forward: Forward) -> Floats:
        batches = self.batches()
        if self.black_white:
            batches = (pictures(batch, self.black_white) for batch in batches)
        return stacked([_scores(forward, batch) for batch in batches])

    def batches(self) -> Iterator[Any]:
        """The inputs at this level, made one batch at a time."""
        rows = count(self.inputs)
        block = lru_cache(maxsize=1)(self._degraded_block)  # the next batch may begin inside it
        for low in range(0, rows, self.batch_size):
            high = min(low + self.batch_size, rows)
            if self.perturbation is None:
                yield fresh(take(self.inputs, slice(low, high)))
            else:
                edges = range(low - low % BLOCK, high, BLOCK)
                yield join([take(block(edge), slice(max(low - edge, 0), high - edge)) for edge in edges])

    def _degraded_block(self, edge: int) -> Any:
        assert self.perturbation is not None
        block = fresh(take(self.inputs, slice(edge, edge + BLOCK)))
        rows = count(block)
        rng = np.random.default_rng([self.seed, self.start + edge, round(self.level * 1e9)])
        degraded = self.perturbation(block, self.level, rng)
        if not hasattr(degraded, "__len__") or count(degraded) != rows:
            raise InputError(f"the perturbation did not return the {rows} rows that it was given; return the batch")
        return degraded


Workers: TypeAlias = Callable[[Iterable[Task]], Iterator[Floats]]
"""Does tasks, and gives their scores in the same order."""


@contextmanager
def local_workers(model: Model, device: str | None) -> Iterator[Workers]:
    with model.running(device) as forward:
        yield lambda tasks: (task.scores(forward) for task in tasks)


def stacked(parts: list[Floats]) -> Floats:
    if len({part.shape[1] for part in parts}) > 1:
        raise InputError("the model's number of scores changed between batches; return one for every class each time")
    return np.concatenate(parts)


def _scores(forward: Forward, batch: Any) -> Floats:
    """The model's answer to one batch, as rows × classes."""
    rows = count(batch)
    answer = forward(batch)
    if isinstance(answer, Mapping) and "logits" in answer:
        answer = answer["logits"]
    array = to_array(getattr(answer, "logits", answer), "the model's output")
    if rows == 1 and array.ndim < 2:  # a model that squeezes its output
        array = array.reshape(1, -1)
    if array.ndim not in (1, 2) or len(array) != rows:
        raise InputError(
            f"the model returned a {type(answer).__name__} of shape {array.shape} for {rows} inputs; "
            "return one row of scores for each input"
        )
    if array.size == rows and array.dtype.kind != "f":
        raise InputError("the model returned one class for each input; return its logits or probabilities")
    return to_floats(array.reshape(rows, -1), "the model's output").copy()  # it may reuse its buffer
