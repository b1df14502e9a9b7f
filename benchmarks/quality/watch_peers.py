"""The alarms that the monitor is compared with, each tuned on the live rows to one false-alarm rate."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numba import njit
from river.drift import ADWIN, PageHinkley

Alarms = Callable[[np.ndarray], Iterator[int]]
"""From a stream of confidences to the rows that raise an alarm."""

WINDOW = 100


def tuned_peers(live: np.ndarray, every: int, rng: np.random.Generator) -> dict[str, Alarms]:
    """Each peer with one setting tuned, and the others at their defaults."""
    long, short = rng.choice(live, 200 * every), rng.choice(live, 25 * every)
    mean, deviation = live.mean(), live.std()
    return {
        "trailing mean": tune(lambda x: partial(trailing, mean - x, np.inf), deviation / 10, deviation, long, every),
        "two-sided mean": tune(lambda x: partial(trailing, mean - x, mean + x), deviation / 10, deviation, long, every),
        "ADWIN": tune(lambda x: partial(river, partial(ADWIN, delta=np.exp(-x))), 1e-3, 10, short, every),
        "Page-Hinkley": tune(
            lambda x: partial(river, partial(PageHinkley, threshold=x)), 10 * deviation, 200 * deviation, short, every
        ),
    }


def tune(make: Callable[[float], Alarms], loud: float, quiet: float, stream: np.ndarray, every: int) -> Alarms:
    """Bisect between a setting that alarms too often and one that alarms too seldom."""
    for _ in range(7):
        middle = np.sqrt(loud * quiet)
        too_often = sum(1 for _ in make(middle)(stream)) > len(stream) / every
        loud, quiet = (middle, quiet) if too_often else (loud, middle)
    return make(np.sqrt(loud * quiet))


def river(make_detector: Callable, stream: np.ndarray) -> Iterator[int]:
    detector = make_detector()
    for row, confidence in enumerate(stream.tolist()):
        detector.update(confidence)
        if detector.drift_detected:
            yield row


@njit
def trailing(low: float, high: float, stream: np.ndarray) -> Iterator[int]:
    """The study's alarm. Its window starts afresh after each, so that one dip counts once."""
    total, filled = 0.0, 0
    for row in range(len(stream)):
        total += stream[row] - (stream[row - WINDOW] if filled >= WINDOW else 0.0)
        filled += 1
        if filled >= WINDOW and not low <= total / WINDOW <= high:
            yield row
            total, filled = 0.0, 0
