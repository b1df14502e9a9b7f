"""The unit of work, which is the same here and on Ray: some rows, degraded to one level, through the model."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from leery.errors import InputError
from leery.models import Answer, Forward, Model, Setup
from leery.models.answers import count
from leery.perturbations import Perturbation
from leery.perturbations.pixels import pictures
from leery.running.inputs import fresh, join, take
from leery.stats.arrays import Range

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

    def answer(self, forward: Forward) -> Answer:
        batches = self.batches()
        if self.black_white:
            batches = (pictures(batch, self.black_white) for batch in batches)
        return Answer.join([forward(batch) for batch in batches])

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


Workers: TypeAlias = Callable[[Iterable[Task]], Iterator[Answer]]
"""Does tasks, and gives their answers in the same order."""


@contextmanager
def local_workers(model: Model, setup: Setup) -> Iterator[Workers]:
    with model.running(setup) as forward:
        yield lambda tasks: (task.answer(forward) for task in tasks)
