"""`Job`: which rows to run, with their labels, and how to degrade them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from leery.errors import InputError
from leery.labels import Labels
from leery.models import Model
from leery.models.answers import count
from leery.perturbations import Perturbation, WordSwap, kind_of, suited
from leery.perturbations.pixels import pixel_range
from leery.running.inputs import checked, fresh, is_encoded, sample, take
from leery.running.work import BLOCK, Task
from leery.stats.arrays import Ints, Range

_DECODED_BYTES = 1 << 29  # a sweep over fewer pixels than this decodes its images once, not at every level


def check_whole(name: str, value: Any, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} is {value!r}; give a whole number, at least {least}")


def even_levels(n_levels: int) -> list[float]:
    check_whole("n_levels", n_levels, 2)
    return [step / (n_levels - 1) for step in range(n_levels)]


@dataclass(frozen=True)
class Job:
    """`rows` are positions in `inputs`, and `labels` has one for each of those rows."""

    inputs: Any
    rows: Ints
    labels: Labels | None
    seed: int = 0
    perturbation: Perturbation | None = None
    black_white: Range | None = None  # set for a model that takes Pillow images

    @classmethod
    def of(cls, inputs: Any, labels: Any, model: Model, *, seed: int = 0) -> Self:
        check_whole("seed", seed, 0)
        inputs = checked(inputs)
        names = None if labels is None else Labels.of(labels).renamed(model.class_called)
        if names is not None and len(names) != count(inputs):
            raise InputError(f"there are {len(names):,} labels for {count(inputs):,} inputs; give one per input")
        if model.takes and kind_of(inputs) != model.takes:
            raise InputError(f"the model takes {model.takes}, which these inputs are not; give it {model.takes}")
        black_white = _plain_range(inputs) if model.takes == "images" else None
        return cls(inputs, np.arange(count(inputs)), names, seed, black_white=black_white)

    def sampled(self, most: int | None) -> Self:
        if most is not None:
            check_whole("rows", most, 1)
        return self.only(sample(len(self.rows), most, self.seed))

    def only(self, chosen: Ints) -> Self:
        return replace(self, rows=self.rows[chosen], labels=None if self.labels is None else self.labels[chosen])

    def degraded_by(self, perturbation: Perturbation, model: Model) -> Self:
        if isinstance(perturbation, WordSwap) and perturbation.words is None:
            perturbation = WordSwap(model.words())
        return replace(self, perturbation=suited(perturbation, self.inputs))

    def decoded(self) -> Self:
        """With its image files opened ahead, if they are few enough."""
        if not is_encoded(self.inputs) or sum(self.inputs[row].nbytes for row in self.rows) > _DECODED_BYTES:
            return self
        return replace(self, inputs=fresh(take(self.inputs, self.rows)), rows=np.arange(len(self.rows)))

    def task(self, rows: Ints, level: float, *, start: int = 0, batch_size: int = BLOCK) -> Task:
        return Task(take(self.inputs, rows), batch_size, start, self.perturbation, level, self.seed, self.black_white)

    def batch(self, level: float) -> Any:
        """All the rows of a small job, as they are at this level."""
        return next(self.task(self.rows, level, batch_size=len(self.rows)).batches())


def _plain_range(images: Any) -> Range:
    black, white = pixel_range(images)
    if (black, white) not in ((0, 1), (0, 255)):
        raise InputError(
            f"the images run from {black:.3g} to {white:.3g}, but this model does its own preprocessing; "
            "give them as they were before that: from 0 to 255, or from 0 to 1"
        )
    return black, white
