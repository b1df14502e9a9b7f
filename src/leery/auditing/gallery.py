"""Inputs to show beside the figures, as thumbnails or short texts, when the audit ran the model itself."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leery.perturbations import kind_of
from leery.perturbations.base import is_frame
from leery.perturbations.pixels import pictures, pixel_range
from leery.predictions import Predictions, Sweep
from leery.running.job import Job, even_levels
from leery.running.runner import Runner

_SUREST = 8
_STRIP_STEPS = 7
_THUMBNAIL = (96, 96)
_EXCERPT = 200


@dataclass(frozen=True)
class Example:
    """One input, as a short text or a small picture, and the model's answer to it."""

    predicted: str
    confidence: float
    label: str | None = None
    text: str | None = None
    png: bytes | None = None
    level: float | None = None


@dataclass(frozen=True)
class Gallery:
    """The most confident examples of each shifted set, and one input along each sweep."""

    surest: dict[str, tuple[Example, ...]]
    strips: dict[str, tuple[Example, ...]]


def surest(job: Job, answers: Predictions) -> tuple[Example, ...]:
    """The most confident answers that are not known to be right."""
    doubtful = np.flatnonzero(~answers.correct)
    chosen = doubtful[np.argsort(-answers.log_odds[doubtful], kind="stable")[:_SUREST]]
    return tuple(_examples(job.only(chosen), [(None, answers[chosen])])) if len(chosen) else ()


def strip(job: Job, sweep: Sweep, runner: Runner) -> tuple[Example, ...]:
    """One input along the sweep: of those that start out right, the one of middling confidence."""
    untouched = sweep.predictions[0]
    right = np.flatnonzero(untouched.correct) if untouched.correct.any() else np.arange(len(untouched))
    middling = right[np.argsort(untouched.log_odds[right], kind="stable")[len(right) // 2]]
    one, levels = job.only(np.array([middling])), even_levels(_STRIP_STEPS)
    return tuple(_examples(one, list(zip(levels, runner.at_levels(one, levels, title="examples"), strict=True))))


def _examples(job: Job, steps: Sequence[tuple[float | None, Predictions]]) -> Iterable[Example]:
    """Every row of a small job, at each of these levels, with the model's answer to it."""
    black_white = pixel_range(job.inputs) if kind_of(job.inputs) == "images" else None
    for level, answers in steps:
        batch, labels = job.batch(level or 0.0), answers.labels
        looks: list[dict[str, Any]]
        if black_white:
            looks = [{"png": _thumbnail(picture)} for picture in pictures(batch, black_white)]
        else:
            looks = [{"text": _excerpt(row)} for row in (batch.to_numpy() if is_frame(batch) else batch)]
        for row, look in enumerate(looks):
            label = None if labels is None or labels[row] is None else str(labels[row])
            yield Example(str(answers.predicted[row]), float(answers.confidence[row]), label, level=level, **look)


def _thumbnail(picture: Any) -> bytes:
    picture.thumbnail(_THUMBNAIL)
    file = io.BytesIO()
    picture.save(file, "PNG", optimize=True)
    return file.getvalue()


def _excerpt(row: Any) -> str:
    """A text, a pair of them or a row of a table, in one short line."""
    values = [row] if isinstance(row, str) else row.tolist() if hasattr(row, "tolist") else row
    parts = [f"{value:.3g}" if isinstance(value, float) else " ".join(str(value).split()) for value in values]
    each = max(_EXCERPT // len(parts), 20)
    return _cut(" | ".join(_cut(part, each) for part in parts), _EXCERPT)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
