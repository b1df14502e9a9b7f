"""`audit_model`: run the model over every set and sweep, audit what it said, and pick inputs to show."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Unpack

import numpy as np

from leery.auditing.auditor import audit
from leery.auditing.gallery import Gallery, strip, surest
from leery.auditing.overall import Audit
from leery.config import HARM, ModelConfig
from leery.errors import InputError, listing, located
from leery.models import Model, load_model
from leery.perturbations import Perturbation, choose, kind_of
from leery.predictions import Predictions, Sweep
from leery.predictions.doubts import warn_about_labels
from leery.running.calls import N_LEVELS, SWEEP_ROWS
from leery.running.job import Job, even_levels
from leery.running.runner import Runner, RunOptions, start
from leery.running.saved import SavedRun
from leery.running.work import BLOCK


@ModelConfig.takes(*HARM, "seed")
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
    save: str | PathLike[str] | None = None,
    config: ModelConfig,
    **options: Unpack[RunOptions],
) -> Audit:
    """Run a model on in-domain inputs, on shifted sets and along sweeps, and `audit` its predictions.

    `model`, `inputs`, `labels` and the options are those of `predict`. With `embeddings=True`, the guard
    that the audit tries also measures each row's distance from the reference.

    Args:
        shifted: real sets from outside the domain, by name: each a tuple (inputs, labels), or inputs alone.
        foreign: the names of the shifted sets in which no row belongs to any class.
        sweeps: perturbations by name, or the names of ready-made ones. By default noise and the fades to
            black, grey and white for images, word swap for text, and noise and imputed values for tables.
        rows: the size of a random sample of each set, which the sweeps use too. By default the sets
            are run whole, and the sweeps on 2,000 rows.
        save: a folder that keeps the predictions as they finish. The same call goes on from there.
    """
    levels, model, seed = even_levels(n_levels), load_model(model), config.seed
    in_domain = Job.of(inputs, labels, model, seed=seed).sampled(rows)
    targets = {name: job.sampled(rows) for name, job in _shifted_jobs(shifted, foreign, model, seed).items()}
    swept = in_domain.sampled(rows or SWEEP_ROWS)
    degraded = {name: swept.degraded_by(how, model) for name, how in choose(sweeps, in_domain.inputs).items()}

    with start(model, **options) as runner:
        run = _Run(runner, levels, None if save is None else SavedRun(save, runner))
        run.rehearse(in_domain, targets, foreign, degraded)
        reference = run.predictions("reference", in_domain)
        warn_about_labels(reference)  # before the long part
        real = {name: run.predictions(f"shifted-{name}", job, foreign=name in foreign) for name, job in targets.items()}
        along = {name: run.sweep(f"sweep-{name}", job) for name, job in degraded.items()}
        gallery = Gallery(
            surest={str(name): surest(job, real[name]) for name, job in targets.items() if kind_of(job.inputs)},
            strips={
                str(name): strip(job, along[name], runner) for name, job in degraded.items() if kind_of(job.inputs)
            },
        )
    return replace(audit(reference, shifted=real, sweeps=along, config=config), gallery=gallery)


def _shifted_jobs(
    shifted: Mapping[str, Any] | None, foreign: Collection[str], model: Model, seed: int
) -> dict[str, Job]:
    if shifted is not None and not isinstance(shifted, Mapping):
        raise InputError("each shifted set needs a name; give a dict, such as {'name': (inputs, labels)}")
    if unknown := [name for name in foreign if name not in (shifted or {})]:
        raise InputError(f"foreign names {listing(unknown)}, which is no shifted set; give a list of their names")
    jobs = {}
    for name, given in (shifted or {}).items():
        is_pair = isinstance(given, tuple | list) and len(given) == 2 and not isinstance(given[0], str)
        inputs, labels = given if is_pair else (given, None)
        with located(f"shifted-{name}"):
            jobs[name] = Job.of(inputs, None if name in foreign else labels, model, seed=seed)
    return jobs


class _Run:
    """Gets each part from the saved folder if it is there, and otherwise from the model."""

    def __init__(self, runner: Runner, levels: Sequence[float], saved: SavedRun | None) -> None:
        self._runner, self._levels, self._saved = runner, levels, saved

    def rehearse(
        self, in_domain: Job, targets: dict[str, Job], foreign: Collection[str], degraded: dict[str, Job]
    ) -> None:
        """Try a few rows of every part, so that a mistake shows before hours of work, not after."""
        parts: dict[str, tuple[Job, Sequence[float]]] = {"reference": (in_domain, ())}
        parts |= {f"shifted-{name}": (job, ()) for name, job in targets.items()}
        parts |= {f"sweep-{name}": (job, self._levels) for name, job in degraded.items()}
        foreign_parts = {f"shifted-{name}" for name in foreign}
        for part, (job, levels) in parts.items():
            with located(part):
                answers = self._runner.predict(job.sampled(BLOCK), level=0.5 if levels else 0.0, title=part)
                self._check_labels(job, answers.classes, reference=job is in_domain)
            if self._saved:
                self._saved.claim(part, job, levels, answers, foreign=part in foreign_parts)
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

    def _check_labels(self, job: Job, classes: tuple[str, ...], *, reference: bool) -> None:
        """Hold all of a job's labels to the classes, before there are predictions to go with them."""
        rows = len(job.rows)
        labels = self._runner.labels_for(job.labels, np.broadcast_to(0.0, (rows, len(classes))))
        blank = Predictions.from_top(np.ones(rows), [classes[0]] * rows, labels, classes=classes)
        blank.check_labels(reference=reference)
