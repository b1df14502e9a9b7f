"""What the guard catches, beside confidence alone, on models that it was not tuned on.

    python -m benchmarks.quality.guard [--models runs/guard/reported] [--results results]

Run guard_models.py first. Each model's in-domain rows are halved at random, several times: one half is the reference,
and the other is fresh. Guard and confidence are both set to reject 5%.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import leery
from leery import Predictions
from leery.guarding import Guard
from leery.guarding.thresholds import threshold_for_share

REJECT = 0.05
MOST_ROWS = 10_000
SWEEP_LEVELS = (0.25, 0.5, 0.75)
Rejects = Callable[[Predictions], np.ndarray]


@dataclass(frozen=True)
class Model:
    """Outputs in-domain and on shifted sets. Those on constant images, if any, are apart from the others."""

    name: str
    in_domain: Predictions
    shifted: dict[str, Predictions]
    constant: Predictions | None

    @classmethod
    def own(cls, folder: Path) -> "Model":
        sets = {path.stem: leery.read(path) for path in sorted(folder.glob("*.parquet"))}
        in_domain, constant = sets.pop("in-domain"), sets.pop("constant", None)
        return cls(folder.name, in_domain, sets, constant)

    @classmethod
    def recorded(cls, folder: Path) -> "Model":
        """An experiment's logits. Each sweep is one shifted set, and the ends of the fades are the constant images."""
        shifted = {path.stem.removeprefix("shifted-"): leery.read(path) for path in sorted(folder.glob("shifted-*"))}
        ends = []
        for path in sorted(folder.glob("sweep-*")):
            sweep = leery.read_sweep(path)
            nearest = [np.abs(np.asarray(sweep.levels) - level).argmin() for level in SWEEP_LEVELS]
            shifted[path.stem] = Predictions.concat([sweep.predictions[each] for each in nearest])
            ends += [sweep.predictions[-1][:1]] * (path.stem.removeprefix("sweep-") in ("black", "grey", "white"))
        return cls(
            folder.name, leery.read(folder / "in-domain.parquet"), shifted, Predictions.concat(ends) if ends else None
        )

    def outputs_only(self) -> "Model":
        return Model(
            self.name, self.in_domain.with_columns(embeddings=None, features=None), self.shifted, self.constant
        )

    def halves(self, times: int) -> Iterator[tuple[Predictions, Predictions]]:
        for seed in range(times):
            order = np.random.default_rng(seed).permutation(len(self.in_domain))[:MOST_ROWS]
            yield self.in_domain[order[::2]], self.in_domain[order[1::2]]


def by_guard(reference: Predictions) -> Rejects:
    guard = Guard(reference, reject=REJECT)
    return lambda rows: ~guard.check(rows).accepted


def by_confidence(reference: Predictions) -> Rejects:
    threshold = threshold_for_share(reference.log_odds, REJECT)
    return lambda rows: rows.log_odds < threshold


def figures(rejects: Rejects, model: Model, fresh: Predictions) -> dict[str, float]:
    """The shares of errors caught and of rows rejected. Each shifted set counts the same."""
    rejected = {name: rejects(rows) for name, rows in model.shifted.items()}
    in_domain = rejects(fresh)
    return {
        "shifted errors": np.mean([rejected[name][~rows.correct].mean() for name, rows in model.shifted.items()]),
        "shifted right": np.concatenate([rejected[name][rows.correct] for name, rows in model.shifted.items()]).mean(),
        "in-domain errors": in_domain[~fresh.correct].mean(),
        "fresh rejected": in_domain.mean(),
        "svhn": rejected["svhn"].mean() if "svhn" in rejected else np.nan,
        "constant": np.nan if model.constant is None else rejects(model.constant).mean(),
    }


def measure(model: Model, fit: Callable[[Predictions], Rejects], times: int) -> dict[str, float]:
    each = [figures(fit(reference), model, fresh) for reference, fresh in model.halves(times)]
    return {name: float(np.mean([found[name] for found in each])) for name in each[0]}


def mean_of(name: str, results: dict[str, dict[str, float]]) -> float:
    return float(np.mean([found[name] for found in results.values()]))


def compare(title: str, models: list[Model], times: int) -> None:
    guard = {model.name: measure(model, by_guard, times) for model in models}
    plain = {model.name: measure(model, by_confidence, times) for model in models}
    names = list(guard[models[0].name])
    print(f"\n{title} (guard, then confidence)\n{'':21}", *(f"{name:>17}" for name in names))
    for model in guard:
        print(f"{model:21}", *(f"{guard[model][name]:11.3f} {plain[model][name]:5.3f}" for name in names), flush=True)
    for name, target in (("shifted errors", 1.35), ("in-domain errors", 0.75)):
        ours, theirs = mean_of(name, guard), mean_of(name, plain)
        least = min(guard[model][name] / plain[model][name] for model in guard)
        print(f"{name} caught: {ours:.3f} / {theirs:.3f} = {ours / theirs:.2f} (target {target}); least {least:.2f}")
    shares = [found["fresh rejected"] for found in guard.values()]
    print(f"fresh rows rejected: {min(shares):.1%} to {max(shares):.1%} (target 3% to 6.5%)")
    for name, found in guard.items():
        if name.startswith("resnet-mnist"):
            print(f"{name} rejects {found['svhn']:.1%} of SVHN and {found['constant']:.1%} of constants (target 90%)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=Path, default=Path("runs/guard/reported"))
    parser.add_argument("--results", type=Path, default=Path("results"))
    parser.add_argument("--times", type=int, default=5, help="how often to halve each model's rows")
    args = parser.parse_args()

    own = [Model.own(folder) for folder in sorted(args.models.iterdir())]
    recorded = [Model.recorded(path.parent) for path in sorted(args.results.glob("*/in-domain.parquet"))]
    compare("With embeddings or features", own, args.times)
    compare("The same models, from their outputs alone", [model.outputs_only() for model in own], args.times)
    compare("The six experiments, from their recorded logits alone", recorded, args.times)


if __name__ == "__main__":
    main()
