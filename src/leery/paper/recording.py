"""Training an experiment's model and recording its predictions, which is all that needs torch."""

import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np

import leery
from leery.paper.beyond import caught_by_guard
from leery.paper.data import Data, Split
from leery.paper.experiments import Experiment, Plan
from leery.paper.workspace import Model, Workspace
from leery.predictions import Predictions, Sweep
from leery.running.runner import RunOptions
from leery.storage import codec

_LOGIT_STEP = 1 / 64  # rounding to this halves the files, and moves no confidence by more than 0.004
_BATCH_SIZE = 500
_LIBRARIES = ("numpy", "torch", "transformers")


@dataclass(frozen=True)
class Recording:
    """One model's predictions in-domain, on the shifted sets and along the sweeps."""

    reference: Predictions
    shifted: dict[str, Predictions]
    sweeps: dict[str, Sweep]

    def save(self, folder: Path, *, reference_name: str = "in-domain") -> None:
        self.reference.save(folder / f"{reference_name}.parquet")
        for name, rows in self.shifted.items():
            rows.save(folder / f"shifted-{name}.parquet")
        for name, sweep in self.sweeps.items():
            sweep.save(folder / f"sweep-{name}.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        def files(kind: str) -> dict[str, Path]:
            paths = sorted(folder.glob(f"{kind}-*.parquet"))
            return {path.stem.removeprefix(f"{kind}-"): path for path in paths}

        return cls(
            leery.read(folder / "in-domain.parquet"),
            {name: leery.read(path) for name, path in files("shifted").items()},
            {name: leery.read_sweep(path) for name, path in files("sweep").items()},
        )


def record(experiment: Experiment, plan: Plan, data: Data, workspace: Workspace) -> tuple[Recording, dict[str, Any]]:
    """Train, predict and sweep. Also returns the fields of a `Run`, but for the experiment's name and scale.

    Embeddings are too large to record, so the guard is tried on them here, and its result is returned with the rest.
    """
    rows = {"train": len(data.train), "test": len(data.test)}
    rows |= {name: len(split) for name, split in data.shifted.items()}
    settings = {"seed": workspace.seed, "plan": codec.to_plain(plan), "rows": rows}
    workspace.claim(settings)

    trained = plan.recipe.train(data, workspace)
    model = _rounded(workspace.remembering(trained.model, "predicting"))
    embed = workspace.remembering(trained.embed, "embedding")
    options: RunOptions = {"classes": data.classes, "batch_size": _BATCH_SIZE}

    def predict(split: Split) -> Predictions:
        starts = range(0, len(split), _BATCH_SIZE)
        embeddings = np.concatenate([embed(split.inputs[start : start + _BATCH_SIZE]) for start in starts])
        rows = leery.predict(_rounded(trained.classify), embeddings, split.labels, **options)
        return rows.with_columns(embeddings=embeddings)

    def sweep(perturbation: Any) -> Sweep:
        test = data.test.first(plan.sweep_rows)
        levels, seed = plan.n_levels, workspace.seed
        return leery.sweep(
            model, test.inputs, test.labels, perturbation, n_levels=levels, rows=None, seed=seed, **options
        )

    reference, shifted = predict(data.test), {name: predict(split) for name, split in data.shifted.items()}
    guarding = caught_by_guard(leery.audit(reference, shifted=shifted))
    recording = Recording(
        reference.with_columns(embeddings=None),
        {name: rows.with_columns(embeddings=None) for name, rows in shifted.items()},
        {name: sweep(perturbation) for name, perturbation in experiment.perturbations(trained).items()},
    )
    versions = {"python": platform.python_version(), "leery": leery.__version__}
    versions |= {library: version(library) for library in _LIBRARIES}
    facts = {**trained.facts, "guarding_with_embeddings": guarding}
    return recording, {**settings, **facts, "stages": workspace.stages(), "versions": versions}


def _rounded(model: Model) -> Model:
    return lambda batch: (model(batch) / _LOGIT_STEP).round() * _LOGIT_STEP
