"""What a monitor keeps of its reference, and how it measures any rows the same way."""

import hashlib
import json
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from leery.config import ModelConfig, Signal
from leery.errors import InputError
from leery.guarding import Familiarity, Limits
from leery.labels import FOREIGN, UNLABELLED, Labels
from leery.monitoring.fitted import dependence
from leery.monitoring.fitted.measures import NOTHING, SIGNAL_NAMES, coarse_value, measure, unit_of
from leery.predictions import Predictions
from leery.predictions.task import Task
from leery.stats.arrays import Floats, Ints, Range

FEWEST_ROWS = 50
_MOST_SPARE_KEYS = 64
_LIMITS = Limits(dimensions=257, kept_rows=1024)  # about 1 MB, since a state is saved often


@dataclass(frozen=True)
class Reference:
    """A few numbers per row, whatever the number of classes.

    Attributes:
        outline: its kind, classes and threshold. `form` is predictions that have those, and no rows.
        confidence: with `ranked`, `spread` and `keys`, the rows' `Measures`.
        seconds_per_row: None without timestamps.
        familiarity: scores an embedding by its distance from the reference's. None if those are not to be watched.
        familiar: each row's score, as if it had not been in the reference; empty likewise.
        sorted_by: what its rows are plainly sorted by, if anything.
    """

    outline: dict[str, Any]
    confidence: Floats
    ranked: Floats
    spread: Floats
    keys: Ints
    seconds_per_row: float | None
    familiarity: Familiarity | None
    familiar: Floats
    sorted_by: str | None = None

    @classmethod
    def of(cls, rows: Predictions, config: ModelConfig) -> "Reference":
        if len(rows) < FEWEST_ROWS:
            raise InputError(
                f"the reference has {len(rows)} rows; a monitor needs at least {FEWEST_ROWS}, and works well from 1,000"
            )
        times = np.empty(0, "datetime64[us]") if rows.time is None else rows.time[~np.isnat(rows.time)]
        seconds = float(np.ptp(times.astype(np.int64))) / 1e6 if len(times) > 1 else 0
        familiarity, familiar = None, NOTHING
        found = measure(rows, unit_of(rows.predicted_values) if rows.kind == "values" else None)
        if rows.embeddings is not None and (config.signals is None or "embeddings" in config.signals):
            familiarity, familiar = Familiarity.fit(rows.embeddings, found.keys, seed=config.seed, limits=_LIMITS)
        labels = rows.label_index if rows.task.kind == "classification" else found.keys
        return cls(
            outline=_outline(rows),
            confidence=found.confidence.copy(),
            ranked=found.ranked,
            spread=found.spread,
            keys=found.keys.copy(),
            seconds_per_row=seconds / (len(rows) - 1) if seconds else None,
            familiarity=familiarity,
            familiar=familiar,
            sorted_by=dependence.sorted_by(found.confidence, found.keys, labels),
        )

    @cached_property
    def form(self) -> Predictions:
        return _without_rows(**self.outline)

    @cached_property
    def task(self) -> Task:
        return self.form.task

    @cached_property
    def unit(self) -> Range | None:
        return unit_of(self.confidence) if self.task.kind == "regression" else None

    def name_of(self, signal: Signal) -> Signal:
        """What the user calls one of the bets' signals."""
        return SIGNAL_NAMES[self.task.kind].get(signal, signal)

    def kind_of(self, rows: Predictions) -> str:
        """Rows of another kind than the reference's are compared without their spread."""
        return "predictions without intervals" if self.task.interval and rows.low is None else rows.kind

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same outputs in the same order. Labels and times play no part."""
        form = {name: value for name, value in _outline(self.form).items() if name != "ordered"}
        digest = hashlib.sha256(json.dumps(form).encode())
        digest.update(self.confidence.astype("<f4").tobytes() + self.keys.astype("<i4").tobytes())
        return digest.hexdigest()

    @cached_property
    def class_counts(self) -> Floats:
        """Rows per class, then per *spare key*: those hold the classes that a log brings and the reference lacks.

        The classes that occur once say how many rows to expect there (Good and Turing). The classes
        that do occur give up that many rows between them, in equal parts.
        """
        no_class = self.task.kind != "classification"  # a row without tags, and any of a regressor's, has the last key
        counts = np.bincount(self.keys, minlength=len(self.form.classes) + no_class).astype(np.float64)
        if no_class or self.form.kind in ("logits", "probs"):
            return counts
        singles = int(np.count_nonzero(counts == 1))
        spare = min(_MOST_SPARE_KEYS, 1 + singles // 4)
        counts[counts > 0] -= singles / np.count_nonzero(counts)
        return np.append(counts, np.full(spare, singles / spare))

    @cached_property
    def _ordered(self) -> Floats:
        return np.sort(coarse_value(self.confidence, self.unit))

    def rank_of(self, confidence: Floats) -> Floats:
        """The share of the reference, whatever its class, that is less sure than each of these. Ties count half."""
        values = coarse_value(confidence, self.unit)
        below, through = np.searchsorted(self._ordered, values), np.searchsorted(self._ordered, values, side="right")
        return (below + through) / (2 * len(self._ordered))

    def keys_of_labels(self, labels: Labels) -> Ints:
        """The key of each label, or `UNLABELLED`, or `FOREIGN` where the model has no such class.

        A number, or a set of tags, gets a hash that only tells it from another.
        """
        if self.task.kind != "classification":
            return np.where(labels.given, _hashes(self.task.values_of(labels)), UNLABELLED).astype(np.int32)
        classes, spare = self.form.classes, len(self.class_counts) - len(self.form.classes)
        each = Labels(np.arange(len(labels.names)), labels.names).index_in(classes)
        if spare:
            for code in np.flatnonzero(each == FOREIGN):
                each[code] = _spare_key(labels.names[code], len(classes), len(self.class_counts))
        keys: Ints = each[labels.codes]
        return keys


def keys_of(classes: tuple[str, ...], positions: Ints, known: int, keys: int) -> Ints:
    """The key of each row's class: its position among the `known` classes, or else one of the spare keys."""
    if len(classes) == known:
        return positions
    spare = [_spare_key(name, known, keys) for name in classes[known:]]
    found: Ints = np.append(np.arange(known), spare).astype(np.int32)[positions]
    return found


def _hashes(values: Floats) -> Ints:
    """Of 31 bits, for each row."""
    bits = np.column_stack([values]).astype(np.float64).view(np.uint64)
    odd = np.full(bits.shape[1], 0x9E3779B97F4A7C15, np.uint64).cumprod()
    hashes: Ints = ((bits ^ bits >> 52) @ odd >> 33).view(np.int64)
    return hashes


def _spare_key(name: str, known: int, keys: int) -> int:
    return known + zlib.crc32(name.encode()) % (keys - known)


def _outline(rows: Predictions) -> dict[str, Any]:
    rule: dict[str, Any] = {"threshold": rows.task.thresholds or rows.threshold, "positive": rows.positive}
    rule |= {"interval": True} if rows.task.interval else {}
    return {"kind": rows.kind, "classes": rows.classes, **rule, "ordered": rows.spec.naming != "unordered"}


def _without_rows(
    kind: Any, classes: list[str], threshold: Any, positive: str | None, ordered: bool = True, interval: bool = False
) -> Predictions:
    """The inverse of `_outline`."""
    if kind == "top":
        form = Predictions.from_top([], [], classes=classes)
        return form if positive is None else form.with_positive(positive)
    scores = np.empty((0, len(classes)))
    if kind == "values":
        return Predictions.from_values(NOTHING, None, *[NOTHING] * 2 * interval)
    if kind == "tags":
        form = Predictions.from_tags(scores, classes=classes, threshold=threshold)
    else:
        form = Predictions.from_scores(scores, kind=kind, classes=classes, threshold=threshold, positive=positive)
    return form if ordered else form.with_spec(naming="unordered")
