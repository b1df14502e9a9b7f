"""The monitor's door: each row counts once, and each label finds its row."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from leery.errors import InputError, listing, warn
from leery.labels import (
    FOREIGN,
    UNLABELLED,
    Delivery,
    LabelLedger,
    Labels,
    LedgerState,
    SampleCheck,
    Strays,
    refuse_doubtful,
)
from leery.monitoring.detector.window import Tags
from leery.monitoring.episodes.events import Event, Intake, LabelReceipt
from leery.monitoring.fitted.measures import measure
from leery.monitoring.fitted.reference import Reference
from leery.monitoring.records import NO_TIME
from leery.monitoring.tracking import Tracker
from leery.predictions import Predictions, SeenRows, SeenState
from leery.stats.arrays import Floats, Ints

_STEPS_BACK = 20  # in time, before a stream is taken to run backwards
_MOST_NEW_CLASSES = 50


@dataclass(frozen=True, eq=False)
class DoorState:
    """All that a `Door` needs to carry on."""

    ledger: LedgerState | None = None
    seen: SeenState | None = None
    repeated_rows: int = 0
    new_classes: dict[str, int] = field(default_factory=dict)


class Door:
    """Remembers about `limit` of the latest rows, and of the latest labels."""

    def __init__(self, limit: int, state: DoorState) -> None:
        self.ledger, self.seen = LabelLedger(limit, state.ledger), SeenRows(limit, state.seen)
        self.repeated_rows, self._new_classes = state.repeated_rows, Counter(state.new_classes)

    @property
    def state(self) -> DoorState:
        return DoorState(self.ledger.state, self.seen.state, self.repeated_rows, dict(self._new_classes))

    @property
    def intake(self) -> Intake:
        return Intake(self.repeated_rows, self.ledger.counts, dict(self._new_classes.most_common()))

    def admit(self, rows: Predictions, *, repeats: bool) -> tuple[Predictions, Ints | None]:
        """The rows that have not come before, unless `repeats` count too, and the keys of their ids."""
        ids = None if rows.columns.ids is None else self.ledger.keys_of(rows.columns.ids)
        if ids is not None and not repeats and (again := self.seen.repeats(rows, keys=ids)).any():
            rows, ids = rows.without_repeats(again), ids[~again]
        self.repeated_rows += rows.duplicates
        return rows, ids

    def tags_of(self, rows: Predictions, ids: Ints | None, reference: Reference) -> Tags:
        """The ids, labels and chances of the next rows, with any labels that have been waiting for them."""
        labels, chance = rows.columns.labels, rows.columns.chance
        if ids is not None:
            labels, chance = self.ledger.onto(ids, labels, chance)
        if rows.spec.foreign:
            return Tags(ids, rows.label_index, chance)
        self._tally(reference.task.names_in(labels), rows.classes)
        return _tags(reference, labels, chance, ids)

    def check(self, delivery: Delivery, tracker: Tracker) -> None:
        """Refuse labels that are in doubt, or whose ids lead to other rows. The first must also name some class."""
        reference = tracker.calibration.reference
        classes, keys = reference.form.classes, reference.keys_of_labels(delivery.labels)
        refuse_doubtful(reference.task.names_in(delivery.labels), classes)
        first, given = not (self.ledger.counts.given or tracker.harms.labels.newest), keys != UNLABELLED
        if first and given.any() and (keys[given] == FOREIGN).all():
            raise InputError(
                f"no label ({listing(delivery.labels[given].used())}) is one of the classes ({listing(classes)}); "
                "spell the labels as the classes are spelt"
            )
        if delivery.confidence is not None and tracker.window.active and reference.task.kind != "multilabel":
            steps, sample = tracker.find(self.ledger.keys_of(delivery.ids))[0], SampleCheck(delivery)
            rows = tracker.window.at(steps[steps >= 0])
            shown = rows["outputs"][:, 0] if reference.unit else (1 + np.tanh(rows["log_odds"] / 2)) / 2
            sample.compare(delivery.ids.filter(steps >= 0), shown, binary=reference.form.positive is not None)
            sample.check()

    def deliver(self, delivery: Delivery, tracker: Tracker) -> LabelReceipt:
        """Give late labels to the rows that have come, and keep the others."""
        reference, news = tracker.calibration.reference, self.ledger.add(delivery)
        steps, before = tracker.find(news.keys)
        tags = _tags(reference, news.labels, news.chance)
        assert tags.labels is not None
        outcome = self.ledger.settle(news, found=steps >= 0, before=before, after=tags.labels)
        counted = reference.task.names_in(news.labels[outcome.new | outcome.corrected])
        receipt = LabelReceipt(
            matched=int(outcome.new.sum()),
            corrected=int(outcome.corrected.sum()),
            unknown=outcome.waiting,
            repeated=outcome.repeated,
            conflicting=outcome.stale,
            no_answer=delivery.no_answer,
            new_class=self._tally(counted, reference.form.classes),
        )
        receipt += tracker.label(steps, tags)
        return receipt

    def fill_labels(self, rows: Predictions, tracker: Tracker) -> list[Event]:
        """Rows that come again may bring the label that they lacked. Another row with the same id does not."""
        if rows.columns.ids is None or rows.columns.labels is None or not tracker.window.active:
            return []
        steps, before = tracker.find(self.ledger.keys_of(rows.columns.ids))
        reference = tracker.calibration.reference
        outputs = measure(rows, reference.unit, spread=False).log_odds
        same = np.isclose(tracker.window.at(steps)["log_odds"], outputs, atol=1e-5)
        steps = np.where(same & (before == UNLABELLED) & rows.labelled, steps, -1)
        return tracker.label(steps, _tags(reference, rows.columns.labels, rows.columns.chance))

    def _tally(self, labels: Labels | None, classes: tuple[str, ...]) -> int:
        """Note the labels that are classes which the model lacks, and count them."""
        strays = Strays()
        strays.add(labels, classes)
        if strays.no_answers:
            no_answer = self.ledger.counts.no_answer + strays.no_answers.total()
            self.ledger.counts = replace(self.ledger.counts, no_answer=no_answer)
        if strays.new_classes:
            self._new_classes = Counter(dict((self._new_classes + strays.new_classes).most_common(_MOST_NEW_CLASSES)))
        return strays.new_classes.total()


def _tags(reference: Reference, labels: Labels | None, chance: Floats | None, ids: Ints | None = None) -> Tags:
    if labels is None:
        return Tags(ids, None, chance)
    truth = None if reference.task.kind == "classification" else reference.task.values_of(labels)
    return Tags(ids, reference.keys_of_labels(labels), chance, truth)


class TimeOrder:
    """Warns, once, if a stream's times run backwards. Rows that are only a little out of order go forwards as often."""

    def __init__(self) -> None:
        self._last, self._back, self._forth, self._warned = NO_TIME, 0, 0, False

    def check(self, batch: Predictions) -> None:
        if not self._warned and self.runs_backwards(batch):
            self._warned = True
            warn(
                "the rows' times run backwards, so episodes will begin where they really end; send the oldest row first"
            )

    def runs_backwards(self, batch: Predictions) -> bool:
        """Whether the stream does, once it has these rows too."""
        if batch.time is None:
            return False
        times = np.append(self._last, batch.time.view(np.int64))
        times = times[times != NO_TIME]
        steps = np.diff(times)
        back, forth = int(np.count_nonzero(steps < 0)), int(np.count_nonzero(steps > 0))
        self._last = times[-1] if len(times) else NO_TIME
        self._back, self._forth = (self._back + back, self._forth + forth) if back >= forth else (0, 0)
        whole_days = self._forth == 0 and self._back >= 2 and len(times) > 10 * _STEPS_BACK  # many rows share each time
        return whole_days or self._back >= max(_STEPS_BACK, 4 * self._forth)
