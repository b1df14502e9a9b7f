"""Rows that were delivered twice: the same id, with the same time and outputs."""

import zlib
from dataclasses import replace
from functools import lru_cache

import numpy as np

from leery.labels import NO_ID, Delivery, LabelLedger, Labels, Numbers
from leery.labels.keys import NO_TIME, keys_of, search
from leery.predictions.columns import Columns
from leery.predictions.spec import Spec
from leery.stats.arrays import Bools, Floats, Ints

# Any large odd numbers with no pattern would do, but stored fingerprints depend on them. They are SplitMix64's.
_BY_KEY, _BY_SURENESS, _BY_TIME = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB]).view(np.int64)
_BEYOND_CHANCE = 2  # a log that is delivered twice has at least this many times the pairs that chance gives
_FEWEST_PAIRS = 200  # of different rows with one id; with fewer, chance costs only a few rows
_FEWEST_SO_FAR = 10
_BLOCK = 1 << 17  # ids at a time, so that a log without repeats takes only 8 more bytes a row


def fingerprints(spec: Spec, columns: Columns, rows: slice | Ints, keys: Ints) -> Ints:
    """64 bits for each of these rows, from the `keys` of their ids, their times and their outputs."""
    prints: Ints = keys * _BY_KEY  # all of this wraps around
    if columns.confidence is not None:
        sureness = columns.confidence if columns.odds_against is None else columns.odds_against
        prints += name_numbers(spec.classes)[columns.outputs[rows]] + _bits(sureness[rows]) * _BY_SURENESS
    elif columns.scores is not None:
        prints += _bits(columns.scores[rows]) @ (name_numbers(spec.classes) | 1) * _BY_SURENESS
    else:
        prints += _bits(columns.outputs[rows]) * _BY_SURENESS
    if columns.time is not None:
        prints += (columns.time[rows].view(np.int64) ^ NO_TIME) * _BY_TIME  # so a missing time adds nothing
    return prints


def _bits(values: Floats) -> Ints:
    return np.asarray(values, np.float64).view(np.int64)


def repeats_in(spec: Spec, columns: Columns) -> Bools:
    """Which rows repeat an earlier one. A row without an id never does."""
    again = np.zeros(len(columns), dtype=bool)
    if columns.ids is None:
        return again
    ordered = np.empty(len(columns), np.int64)
    for start in range(0, len(columns), _BLOCK):
        ordered[start : start + _BLOCK] = keys_of(columns.ids.slice(start, _BLOCK))
    ordered.sort()
    if len(shared := several(ordered)) == 0:
        return again
    keys = keys_of(columns.ids)
    rows = np.flatnonzero(np.isin(keys, shared) & (keys != NO_ID))
    prints = fingerprints(spec, columns, rows, keys[rows])
    again[rows] = repeated(prints, np.sort(prints))
    return np.zeros_like(again) if coincide(prints, keys[rows]) else again


def coincide(prints: Ints, keys: Ints, *, so_far: bool = False) -> bool:
    """Whether these rows are alike about as often as chance makes them, so that none is a repeat.

    That is so when an id is on many different rows, as a customer's is, and times and scores take only a few values.
    Less evidence will do for the rows `so_far`, since a stream cannot wait for more, and will ask again.
    """
    alike, by_id, but_for_id = _pairs(prints), _pairs(keys), _pairs(prints - keys * _BY_KEY)
    chance = (but_for_id - alike) / max(len(prints) * (len(prints) - 1) / 2 - by_id, 1)  # between rows of two ids
    enough = by_id - alike >= (_FEWEST_SO_FAR if so_far else _FEWEST_PAIRS)
    return enough and alike * (1 - chance) <= _BEYOND_CHANCE * (by_id - alike) * chance


def _pairs(values: Ints) -> float:
    counts = np.unique(values, return_counts=True)[1].astype(np.float64)
    return float(counts @ (counts - 1) / 2)


def several(ordered: Ints) -> Ints:
    """Those of some sorted values that are like the one before."""
    return ordered[1:].compress(ordered[1:] == ordered[:-1])


def repeated(values: Ints, ordered: Ints) -> Bools:
    """Which values have come before. `ordered` is the same values, sorted."""
    again = np.zeros(len(values), dtype=bool)
    if len(shared := several(ordered)):
        places, which = search(shared, values)
        again[places] = True
        again[places[np.unique(which, return_index=True)[1]]] = False
    return again


def without(repeats: Bools, spec: Spec, columns: Columns) -> Columns:
    """The other rows. A repeat's label, which may be newer, goes to its first delivery if that is among them."""
    kept = columns[~repeats]
    if columns.labels is None or columns.ids is None:
        return kept
    again, keys, ledger = np.flatnonzero(repeats), keys_of(columns.ids), LabelLedger()
    chance = None if columns.chance is None else columns.chance[again]
    later = Delivery.of(fingerprints(spec, columns, again, keys[again]), columns.labels[again], chance)
    ledger.add(spec.task.spelt(later, positions=False))
    labels, chance = ledger.onto(fingerprints(spec, kept, slice(None), keys[~repeats]), kept.labels, kept.chance)
    return replace(kept, labels=labels, chance=chance)


def marks_of(labels: Labels) -> Ints:
    """A number for each label, which is the same wherever that label is."""
    return labels.codes if isinstance(labels, Numbers) else name_numbers(labels.names)[labels.codes]


@lru_cache(maxsize=16)
def name_numbers(names: tuple[str, ...]) -> Ints:
    """A number for each name, since each piece of a log may have the names in an order of its own."""
    return np.array([zlib.crc32(name.encode()) for name in names], dtype=np.int64)
