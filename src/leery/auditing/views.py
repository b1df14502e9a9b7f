"""The series that the study draws, at a size that does not grow with the rows."""

from dataclasses import dataclass
from itertools import cycle, islice
from typing import Self

import numpy as np

from leery.predictions import Predictions
from leery.stats.arrays import Bools, Floats
from leery.stats.trailing import trailing_mean

STREAM_WINDOW = 100
WIDEST_LOG_ODDS = 13.8  # one doubt in a million
_RUNS, _SHORTEST_RUN, _LONGEST_RUN = 7, 500, 1_000
_DENSITY_BINS = 50
_POINTS = 400


@dataclass(frozen=True)
class Histogram:
    """The share of the reference's rows, and of the shifted set's, between each two edges."""

    edges: Floats
    reference: Floats
    shifted: Floats


@dataclass(frozen=True)
class Stream:
    """The two sets taking turns, as trailing means at some rows. Accuracy is NaN where the window has no labels.

    `shifted_runs` holds the first and the last row of each run from the shifted set.
    """

    row: Floats
    confidence: Floats
    accuracy: Floats
    shifted_runs: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Views:
    """A real set beside the reference: their confidence in even bins of itself and of its log-odds, and a stream."""

    linear: Histogram
    log_odds: Histogram
    stream: Stream

    @classmethod
    def of(cls, reference: Predictions, shifted: Predictions, seed: int) -> Self:
        spread = [np.clip(rows.log_odds, -WIDEST_LOG_ODDS, WIDEST_LOG_ODDS) for rows in (reference, shifted)]
        low, high = float(min(side.min() for side in spread)), float(max(side.max() for side in spread))
        return cls(
            _histogram(reference.confidence, shifted.confidence, (0, 1)),
            _histogram(spread[0], spread[1], (min(low, high - 1), high)),
            _stream(reference, shifted, np.random.default_rng(seed)),
        )


def _stream(reference: Predictions, shifted: Predictions, rng: np.random.Generator) -> Stream:
    """Runs of 500 to 1,000 random rows from each set in turn, starting with the reference."""
    lengths = rng.integers(_SHORTEST_RUN, _LONGEST_RUN, size=_RUNS, endpoint=True)
    runs = [
        rows[rng.choice(len(rows), length, replace=len(rows) < length)]
        for rows, length in zip(islice(cycle([reference, shifted]), _RUNS), lengths, strict=True)
    ]
    ends = np.cumsum(lengths).tolist()
    shown = np.linspace(STREAM_WINDOW - 1, ends[-1] - 1, _POINTS).round()

    def mean_of(columns: list[Floats] | list[Bools]) -> Floats:
        return trailing_mean(np.concatenate(columns, dtype=np.float64), STREAM_WINDOW).take(shown.astype(int))

    correct, labelled = mean_of([run.correct for run in runs]), mean_of([run.labelled for run in runs])
    return Stream(
        row=shown,
        confidence=mean_of([run.confidence for run in runs]),
        accuracy=np.divide(correct, labelled, out=np.full(len(shown), np.nan), where=labelled > 0),
        shifted_runs=tuple((start, end - 1) for start, end in zip(ends[:-1:2], ends[1::2], strict=True)),
    )


def _histogram(reference: Floats, shifted: Floats, span: tuple[float, float]) -> Histogram:
    counts, edges = np.histogram(reference, _DENSITY_BINS, span)
    return Histogram(edges, counts / len(reference), np.histogram(shifted, _DENSITY_BINS, span)[0] / len(shifted))
