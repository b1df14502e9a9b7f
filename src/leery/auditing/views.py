"""The series that the study draws, at a size that does not grow with the rows."""

from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from leery.predictions import Predictions, Sweep
from leery.stats.arrays import Bools, Floats
from leery.stats.softmax import confidence_at
from leery.stats.trailing import trailing_mean

DENSITY_TEMPERATURE = 2.5
STREAM_WINDOW, SWEEP_WINDOW = 100, 1_000
_RUNS, _SHORTEST_RUN, _LONGEST_RUN = 7, 500, 1_000
_DENSITY_BINS = 50
_WIDEST_LOG_ODDS = 14.0  # one doubt in a million
_POINTS = 400


@dataclass(frozen=True)
class Histogram:
    """The share of the reference's rows, and of the shifted set's, between each two edges."""

    edges: Floats
    home: Floats
    away: Floats


@dataclass(frozen=True)
class Density:
    """Confidence at `temperature`, in even bins of itself and of its log-odds."""

    temperature: float
    linear: Histogram
    log_odds: Histogram


@dataclass(frozen=True)
class Trace:
    """Trailing means of `window` rows at each position. Accuracy is NaN where the window has no labels."""

    window: int
    position: Floats
    confidence: Floats
    accuracy: Floats


@dataclass(frozen=True)
class Stream:
    """The two sets taking turns. `away` holds the first and the last row of each shifted run."""

    trace: Trace
    away: tuple[tuple[int, int], ...]


def density(reference: Predictions, shifted: Predictions) -> Density:
    """At the study's τ = 2.5, which opens out the shapes; at 1 if some classes' scores are missing."""
    home, away, temperature = reference.confidence, shifted.confidence, 1.0
    if reference.scalable is not None and shifted.scalable is not None:
        temperature = DENSITY_TEMPERATURE
        home = confidence_at(reference.scalable, reference.predicted_index, temperature)
        away = confidence_at(shifted.scalable, shifted.predicted_index, temperature)

    spread = _log_odds(home), _log_odds(away)
    span = np.floor(min(side.min() for side in spread)), np.floor(max(side.max() for side in spread)) + 1
    return Density(temperature, _histogram(home, away, (0, 1)), _histogram(*spread, span))


def stream(reference: Predictions, shifted: Predictions, rng: np.random.Generator) -> Stream:
    """Runs of 500 to 1,000 random rows from each set in turn, starting at home."""
    lengths = rng.integers(_SHORTEST_RUN, _LONGEST_RUN, size=_RUNS, endpoint=True)
    runs = [
        rows[rng.choice(len(rows), length, replace=len(rows) < length)]
        for rows, length in zip(islice(cycle([reference, shifted]), _RUNS), lengths, strict=True)
    ]
    ends = np.cumsum(lengths).tolist()
    trace = _trace(runs, np.arange(ends[-1], dtype=np.float64), STREAM_WINDOW, first=STREAM_WINDOW - 1)
    return Stream(trace, tuple((start, end - 1) for start, end in zip(ends[:-1:2], ends[1::2], strict=True)))


def sweep_trace(sweep: Sweep, rng: np.random.Generator) -> Trace:
    """The levels end to end, each shuffled. A level stands at its last row.

    On few rows the study's window would span many levels and lag behind them, so it shrinks to two.
    """
    copies = [rows[rng.permutation(len(rows))[: 10 * SWEEP_WINDOW]] for rows in sweep.predictions]
    last_rows = np.cumsum([len(rows) for rows in copies]) - 1
    level = np.interp(np.arange(last_rows[-1] + 1), last_rows, sweep.levels)
    window = min(SWEEP_WINDOW, 2 * len(level) // len(copies))
    return _trace(copies, level, window, first=int(last_rows[0]))


def _trace(parts: list[Predictions], position: Floats, window: int, *, first: int) -> Trace:
    shown = np.unique(np.linspace(first, len(position) - 1, _POINTS).round().astype(int))

    def mean_of(columns: list[Floats] | list[Bools]) -> Floats:
        return trailing_mean(np.concatenate(columns, dtype=np.float64), window).take(shown)

    correct, labelled = mean_of([rows.correct for rows in parts]), mean_of([rows.labelled for rows in parts])
    accuracy = np.divide(correct, labelled, out=np.full(len(shown), np.nan), where=labelled > 0)
    return Trace(window, position[shown], mean_of([rows.confidence for rows in parts]), accuracy)


def _log_odds(confidence: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.clip(np.log(confidence / (1 - confidence)), -_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS - 1e-6)


def _histogram(home: Floats, away: Floats, span: tuple[float, float]) -> Histogram:
    home_rows, edges = np.histogram(home, _DENSITY_BINS, span)
    return Histogram(edges, home_rows / len(home), np.histogram(away, _DENSITY_BINS, span)[0] / len(away))
