"""The monitor on made-up models and traffic that it was not built on, as a Markdown table.

    python -m benchmarks.quality.watch_synthetic

Every reference and every stream is drawn afresh, so no row occurs twice unless the traffic repeats it.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, ndtr

from benchmarks.quality.watch import AFTER, BEFORE, BUDGET, DURING, publish, watched
from leery import LeeryWarning, Monitor, Predictions

REFERENCES, QUIET_ROWS = 16, 60_000


@dataclass(frozen=True)
class Rows:
    """What a model is made from: how easy each row is, on the normal scale, and a number that picks its class."""

    ease: np.ndarray
    pick: np.ndarray


Model = Callable[[Rows, np.random.Generator], Predictions]


def from_logits(classes: int) -> Model:
    def model(rows: Rows, rng: np.random.Generator) -> Predictions:
        logits = rng.standard_normal((len(rows.ease), classes), np.float32)
        logits[np.arange(len(logits)), (rows.pick * classes).astype(int)] = 5 + np.log(classes) / 2 + 2 * rows.ease
        return Predictions.from_logits(logits)

    return model


def from_log(shares: np.ndarray, confidence: Callable[[np.ndarray], np.ndarray] = expit) -> Model:
    edges = np.cumsum(shares)[:-1] / shares.sum()
    return lambda rows, _: Predictions.from_top(confidence(rows.ease + 2), np.searchsorted(edges, rows.pick))


def votes(rows: Rows, rng: np.random.Generator) -> Predictions:
    share = rng.binomial(10, ndtr(rows.ease + 1.5)) / 10
    return Predictions.from_probs(np.where(rows.pick < 0.5, share, 1 - share))


def independent(count: int, rng: np.random.Generator) -> Rows:
    return Rows(rng.normal(size=count), rng.random(count))


def in_bursts(lengths: Callable[[int, np.random.Generator], np.ndarray]) -> Callable[..., Rows]:
    def traffic(count: int, rng: np.random.Generator) -> Rows:
        rows, which = independent(count, rng), np.arange(count).repeat(lengths(count, rng))[:count]
        return Rows(rows.ease[which], rows.pick[which])

    return traffic


def wandering(count: int, rng: np.random.Generator) -> Rows:
    """A fifth of the variance has a memory of 50 rows."""
    slow = lfilter([np.sqrt(1 - 0.98**2)], [1, -0.98], rng.normal(size=count + 500))[500:]
    return Rows(np.sqrt(0.2) * slow + np.sqrt(0.8) * rng.normal(size=count), rng.random(count))


geometric = in_bursts(lambda count, rng: rng.geometric(0.1, count))
poisson = in_bursts(lambda count, rng: 1 + rng.poisson(9, count))
heavy_tailed = in_bursts(lambda count, rng: np.minimum(rng.zipf(2.0, count), 100))

SHIFTS = {
    "Harder by 1 σ": lambda rows: replace(rows, ease=rows.ease - 1),
    "Easier by 1 σ": lambda rows: replace(rows, ease=rows.ease + 1),
    "Ease scattered 2 ×": lambda rows: replace(rows, ease=rows.ease * 2),
    "One class takes 30%": lambda rows: replace(rows, pick=np.where(rows.pick < 0.3, 0.7, rows.pick)),
}
TEN = from_log(np.ones(10))
SETTINGS = {
    "2 classes, logits": (from_logits(2), independent, 1000),
    "50 classes, logits": (from_logits(50), independent, 1000),
    "2 classes, ten votes": (votes, independent, 1000),
    "10 classes, log, half exactly 1": (
        from_log(np.ones(10), lambda x: np.clip(x / 4 + 0.5, 0, 1).round(1)),
        independent,
        1000,
    ),
    "10,000 even classes, log": (from_log(np.ones(10_000)), independent, 5000),
    "10,000 Zipf classes, log": (from_log(1 / np.arange(1, 10_001)), independent, 1000),
    "10 classes, log": (TEN, independent, 1000),
    "The same, small reference": (TEN, independent, 200),
    "The same, tiny reference": (TEN, independent, 50),
    "Repeats, geometric, mean 10": (TEN, geometric, 20_000),
    "Repeats, Poisson, mean 10": (TEN, poisson, 20_000),
    "Repeats, power law up to 100": (TEN, heavy_tailed, 20_000),
    "Bursts of similar rows, logits": (from_logits(10), geometric, 20_000),
    "Slow wandering": (TEN, wandering, 20_000),
}


def measure(model: Model, traffic: Callable[..., Rows], reference_rows: int, rng: np.random.Generator) -> list[str]:
    """False alarms as a multiple of the budget, then each shift's median delay."""
    starts, delays = 0, []
    for _ in range(REFERENCES):
        monitor = Monitor(model(traffic(reference_rows, rng), rng), false_alarm_every=BUDGET, alarm_on="change")
        delays.append([watched(monitor, model(trial(traffic, shift, rng), rng))[0] for shift in SHIFTS.values()])
        starts += sum(event.kind == "start" for event in monitor.update(model(traffic(QUIET_ROWS, rng), rng)))
    medians = ["missed" if delay == DURING else f"{delay:.0f}" for delay in np.median(delays, axis=0)]
    return [f"{starts * BUDGET / (REFERENCES * QUIET_ROWS):.2f}", *medians]


def trial(traffic: Callable[..., Rows], shift: Callable[..., Rows], rng: np.random.Generator) -> Rows:
    parts = traffic(BEFORE, rng), shift(traffic(DURING, rng)), traffic(AFTER, rng)
    return Rows(np.concatenate([part.ease for part in parts]), np.concatenate([part.pick for part in parts]))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    warnings.simplefilter("ignore", LeeryWarning)  # some references here are meant to be small
    rng = np.random.default_rng(0)
    rows = [[title, f"{setting[2]:,}", *measure(*setting, rng)] for title, setting in SETTINGS.items()]
    publish(["Model and traffic", "Reference", "False alarms", *SHIFTS], rows)


if __name__ == "__main__":
    main()
