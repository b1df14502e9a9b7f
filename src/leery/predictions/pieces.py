"""A log that comes in pieces: each row counts once, and its labels are looked at as a whole."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from leery.errors import InputError, listing, located, warn
from leery.labels import NO_ID, Strays
from leery.labels.keys import keys_of, search
from leery.predictions.repeats import fingerprints, repeated
from leery.predictions.rows import Predictions
from leery.stats.arrays import Bools, Ints

_STRETCH = 1 << 20  # rows whose fingerprints are sorted together, if there is no limit
_SMALL_RUN = 1024  # sorting this many again costs less than searching one more run


@dataclass(frozen=True, eq=False)
class Run:
    """Sorted fingerprints. No row with a time after `latest` can be among them; rows without times go by id."""

    prints: np.ndarray
    latest: int


@dataclass(frozen=True, eq=False)
class SeenState:
    """All that `SeenRows` needs to carry on, for `storage.archive`."""

    earlier: list[Run]
    current: list[Run]
    rows: int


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

    @property
    def state(self) -> SeenState:
        return SeenState([*self._earlier], [_merged(self._current)] if self._current else [], self._rows)

    def unseen(self, rows: Predictions) -> Predictions:
        """Without those that have come before, which it counts in `duplicates`."""
        if rows.columns.ids is None:
            return rows
        keys = keys_of(rows.columns.ids, lasting=self._limit is not None)
        named = np.flatnonzero(keys != NO_ID) if rows.columns.ids.has_nulls() else None
        repeats, stretch = np.zeros(len(rows), dtype=bool), self._limit or _STRETCH
        start, stop = 0, len(rows if named is None else named)
        while start < stop:
            end = min(stop, start + stretch - self._rows)
            part = slice(start, end) if named is None else named[start:end]
            when = keys[part] if rows.time is None else _times_or_keys(rows.time[part].view(np.int64), keys[part])
            repeats[part] = self._take(fingerprints(rows.spec, rows.columns, part, keys[part]), when)
            start, self._rows = end, (self._rows + end - start) % stretch
            if self._rows == 0:
                self._earlier = [*(() if self._limit else self._earlier), _merged(self._current)]
                self._current = []
        return rows.without_repeats(repeats, keys)

    def _take(self, prints: Ints, when: Ints) -> Bools:
        """Remember these rows, and tell which were known."""
        ordered, earliest = np.sort(prints), when.min()
        again = repeated(prints, ordered)
        for run in (*self._earlier, *self._current):
            if earliest <= run.latest and len(known := search(run.prints, ordered)[0]):
                again[search(ordered[known], prints)[0]] = True
        runs = self._current
        runs.append(Run(ordered, int(when.max())))
        while len(runs) > 1 and len(runs[-2].prints) <= max(_SMALL_RUN, len(runs[-1].prints)):
            runs[-2:] = [_merged(runs[-2:])]
        return again


def _times_or_keys(times: Ints, keys: Ints) -> Ints:
    return np.where(times == np.iinfo(np.int64).min, keys, times)


def _merged(runs: list[Run]) -> Run:
    prints = np.concatenate([run.prints for run in runs])
    prints.sort()
    return Run(prints, max(run.latest for run in runs))


def aligned(
    pieces: Iterable[Predictions], reference: Predictions, name: str = "the target", *, strays: Strays | None = None
) -> Iterator[Predictions]:
    """Each piece, aligned to the reference, and without the rows that have come before.

    Labels that are no class are tallied in `strays`. After the last piece they are refused if they are in doubt or
    if there are no others, and otherwise warned of.
    """
    strays = Strays() if strays is None else strays
    seen, classes, sound = SeenRows(), reference.classes, False
    for piece in pieces:
        if not isinstance(piece, Predictions):
            raise InputError(f"{name} is a {type(piece).__name__}; wrap it with Predictions.from_logits or from_probs")
        with located(name):
            piece = seen.unseen(piece.aligned_to(reference))
        strays.add(piece.columns.labels, piece.classes)
        sound = sound or bool((piece.label_index >= 0).any())
        yield piece
    with located(name):
        strays.check(classes, sound=sound)
    if new := strays.new_classes:
        warn(
            f"{name} has {new.total():,} labels that are no class ({listing(new)}), so they count as new classes, and "
            "as errors; if they are not, give a label map"
        )
