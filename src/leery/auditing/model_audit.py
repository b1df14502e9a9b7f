"""`audit_model`: run the model over every set and sweep, audit what it said, and pick inputs to show."""

import io
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Unpack

import numpy as np

from leery.auditing.auditor import audit
from leery.auditing.gallery import Example, Gallery
from leery.auditing.results import Audit
from leery.errors import InputError, listing, located
from leery.models import Model, load_model
from leery.perturbations import Perturbation, choose, kind_of
from leery.perturbations.base import is_frame
from leery.perturbations.pixels import pictures, pixel_range
from leery.predictions import Predictions, Sweep
from leery.running.calls import N_LEVELS, SWEEP_ROWS
from leery.running.job import Job, even_levels
from leery.running.runner import Runner, RunOptions, start
from leery.running.saved import SavedRun
from leery.running.work import BLOCK

_SUREST = 8
_STRIP_STEPS = 7
_THUMBNAIL = (96, 96)
_EXCERPT = 200


def audit_model(
    model: Any,
    inputs: Any,
    labels: Any,
    *,
    shifted: Mapping[str, Any] | None = None,
    foreign: Collection[str] = (),
    sweeps: Mapping[str, Perturbation] | Iterable[str] | None = None,
    n_levels: int = N_LEVELS,
    rows: int | None = None,
    seed: int = 0,
    save: str | PathLike[str] | None = None,
    **options: Unpack[RunOptions],
) -> Audit:
    """Run a model on in-domain inputs, on shifted sets and along sweeps, and `audit` its predictions.

    `model`, `inputs`, `labels` and the options are those of `predict`.

    Args:
        shifted: real sets from outside the domain, by name: each a tuple (inputs, labels), or inputs alone.
        foreign: the names of the shifted sets in which no row belongs to any class.
        sweeps: perturbations by name, or the names of ready-made ones. By default noise and the fades to
            black, grey and white for images, word swap for text, and noise and imputed values for tables.
        rows: the size of a random sample of each set, which the sweeps use too. By default the sets
            are run whole, and the sweeps on 2,000 rows.
        save: a folder that keeps the predictions as they finish. The same call goes on from there.
    """
    levels, model = even_levels(n_levels), load_model(model)
    home = Job.of(inputs, labels, model, seed=seed).sampled(rows)
    away = {name: job.sampled(rows) for name, job in _shifted_jobs(shifted, foreign, model, seed).items()}
    swept = home.sampled(rows or SWEEP_ROWS)
    degraded = {name: swept.degraded_by(how, model) for name, how in choose(sweeps, home.inputs).items()}

    with start(model, **options) as runner:
        run = _Run(runner, levels, None if save is None else SavedRun(save, runner))
        run.rehearse(home, away, foreign, degraded)
        reference = run.predictions("reference", home)
        real = {name: run.predictions(f"shifted-{name}", job, foreign=name in foreign) for name, job in away.items()}
        along = {name: run.sweep(f"sweep-{name}", job) for name, job in degraded.items()}
        gallery = Gallery(
            surest={str(name): _surest(job, real[name]) for name, job in away.items() if kind_of(job.inputs)},
            strips={
                str(name): _strip(job, along[name], runner) for name, job in degraded.items() if kind_of(job.inputs)
            },
        )
    return replace(audit(reference, shifted=real, sweeps=along, seed=seed), gallery=gallery)


def _shifted_jobs(
    shifted: Mapping[str, Any] | None, foreign: Collection[str], model: Model, seed: int
) -> dict[str, Job]:
    if shifted is not None and not isinstance(shifted, Mapping):
        raise InputError("each shifted set needs a name; give a dict, such as {'name': (inputs, labels)}")
    if unknown := [name for name in foreign if name not in (shifted or {})]:
        raise InputError(f"foreign names {listing(unknown)}, which is no shifted set; give a list of their names")
    jobs = {}
    for name, given in (shifted or {}).items():
        inputs, labels = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
        with located(f"shifted-{name}"):
            jobs[name] = Job.of(inputs, None if name in foreign else labels, model, seed=seed)
    return jobs


class _Run:
    """Gets each part from the saved folder if it is there, and otherwise from the model."""

    def __init__(self, runner: Runner, levels: Sequence[float], saved: SavedRun | None) -> None:
        self._runner, self._levels, self._saved = runner, levels, saved

    def rehearse(self, home: Job, away: dict[str, Job], foreign: Collection[str], degraded: dict[str, Job]) -> None:
        """Try a few rows of every part, so that a mistake shows before hours of work, not after."""
        parts: dict[str, tuple[Job, Sequence[float]]] = {"reference": (home, ())}
        parts |= {f"shifted-{name}": (job, ()) for name, job in away.items()}
        parts |= {f"sweep-{name}": (job, self._levels) for name, job in degraded.items()}
        strangers = {f"shifted-{name}" for name in foreign}
        for part, (job, levels) in parts.items():
            with located(part):
                answers = self._runner.predict(job.sampled(BLOCK), level=0.5 if levels else 0.0, title=part)
                _check_labels(job, answers.classes, reference=job is home)
            if self._saved:
                self._saved.claim(part, job, levels, answers, foreign=part in strangers)
        if self._saved:
            self._saved.write_claims()

    def predictions(self, part: str, job: Job, *, foreign: bool = False) -> Predictions:
        if self._saved and (kept := self._saved.load(part)) is not None:
            return kept
        with located(part):
            made = self._runner.predict(job, title=part)
        made = made.as_foreign() if foreign else made
        if self._saved:
            self._saved.keep(part, made)
        return made

    def sweep(self, part: str, job: Job) -> Sweep:
        with located(part):
            if self._saved:
                return self._saved.sweep(part, job, self._levels)
            return Sweep(self._levels, self._runner.at_levels(job, self._levels, title=part))


def _check_labels(job: Job, classes: tuple[str, ...], *, reference: bool) -> None:
    """Hold all of a job's labels to the classes, before there are predictions to go with them."""
    rows = len(job.rows)
    blank = Predictions.from_top(np.ones(rows), [classes[0]] * rows, job.labels, classes=classes)
    blank.check_labels(reference=reference)


def _surest(job: Job, answers: Predictions) -> tuple[Example, ...]:
    """The most confident answers that are not known to be right."""
    doubtful = np.flatnonzero(~answers.correct)
    chosen = doubtful[np.argsort(-answers.log_odds[doubtful], kind="stable")[:_SUREST]]
    return tuple(_examples(job.only(chosen), [(None, answers[chosen])])) if len(chosen) else ()


def _strip(job: Job, sweep: Sweep, runner: Runner) -> tuple[Example, ...]:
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
