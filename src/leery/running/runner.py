"""`Runner`: a model made ready, which turns jobs into `Predictions`."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np

from leery.errors import InputError, listing, located, warn
from leery.labels import Labels
from leery.labels.classes import checked_names, name_of
from leery.models import Answer, Model, Outputs, Setup
from leery.predictions import Predictions
from leery.predictions.checks import in_unit_range, refuse_probs_as_logits
from leery.progress import progress
from leery.running.cluster import ray_workers
from leery.running.inputs import working_order
from leery.running.job import Job, check_whole
from leery.running.work import Workers, local_workers, task_rows
from leery.stats.arrays import Floats

_ENOUGH_TO_TELL = 30  # rows of scores, all between 0 and 1, that are no coincidence


class RunOptions(TypedDict, total=False):
    """The keywords of `start`, which `predict` describes."""

    outputs: Outputs | None
    classes: Iterable[Any] | None
    threshold: float | None
    positive: Any
    embeddings: bool | str | None
    batch_size: int | None
    device: str | None
    ray: str | None


@dataclass
class Runner:
    """Made by `start`. `outputs` is settled by the first scores seen, and holds for all that follow."""

    workers: Workers
    batch_size: int
    outputs: Outputs | None
    reading: dict[str, Any]  # keywords of `Predictions.from_scores`
    follows_model: bool  # whether the model's own decisions hold, as they do unless the user sets a threshold
    namesakes: Mapping[str, Sequence[int]]
    _settled: bool = field(default=False, init=False)

    def predict(self, job: Job, *, level: float = 0.0, title: str = "Predicting") -> Predictions:
        (predictions,) = self.at_levels(job, [level], title=title)
        return predictions

    def at_levels(self, job: Job, levels: Sequence[float], *, title: str) -> Iterator[Predictions]:
        """The predictions at each level, as they finish."""
        job = job.decoded() if len(levels) > 1 else job
        order = working_order(job.inputs, job.rows)
        rows = job.rows[order]
        step = task_rows(self.batch_size)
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
                        self._settle(parts[-1])
                        advance(len(parts[-1]))
                    predictions = self._read(Answer.join(parts)[np.argsort(order)], job.labels)
                yield predictions

    def labels_for(self, labels: Labels | None, scores: Floats) -> Labels | None:
        """The labels, where one that names several classes means whichever of them has the top score.

        So it counts as right whenever the model gives that name, as it does for the model's own pipeline.
        """
        if labels is None or not self.namesakes:
            return labels
        codes = labels.codes.copy()
        for code, name in enumerate(labels.names):
            if columns := self.namesakes.get(name.casefold()):
                rows = labels.codes == code
                codes[rows] = len(labels.names) + np.take(columns, scores[rows][:, columns].argmax(axis=1))
        return Labels(codes, (*labels.names, *map(name_of, self.reading["classes"])))

    def _read(self, answer: Answer, labels: Labels | None = None, *, skip_bad: bool = False) -> Predictions:
        assert self.outputs is not None
        labels = self.labels_for(labels, answer.scores)
        options: dict[str, Any] = dict(self.reading, kind=self.outputs, embeddings=answer.embeddings, skip_bad=skip_bad)
        by_score = Predictions.from_scores(answer.scores, labels, **options)
        decisions = answer.decisions if self.follows_model else None
        if decisions is None or np.array_equal(decisions, by_score.predicted_index):
            return by_score
        predicted = Labels(decisions.astype(np.int32), by_score.classes)
        return Predictions.from_scores(answer.scores, labels, predicted=predicted, **options)

    def _settle(self, answer: Answer) -> None:
        """Check the first scores, so that a long run with the wrong options stops at its start."""
        if self._settled:
            return
        self._settled = True
        finite = answer.scores[~np.isnan(answer.scores).any(axis=1)]
        bounded = bool(in_unit_range(finite).all())
        if self.outputs is None:
            self.outputs = "probs" if bounded else "logits"
            logging.getLogger("leery").info(f"the model's outputs are read as {self.outputs}")
        elif self.outputs == "logits" and bounded:
            refuse_probs_as_logits(finite)
            if len(finite) >= _ENOUGH_TO_TELL and np.ptp(finite) > 0:
                warn("the model's logits all lie between 0 and 1; if they are probabilities, give outputs='probs'")
        if len(self._read(answer, skip_bad=True)) == 0:
            self._read(answer)  # says what is wrong with them


@contextmanager
def start(
    model: Model,
    *,
    outputs: Outputs | None = None,
    classes: Iterable[Any] | None = None,
    threshold: float | None = None,
    positive: Any = None,
    embeddings: bool | str | None = None,
    batch_size: int | None = None,
    device: str | None = None,
    ray: str | None = None,
) -> Iterator[Runner]:
    """Make a model ready, here or on Ray, and put it back afterwards."""
    if outputs not in (None, "logits", "probs"):
        raise InputError(f"outputs is {outputs!r}; choose 'logits' or 'probs'")
    if batch_size is not None:
        check_whole("batch_size", batch_size, 1)
    if not isinstance(embeddings, bool | str | None) or embeddings == "":
        raise InputError("embeddings says whether to capture them; give True, or the name of a layer or an ONNX output")
    classes = None if classes is None else checked_names(classes, None)
    _refuse_reordering(classes, model)
    follows_model = threshold is None
    threshold, positive = _decision_rule(model, classes, threshold, positive)
    reading = {"classes": model.classes if classes is None else classes, "threshold": threshold, "positive": positive}
    setup = Setup(device=device, embeddings=embeddings, classes=classes)
    with local_workers(model, setup) if ray is None else ray_workers(model, setup, ray) as workers:
        batch_size = batch_size or model.batch_size
        yield Runner(workers, batch_size, outputs or model.outputs, reading, follows_model, model.namesakes)


def _decision_rule(
    model: Model, classes: Iterable[Any] | None, threshold: float | None, positive: Any
) -> tuple[float | None, Any]:
    """The user's threshold and positive class, with the model's own for whichever is not given."""
    if model.threshold is None or model.classes is None:
        return threshold, positive
    names = model.classes if classes is None else classes
    own = dict(zip(model.classes, names, strict=False))[model.positive]
    if positive is None or name_of(positive) == name_of(own):
        return model.threshold if threshold is None else threshold, own
    return 1 - model.threshold if threshold is None else threshold, positive


def _refuse_reordering(classes: Iterable[Any] | None, model: Model) -> None:
    """Names given may replace the model's own, but the same names in another order are a slip."""
    if classes is not None and model.classes is not None:
        given, own = ([name_of(name).casefold() for name in names] for names in (classes, model.classes))
        if given != own and set(given) == set(own):
            raise InputError(f"the model has these classes in another order ({listing(model.classes)}); leave them out")
