"""`LabelLedger`: which label belongs to which row."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leery.labels.delivery import Delivery
from leery.labels.entries import Entries
from leery.labels.keys import NO_ID, NO_TIME, keys_of
from leery.labels.names import UNLABELLED, Labels
from leery.labels.numbers import Numbers
from leery.stats.arrays import Bools, Floats, Ints, distinct

if TYPE_CHECKING:
    import polars as pl

_ENTRY = np.dtype(
    [("key", "i8"), ("time", "i8"), ("chance", "f8"), ("code", "i4"), ("matched", "?"), ("corrected", "?")]
)
_NUMBER_ENTRY = np.dtype([(name, "i8" if name == "code" else kind) for name, kind, *_ in _ENTRY.descr])


@dataclass(frozen=True)
class LabelCounts:
    """What became of the labels that were given apart from their rows. Counts for pieces of a log add up.

    Attributes:
        given: ids that have a label. A repeat counts once.
        matched: those of them that have found a row.
        corrected: those of them that have had another label, given apart or beside the row.
        no_answer: labels such as "unsure", which were passed over.
    """

    given: int = 0
    matched: int = 0
    corrected: int = 0
    no_answer: int = 0

    @property
    def unmatched(self) -> int:
        """Ids that have a label and, so far, no row."""
        return self.given - self.matched

    def __add__(self, other: "LabelCounts") -> "LabelCounts":
        return LabelCounts(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def __sub__(self, other: "LabelCounts") -> "LabelCounts":
        return LabelCounts(*(a - b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True, eq=False)
class LedgerState:
    """All that a ledger with a limit needs to carry on, for `storage.archive`."""

    entries: np.ndarray
    names: tuple[str, ...]
    counts: LabelCounts


class News(NamedTuple):
    """The label that stands for each id that a delivery has spoken about, in the order of their keys.

    Attributes:
        known: whether the ledger had that label already, and a row for it.
        repeated, stale: how many more lines the delivery had: like the label that stands, and outdated by it.
    """

    keys: Ints
    labels: Labels
    chance: Floats
    known: Bools
    repeated: int
    stale: int


class Outcome(NamedTuple):
    """Which of some `News` are their rows' first label, which correct one, and what became of the other lines."""

    new: Bools
    corrected: Bools
    repeated: int
    stale: int
    waiting: int


class LabelLedger:
    """Keeps the label that stands for each id, and gives it to its row, whichever of the two comes first.

    A later label corrects an earlier one, unless its `labelled_at` is earlier than one that the id has had. Any
    label given apart corrects one beside the row. Any split into deliveries, or into batches of rows, ends the same.

    >>> ledger = LabelLedger()
    >>> _ = ledger.add(Delivery.of([7, 8, 7, 9], ["cat", "cat", "dog", "dog"]))
    >>> ledger.onto(np.array([6, 7, 8]), None, None)[0].to_list(), ledger.counts
    (['', 'dog', 'cat'], LabelCounts(given=3, matched=2, corrected=1, no_answer=0))

    Args:
        limit: makes it a stream's ledger, which can be stored. It remembers this many of the latest labels, or all
            of the latest delivery if that is larger, in 46 bytes each. A label there is for one row: the latest with
            its id, or else the next to come. With no limit, it is for every row with its id.
        state: of a ledger to carry on from.
    """

    def __init__(self, limit: int | None = None, state: LedgerState | None = None) -> None:
        state = state or LedgerState(np.empty(0, _ENTRY), ("",), LabelCounts())
        if state.entries.dtype not in (_ENTRY, _NUMBER_ENTRY):
            raise ValueError("these are not a ledger's entries")
        self.limit, self.counts = limit, state.counts
        self._entries, self._names = Entries(state.entries), state.names

    @property
    def state(self) -> LedgerState:
        return LedgerState(self._entries.kept.copy(), self._names, self.counts)

    def keys_of(self, ids: "pl.Series") -> Ints:
        """The keys by which this ledger knows these ids."""
        return keys_of(ids, lasting=self.limit is not None)

    def add(self, delivery: Delivery) -> News:
        """Enter labels, passing over the blank ones. A stream then seeks their rows, and tells `settle`."""
        lines = self._lines_of(delivery)
        _, slots = self._entries.find(lines["key"])
        slots = distinct(slots)
        before = self._entries.records[slots]
        standing, news, last_line = _standing(before, lines, self._names)
        corrected = np.count_nonzero(standing["corrected"]) - np.count_nonzero(before["corrected"])
        self.counts += LabelCounts(len(standing) - len(before), 0, int(corrected), delivery.no_answer)
        entries = self._entries.add(standing.take(last_line.argsort()), instead_of=slots, keep=self.limit)
        rebuilt, self._entries = entries is not self._entries, entries
        if rebuilt and self._names[1:]:
            self._forget_unused_names()
        return news

    def settle(self, news: News, *, found: Bools, before: Ints, after: Ints) -> Outcome:
        """Note which of the latest news `found` a row that had come already.

        `before` is each such row's label, or `UNLABELLED`, and `after` the news's, as the caller numbers labels.
        """
        new = found & (before == UNLABELLED)
        corrected = found & ~new & (before != after)
        among, slots = self._entries.find(news.keys[found])
        self._match(slots, corrected[found][among])
        waiting = int(np.count_nonzero(~found & ~news.known))
        repeated = len(found) - int(np.count_nonzero(new | corrected)) - waiting
        return Outcome(new, corrected, news.repeated + repeated, news.stale, waiting)

    def onto(self, keys: Ints, own: Labels | None, chance: Floats | None) -> tuple[Labels | None, Floats | None]:
        """The labels and chances of the next rows, given those that stand beside them."""
        if self.limit is not None and not self.counts.unmatched:
            return own, chance
        rows, slots = self._entries.find(keys)
        if self.limit is not None and len(rows):
            in_order = rows.argsort()
            slots, first = np.unique(slots[in_order], return_index=True)
            waiting = ~self._entries.records["matched"][slots]
            rows, slots = rows[in_order[first[waiting]]], slots[waiting]
        if len(rows) == 0:
            return own, chance

        entries = self._entries.records
        both = Labels.join([own or Labels.missing(len(keys)), _labels(entries["code"][slots], self._names).trimmed()])
        labels, given = both[: len(keys)], both.codes[len(keys) :]
        answered = own is not None and own[rows].index_in(self._names[1:]) != UNLABELLED
        self._match(slots, answered & (labels.codes[rows] != given))
        labels.codes[rows] = given
        if not np.isnan(given_chance := entries["chance"][slots]).all():
            chance = np.full(len(keys), np.nan) if chance is None else chance.copy()
            chance[rows] = merged_chance(chance[rows], given_chance)
        return labels, chance

    def matched(self) -> tuple[Ints, Bools]:
        """The keys that have found a row, and which of them have had more than one label."""
        entries = self._entries.kept.compress(self._entries.kept["matched"])
        return entries["key"], entries["corrected"]

    def recall(self, keys: Ints, corrected: Bools) -> None:
        """Take in what another ledger has `matched` with some of these labels."""
        among, slots = self._entries.find(keys)
        self._match(slots, corrected[among])

    def corrected_among(self, keys: Ints) -> Ints:
        """Those of the keys that have had more than one label."""
        among, slots = self._entries.find(keys)
        corrected: Bools = self._entries.records["corrected"][slots]
        return keys[among[corrected]]

    def contradicts(self, delivery: Delivery) -> Bools:
        """Which lines give another label than the one that stands for their id."""
        lines, slots = self._entries.find(self.keys_of(delivery.ids))
        both = Labels.join(
            [_labels(self._entries.records["code"][slots], self._names).trimmed(), delivery.labels[lines]]
        )
        standing, given = both[: len(lines)], both[len(lines) :]
        differs = np.zeros(len(delivery), dtype=bool)
        differs[lines] = given.given & (given.codes != standing.codes)
        return differs

    def _lines_of(self, delivery: Delivery) -> np.ndarray:
        """As entries, without those that are blank."""
        if isinstance(delivery.labels, Numbers) and not len(self._entries.kept):
            self._entries = Entries(np.empty(0, _NUMBER_ENTRY))
        labels = Labels.join([_labels(self._entries.records["code"][:0], self._names), delivery.labels])
        self._names = labels.names
        lines = np.zeros(len(delivery), self._entries.records.dtype)
        lines["key"], lines["code"] = self.keys_of(delivery.ids), labels.codes
        lines["time"], lines["chance"] = delivery.labelled_at.view(np.int64), delivery.chance
        given = (labels.codes != 0) & (lines["key"] != NO_ID)
        return lines if given.all() else lines.compress(given)

    def _match(self, slots: Ints, corrected: Bools) -> None:
        self.counts += LabelCounts(0, self._mark("matched", slots), self._mark("corrected", slots[corrected]))

    def _mark(self, flag: str, slots: Ints) -> int:
        """Set a flag of these entries, and count those that lacked it."""
        flags = self._entries.records[flag]
        lacking = np.sort(slots[~flags[slots]])
        flags[lacking] = True
        return len(lacking) - int(np.count_nonzero(lacking[1:] == lacking[:-1]))

    def _forget_unused_names(self) -> None:
        codes = self._entries.records["code"]
        used = np.bincount(codes, minlength=len(self._names)) > 0
        used[0] = True
        codes[:] = (np.cumsum(used) - 1)[codes]
        self._names = tuple(name for name, kept in zip(self._names, used, strict=True) if kept)


def merged_chance(earlier: Floats, later: Floats) -> Floats:
    """A row's chance once another label has come: the later one's, if it has one.

    But a chance of 1 stays. A row that was sure to be labelled, such as one with a complaint, is no less so for having
    been drawn at random as well.
    """
    return np.where(np.isnan(later) | (earlier == 1), earlier, later)


def _labels(codes: Ints, names: tuple[str, ...]) -> Labels:
    """Those of some entries, whose type shows whether they are numbers."""
    return (Numbers if codes.dtype == _NUMBER_ENTRY["code"] else Labels)(codes, names)


def _standing(before: np.ndarray, lines: np.ndarray, names: tuple[str, ...]) -> tuple[np.ndarray, News, Ints]:
    """Take the lines of each id in turn, after its entry from `before`, if it has one.

    Returns:
        Each id's new entry, in the order of their keys; the news in them; and the place of each id's last line.
    """
    every = np.concatenate([before, lines]) if len(before) else lines
    order = every["key"].argsort(kind="stable")
    every, is_line = every.take(order), order >= len(before)
    opens = np.ones(len(every), dtype=bool)
    opens[1:] = every["key"][1:] != every["key"][:-1]
    if opens.all():  # no id has two labels to choose from
        labels, known = _labels(every["code"], names), every["matched"]
        return every, News(every["key"], labels, every["chance"], known, 0, 0), order

    starts, group = np.flatnonzero(opens), np.cumsum(opens) - 1
    turn = np.arange(len(every))
    rank = np.unique(every["time"], return_inverse=True)[1] + group * len(every)  # so no id's times reach the next's
    in_time = (every["time"] == NO_TIME) | (rank == np.maximum.accumulate(rank))
    winner = np.maximum.reduceat(np.where(in_time, turn, -1), starts)
    with_chance = np.maximum.reduceat(np.where(in_time & ~np.isnan(every["chance"]), turn, -1), starts)
    certain = np.logical_or.reduceat(every["chance"] == 1, starts)

    standing = every.take(winner)
    alike = every["code"] == standing["code"][group]
    standing["time"] = np.maximum.reduceat(every["time"], starts)
    standing["chance"] = np.where(certain, 1, np.where(with_chance < 0, np.nan, every["chance"][with_chance]))
    standing["matched"] = every["matched"][starts]
    standing["corrected"] = every["corrected"][starts] | ~np.logical_and.reduceat(alike, starts)

    spoken = np.logical_or.reduceat(is_line & alike, starts)
    told, known = standing.compress(spoken), (standing["matched"] & alike[starts])[spoken]
    repeated, stale = np.count_nonzero(is_line & alike) - len(told), np.count_nonzero(is_line & ~alike)
    news = News(told["key"], _labels(told["code"], names), told["chance"], known, int(repeated), int(stale))
    return standing, news, np.maximum.reduceat(order, starts)
