"""Ids as 64-bit keys, which are quick to sort and to search."""

from typing import TYPE_CHECKING

import numpy as np

from leery.stats.arrays import Ints

if TYPE_CHECKING:
    import polars as pl

NO_ID = np.iinfo(np.int64).min
NO_TIME = np.iinfo(np.int64).min  # NaT, as an integer


def keys_of(ids: "pl.Series", *, lasting: bool = False) -> Ints:
    """An integer is its own key, and that of its decimal text. Other text is hashed, and a missing id is `NO_ID`.

    `lasting` keys are the same in every run and release, so they may be stored. The others are quicker to make.
    Among 10M ids that are text, two share a key once in 400,000 logs.

    >>> import polars as pl
    >>> keys = keys_of(pl.Series(["7", "007", None]))
    >>> bool(keys[0] == 7 != keys[1]), bool(keys[2] == NO_ID)
    (True, True)
    """
    if ids.dtype.is_integer():
        return np.asarray((ids.fill_null(NO_ID) if ids.has_nulls() else ids).to_numpy(), np.int64)
    if lasting:
        from leery.labels.hashing import lasting_keys

        return lasting_keys(ids.to_list(), NO_ID)
    keys = np.array(ids.hash().to_numpy()).view(np.int64)
    whole = ids.cast(int, strict=False)
    if whole.null_count() < len(ids):
        exact = whole.cast(str).eq_missing(ids) & whole.is_not_null()
        keys[exact.to_numpy()] = whole.filter(exact).to_numpy()
    if ids.has_nulls():
        keys[ids.is_null().to_numpy()] = NO_ID
    return keys


def search(ordered: Ints, keys: Ints) -> tuple[Ints, Ints]:
    """Which of the `keys` are among the `ordered` ones, and where there. It is quickest if both are in order."""
    if len(ordered) == 0:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    places = ordered.searchsorted(keys)
    found = (ordered.take(places, mode="clip") == keys).nonzero()[0]
    return found, places[found]
