"""`LabelJoin`: one delivery of labels, taken through a ledger onto a whole log."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from leery.errors import InputError, listing, warn
from leery.labels import Delivery, LabelCounts, LabelLedger, Labels, convert, tags
from leery.predictions.building import NO_ROWS
from leery.predictions.checks import doubt_empty_tags
from leery.predictions.columns import Columns
from leery.predictions.repeats import fingerprints, several
from leery.predictions.spec import Spec
from leery.predictions.task import Task
from leery.stats.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import polars as pl

_log = logging.getLogger("leery")


class Met(NamedTuple):
    """What a join has met of a log: what its ledger has `matched`, and the keys and fingerprints of labelled rows."""

    matched: Ints = NO_ROWS
    corrected: Bools = NO_ROWS.astype(bool)
    keys: Ints = NO_ROWS
    prints: Ints = NO_ROWS

    @classmethod
    def total(cls, parts: Iterable["Met"]) -> "Met":
        return cls(*map(np.concatenate, zip(cls(), *parts, strict=True)))


class LabelJoin:
    """Gives the labels to one piece of a log after another. `note` each piece, and `report` after the last."""

    def __init__(self, delivery: Delivery) -> None:
        self._delivery, self._ledger, self._entered = delivery, LabelLedger(), False
        self._noted, self._rows = LabelCounts(), 0
        self._takers: list[tuple[Ints, Ints]] = []  # the keys and fingerprints of the rows that have taken a label
        self._example: Any = None
        self.may_miss = False  # whether it meets only some dates of the log, for which no label may have come
        self._blank: Ints = NO_ROWS  # the keys whose empty labels may mean no tags

    def look_up(
        self, ids: "pl.Series", own: Labels | None, chance: Floats | None, task: Task, *, positions: bool
    ) -> tuple[Labels, Floats | None]:
        """The labels and chances of the rows with these ids, given those that stand beside them."""
        if not self._entered and len(ids):
            self._ledger.add(task.spelt(self._delivery, positions=positions))
            self._entered, self._example = True, ids[0]
            if task.kind == "multilabel" and tags.blanks_in_doubt(written := self._delivery.labels):
                self._blank = self._ledger.keys_of(self._delivery.ids.filter(~written.given))
        own = None if own is None else task.labels_of(own).spelt_as(task.classes, positions=positions)
        labels, chance = self._ledger.onto(self._ledger.keys_of(ids), own, chance)
        return task.labels_of(Labels.missing(len(ids))) if labels is None else labels, chance

    def onto(self, spec: Spec, columns: Columns, skipped: Ints) -> Columns:
        """The next rows, with their labels."""
        ids = self._ids_of(columns, skipped)
        self._rows += len(columns) + len(skipped)
        labels, chance = self.look_up(ids, columns.labels, columns.chance, spec.task, positions=spec.numbered)
        return replace(columns, labels=labels, chance=chance)

    def note(self, spec: Spec, columns: Columns) -> LabelCounts:
        """Remember which of these rows took a label. Returns what has been counted since the last piece."""
        if columns.ids is not None and columns.labels is not None:
            rows = np.flatnonzero(columns.labels.given)
            keys = self._ledger.keys_of(columns.ids.gather(rows))
            self._takers.append((keys, fingerprints(spec, columns, rows, keys)))
            if spec.kind == "tags" and len(self._blank):
                empty = ~columns.labels.given & np.isin(self._ledger.keys_of(columns.ids), self._blank)
                doubt_empty_tags(np.asarray(columns.scores), columns.labels.given, empty)
        counts, self._noted = self._ledger.counts - self._noted, self._ledger.counts
        return counts

    def met(self) -> Met:
        takers = (Met(keys=keys, prints=prints) for keys, prints in self._takers)
        return Met.total([Met(*self._ledger.matched()), *takers])

    def recall(self, met: Met) -> LabelCounts:
        """Take in what other joins of these labels have met. Returns all the counts."""
        self._ledger.recall(met.matched, met.corrected)
        self._takers.append((met.keys, met.prints))
        return self._ledger.counts

    def report(self) -> None:
        """Say how many labels matched. It is an error if none did."""
        counts = self._ledger.counts
        if self._entered and not counts.given:
            raise InputError("every label is blank or no answer among those given to join by id; fill in at least one")
        if not counts.matched and self.may_miss:
            warn(f"none of the {counts.given:,} labels is for a row between since and until; see to their ids")
        elif not counts.matched:
            raise InputError(
                f"none of the {counts.given or len(self._delivery):,} labels matches a row: their ids look like "
                f"{self._delivery.ids.drop_nulls()[0]!r}, and the rows' like {self._example!r}; give both the same "
                "ids, or name the column with --column id=NAME"
            )
        self._check_shared_ids()
        others = {
            f"{'has an id' if counts.unmatched == 1 else 'have ids'} that no row has": counts.unmatched,
            "corrected another": counts.corrected,
            "more gave no answer": counts.no_answer,
        }
        rest = "".join(f"; {count:,} {what}" for what, count in others.items() if count)
        _log.info("%s of %s labels matched a row by id%s", f"{counts.matched:,}", f"{counts.given:,}", rest)

    def _check_shared_ids(self) -> None:
        """An id on several rows, such as a customer's, gives its label to all. Two labels are then no correction."""
        if not self._takers:
            return
        keys, prints = map(np.concatenate, zip(*self._takers, strict=True))
        if len(shared := several(np.sort(keys))):  # but a row that was delivered twice is one row
            shared = np.unique(several(np.sort(keys[np.unique(prints, return_index=True)[1]])))
        if len(doubtful := self._named(self._ledger.corrected_among(shared))):
            raise InputError(
                f"the id {doubtful[0]!r} is on more than one row and has two different labels, so there is no telling "
                "which is for which; give each row an id of its own, or name that column with --column id=NAME"
            )
        if len(ids := self._named(shared)):
            warn(
                f"{len(ids):,} labelled ids ({listing(ids[:3])}) are on more than one row, and each such row took the "
                "label; if they are different predictions, give each its own id"
            )

    def _named(self, keys: Ints) -> "pl.Series":
        """The ids, among the labels', that have these keys."""
        ids = self._delivery.ids if len(keys) else self._delivery.ids.clear()
        return ids.filter(np.isin(self._ledger.keys_of(ids), keys)).unique(maintain_order=True)

    def _ids_of(self, columns: Columns, skipped: Ints) -> "pl.Series":
        """Rows without ids go by their places in the input, if the labels have a `chance`, as `leery.sample` gives."""
        if columns.ids is not None:
            return columns.ids
        if len(columns) and (np.isnan(self._delivery.chance).all() or not self._delivery.ids.dtype.is_integer()):
            raise InputError("the rows have no ids to join labels by; give them ids (ids=, or --column id=NAME)")
        return convert.to_ids(self._rows + np.delete(np.arange(len(columns) + len(skipped)), skipped))
