"""How often the audit's gates accuse an unchanged model, and how well it corrects labels that are no random sample.

    python -m benchmarks.quality.audit_gate [--draws N]

An unchanged model with 2% positives and 2,000 rows must be accused by `--fail-on understates` in at most 5% of draws.
A gate accuses when it is sure, and otherwise passes or cannot tell. The baseline for the labels is their plain mean.
They are those of the six experiments' recorded predictions, of which some are hidden.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

import leery
from leery import Predictions, Sweep
from leery.auditing.overall import Failure

MOST_ACCUSED = 0.05
HIDING = ("understates", "blind")
rng = np.random.default_rng(2026)


def rare(rows: int, missed: float = 0.0) -> Predictions:
    """A calibrated model of a class that 2% of the rows belong to. A `missed` share of those look like the rest."""
    positive = rng.random(rows) < 0.02
    evidence = rng.normal(3 * (positive & (rng.random(rows) >= missed)))
    return Predictions.from_probs(expit(3 * evidence - 4.5 + logit(0.02)), positive)


def gates(draws: int) -> float:
    cases: dict[str, Callable[[], leery.Audit]] = {
        "unchanged, 2,000 rows": lambda: leery.audit(rare(2000), shifted={"s": rare(2000)}),
        "unchanged, 500 rows": lambda: leery.audit(rare(500), shifted={"s": rare(500)}),
        "unchanged, 10,000 rows": lambda: leery.audit(rare(10_000), shifted={"s": rare(10_000)}),
        "unchanged, a sweep of 10 levels": lambda: leery.audit(
            rare(2000), sweeps={"s": Sweep(np.linspace(0, 1, 10), [rare(2000) for _ in range(10)])}
        ),
        "half the recall lost, 2,000 rows": lambda: leery.audit(rare(2000), shifted={"s": rare(2000, 0.5)}),
        "half the recall lost, 10,000 rows": lambda: leery.audit(rare(10_000), shifted={"s": rare(10_000, 0.5)}),
        "three quarters lost, 2,000 rows": lambda: leery.audit(rare(2000), shifted={"s": rare(2000, 0.75)}),
        "all recall lost, 2,000 rows": lambda: leery.audit(rare(2000), shifted={"s": rare(2000, 1)}),
    }
    print(f"{'':34} --fail-on understates: accuses, cannot tell   --max-loss 0.05: accuses, cannot tell")
    accused = []
    for name, run in cases.items():
        audits = [run() for _ in range(draws)]
        shares = outcomes([audit.objections("understates") for audit in audits])
        if audits[0].shifted:
            shares += outcomes([audit.objections(max_loss=0.05) for audit in audits])
        accused.append(shares[0])
        print(f"{name:34}", *(f"{share:{width}.1%}" for share, width in zip(shares, (30, 12, 27, 12), strict=False)))
    return float(accused[0])


def outcomes(objections: list[list[Failure]]) -> list[float]:
    """The shares of the draws in which the gate accuses, and in which it cannot tell."""
    return [float(np.mean([bool(each) and each[0].sure == sure for each in objections])) for sure in (True, False)]


def recorded() -> Iterator[tuple[Predictions, list[Predictions]]]:
    """For each experiment, half its in-domain rows, and the other half with its shifted sets and some sweep levels."""
    for path in sorted((Path(__file__).parents[2] / "results").glob("*/in-domain.parquet")):
        rows = leery.read(path)
        sets = [rows[1::2], *map(leery.read, sorted(path.parent.glob("shifted-*.parquet")))]
        for sweep in map(leery.read_sweep, sorted(path.parent.glob("sweep-*.parquet"))):
            sets += [sweep.predictions[len(sweep) * quarter // 4] for quarter in (1, 2, 3)]
        yield rows[::2], sets


def labels() -> None:
    def rank(rows: Predictions) -> np.ndarray:
        return (np.argsort(np.argsort(rows.log_odds)) + 0.5) / len(rows)

    chances: dict[str, Callable[[Predictions], np.ndarray]] = {
        "all": lambda rows: np.ones(len(rows)),
        "a random fifth": lambda rows: np.full(len(rows), 0.2),
        "mostly unsure rows, with chance": lambda rows: 0.05 + 0.6 * (1 - rank(rows)) ** 3,
        "mostly unsure rows": lambda rows: 0.05 + 0.6 * (1 - rank(rows)) ** 3,
        "the least confident half": lambda rows: rank(rows) < 0.5,
        "the least confident tenth": lambda rows: rank(rows) < 0.1,
        "every other predicted class": lambda rows: rows.predicted_index % 2 == 0,
    }
    picker = np.random.default_rng(2026)
    found: dict[str, list[tuple[float, ...]]] = {name: [] for name in list(chances)[1:]}
    for reference, sets in recorded():
        for rows in sets:
            labelled = {}
            for name, chance_of in chances.items():
                chance = chance_of(rows)
                picked = np.flatnonzero(picker.random(len(rows)) < chance)
                if len(picked) >= 30:
                    given = chance[picked] if "chance" in name else None
                    bare = Predictions.from_scores(
                        rows.scores, kind=rows.kind, classes=rows.classes, ids=np.arange(len(rows))
                    )
                    labelled[name] = bare.with_labels(picked, rows.labels[picked], given)
            result = leery.audit(reference, shifted=labelled)
            parts = dict(result.shifted)
            whole = parts.pop("all")
            for name, part in parts.items():
                plain = labelled[name].correct.sum() / part.labelled
                errors = abs(plain - whole.accuracy), abs(part.accuracy - whole.accuracy)
                holds = part.accuracy_range[0] <= whole.accuracy <= part.accuracy_range[1]
                accused, guilty = (one.verdict in HIDING and not one.rows_needed for one in (part, whole))
                passes = not replace(result, shifted={name: part}).fails("understates")
                found[name].append(
                    (*errors, holds, accused and not guilty, passes and guilty, part.verdict == "unknown")
                )

    print(f"\n{'rows labelled':32} sets  plain mean's error  audit's  range holds  wrongly accused, passed  unknown")
    for name, cases in found.items():
        plain, audited, holds, wronged, passed, unknown = np.mean(cases, axis=0)
        shares = f"{holds:12.0%} {wronged:16.0%} {passed:7.0%} {unknown:8.0%}"
        print(f"{name:32} {len(cases):4} {plain:19.3f} {audited:8.3f} {shares}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=200, help="of each case, for the gates")
    draws = parser.parse_args().draws
    warnings.simplefilter("ignore", leery.LeeryWarning)  # a small reference may find none of its few positives
    accused = gates(draws)
    labels()
    print(f"\nAn unchanged model is accused in {accused:.1%} of draws; the target is at most {MOST_ACCUSED:.0%}.")
    if accused > MOST_ACCUSED:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
