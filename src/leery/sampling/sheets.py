"""The table that a labeller fills in, which is then a labels file."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from leery.readers.labelfile import has_meaning
from leery.stats.arrays import Bools


def for_labelling(
    picks: pl.DataFrame, *, answers: Sequence[str], inputs: pl.DataFrame | None = None, blind: bool = False
) -> pl.DataFrame:
    """The columns id, period if there is one, the `inputs`, the `answers` unless `blind`, chance, and an empty label.

    Args:
        picks: from `draw`, with `id` and the columns that hold the model's `answers`.
        inputs: of the same rows. One whose name would mean something else in a labels file gets the prefix `input_`.
    """
    taken = ("period", *answers)
    shown = [
        column.alias(f"input_{column.name}") if column.name in taken or has_meaning(column.name) else column
        for column in ([] if inputs is None else inputs)
    ]
    first = pl.selectors.by_name("id", "period", require_all=False)
    return picks.select(first, *shown, *([] if blind else answers), "chance", label=pl.lit(None, pl.String))


def tags_as_text(given: Bools, tags: Sequence[str]) -> pl.Series:
    """Each row's, as a labeller would write them.

    >>> tags_as_text(np.array([[True, True], [False, False]]), ["oil", "gold"]).to_list()
    ['gold; oil', 'none']
    """
    named = (pl.when(pl.Series(given[:, at])).then(pl.lit(tags[at])) for at in np.argsort(tags))
    return pl.select(pl.concat_str(named, separator="; ", ignore_nulls=True).replace("", "none")).to_series()
