"""Real models' outputs for the benchmarks, and harder models derived from them.

A model is a folder with `in-domain.parquet`, and any number of `shifted-NAME.parquet` and
`sweep-NAME.parquet`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
from scipy.special import logsumexp

import leery
from leery import Predictions, Sweep

RESULTS = Path(__file__).parents[2] / "results"


@dataclass(frozen=True)
class Model:
    name: str
    in_domain: Predictions
    shifted: dict[str, Predictions]
    sweeps: dict[str, Sweep]

    def derive(self, suffix: str, change: Callable[[Predictions], Predictions]) -> "Model":
        return Model(
            f"{self.name}/{suffix}",
            change(self.in_domain),
            {name: change(rows) for name, rows in self.shifted.items()},
            {name: Sweep(sweep.levels, map(change, sweep.predictions)) for name, sweep in self.sweeps.items()},
        )


def load_models(data: Path) -> list[Model]:
    """The models in `data`/predictions, then those that the experiments left in results/."""
    paths = [path for root in (data / "predictions", RESULTS) for path in sorted(root.glob("*/in-domain.parquet"))]
    if not paths:
        raise SystemExit(f"no */in-domain.parquet under {data / 'predictions'} or {RESULTS}")
    return [load_model(path.parent) for path in paths]


def load_model(folder: Path) -> Model:
    def files(prefix: str) -> dict[str, Path]:
        return {path.stem.removeprefix(prefix): path for path in sorted(folder.glob(f"{prefix}*.parquet"))}

    in_domain = leery.read(folder / "in-domain.parquet")
    shifted = {name: leery.read(path).aligned_to(in_domain) for name, path in files("shifted-").items()}
    sweeps = {name: leery.read_sweep(path).aligned_to(in_domain) for name, path in files("sweep-").items()}
    return Model(folder.name, in_domain, shifted, sweeps)


def rare_positive(model: Model, *, positive: int = 0, share: float = 0.02, seed: int = 0) -> Model:
    """One class against the rest, with the positives thinned to `share` of the rows."""
    rng = np.random.default_rng(seed)

    def change(rows: Predictions) -> Predictions:
        is_positive = rows.label_index == positive
        wanted = round(np.count_nonzero(~is_positive) * share / (1 - share))
        kept = np.r_[np.flatnonzero(~is_positive), rng.permutation(np.flatnonzero(is_positive))[:wanted]]
        kept = rng.permutation(kept)
        logits = rows.scalable[kept].astype(np.float64)
        lead = logits[:, positive] - logsumexp(np.delete(logits, positive, axis=1), axis=1)
        return Predictions.from_scores(lead, is_positive[kept].astype(int), kind="logits")

    return model.derive("rare-positive", change)


def many_classes(model: Model, *, digits: int, least_rows: int = 1000, seed: int = 0) -> Model:
    """`digits` random rows as one multi-digit input, whose logits are the outer sum of theirs.

    No row of the in-domain set is used twice. Other sets reuse rows if they would have under `least_rows`.
    """
    rng = np.random.default_rng(seed)
    base = len(model.in_domain.classes)

    def outer_sum(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return (left[:, :, None] + right[:, None, :]).reshape(len(left), -1)

    def change(rows: Predictions) -> Predictions:
        count = len(rows) // digits
        if rows is not model.in_domain:
            count = max(count, min(len(rows), least_rows))
        order = np.concatenate([rng.permutation(len(rows)) for _ in range(digits)])
        places = order[: count * digits].reshape(digits, count)
        logits = reduce(outer_sum, rows.scalable.astype(np.float32)[places])
        return Predictions.from_logits(logits, np.ravel_multi_index(rows.label_index[places], [base] * digits))

    return model.derive(f"{base**digits}-classes", change)
