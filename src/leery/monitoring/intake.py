"""Checking what a monitor is given, and taking from it the ids and labels that the tracker wants."""

import warnings
from typing import Any

import numpy as np

from leery.errors import InputError, LeeryWarning, listing
from leery.monitoring.detector.window import NO_ID, Tags, as_numbers
from leery.monitoring.fitted.calibration import Calibration
from leery.monitoring.fitted.reference import Reference
from leery.monitoring.records import NO_TIME
from leery.predictions import Predictions, convert
from leery.predictions.labels import FOREIGN, UNLABELLED, Labels
from leery.stats.arrays import Floats, Ints

_STEPS_BACK = 20  # in time, before a stream is taken to run backwards


def expect_predictions(value: object, what: str) -> None:
    if not isinstance(value, Predictions):
        raise InputError(f"{what} is a {type(value).__name__}; wrap it with Predictions.from_logits or from_probs")


def tags_of(rows: Predictions, reference: Reference) -> Tags:
    """The ids, labels and chances of rows that are aligned to the reference."""
    columns, labels = rows.columns, None
    if rows.spec.foreign:
        labels = rows.label_index
    elif columns.labels is not None:
        labels = reference.keys_of_labels(columns.labels)
    return Tags(None if columns.ids is None else as_numbers(columns.ids), labels, columns.chance)


def late_labels(ids: Any, labels: Any, chance: Any, reference: Reference) -> tuple[Ints, Ints, Floats]:
    """The id, the key and the chance of each label that is not blank."""
    spec, numbers = reference.form.spec, as_numbers(convert.to_ids(ids))
    named = Labels.of(labels).spelt_as(spec.classes, positions=spec.kind != "top" and spec.naming != "unordered")
    chances = np.full(len(numbers), np.nan) if chance is None else convert.to_chances(chance)
    for what, count in (("labels", len(named)), ("chances", len(chances))):
        if count != len(numbers):
            raise InputError(f"there are {count:,} {what} for {len(numbers):,} ids; give one per id")
    keys = reference.keys_of_labels(named)
    given = keys != UNLABELLED
    if (nameless := given & (numbers == NO_ID)).any():
        raise InputError(f"the label in row {nameless.argmax()} has no id; give it one, or leave it out")
    if given.any() and (keys[given] == FOREIGN).all():
        raise InputError(
            f"no label ({listing(named[given].used())}) is one of the classes ({listing(spec.classes)}); "
            "spell the labels as the classes are spelt"
        )
    return numbers[given], keys[given], chances[given]


def what_is_lost(before: Calibration, after: Calibration, batch: Predictions) -> str:
    """Why fewer signals are watched from this batch on."""
    news = []
    if after.coarse and not before.coarse:
        news.append(
            f"these rows are {batch.kind} and the reference is {before.reference.form.kind}, "
            "so from here on they are compared by the winning class and its confidence alone"
        )
    if before.distances and not after.distances:
        news.append("these rows have no embeddings, so from here on embeddings are not watched")
    return "; ".join(news)


class TimeOrder:
    """Warns, once, if a stream's times run backwards. Rows that are only a little out of order go forwards as often."""

    def __init__(self) -> None:
        self._last, self._back, self._forth, self._warned = NO_TIME, 0, 0, False

    def check(self, batch: Predictions) -> None:
        if batch.time is None or self._warned:
            return
        times = np.append(self._last, batch.time.view(np.int64))
        times = times[times != NO_TIME]
        steps = np.diff(times)
        back, forth = int(np.count_nonzero(steps < 0)), int(np.count_nonzero(steps > 0))
        self._last = times[-1] if len(times) else NO_TIME
        self._back, self._forth = (self._back + back, self._forth + forth) if back >= forth else (0, 0)
        whole_days = self._forth == 0 and self._back >= 2 and len(times) > 10 * _STEPS_BACK  # many rows share each time
        if whole_days or self._back >= max(_STEPS_BACK, 4 * self._forth):
            self._warned = True
            warnings.warn(
                "the rows' times run backwards, so episodes will begin where they really end; "
                "sort the log with its oldest row first",
                LeeryWarning,
                stacklevel=4,
            )
