"""`Monitor`: one verb, `update`, and a way to put it down and pick it up again."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from leery.errors import InputError, LeeryWarning, located
from leery.monitoring import logs, state
from leery.monitoring.calibration import Calibration
from leery.monitoring.events import Episode, Event
from leery.monitoring.history import Timeline
from leery.monitoring.reference import Reference
from leery.monitoring.settings import Settings, Signal
from leery.monitoring.tracking import Tracker
from leery.predictions import Predictions
from leery.storage import replacing

_CHUNK = 1 << 14  # rows whose readings stay in the processor's cache
_log = logging.getLogger("leery")


class Monitor:
    """Watches a stream of predictions, and reports the episodes in which it differs from a reference.

    It watches confidence in both directions, since a model can grow surer on noise; the logits'
    spread; and the mix of predicted classes. There is no warm-up, memory stays flat, and any split
    into batches gives the same events. A change that leaves the outputs as they were cannot be seen.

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
            bursts. With labels, each event also estimates accuracy.
        false_alarm_every: at most about one false alarm per this many predictions, from 100 to 10⁹.
        tolerance: a share of the rows. Any change that could be made by altering no more than this
            share counts as no change: at 0.02, a class may go from 10% to 12% of the predictions.
        signals: some of `confidence`, `spread` and `classes`. By default, all that the rows allow.
        seed: for the few random choices in setting up.
    """

    def __init__(
        self,
        reference: Predictions,
        *,
        false_alarm_every: float = 100_000,
        tolerance: float = 0.0,
        signals: Iterable[str] | None = None,
        seed: int = 0,
    ) -> None:
        _expect_predictions(reference, "the reference")
        settings = Settings.checked(false_alarm_every, tolerance, signals, seed)
        self._tracker = Tracker(Calibration.fit(Reference.of(reference, settings.seed), settings))
        for caution in self._tracker.calibration.cautions():
            warnings.warn(caution, LeeryWarning, stacklevel=2)

    def update(self, batch: Predictions) -> list[Event]:
        """Watch the next rows, one or millions. If they are refused, the monitor stays as it was.

        Rows that `skip_bad` dropped are counted, so that an event's `row` points into the source.
        Rows may be of another kind than the reference, such as a log of winners against logits:
        from the first of those on, confidence and classes are compared, and spread is not.
        """
        _expect_predictions(batch, "the batch")
        batch = batch.aligned_to(self._tracker.calibration.reference.form)
        if batch.kind != self._tracker.position.kind and len(batch) and not self._tracker.calibration.coarse:
            self._adopt(batch.kind)
        tracker, position, count = self._tracker, self._tracker.position, len(batch)

        rows = np.arange(position.rows, position.rows + logs.covered(batch))
        seen, rows = len(rows), np.delete(rows, batch.skipped) if len(rows) > count else rows
        events = []
        for first in range(0, count, _CHUNK):
            chunk = batch if count <= _CHUNK else batch[first : first + _CHUNK]
            events += tracker.track(tracker.calibration.read(chunk, rows[first : first + _CHUNK]))
        position.rows += seen
        position.skipped += seen - count
        return events

    def follow(self, open_log: Callable[[], Iterable[Predictions]]) -> Iterator[list[Event]]:
        """Watch a log that may have been seen before, and yield each piece's events.

        If the log begins with exactly the rows that the last call saw, those are passed over.
        Otherwise it is a new log, and `open_log` is called again to read it from its first row.
        """
        position, fingerprint = self._tracker.position, logs.Fingerprint()
        known, reference = position.log_rows, self._tracker.calibration.reference
        pieces = logs.cut_at((piece.aligned_to(reference.form) for piece in open_log()), known)
        while fingerprint.rows < known and (piece := next(pieces, None)) is not None:
            fingerprint.add(piece, reference.keys_of(piece))
        if known and fingerprint.digest == position.log_digest:
            _log.info(f"carrying on after the {known:,} rows of this log that were seen before")
        elif known:
            _log.info(f"this is not the log that was seen before; its first row counts as row {position.rows:,}")
            pieces, fingerprint = (piece.aligned_to(reference.form) for piece in open_log()), logs.Fingerprint()

        for piece in pieces:
            events = self.update(piece)
            fingerprint.add(piece, reference.keys_of(piece))
            position.log_rows, position.log_digest = fingerprint.rows, fingerprint.digest
            yield events

    @property
    def alarming(self) -> bool:
        """Whether an episode is open."""
        return self.episode is not None

    @property
    def episode(self) -> Episode | None:
        """The open episode, as it looked when it last doubled in length. `timeline` has it up to date."""
        return self._tracker.open_episode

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
        calibration, history = self._tracker.calibration, self._tracker.history
        reference, budget, points = calibration.reference, calibration.settings.false_alarm_every, history.outline()
        pace = history.seconds_per_row() or reference.seconds_per_row
        return Timeline(
            rows=self.rows,
            skipped=self.skipped,
            episodes=self._tracker.episodes_to_date(),
            row=points["row"],
            time=points["time"].astype("datetime64[us]"),
            trailing=points["mean"],
            trailing_low=points["low"],
            trailing_high=points["high"],
            evidence=np.minimum(points["wealth"] / budget, 1),
            false_alarm_every=budget,
            false_alarm_interval=None
            if pace is None
            else timedelta(days=min(pace * budget / 86_400, timedelta.max.days)),
            tolerance=calibration.settings.tolerance,
            signals=self.signals,
            reference_rows=len(reference.keys),
            reference_confidence=float(reference.confidence.mean()),
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write all that `load` needs to continue identically. A crash leaves the old file or the new."""
        with replacing(path) as file:
            file.write(state.pack(self._tracker, with_reference=True))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Open what `save` wrote."""
        monitor = cls.__new__(cls)
        with located(path):
            monitor._tracker = state.unpack(read_state(path))
        return monitor

    def snapshot(self) -> bytes:
        """The state without the reference, for `restore`. Its size does not grow with the rows of either."""
        return state.pack(self._tracker, with_reference=False)

    def restore(self, snapshot: bytes) -> None:
        """Continue from a snapshot, or a saved file's bytes. Refuses one of another reference or other settings."""
        self._tracker = state.unpack(snapshot, self._tracker.calibration)

    def __repr__(self) -> str:
        return f"<Monitor: {self.rows:,} rows, {'alarming' if self.alarming else 'quiet'}>"

    def _adopt(self, kind: str) -> None:
        """From the first row of another kind than the reference's, all rows are compared coarsely."""
        position, calibration = self._tracker.position, self._tracker.calibration
        suited = calibration.for_kind(kind)
        if suited is not calibration:
            news = (
                f"these rows are {kind} and the reference is {calibration.reference.form.kind}, "
                "so from here on they are compared by the winning class and its confidence alone"
            )
            if position.kind is None:
                _log.info(news)
            else:
                warnings.warn(news, LeeryWarning, stacklevel=3)
            self._tracker.recalibrate(suited)
        position.kind = kind


def read_state(path: str | PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}; give a file that a monitor saved") from None


def _expect_predictions(value: object, what: str) -> None:
    if not isinstance(value, Predictions):
        raise InputError(f"{what} is a {type(value).__name__}; wrap it with Predictions.from_logits or from_probs")
