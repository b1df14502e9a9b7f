"""`Runner`: a model made ready, which turns inputs into `Predictions`."""

import logging
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from leery.errors import InputError, LeeryWarning, located
from leery.models import Model, Outputs, as_model
from leery.perturbations import Perturbation, WordSwap, suited
from leery.predictions import Predictions
from leery.predictions.checks import in_unit_range, refuse_probs_as_logits, sound_probs
from leery.predictions.labels import Labels
from leery.progress import progress
from leery.running.inputs import checked, count, sample, take, working_order
from leery.running.work import BLOCK, Task, Workers, local_workers, stacked
from leery.stats.arrays import Floats, Ints

_TASK_ROWS = 256
_ENOUGH_TO_TELL = 30  # rows of scores, all between 0 and 1, that are no coincidence


def check_whole(name: str, value: Any, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} is {value!r}; give a whole number, at least {least}")


def even_levels(n_levels: int) -> list[float]:
    check_whole("n_levels", n_levels, 2)
    return [step / (n_levels - 1) for step in range(n_levels)]


@dataclass(frozen=True)
class Job:
    """Which rows of the inputs to run, with their labels, and how to degrade them."""

    inputs: Any
    rows: Ints
    labels: Labels | None
    seed: int = 0
    perturbation: Perturbation | None = None

    @classmethod
    def of(cls, inputs: Any, labels: Any, *, seed: int = 0) -> Self:
        check_whole("seed", seed, 0)
        inputs = checked(inputs)
        labels = None if labels is None else Labels.of(labels)
        if labels is not None and len(labels) != count(inputs):
            raise InputError(f"there are {len(labels):,} labels for {count(inputs):,} inputs; give one per input")
        return cls(inputs, np.arange(count(inputs)), labels, seed)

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

    def task(self, rows: Ints, level: float, *, start: int = 0, batch_size: int = BLOCK) -> Task:
        return Task(take(self.inputs, rows), batch_size, start, self.perturbation, level, self.seed)


@dataclass
class Runner:
    """Made by `start`. `outputs` is settled by the first scores seen, and holds for all that follow."""

    workers: Workers
    model: Model
    batch_size: int
    outputs: Outputs | None
    options: dict[str, Any]  # of `Predictions.from_scores`
    _settled: bool = field(default=False, init=False)

    def predict(self, job: Job, *, title: str = "Predicting") -> Predictions:
        (predictions,) = self.at_levels(job, [0.0], title=title)
        return predictions

    def at_levels(self, job: Job, levels: Sequence[float], *, title: str) -> Iterator[Predictions]:
        """The predictions at each level, as they finish."""
        order = working_order(job.inputs, job.rows)
        rows = job.rows[order]
        step = -(-max(_TASK_ROWS, self.batch_size) // BLOCK) * BLOCK
        starts = range(0, len(rows), step)
        done = self.workers(
            job.task(rows[start : start + step], level, start=start, batch_size=self.batch_size)
            for level in levels
            for start in starts
        )
        with progress(title, len(levels) * len(rows)) as advance:
            for level in levels:
                with located(f"level {level:.3g}") if job.perturbation else nullcontext():
                    parts = []
                    for _ in starts:
                        parts.append(next(done))
                        self.settle(parts[-1])
                        advance(len(parts[-1]))
                    predictions = self.predictions(stacked(parts)[np.argsort(order)], job.labels)
                yield predictions

    def predictions(self, scores: Floats, labels: Labels | None) -> Predictions:
        assert self.outputs is not None
        if labels is not None and (synonyms := self.model.synonyms()):
            labels = labels.renamed(lambda name: synonyms.get(name.casefold(), name))
        return Predictions.from_scores(scores, labels, kind=self.outputs, **self.options)

    def settle(self, scores: Floats) -> None:
        """Check the first scores, so that a long run with the wrong options stops at its start."""
        if self._settled:
            return
        self._settled = True
        bounded = bool(in_unit_range(scores).all())
        if self.outputs is None:
            self.outputs = "probs" if bounded else "logits"
            logging.getLogger("leery").info("The model's outputs are read as %s.", self.outputs)
        elif self.outputs == "logits" and scores.shape[1] > 1 and sound_probs(scores).all():
            refuse_probs_as_logits(scores)
        elif self.outputs == "logits" and bounded and len(scores) >= _ENOUGH_TO_TELL and np.ptp(scores) > 0:
            warnings.warn(
                "the model's logits all lie between 0 and 1; if they are probabilities, give outputs='probs'",
                LeeryWarning,
                stacklevel=2,
            )
        Predictions.from_scores(scores, kind=self.outputs, skip_bad=True, **self.options)


@contextmanager
def start(
    model: Any,
    *,
    outputs: Outputs | None = None,
    classes: Iterable[Any] | None = None,
    threshold: float | None = None,
    positive: Any = None,
    batch_size: int | None = None,
    device: str | None = None,
    ray: str | None = None,
) -> Iterator[Runner]:
    """Make a model ready, and put it back afterwards. `predict` describes the options."""
    if outputs not in (None, "logits", "probs"):
        raise InputError(f"outputs is {outputs!r}; choose 'logits' or 'probs'")
    if batch_size is not None:
        check_whole("batch_size", batch_size, 1)
    adapted = as_model(model)
    options = {"classes": adapted.classes if classes is None else classes, "threshold": threshold, "positive": positive}
    with local_workers(adapted, device) as workers:
        yield Runner(workers, adapted, batch_size or adapted.batch_size, outputs or adapted.outputs, options)
