"""How often the audit's gates accuse an unchanged model, and how well it corrects labels that are no random sample.

    python benchmarks/audit_gate.py [--draws N]

An unchanged model with 2% positives and 2,000 rows must fail `--fail-on understates` in at most 5% of draws.
The baseline for the gates is the verdict at face value, and for the labels their plain mean.
"""

import argparse
import warnings
from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

import leery
from leery import Predictions, Sweep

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
        "all recall lost, 2,000 rows": lambda: leery.audit(rare(2000), shifted={"s": rare(2000, 1)}),
    }
    print(f"{'':34} face value  --fail-on understates  --max-loss 0.05  median rows asked for")
    accused = []
    for name, run in cases.items():
        audits = [run() for _ in range(draws)]
        accused.append(np.mean([audit.fails("understates") for audit in audits]))
        face = np.mean([audit.verdict in HIDING for audit in audits])
        costly = f"{np.mean([audit.fails(max_loss=0.05) for audit in audits]):.1%}" if audits[0].shifted else ""
        asked = [part.rows_needed for audit in audits for part in audit.shifted.values() if part.rows_needed]
        print(f"{name:34} {face:10.1%} {accused[-1]:22.1%} {costly:>16}  {f'{np.median(asked):,.0f}' if asked else ''}")
    return float(accused[0])


def ten_classes(size: float, temperature: float) -> Predictions:
    logits = rng.normal(0, size, (5000, 10))
    return Predictions.from_logits(logits, (logits / temperature + rng.gumbel(size=logits.shape)).argmax(axis=1))


def labels(draws: int) -> None:
    """A tenth of 5,000 rows are labelled. The shifted set is less sure, and in the second case also overconfident."""
    chances: dict[str, Callable[[Predictions], np.ndarray]] = {
        "at random": lambda rows: np.full(len(rows), 0.1),
        "mostly unsure rows, chance given": lambda rows: 0.1 * (1.1 - rows.confidence) / (1.1 - rows.confidence).mean(),
        "mostly unsure rows": lambda rows: 0.1 * (1.1 - rows.confidence) / (1.1 - rows.confidence).mean(),
        "the least confident tenth": lambda rows: rows.confidence <= np.quantile(rows.confidence, 0.1),
        "one predicted class": lambda rows: rows.predicted_index == 0,
    }
    print(f"\n{'':48} error of the plain mean  of the audit  range holds  no verdict")
    for shift, temperature in (("calibrated", 1), ("overconfident", 2)):
        for name, chance_of in chances.items():
            found = []
            for _ in range(draws):
                rows = ten_classes(4, temperature)
                chance, truth = chance_of(rows), rows.correct.mean()
                picked = rng.random(len(rows)) < chance
                given = chance if "given" in name else None
                partly = Predictions.from_logits(rows.logits, np.where(picked, rows.labels, -1), chance=given)
                part = leery.audit(ten_classes(6, 1), sweeps={"s": Sweep([0.5, 1], [partly, partly])}).sweeps["s"]
                low, high = part.accuracy_range[-1]
                errors = abs(rows.correct[picked].mean() - truth), abs(part.accuracy[-1] - truth)
                found.append((*errors, low <= truth <= high, part.verdict == "unknown"))
            plain, audited, holds, unknown = np.mean(found, axis=0)
            print(f"{shift + ', ' + name:48} {plain:23.3f} {audited:13.3f} {holds:12.0%} {unknown:11.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=200, help="for each gate; the labels take half as many")
    draws = parser.parse_args().draws
    warnings.simplefilter("ignore", leery.LeeryWarning)  # a small reference may find none of its few positives
    accused = gates(draws)
    labels(draws // 2)
    print(f"\nAn unchanged model is accused in {accused:.1%} of draws; the target is at most {MOST_ACCUSED:.0%}.")
    if accused > MOST_ACCUSED:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
