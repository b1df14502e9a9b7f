"""How often a feature is said to have moved, beside a Kolmogorov–Smirnov test at 5%.

The feature is normal, and the reference has 20,000 rows. Each figure is over 100 periods: 10 for each of 10 references.
"""

import numpy as np
import polars as pl
from scipy.stats import ks_2samp

from leery.explaining.movements import Movements

REFERENCE_ROWS, REFERENCES, PERIODS, SIZES = 20_000, 10, 10, (250, 5000)


def plain(rng: np.random.Generator, rows: int) -> np.ndarray:
    return rng.normal(size=rows)


def wandering(rng: np.random.Generator, rows: int) -> np.ndarray:
    """With a mean that is drawn anew every 1,000 rows, like the weather."""
    return plain(rng, rows) + rng.normal(0, 0.5, size=rows // 1000 + 1).repeat(1000)[:rows]


CASES = {
    "No change": (plain, plain),
    "The mean is up by 0.05 standard deviations": (plain, lambda rng, rows: plain(rng, rows) + 0.05),
    "It wanders, as it did in the reference": (wandering, wandering),
    "The mean is up by 0.25 standard deviations": (plain, lambda rng, rows: plain(rng, rows) + 0.25),
    "The mean is up by 0.5 standard deviations": (plain, lambda rng, rows: plain(rng, rows) + 0.5),
    "The spread has doubled": (plain, lambda rng, rows: plain(rng, rows) * 2),
}


def flagged(before, after, rows: int) -> str:
    ours, theirs = [], []
    for rng in map(np.random.default_rng, range(REFERENCES)):
        reference, periods = before(rng, REFERENCE_ROWS), [after(rng, rows) for _ in range(PERIODS)]
        movements = Movements(pl.DataFrame({"x": reference}))
        movements.add(pl.DataFrame({"x": np.concatenate(periods)}), np.arange(PERIODS).repeat(rows))
        ours += [movement.moved for (movement,) in movements.ranked().values()]
        theirs += [ks_2samp(reference, period, method="asymp").pvalue < 0.05 for period in periods]
    return f"{np.mean(ours):.0%} | {np.mean(theirs):.0%}"


if __name__ == "__main__":
    print("| Periods flagged |", " | ".join(f"leery, {rows:,} rows | KS" for rows in SIZES), "|")
    print("|---" * (1 + 2 * len(SIZES)) + "|")
    for name, case in CASES.items():
        print(f"| {name} |", " | ".join(flagged(*case, rows) for rows in SIZES), "|")
