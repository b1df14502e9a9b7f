"""A zero-shot pipeline of Hugging Face, which scores whatever classes it is asked about."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from leery.errors import InputError
from leery.models.answers import Answer
from leery.models.base import Forward, Model, Setup, Takes
from leery.models.pretrained import BATCH_SIZE, Preprocessing

_TASKS: dict[str, Takes] = {"ZeroShotClassificationPipeline": "text", "ZeroShotImageClassificationPipeline": "images"}


def is_zero_shot(pipeline: Any) -> bool:
    return _takes(pipeline) is not None


def _takes(pipeline: Any) -> Takes | None:
    return next((_TASKS[kind.__name__] for kind in type(pipeline).__mro__ if kind.__name__ in _TASKS), None)


class ZeroShotModel(Model):
    """The pipeline itself is called, so its template, its batch size and its device hold."""

    outputs = "probs"
    batch_size = BATCH_SIZE

    def __init__(self, pipeline: Any) -> None:
        if pipeline._postprocess_params.get("multi_label"):
            raise InputError("the pipeline is multi-label; give a single-label classifier, with multi_label=False")
        self._pipeline, self.takes = pipeline, _takes(pipeline)
        self.classes = pipeline._preprocess_params.get("candidate_labels")

    @contextmanager
    def running(self, setup: Setup) -> Iterator[Forward]:
        setup.refuse_embeddings("a zero-shot pipeline")
        candidates = [str(name) for name in setup.classes or self.classes or ()]
        if len(candidates) < 2:
            raise InputError("a zero-shot pipeline needs two or more candidate labels; give them as the classes")
        yield partial(self._answer, candidates)

    def words(self) -> list[str] | None:
        return Preprocessing("text", self._pipeline.tokenizer, None).words() if self.takes == "text" else None

    def _answer(self, candidates: list[str], batch: list[Any]) -> Answer:
        rankings = [_ranking(result) for result in self._pipeline(batch, candidate_labels=candidates)]
        scores = np.array([[ranking[name] for name in candidates] for ranking in rankings])
        return Answer(scores, np.array([candidates.index(next(iter(ranking))) for ranking in rankings]))


def _ranking(result: Any) -> dict[str, float]:
    """Each candidate's score, best first. The pipelines for text and for images lay these out differently."""
    if isinstance(result, dict):
        return dict(zip(result["labels"], result["scores"], strict=True))
    return {each["label"]: each["score"] for each in result}
