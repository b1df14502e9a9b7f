"""`LabelsById`: labels that arrive apart from their rows, for any of them, in any order."""

import logging
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from leery.errors import InputError, LeeryWarning, listing
from leery.predictions import convert
from leery.predictions.columns import Columns
from leery.predictions.labels import UNLABELLED, Labels
from leery.predictions.spec import Spec
from leery.stats.arrays import Floats, Ints

if TYPE_CHECKING:
    import polars as pl

_log = logging.getLogger("leery")


class LabelsById:
    """One set of labels, to be joined onto rows or onto one piece of a log after another. Then `report` it.

    Blank labels are left out, and an id may come twice if its label is the same. An integer matches its own
    decimal text.

    Attributes:
        ids: sorted, and each there once. `labels` and `chance` are in the same order.
    """

    def __init__(self, ids: Any, labels: Any, chance: Any = None) -> None:
        keys, named = convert.to_ids(ids), Labels.of(labels)
        chances = None if chance is None else convert.to_chances(chance)
        for what, column in (("labels", named), ("chances", chances)):
            if column is not None and len(column) != len(keys):
                raise InputError(f"there are {len(column):,} {what} for {len(keys):,} ids; give one per id")
        named = Labels.join([named])  # so that equal names have equal codes
        given = np.array([name != "" for name in named.names], dtype=bool)[named.codes]
        if (nameless := given & keys.is_null().to_numpy()).any():
            raise InputError(f"the label in row {nameless.argmax()} has no id; give it one, or leave it out")
        order = keys.arg_sort().to_numpy()
        order = order[given[order]]
        order = order[_first_of_each(keys[order], named[order])]
        self.ids, self.labels = keys[order], named[order]
        self.chance = None if chances is None else chances[order]
        self._hits = np.zeros(len(order), dtype=np.int32)
        self._indexes: dict[bool, tuple[pl.Series, Ints, Ints]] = {}  # the ids, their sorted hashes, and that order
        self._rows = 0
        self._example: Any = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def matched(self) -> int:
        """How many of the labels have found a row so far."""
        return int(np.count_nonzero(self._hits))

    def look_up(self, ids: "pl.Series") -> tuple[Labels, Floats | None]:
        """The label of each of these ids, blank where there is none, and its chance."""
        if self._example is None and len(ids):
            self._example = ids[0]
        rows, found = self._find(ids)
        np.add.at(self._hits, found, 1)
        labels = Labels(np.full(len(ids), len(self.labels.names), dtype=np.int32), (*self.labels.names, ""))
        labels.codes[rows] = self.labels.codes[found]
        if self.chance is None:
            return labels, None
        chance = np.full(len(ids), np.nan)
        chance[rows] = self.chance[found]
        return labels, chance

    def onto(self, spec: Spec, columns: Columns, skipped: Ints) -> Columns:
        """The next rows, with these labels added to any that they have."""
        ids = self._ids_of(columns, skipped)
        self._rows += len(columns) + len(skipped)
        labels, chance = self.look_up(ids)
        in_model_order = spec.kind != "top" and spec.naming != "unordered"
        spelt = labels.spelt_as(spec.classes, positions=in_model_order)
        both = Labels.join([columns.labels or Labels.missing(len(columns)), spelt])
        kept, new = both[: len(columns)], both[len(columns) :]
        rows = np.flatnonzero(new.index_in(spec.classes) != UNLABELLED)
        new = new[rows]
        clash = (kept[rows].index_in(spec.classes) != UNLABELLED) & (kept.codes[rows] != new.codes)
        if clash.any():
            at = int(clash.argmax())
            raise _two_labels(ids[int(rows[at])], both.names[kept.codes[rows[at]]], both.names[new.codes[at]])
        kept.codes[rows] = new.codes

        if chance is not None and columns.chance is not None:
            chance = np.where(np.isnan(chance), columns.chance, chance)
        return replace(columns, labels=kept, chance=columns.chance if chance is None else chance)

    def report(self) -> None:
        """Say how many labels matched. It is an error if none did."""
        if not len(self):
            raise InputError("every label is blank among those given to join by id; fill in at least one")
        if not self.matched:
            raise InputError(
                f"none of the {len(self):,} labels matches a row: their ids look like {self.ids[0]!r}, and the rows' "
                f"like {self._example!r}; give both the same ids, or name the column with --column id=NAME"
            )
        unknown = len(self) - self.matched
        rest = f"; {unknown:,} {'has an id' if unknown == 1 else 'have ids'} that no row has" if unknown else ""
        _log.info("%s of %s labels matched a row by id%s", f"{self.matched:,}", f"{len(self):,}", rest)
        if len(repeated := np.flatnonzero(self._hits > 1)):
            warnings.warn(
                f"{len(repeated):,} labelled ids ({listing(self.ids[repeated[:3]])}) are on more than one row, and "
                "each such row took the label; if they are different predictions, give each its own id",
                LeeryWarning,
                stacklevel=3,
            )

    def _ids_of(self, columns: Columns, skipped: Ints) -> "pl.Series":
        """Rows without ids go by their places in the input, if the labels have a `chance`, as `leery.sample` gives."""
        if columns.ids is not None:
            return columns.ids
        if len(columns) and (self.chance is None or not self.ids.dtype.is_integer()):
            raise InputError("the rows have no ids to join labels by; give them ids (ids=, or --column id=NAME)")
        return convert.to_ids(self._rows + np.delete(np.arange(len(columns) + len(skipped)), skipped))

    def _find(self, ids: "pl.Series") -> tuple[Ints, Ints]:
        """The rows that have a label here, and where each one's label is."""
        if not len(self) or not len(ids):
            return np.empty(0, np.intp), np.empty(0, np.intp)
        as_text = ids.dtype != self.ids.dtype
        if as_text not in self._indexes:
            keys = self.ids.cast(str) if as_text else self.ids
            hashes = keys.hash().to_numpy()
            order = hashes.argsort()
            self._indexes[as_text] = keys, hashes[order], order
        keys, hashes, order = self._indexes[as_text]
        ids = ids.cast(str) if as_text else ids
        wanted = ids.hash().to_numpy()
        rows = wanted.argsort()  # a search in order stays in the processor's cache
        place = np.minimum(np.searchsorted(hashes, wanted[rows]), len(hashes) - 1)
        hit = hashes[place] == wanted[rows]
        rows, found = rows[hit], order[place[hit]]
        same = keys.gather(found).eq_missing(ids.gather(rows)).to_numpy()
        return rows[same], found[same]


def _first_of_each(ids: "pl.Series", labels: Labels) -> Ints:
    """Where each run of equal ids begins."""
    again = ids.eq_missing(ids.shift(1)).to_numpy()
    clash = again & (labels.codes != np.roll(labels.codes, 1))
    if clash.any():
        at = int(clash.argmax())
        raise _two_labels(ids[at], labels.names[labels.codes[at - 1]], labels.names[labels.codes[at]])
    return np.flatnonzero(~again)


def _two_labels(key: Any, first: str, second: str) -> InputError:
    return InputError(f"the id {key!r} has two different labels, {listing(sorted((first, second)))}; keep one")
