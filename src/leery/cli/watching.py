"""One run of `leery watch`, which may be stopped or killed at any moment and must lose nothing."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from types import FrameType

import typer

from leery.cli.common import print_json, tell
from leery.cli.reading import Reading
from leery.errors import InputError, located
from leery.monitoring import Event, Monitor
from leery.monitoring.monitor import read_state
from leery.predictions import LabelsById, Predictions
from leery.readers import Schema, read_labels
from leery.report.timeline import text

SECONDS_BETWEEN_SAVES = 5.0
_WORK_PER_SAVE = 20  # after an event, a save waits only as long as it takes to keep saving to a twentieth of the time
_ROWS_TO_KNOW_THE_PACE = 100


class Run:
    """Takes a monitor from its saved state through a stream, printing events and saving as it goes.

    Events are printed first and saved soon after, so a kill between the two repeats them and never drops one.

    Attributes:
        saw_episode: whether one was open at any time in this run, or in one before it that did not finish.
        signal: the one that stopped the run, or 0.
    """

    def __init__(
        self, monitor: Monitor, reference: Predictions, reading: Reading, state: Path | None, *, json: bool
    ) -> None:
        self._monitor, self._reference, self._reading, self._state, self._json = (
            monitor,
            reference,
            reading,
            state,
            json,
        )
        if state and state.exists():
            with located(state):
                monitor.restore(read_state(state))
        self.saw_episode, self.signal = bool(monitor.notes.get("unreported_episode")), 0
        self._rows_before, self._rows_read = monitor.rows, 0
        self._saved_at, self._save_took, self._unsaved, self._unsaved_events = time.monotonic(), 0.0, False, False
        self._labels: LabelsById | None = None
        self._labels_as_of: object = None

        # The schema embodies the flags, so one that was kept under other flags is of no use.
        self._flags, kept = asdict(reading) | {"skip_bad": None, "labels": None}, monitor.notes.get("reading")
        schema = Schema.from_dict(kept["schema"]) if kept and kept["flags"] == self._flags else None
        self._reader = reading.reader("stream", like=reference, schema=schema, embeddings=self._embeddings)

    def watch(self, stream: str, *, late_labels: Path | None, rebaseline: str | None) -> None:
        with _Stop.on_signals() as stop:
            if late_labels:
                self._take_labels(late_labels)
            if rebaseline:
                self._rebaseline(rebaseline)
            self.saw_episode |= self._monitor.alarming
            try:
                if _is_pipe(stream):
                    self.watch_pipe(stop.waiting_for(self._reader.pieces(stream)), late_labels)
                else:
                    self._watch_file(stream, stop)
            except InputError:
                if self._unsaved_events or (self._unsaved and _is_pipe(stream)):  # a file's rows can be read again
                    self._save()
                raise
            self.signal = stop.signal
            self._save(finished=not stop.signal)
        if self._labels is not None:
            tell(
                f"{late_labels}: {self._labels.matched:,} of its {len(self._labels):,} labels are for rows of {stream}"
            )

    def summary(self, stream: str) -> str:
        """How things stand. A stream that brought nothing must not read like a quiet one."""
        monitor, name = self._monitor, "standard input" if stream == "-" else stream
        if monitor.rows > self._rows_before:
            return text.summary(monitor.timeline)
        if self._rows_read:
            return f"{name} has no new rows: all were seen before.\n{text.summary(monitor.timeline)}"
        empty = f"{name} is empty: it has no rows, so nothing was watched."
        return empty if monitor.state == "steady" else f"{empty}\n{text.summary(monitor.timeline)}"

    def watch_pipe(self, pieces: Iterator[Predictions], late_labels: Path | None = None) -> None:
        """A pipe cannot be read again, so all its rows are new. It may fall idle, so a timer does the saving."""
        monitor, busy = self._monitor, threading.Lock()
        if monitor.rows:
            tell(f"all rows on a pipe count as new; its first is row {monitor.rows:,}")
        pace_known_at = monitor.rows + _ROWS_TO_KNOW_THE_PACE

        def tend() -> None:
            with busy:
                if late_labels:
                    self._take_labels(late_labels)
                if self._unsaved:
                    self._save()

        with _every(SECONDS_BETWEEN_SAVES, tend):
            for piece in pieces:
                with busy:
                    rows_before, before = monitor.rows, monitor.episode
                    self._report(monitor.update(self._received(piece)))
                    if before and monitor.episode and (news := text.renamed(before, monitor.episode)):
                        tell(news)
                    if rows_before < pace_known_at <= monitor.rows:
                        tell(text.budget(monitor.timeline))

    def _watch_file(self, stream: str, stop: "_Stop") -> None:
        if self._state:
            batches = self._monitor.follow(lambda: self._pieces(stream))
        else:
            batches = map(self._monitor.update, self._pieces(stream))
        for events in batches:
            self._report(events)
            if stop.signal:
                return

    @property
    def _embeddings(self) -> bool:
        return "embeddings" in self._monitor.signals

    def _pieces(self, stream: str) -> Iterator[Predictions]:
        return map(self._received, self._reader.pieces(stream))

    def _received(self, piece: Predictions) -> Predictions:
        """The piece, with any late labels that are there already."""
        self._rows_read += len(piece) + len(piece.skipped)
        if self._labels is None or len(piece) == 0:
            return piece
        if piece.columns.ids is None:
            raise InputError("the stream has no ids to join late labels by; name their column with --column id=NAME")
        return piece.labelled_from(self._labels)

    def _take_labels(self, path: Path) -> None:
        """Give the labels to the rows seen so far, and keep them for those to come. Unchanged files are passed over."""
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        as_of = [(file, file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.exists()]
        if as_of == self._labels_as_of:
            return
        self._labels_as_of, options = as_of, self._reading.options("stream")
        found = read_labels(path, empty_ok=True, columns=options["columns"], label_map=options["label_map"])
        with located(path):
            self._labels = LabelsById(found.ids, found.labels, found.chance)
            receipt = self._monitor.add_labels(found.ids, found.labels, found.chance)
        if self._monitor.rows:
            tell(
                f"{path}: among the rows seen before, {receipt.matched:,} labels are new, "
                f"{receipt.repeated:,} repeated and {receipt.conflicting:,} conflicting"
            )
        self._report(receipt)

    def _rebaseline(self, source: str) -> None:
        embeddings = self._reference.embeddings is not None
        rows = self._reading.shifted("stream", source, like=self._reference, embeddings=embeddings)
        saw_episode = self.saw_episode
        with located(source):
            self._report(self._monitor.rebaseline(self._with_labels(rows)))
        self.saw_episode = saw_episode  # the episode that this closes has been dealt with
        first = self._monitor.timeline.rebaselines[-1].row
        tell(f"the {len(rows):,} rows of {source} are the normal from row {first:,} on")

    def _with_labels(self, rows: Predictions) -> Predictions:
        known = self._labels
        if known is None or rows.columns.ids is None:
            return rows
        return rows.labelled_from(LabelsById(known.ids, known.labels, known.chance))

    def _report(self, events: list[Event]) -> None:
        self._unsaved = True
        for event in events:
            print_json(event.to_dict()) if self._json else typer.echo(text.event(event))
        self.saw_episode |= bool(events)
        self._unsaved_events |= bool(events)
        wait = min(SECONDS_BETWEEN_SAVES, _WORK_PER_SAVE * self._save_took if self._unsaved_events else math.inf)
        if time.monotonic() - self._saved_at >= wait:
            self._save()

    def _save(self, *, finished: bool = False) -> None:
        if self._state is None:
            return
        notes, started = self._monitor.notes, time.monotonic()
        notes["unreported_episode"] = self.saw_episode and not finished
        if self._reader.schema is not None:
            notes["reading"] = {"flags": self._flags, "schema": self._reader.schema.to_dict()}
        self._monitor.save(self._state)
        self._saved_at, self._unsaved, self._unsaved_events = time.monotonic(), False, False
        self._save_took = self._saved_at - started


def _is_pipe(stream: str) -> bool:
    path = Path(stream)
    return stream == "-" or (path.exists() and not path.is_file() and not path.is_dir())


@contextmanager
def _every(seconds: float, chore: Callable[[], None]) -> Iterator[None]:
    """Do a chore in the background. If it fails that is said, and the stream goes on."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            try:
                chore()
            except InputError as error:
                tell(f"warning: {error}")

    timer = threading.Thread(target=repeat, daemon=True)
    timer.start()
    try:
        yield
    finally:
        done.set()
        timer.join()


class _Stop:
    """Ctrl-C or SIGTERM ends the stream between two pieces, where the monitor is whole."""

    def __init__(self) -> None:
        self.signal = 0
        self._waiting = False

    @classmethod
    @contextmanager
    def on_signals(cls) -> Iterator["_Stop"]:
        stop = cls()
        before = {number: signal.signal(number, stop._handle) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield stop
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def waiting_for(self, pieces: Iterator[Predictions]) -> Iterator[Predictions]:
        """The pieces, until a signal comes: it also cuts short the wait for the next."""
        with suppress(KeyboardInterrupt, StopIteration):
            while not self.signal:
                self._waiting = True
                try:
                    piece = next(pieces)
                finally:
                    self._waiting = False
                yield piece

    def _handle(self, number: int, _frame: FrameType | None) -> None:
        self.signal = number
        if self._waiting:
            raise KeyboardInterrupt
