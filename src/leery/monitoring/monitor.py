"""`Monitor`: rows and labels in, events out, and a way to put it down and pick it up again."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from leery.errors import InputError, LeeryWarning, located
from leery.estimation import Estimate, Performance
from leery.monitoring import intake, state, summary
from leery.monitoring.episodes.events import Episode, Event, LabelReceipt, State
from leery.monitoring.episodes.timeline import Timeline
from leery.monitoring.fitted.calibration import Calibration
from leery.monitoring.fitted.reference import Reference
from leery.monitoring.fitted.yardstick import Yardstick
from leery.monitoring.logs import Mark, covered
from leery.monitoring.records import CHUNK
from leery.monitoring.settings import LABEL_WINDOW, AlarmOn, Settings, Signal
from leery.monitoring.tracking import Tracker
from leery.predictions import Predictions
from leery.storage import replacing

_LABELS_TO_REFIT = 200  # with fewer, a new reference's accuracy is not known to within the usual margin
_log = logging.getLogger("leery")


class Monitor:
    """Watches a stream of predictions, and reports the episodes in which it has changed or is harmed.

    It watches confidence in both directions, since a model can grow surer on noise; the logits' spread; the mix of
    predicted classes; and embeddings, if there are any. There is no warm-up, memory stays flat, and any split into
    batches gives the same events. A change that leaves the outputs as they were shows only in labels.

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
        reference: in-domain rows that the model was not trained on, in time order if traffic has
            bursts. It needs labels for estimates, and for all that concerns harm.
        false_alarm_every: at most about one false alarm per this many predictions, from 100 to 10⁹.
        tolerance: a share of the rows. Any change that could be made by altering no more than this
            share counts as no change: at 0.02, a class may go from 10% to 12% of the predictions.
        signals: some of `confidence`, `spread`, `classes` and `embeddings`. By default, all that the rows allow.
        seed: for the few random choices in setting up.
        alarm_on: with `change`, an episode is a stretch that differs from the reference. With `harm`, it is a
            stretch in which `state` is `at_risk` or `hurt`.
        metric: harm is a fall in this, of more than `margin`.
        label_window: late labels are taken for this many of the latest rows.
    """

    def __init__(
        self,
        reference: Predictions,
        *,
        false_alarm_every: float = 100_000,
        tolerance: float = 0.0,
        signals: Iterable[str] | None = None,
        seed: int = 0,
        alarm_on: AlarmOn = "change",
        metric: str = "accuracy",
        margin: float = 0.05,
        label_window: int = LABEL_WINDOW,
    ) -> None:
        intake.expect_predictions(reference, "the reference")
        settings = Settings.checked(
            false_alarm_every=false_alarm_every,
            tolerance=tolerance,
            signals=signals,
            seed=seed,
            alarm_on=alarm_on,
            metric=metric,
            margin=margin,
            label_window=label_window,
        )
        calibration = _calibrated(reference, settings)
        yardstick = _measuring(reference, settings) if reference.labelled.any() else None
        self._begin(Tracker(calibration, yardstick))

    def update(self, batch: Predictions) -> list[Event]:
        """Watch the next rows, one or millions, with any labels they have. If they are refused, nothing changes.

        Rows that `skip_bad` dropped are counted, so that an event's `row` points into the source.
        Rows may be of another kind than the reference, such as a log of winners against logits:
        from the first of those on, confidence and classes are compared, and spread is not.
        """
        intake.expect_predictions(batch, "the batch")
        batch = batch.aligned_to(self._tracker.calibration.reference.form)
        tracker, position, count = self._tracker, self._tracker.position, len(batch)
        if count:
            self._suit(batch)

        seen = count + len(batch.skipped)
        rows = np.arange(position.rows, position.rows + seen)
        rows = np.delete(rows, batch.skipped) if seen > count else rows
        events = []
        for first in range(0, count, CHUNK):
            chunk = batch if count <= CHUNK else batch[first : first + CHUNK]
            readings = tracker.calibration.read(chunk, rows[first : first + CHUNK])
            tags = intake.tags_of(chunk, tracker.calibration.reference) if tracker.yardstick else None
            events += tracker.track(readings, tags)
        position.rows += seen
        position.skipped += seen - count
        return events

    def add_labels(self, ids: Any, labels: Any, chance: Any = None) -> LabelReceipt:
        """Take labels for rows that were watched earlier, by their ids: any of them, in any order.

        Giving a label again changes nothing, and of two different ones the first stands. Rows are remembered for
        `label_window` rows. Blank labels are passed over. If the labels are refused, nothing changes.

        Args:
            chance: each row's probability of having been picked for labelling, if it is known.

        Returns:
            A list of the events raised, which also says how many labels were `matched`, `unknown`, `repeated`
            and `conflicting`. Labels raise events only with `alarm_on="harm"`, and set `state` in either mode.
        """
        if self._tracker.yardstick is None:
            raise InputError("the reference has no labels, so these have nothing to be compared with; add labels to it")
        return self._tracker.add_labels(*intake.late_labels(ids, labels, chance, self._tracker.calibration.reference))

    def rebaseline(self, rows: Predictions) -> list[Event]:
        """Take these rows as the new normal, and return the `end` of any open episode. The history is kept.

        If they have labels, all of them or at least 200, harm is measured from their metrics. Otherwise the
        estimate and the metrics to keep up to stay those of the last labelled reference. Whatever fall these rows'
        outputs point to is then accepted, but labels that show it will still make the state `hurt`.
        Giving the same rows again changes nothing.
        """
        intake.expect_predictions(rows, "the new reference")
        tracker, settings = self._tracker, self._tracker.calibration.settings
        rows = rows.aligned_to(tracker.calibration.reference.form)
        calibration, labels = _calibrated(rows, settings), int(np.count_nonzero(rows.labelled))
        known = calibration.reference.fingerprint, labels
        if tracker.position.rebaselines and known == tracker.position.references[-1]:
            return []

        yardstick, accepted = tracker.yardstick, 0.0
        if labels >= min(_LABELS_TO_REFIT, len(rows)):
            yardstick = _measuring(rows, settings)
        elif yardstick:
            accepted = max(0.0, yardstick.fall(yardstick.from_outputs(calibration.read(rows, np.arange(len(rows))))))
            _log.info(
                f"the new reference has {labels or 'no'} labels, and a new estimator takes {_LABELS_TO_REFIT}; "
                "harm is still measured against the last reference that had them"
            )
        tracker.position.references.append(known)
        return tracker.rebaseline(calibration, yardstick, accepted=accepted)

    def follow(self, open_log: Callable[[], Iterable[Predictions]]) -> Iterator[list[Event]]:
        """Watch a log that may have been seen before, and yield each piece's events.

        If the log begins with exactly the rows that one of the last 1,000 calls saw, those are passed over.
        Otherwise it is a new log, and `open_log` may be called again to read it from its first row.
        """
        logs, form, last = self._tracker.logs, self._tracker.calibration.reference.form, list[Mark]()
        for piece, mark in logs.unseen(lambda: (each.aligned_to(form) for each in open_log()), self.rows):
            events = self.update(piece)
            if covered(piece):
                logs.note(mark, instead_of=last.pop() if last else None)
                last.append(mark)
            yield events

    @property
    def state(self) -> State:
        """`steady`, `changed`, `at_risk` or `hurt`. Without labels in the reference, only the first two."""
        return self._tracker.harms.standing.state

    @property
    def reason(self) -> str:
        """Why the state is what it is, in a sentence or two."""
        return self._tracker.harms.standing.reason

    @property
    def alarming(self) -> bool:
        """Whether an episode is open."""
        return self.episode is not None

    @property
    def episode(self) -> Episode | None:
        """The open episode, as it was when it was last looked at. `timeline` has it up to date."""
        return (self._tracker.harms if self._tracker.on_harm else self._tracker.changes).episodes.open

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
        return self._tracker.calibration.signals

    @property
    def timeline(self) -> Timeline:
        """The stream so far, in outline, with its episodes."""
        return summary.timeline(self._tracker)

    @property
    def performance(self) -> Performance | None:
        """The metrics on the latest 1,000 rows, or those since the last change, with any labels that they have."""
        return summary.performance(self._tracker)

    @property
    def labelled(self) -> Performance | None:
        """The metrics on the rows among which the latest 1,000 labels lie. None if the window holds no label."""
        return summary.labelled(self._tracker)

    def latest(self, rows: int = 1000) -> tuple[float | None, Estimate | None]:
        """The mean confidence and the label-free estimate on the latest rows, up to 4,096 of them."""
        return summary.latest(self._tracker, rows)

    @property
    def notes(self) -> dict[str, Any]:
        """Plain JSON values of the caller's, which are saved and restored with the state."""
        return self._tracker.notes

    def save(self, path: str | PathLike[str]) -> None:
        """Write all that `load` needs to continue identically. A crash leaves the old file or the new."""
        with replacing(path) as file:
            file.write(state.pack(self._tracker, with_reference=True))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Open what `save` wrote."""
        monitor = cls.__new__(cls)
        with located(path):
            monitor._begin(state.unpack(read_state(path)))
        return monitor

    def snapshot(self) -> bytes:
        """The state for `restore`, of bounded size. It leaves out the reference, unless a rebaseline brought that."""
        return state.pack(self._tracker, with_reference=bool(self._tracker.position.rebaselines))

    def restore(self, snapshot: bytes) -> None:
        """Continue from a snapshot, or a saved file's bytes. Refuses one of another reference or other settings.

        Only `alarm_on` may differ. A state that was rebaselined goes with any of the references that it has had.
        """
        self._tracker = state.unpack(snapshot, self._built_with)

    def __repr__(self) -> str:
        return f"<Monitor: {self.rows:,} rows, {'alarming' if self.alarming else 'quiet'}>"

    def _begin(self, tracker: Tracker) -> None:
        if tracker.on_harm and tracker.yardstick is None:
            raise InputError(
                "harm is measured against the reference's labels, and it has none; add labels, or alarm on change"
            )
        self._tracker = tracker
        self._built_with: state.Fitted = tracker.calibration, tracker.yardstick
        self._order = intake.TimeOrder()

    def _suit(self, batch: Predictions) -> None:
        """From the first row that lacks something which the reference has, rows are compared without it."""
        position, calibration = self._tracker.position, self._tracker.calibration
        kind = position.kind if calibration.coarse else batch.kind
        embeddings = position.embeddings and batch.embeddings is not None
        suited = calibration
        if (kind, embeddings) != (position.kind, position.embeddings):
            suited = calibration.for_stream(kind, embeddings=embeddings)
        if embeddings:
            suited.check(batch)
        self._order.check(batch)
        if suited is not calibration:
            news = intake.what_is_lost(calibration, suited, batch)
            if position.kind is None:
                _log.info(news)
            else:
                warnings.warn(news, LeeryWarning, stacklevel=3)
            self._tracker.recalibrate(suited)
        position.kind, position.embeddings = kind, embeddings


def read_state(path: str | PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}; give a file that a monitor saved") from None


def _measuring(reference: Predictions, settings: Settings) -> Yardstick:
    yardstick = Yardstick.fit(reference, settings)
    if yardstick.usual is None:
        raise InputError(
            f"{settings.metric} is undefined on the reference, so no fall in it could be seen; "
            "choose another metric, or give a reference in which each class is predicted and occurs"
        )
    return yardstick


def _calibrated(reference: Predictions, settings: Settings) -> Calibration:
    calibration = Calibration.fit(Reference.of(reference, settings), settings)
    for caution in calibration.cautions():
        warnings.warn(caution, LeeryWarning, stacklevel=3)
    return calibration
