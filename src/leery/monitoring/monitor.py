"""`Monitor`: rows and labels in, events out, and a way to put it down and pick it up again."""

import logging
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from leery.config import MONITORING, READING, AlarmOn, ModelConfig, Signal
from leery.errors import InputError, located, warn
from leery.estimation import Counts, Estimate, Estimator, Performance, State
from leery.inputs import open_reference, open_set
from leery.labels import UNLABELLED, Delivery
from leery.labels.convert import to_ids
from leery.monitoring import intake, state, summary
from leery.monitoring.episodes.events import Episode, Event, LabelReceipt
from leery.monitoring.episodes.standing import Excuse
from leery.monitoring.episodes.timeline import Timeline
from leery.monitoring.fitted.calibration import Calibration
from leery.monitoring.records import CHUNK
from leery.monitoring.state import Bookmark
from leery.monitoring.tracking import Tracker
from leery.predictions import Predictions
from leery.stats.arrays import Bools, Floats
from leery.storage import replacing

_ROWS_TO_READ_LIKE = 1000
_LABELS_TO_REFIT = 200  # with fewer, a new reference's accuracy is not known to within the usual margin
_log = logging.getLogger("leery")


class Monitor:
    """Watches a stream of predictions, and reports the episodes in which it is harmed, or has changed.

    It watches confidence in both directions, since a model can grow surer on noise; the logits' spread; the mix of
    predicted classes; and embeddings, if there are any. There is no warm-up, memory stays flat, and any split into
    batches gives the same events. A change that leaves the outputs as they were shows only in labels. Of a regressor
    it watches the predictions and the widths of any intervals, and of a multi-label model its confidence and its tags.

    >>> rng = np.random.default_rng(0)
    >>> def traffic(rows, scale):
    ...     return Predictions.from_logits(rng.normal(size=(rows, 10)) * scale)
    >>> monitor = Monitor(traffic(5000, 3))
    >>> monitor.update(traffic(1000, 3))
    []
    >>> (event,) = monitor.update(traffic(500, 1))
    >>> event.kind, event.since, event.direction, monitor.alarming
    ('start', 1000, 'down', True)

    Args:
        reference: in-domain rows that the model was not trained on, in time order if traffic has bursts: a path, a
            data frame or `Predictions`. It needs labels for estimates, and for all that concerns harm.
    """

    @ModelConfig.takes(*MONITORING, *READING)
    def __init__(self, reference: Any, *, config: ModelConfig) -> None:
        rows = read_reference(reference, config, labelled=config.alarm_on == "harm")
        mode: AlarmOn = config.alarm_on or ("harm" if rows.labelled.any() else "change")
        if mode == "change" and config.alarm_on is None:
            _log.info("the reference has no labels, so harm cannot be judged; watching for change instead")
        calibration = Calibration.of(rows, replace(config, alarm_on=mode), labelled=bool(rows.labelled.any()))
        self._begin(Tracker(calibration), intake.DoorState(), Bookmark())
        self._asked, self._built_with = config, calibration
        self._like = rows[np.arange(min(len(rows), _ROWS_TO_READ_LIKE))]  # a slice would keep them all alive

    def update(self, batch: Any) -> list[Event]:
        """Watch the next rows, one or millions, with any labels they have. If they are refused, nothing changes.

        They may be a path, a data frame or `Predictions`. A row that comes again, with the same id, time and outputs,
        counts once. Rows that `skip_bad` dropped are counted, so that an event's `row` points into the source.
        Rows may be of another kind than the reference, such as a log of winners against logits:
        from the first of those on, confidence and classes are compared, and spread is not.
        """
        return self.watch(batch)[1]

    def watch(
        self, batch: Any, *, arrived: np.datetime64 | None = None, repeats: bool = False
    ) -> tuple[Predictions, list[Event]]:
        """`update`, which also returns the rows that were new.

        Args:
            arrived: the time to give the rows, in the place of any that they have.
            repeats: whether to count even a row that has come before.
        """
        tracker, door, given = self._tracker, self._door, self._read(batch)
        self._suit(given)
        new, ids = door.admit(given, repeats=repeats)
        timed = new if arrived is None else new.with_columns(time=np.full(len(new), arrived, "datetime64[us]"))

        position, count, seen = tracker.position, len(new), len(new) + len(new.skipped)
        rows = np.arange(position.rows, position.rows + seen)
        rows = np.delete(rows, new.skipped) if seen > count else rows
        events = []
        for first in range(0, count, CHUNK):
            part, calibration = slice(first, first + CHUNK), tracker.calibration
            chunk, keys = timed if count <= CHUNK else timed[part], None if ids is None else ids[part]
            tags = door.tags_of(chunk, keys, calibration.reference) if calibration.yardstick else None
            events += tracker.track(calibration.read(chunk, rows[part]), tags)
        position.rows += seen
        position.skipped += seen - count
        return new, events + (self.fill_labels(given) if count < len(given) else [])

    def add_labels(
        self, ids: Any, labels: Any = None, chance: Any = None, *, labelled_at: Any = None, random: bool = True
    ) -> LabelReceipt:
        """Take labels by their rows' ids: for any of the last `label_window` rows, or for rows that are yet to come.

        Giving a label again changes nothing. A corrected label takes the place of the wrong one, and undoes what that
        did. Blank labels, and those such as "unsure", are passed over. If the labels are refused, nothing changes.

        Args:
            chance: each row's probability of having been picked for labelling, if it is known.
            labelled_at: when each label was given. Of two for one id the later wins, by this or else by their order.
            random: False if the rows were labelled because of how they turned out, as with complaints.

        Returns:
            A list of the events raised, which also counts what became of the labels. Labels raise events only in
            episodes of harm, and set `state` in either mode.
        """
        task = self._tracker.calibration.reference.task
        labels = labels if labels is None or task.kind == "classification" else task.labels_of(labels)
        return self.take_labels(Delivery.of(ids, labels, chance, labelled_at=labelled_at, random=random))

    def take_labels(self, delivery: Delivery, *, checked: bool = False) -> LabelReceipt:
        """`add_labels`. Labels that are `checked` already are never refused for what they say."""
        if self._tracker.yardstick is None:
            raise InputError("the reference has no labels, so these have nothing to be compared with; add labels to it")
        spec = self._tracker.calibration.reference.form.spec
        delivery = spec.task.spelt(delivery, positions=spec.numbered)
        if not checked:
            self._door.check(delivery, self._tracker)
        return self._door.deliver(delivery, self._tracker)

    def fill_labels(self, rows: Predictions) -> list[Event]:
        """Take from rows that were watched before the labels that they lacked then."""
        return self._door.fill_labels(self._read(rows), self._tracker)

    def kept_labels(self) -> tuple[np.ndarray, Floats, bool]:
        """The `row`, `label` and `chance` of each labelled row in the window, and how many rows each stands for.

        Last comes whether those labels give a fair picture of the rows. A number or a set of tags is in `truth`, and
        its `label` only tells it from another.
        """
        return summary.kept_labels(self._tracker)

    @property
    def label_changes(self) -> int:
        """How many labels and corrections have come. It is quick to ask."""
        return self._tracker.tallies.total + self._door.ledger.counts.corrected

    def lacks_label(self, ids: Any) -> Bools:
        """For each id, whether it is that of a row in the window which has no label."""
        steps, labels = self._tracker.find(self._door.ledger.keys_of(to_ids(ids)))
        return np.asarray((steps >= 0) & (labels == UNLABELLED))

    def would_correct(self, delivery: Delivery) -> Bools:
        """Which of these labels would take the place of another."""
        spec = self._tracker.calibration.reference.form.spec
        differs = self._door.ledger.contradicts(spec.task.spelt(delivery, positions=spec.numbered))
        return differs & ~self.lacks_label(delivery.ids)

    def rebaseline(self, rows: Any) -> list[Event]:
        """Take these rows as the new normal, and return the `end` of any open episode. The history is kept.

        If they have labels, all of them or at least 200, harm is measured from their metrics. Otherwise the
        estimate and the metrics to keep up to stay those of the last labelled reference. Whatever fall these rows'
        outputs point to is then accepted, but labels that show it will still make the state `hurt`.
        Giving the same rows again changes nothing.
        """
        tracker, rows = self._tracker, self._read(rows, whole=True)
        labels = int(np.count_nonzero(rows.labelled))
        refit = labels >= min(_LABELS_TO_REFIT, len(rows))
        calibration = Calibration.of(rows, tracker.calibration.config, labelled=refit)
        known = calibration.reference.fingerprint, labels
        if tracker.position.rebaselines and known == tracker.position.references[-1]:
            return []

        yardstick, accepted = tracker.yardstick, Excuse()
        if yardstick and not refit:
            calibration = replace(calibration, yardstick=yardstick)
            found = yardstick.from_outputs(calibration.read(rows, np.arange(len(rows))))
            accepted = Excuse(max(0.0, yardstick.fall(found)), yardstick.classes_past_floor(found))
            _log.info(
                f"the new reference has {labels or 'no'} labels, and a new estimator takes {_LABELS_TO_REFIT}; "
                "harm is still measured against the last reference that had them"
            )
        tracker.position.references.append(known)
        return tracker.rebaseline(calibration, accepted=accepted)

    @property
    def state(self) -> State:
        """`steady`, `changed`, `at_risk`, `hurt` or `unknown`. Harm takes labels in the reference."""
        return summary.reason(self._tracker).state

    @property
    def reason(self) -> str:
        """Why the state is what it is, in a sentence or two."""
        return summary.reason(self._tracker).text

    @property
    def alarm_on(self) -> AlarmOn:
        """What makes an episode."""
        return "harm" if self._tracker.on_harm else "change"

    @property
    def alarming(self) -> bool:
        """Whether an episode is open."""
        return self.episode is not None

    @property
    def episode(self) -> Episode | None:
        """The open episode, as it was when it was last looked at. `timeline` has it up to date."""
        return (self._tracker.harms if self._tracker.on_harm else self._tracker.changes).episodes.open

    @property
    def awaits_labels(self) -> bool:
        """Whether any row in the window has no label."""
        return bool((summary.kept_since(self._tracker, 0)["label"] == UNLABELLED).any())

    @property
    def rows(self) -> int:
        """How many rows have been seen, the `skipped` ones included."""
        return self._tracker.position.rows

    @property
    def skipped(self) -> int:
        """How many rows `skip_bad` dropped before they got here."""
        return self._tracker.position.skipped

    @property
    def signals(self) -> tuple[Signal, ...]:
        """The signals that are being watched."""
        return self._tracker.calibration.named_signals

    @property
    def features(self) -> tuple[str, ...]:
        """Those that go into the estimate, as a regressor's may. One that the rows lack has its usual value."""
        return self._tracker.yardstick.estimator.features if self._tracker.yardstick else ()

    @property
    def timeline(self) -> Timeline:
        """The stream so far, in outline, with its episodes."""
        return summary.timeline(self._tracker, self._door.intake)

    @property
    def performance(self) -> Performance | None:
        """The metrics on the latest 1,000 rows, or those since the last change, with any labels that they have."""
        return summary.performance(self._tracker)

    @property
    def labelled(self) -> Performance | None:
        """The metrics on the rows among which the latest 1,000 labels lie. None if the window holds no label."""
        return summary.labelled(self._tracker)

    @property
    def episode_counts(self) -> tuple[Estimator, Counts] | None:
        """The estimator, and its counts of those rows of the open episode of harm that are still kept, with labels."""
        return summary.episode_counts(self._tracker)

    def latest(self, rows: int = 1000) -> tuple[float | None, Estimate | None]:
        """The mean confidence, which a regressor lacks, and the label-free estimate on up to 4,096 latest rows."""
        return summary.latest(self._tracker, rows)

    def save(self, path: str | PathLike[str]) -> None:
        """Write all that `load` needs to continue identically. A crash leaves the old file or the new."""
        with replacing(path) as file:
            file.write(state.pack(self._tracker, self._door.state, self.bookmark, with_reference=True))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Open what `save` wrote."""
        monitor = cls.__new__(cls)
        with located(path):
            saved = state.unpack(read_state(path))
            tracker = state.tracker_of(saved, state.config_for(saved, None), None)
            monitor._begin(tracker, saved.door, saved.bookmark)
        monitor._asked, monitor._like = tracker.calibration.config, tracker.calibration.reference.form
        monitor._built_with = tracker.calibration
        return monitor

    def snapshot(self) -> bytes:
        """The state for `restore`, of bounded size. It leaves out the reference, unless a rebaseline brought that."""
        rebaselined = bool(self._tracker.position.rebaselines)
        return state.pack(self._tracker, self._door.state, self.bookmark, with_reference=rebaselined)

    def restore(self, snapshot: bytes) -> None:
        """Continue from a snapshot, or a saved file's bytes. Refuses one of another reference or other settings.

        It keeps its mode, unless this monitor was given an `alarm_on`. A state that was rebaselined goes with any of
        the references that it has had.
        """
        saved = state.unpack(snapshot)
        tracker = state.tracker_of(saved, state.config_for(saved, self._asked), self._built_with)
        self._begin(tracker, saved.door, saved.bookmark)

    def __repr__(self) -> str:
        return f"<Monitor: {self.rows:,} rows, {'alarming' if self.alarming else 'quiet'}>"

    def _begin(self, tracker: Tracker, door: intake.DoorState, bookmark: Bookmark) -> None:
        if tracker.on_harm and tracker.yardstick is None:
            raise InputError(
                "harm is measured against the reference's labels, and it has none; add labels, or alarm on change"
            )
        self._door = intake.Door(tracker.calibration.config.label_window, door)
        self._tracker, self.bookmark, self._order = tracker, bookmark, intake.TimeOrder()

    def _read(self, rows: Any, *, whole: bool = False) -> Predictions:
        """With what is watched, or if `whole` with all that a reference has."""
        if isinstance(rows, np.ndarray):  # a few rows of bare scores cannot say what they are
            raise InputError("the rows are a bare array; wrap it with Predictions.from_logits or from_probs")
        if not isinstance(rows, Predictions):
            embeddings = (whole and self._like.embeddings is not None) or "embeddings" in self.signals
            features = (whole and self._like.kind == "values") or bool(self.features)
            rows = open_set(rows, self._asked, like=self._like, name="stream", features=features, embeddings=embeddings)
        aligned: Predictions = rows.aligned_to(self._tracker.calibration.reference.form)
        return aligned

    def _suit(self, batch: Predictions) -> None:
        """From the first row that lacks something which the reference has, rows are compared without it."""
        if len(batch) == 0:
            return
        position, calibration = self._tracker.position, self._tracker.calibration
        kind = position.kind if calibration.coarse else calibration.reference.kind_of(batch)
        embeddings = position.embeddings and batch.embeddings is not None
        suited = calibration
        if (kind, embeddings) != (position.kind, position.embeddings):
            suited = calibration.for_stream(kind, embeddings=embeddings)
        if embeddings:
            suited.check(batch)
        self._order.check(batch)
        if suited is not calibration:
            tell = _log.info if position.kind is None else warn
            if suited.coarse and not calibration.coarse and calibration.reference.unit:
                tell("these rows have no intervals, so from here on intervals are not watched")
            elif suited.coarse and not calibration.coarse:
                tell(
                    f"these rows are {batch.kind} and the reference is {calibration.reference.form.kind}, "
                    "so from here on they are compared by the winning class and its confidence alone"
                )
            if calibration.distances and not suited.distances:
                tell("these rows have no embeddings, so from here on embeddings are not watched")
            self._tracker.recalibrate(suited)
        position.kind, position.embeddings = kind, embeddings


def read_reference(source: Any, config: ModelConfig, *, labelled: bool, stream: Any = None) -> Predictions:
    """With its embeddings, if those may be watched, and with a regressor's features."""
    embeddings = config.signals is None or "embeddings" in config.signals
    features, beside = config.task == "regression", {"stream": stream}
    return open_reference(source, config, beside=beside, features=features, embeddings=embeddings, labelled=labelled)


def read_state(path: str | PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}; give a file that a monitor saved") from None
