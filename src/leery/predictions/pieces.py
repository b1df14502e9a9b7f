"""A log that comes in pieces: each row counts once, and its labels are looked at as a whole."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from leery.errors import InputError, listing, located, warn
from leery.labels import NO_ID, Strays
from leery.labels.keys import keys_of, search
from leery.predictions.repeats import coincide, fingerprints, marks_of, repeated
from leery.predictions.rows import Predictions
from leery.stats.arrays import Bools, Ints

_STRETCH = 1 << 20  # rows whose fingerprints are sorted together, if there is no limit
_LATEST = 8192  # rows that show whether a small batch is alike by chance. That works for up to 3M different ids.
_SMALL_RUN = 128  # sorting this many again costs less than searching one more run


@dataclass(frozen=True, eq=False)
class Run:
    """Fingerprints. No row with a time after `latest` can be among them; rows without times go by id."""

    prints: np.ndarray
    latest: int

    @cached_property
    def ordered(self) -> Ints:
        """Sorted only when first asked for, which in a log that runs forwards is never."""
        self.prints.sort()
        return self.prints


@dataclass(frozen=True, eq=False)
class SeenState:
    """All that `SeenRows` needs to carry on, for `storage.archive`."""

    earlier: list[Run]
    current: list[Run]
    rows: int
    latest: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))


class SeenRows:
    """Knows a row that comes again, by its id, its time and its outputs. It takes 8 bytes a row.

    >>> seen = SeenRows()
    >>> len(seen.unseen(Predictions.from_probs([0.9, 0.2, 0.9], ids=[1, 2, 1])))
    2
    >>> seen.unseen(Predictions.from_probs([0.2, 0.7, 0.6], ids=[2, 1, 3])).ids.tolist()
    [1, 3]

    Args:
        limit: makes it a stream's, which can be stored. It remembers at least this many of the latest rows with ids,
            and at most twice as many, however they were split into batches.
        state: to carry on from.
    """

    def __init__(self, limit: int | None = None, state: SeenState | None = None) -> None:
        state = state or SeenState([], [], 0)
        self._limit, self._earlier, self._current, self._rows = limit, [*state.earlier], [*state.current], state.rows
        self._by_chance = False  # whether a finished log has shown that its rows are alike by chance
        self._latest = bytearray(state.latest.tobytes())  # a fingerprint and a key for each row

    @property
    def state(self) -> SeenState:
        current = [_merged(self._current)] if self._current else []
        earlier, current = ([Run(run.ordered, run.latest) for run in runs] for runs in (self._earlier, current))
        return SeenState(earlier, current, self._rows, np.frombuffer(bytes(self._latest), np.int64))

    def unseen(self, rows: Predictions) -> Predictions:
        """Without those that have come before, which it counts in `duplicates`."""
        return rows if rows.columns.ids is None else rows.without_repeats(self.repeats(rows))

    def repeats(self, rows: Predictions, *, marks: Ints | None = None, keys: Ints | None = None) -> Bools:
        """Remember the rows, and tell which have come before. Rows with different `marks` are different rows.

        `keys` are those of their ids, if the caller has them already.
        """
        if rows.columns.ids is None:
            return np.zeros(len(rows), dtype=bool)
        keys = keys_of(rows.columns.ids, lasting=self._limit is not None) if keys is None else keys
        named = np.flatnonzero(keys != NO_ID) if rows.columns.ids.has_nulls() else None
        repeats, stretch = np.zeros(len(rows), dtype=bool), self._limit or _STRETCH
        start, stop = 0, len(rows if named is None else named)
        while start < stop:
            end = min(stop, start + stretch - self._rows)
            part = slice(start, end) if named is None else named[start:end]
            prints = fingerprints(rows.spec, rows.columns, part, when := keys[part])
            self._latest += np.array([prints[-_LATEST:], when[-_LATEST:]]).tobytes("F")
            del self._latest[: -16 * _LATEST]
            if rows.time is not None:
                when = np.where(np.isnat(rows.time[part]), when, rows.time[part].view(np.int64))
            repeats[part] = self._take(prints if marks is None else prints + marks[part], when)
            start, self._rows = end, (self._rows + end - start) % stretch
            if self._rows == 0:
                self._earlier = [*(() if self._limit else self._earlier), _merged(self._current)]
                self._current = []
        by_chance, is_stream = self._by_chance, self._limit is not None
        if not by_chance and np.count_nonzero(repeats):
            if stop > _LATEST:
                part = slice(None) if named is None else named
                prints, keys = fingerprints(rows.spec, rows.columns, part, keys[part]), keys[part]
            else:
                prints, keys = np.frombuffer(bytes(self._latest), np.int64).reshape(-1, 2).T
            by_chance = coincide(prints, keys, so_far=is_stream)
            self._by_chance = by_chance and not is_stream
        return np.zeros_like(repeats) if by_chance else repeats

    def _take(self, prints: Ints, when: Ints) -> Bools:
        """Remember these rows, and tell which were known."""
        rising = len(when) == 1 or bool((when[1:] > when[:-1]).all())  # and so no two are alike
        earliest, latest = (when[0], when[-1]) if rising else (when.min(), when.max())
        own, runs = Run(prints.copy(), int(latest)), self._current
        again = np.zeros(len(prints), dtype=bool) if rising else repeated(prints, own.ordered)
        for run in (*self._earlier, *runs):
            if earliest <= run.latest and len(known := search(run.ordered, own.ordered)[0]):
                again[search(own.ordered[known], prints)[0]] = True
        runs.append(own)
        while len(runs) > 1 and len(runs[-2].prints) <= max(_SMALL_RUN, len(runs[-1].prints)):
            runs[-2:] = [_merged(runs[-2:])]
        return again


def _merged(runs: list[Run]) -> Run:
    return Run(np.concatenate([run.prints for run in runs]), max(run.latest for run in runs))


class _EachOnce:
    """A row that comes again may bring a new label. If its first piece has gone by, that is refused, not lost."""

    def __init__(self) -> None:
        self._rows, self._labels = SeenRows(), SeenRows()

    def of(self, piece: Predictions) -> Predictions:
        if piece.columns.ids is None or piece.columns.labels is None:
            return self._rows.unseen(piece)
        piece = piece.distinct()
        again, labelled = self._rows.repeats(piece), np.flatnonzero(piece.labelled)
        scores = piece.scores if piece.kind == "tags" else None  # no other fingerprint needs them
        told = piece.with_columns(scores=scores, features=None, embeddings=None)[labelled]
        assert told.columns.labels is not None and told.columns.ids is not None
        if (news := again[labelled] & ~self._labels.repeats(told, marks=marks_of(told.columns.labels))).any():
            raise InputError(
                f"the row with the id {told.columns.ids[int(news.argmax())]!r} comes again later with a new label; "
                "give the log as its own labels too (--labels), so that each row takes its latest"
            )
        return piece.without_repeats(again)


def aligned(pieces: Iterable[Predictions], reference: Predictions, name: str = "the target") -> Iterator[Predictions]:
    """`each_once`, and after the last piece `report_strays`."""
    yield from each_once(pieces, reference, name, strays := Strays())
    report_strays(strays, reference, name)


def each_once(
    pieces: Iterable[Predictions], reference: Predictions, name: str, strays: Strays
) -> Iterator[Predictions]:
    """Each piece, aligned to the reference, and without the rows that have come before. It tallies the `strays`."""
    once = _EachOnce()
    for piece in pieces:
        if not isinstance(piece, Predictions):
            raise InputError(f"{name} is a {type(piece).__name__}; wrap it with Predictions.from_logits or from_probs")
        with located(name):
            piece = once.of(piece.aligned_to(reference))
        strays.add(piece.task.names_in(piece.columns.labels), piece.classes)
        yield piece


def report_strays(strays: Strays, reference: Predictions, name: str) -> None:
    """Labels that are no class are refused if they are in doubt or if there are no others, and otherwise warned of."""
    with located(name):
        strays.check(reference.classes, sound=strays.sound)
    if reference.kind == "tags":
        strays.warn_of_tags(name)
    elif new := strays.new_classes:
        warn(
            f"{name} has {new.total():,} labels that are no class ({listing(new)}), so they count as new classes, and "
            "as errors; if they are not, give a label map"
        )
