"""Drawing rows with known, unequal chances."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from leery.stats.arrays import Floats, Ints

_BAND_PICKS = 10  # from each band; the best of 1, 5, 10 and 25 on the development streams


def draw(
    candidates: pl.DataFrame, picks: int, rng: np.random.Generator, *, by: Sequence[str], bands: str | None = None
) -> pl.DataFrame:
    """So many of the candidates, in random order, each with its `chance`: a multiple of its `worth`, up to 1.

    The picks are spread evenly over the values of the columns `by`, and then over `bands` of one more column. Rows that
    come close together often go wrong together, so last of all they are spread over the candidates' own order.
    """
    if picks == 0 or candidates.is_empty():
        return candidates.clear().with_columns(chance=pl.lit(None, pl.Float64))
    ranked = candidates.with_row_index("_place").sort(*by, bands or "_place", maintain_order=True)
    chance = chances(ranked["worth"].to_numpy(), picks)
    ranked = ranked.with_columns(chance=chance, _band=chance.cumsum() // _BAND_PICKS).sort(*by, "_band", "_place")
    return ranked[rng.permutation(systematic(ranked["chance"].to_numpy(), rng))].drop("_place", "_band")


def chances(worth: Floats, picks: int) -> Floats:
    """Probabilities that add up to `picks`, and are in proportion to `worth` as far as 1 allows.

    >>> chances(np.array([1.0, 3.0, 20.0]), 2).tolist()
    [0.25, 0.75, 1.0]
    """
    if picks >= len(worth):
        return np.ones(len(worth))
    falling = np.sort(worth)[::-1]
    scale = (picks - np.arange(picks)) / falling[::-1].cumsum()[::-1][:picks]  # if the first 0, 1, ... rows are certain
    chance: Floats = np.minimum(1, worth * scale[np.argmax(scale * falling[:picks] <= 1)])
    return chance


def systematic(chance: Floats, rng: np.random.Generator) -> Ints:
    """Lay the chances end to end, and pick the rows under a comb of unit spacing with a random start (Madow 1949)."""
    ends = chance.cumsum()
    teeth = rng.random() + np.arange(round(chance.sum()))
    return np.unique(np.minimum(ends.searchsorted(teeth, side="right"), len(chance) - 1))
