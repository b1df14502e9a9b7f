"""`Job`: one run of a monitor through a log or a pipe, which may be stopped at any moment and must lose nothing."""

import itertools
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from leery.config import ModelConfig
from leery.errors import InputError, located
from leery.inputs import keywords_for, open_set
from leery.labels import Delivery, SampleCheck
from leery.locations import Location
from leery.monitoring import old_logs
from leery.monitoring.episodes.events import Episode, Event, LabelReceipt
from leery.monitoring.episodes.timeline import Timeline
from leery.monitoring.intake import TimeOrder
from leery.monitoring.interrupts import Stop, every
from leery.monitoring.monitor import Monitor, read_reference, read_state
from leery.options import LABEL_FILES
from leery.predictions import LabelJoin, Predictions
from leery.readers import Reader, Schema, read_labels
from leery.readers.sources import Cursor, lies_on_disk
from leery.storage import codec

SECONDS_BETWEEN_SAVES = 5.0
_WORK_PER_SAVE = 20  # after an event, a save waits only as long as it takes to keep saving to a twentieth of the time
_ROWS_TO_KNOW_THE_PACE = 100
_SECONDS_BETWEEN_QUERIES = 60  # for labels in a database or a store
_log = logging.getLogger("leery")

News: TypeAlias = Event | LabelReceipt | Episode | Timeline
"""On a pipe, also an open episode that proves to be of another kind, and the timeline once the pace is known."""


class Job:
    """Takes a monitor from its saved state through a stream, telling the news and saving as it goes.

    Events are told first and saved soon after, so a kill between the two repeats them and never drops one.

    Attributes:
        saw_episode: whether one was open at any time in this run, or in one before it that did not finish.
        new_rows: how many usable rows it has watched, and `old_rows` how many it passed over as seen before.
        signal: the one that stopped the run, or 0.
    """

    def __init__(
        self,
        reference: str | Path | Predictions,
        stream: str,
        config: ModelConfig,
        tell: Callable[[News], None],
        *,
        state: Path | None = None,
        late_labels: str | Path | None = None,
    ) -> None:
        keywords = config.keywords("stream")
        complaints = keywords["nonrandom_labels"] or []  # they are late labels too, and win a conflict by coming last
        self._stream, self._config, self._tell, self._state = stream, config, tell, state
        given = {late_labels: True} | dict.fromkeys(complaints if isinstance(complaints, list) else [complaints], False)
        self._label_files = {place: random for each, random in given.items() if (place := Location.of(each))}
        if state and config.until:
            raise InputError("a state would take the rows after --until for seen; leave out one of the two")
        needs_labels = config.alarm_on == "harm" or bool(self._label_files)
        self._reference = read_reference(reference, config, labelled=needs_labels, stream=stream)
        self.monitor = Monitor(self._reference, config=config)
        if state and state.exists():
            with located(state):
                self.monitor.restore(read_state(state))
        bookmark = self.monitor.bookmark
        self.saw_episode, self.new_rows, self.old_rows, self.signal = bookmark.unreported_episode, 0, 0, 0
        self._saved_at, self._save_took, self._unsaved, self._unsaved_events = time.monotonic(), 0.0, False, False
        self._labels, self._labels_as_of = Delivery.of([], []), list[object]()
        self._sample = SampleCheck(self._labels)

        # The schema embodies the options, so one that was kept under others is of no use.
        chosen = {name: value for name, value in keywords.items() if value is not None and value is not False}
        options = codec.to_plain(
            {name: chosen[name] for name in chosen if name not in (*LABEL_FILES, "since", "skip_bad")}
        )
        schema = Schema.from_dict(bookmark.schema) if bookmark.schema and bookmark.options == options else None
        keywords = keywords_for(config, "stream", bool(self.monitor.features), "embeddings" in self.monitor.signals)
        keywords["nonrandom_labels"] = None
        self._reader, bookmark.options = Reader(like=self._reference, schema=schema, **keywords), options

    def run(self, *, rebaseline: str | None = None) -> None:
        """Take the late labels, then any new normal, and then the stream."""
        with Stop.on_signals() as stop:
            self._take_labels()
            if rebaseline:
                self._rebaseline(rebaseline)
            self.saw_episode |= self.monitor.alarming
            is_pipe = not lies_on_disk(self._stream)
            try:
                if is_pipe:
                    self.watch_pipe(stop.waiting_for(self._reader.pieces(self._stream)))
                else:
                    self._watch_log(stop)
            except InputError:
                if self._unsaved_events or (self._unsaved and is_pipe):  # a file's rows can be read again
                    self._save()
                raise
            self.signal = stop.signal
            self._save(finished=not stop.signal)

    @property
    def could_tell(self) -> bool:
        """Whether the stream had rows to go by, and the monitor knows what to make of them."""
        return self.new_rows + self.old_rows > 0 and self.monitor.state != "unknown"

    def watch_pipe(self, pieces: Iterator[Predictions]) -> None:
        """A pipe has no cursor, and may fall idle, so a timer does the saving."""
        monitor, busy = self.monitor, threading.Lock()
        if monitor.rows:
            _log.info(f"the pipe's first row counts as row {monitor.rows:,}")
        pace_known_at = monitor.rows + _ROWS_TO_KNOW_THE_PACE

        def tend() -> None:
            with busy:
                self._take_labels()
                if self._unsaved:
                    self._save()

        with every(SECONDS_BETWEEN_SAVES, tend):
            for piece in pieces:
                with busy:
                    rows_before, before = monitor.rows, monitor.episode
                    self._report(self._watch(piece))
                    now = monitor.episode
                    if before and now and before.number == now.number and _kind(before) != _kind(now):
                        self._tell(now)
                    if rows_before < pace_known_at <= monitor.rows:
                        self._tell(monitor.timeline)

    def _watch_log(self, stop: Stop) -> None:
        bookmark, passed, left = self.monitor.bookmark, 0, None
        if bookmark.old_logs:
            passed, left = bookmark.old_logs.seen_in(self._reader.pieces(self._stream), self._reference)
        pieces = self._reader.since(self._stream, bookmark.cursor)
        for whole, cursor in pieces if passed else _oldest_first(pieces):
            known, piece = old_logs.cut(whole, passed) if passed else (whole[:0], whole)
            passed, self.old_rows = passed - old_logs.covered(known), self.old_rows + len(known)
            if self.monitor.rows and len(piece) and not (self.new_rows or self.old_rows or self._reader.seen):
                _log.info(f"this is not a log that was seen before; its first row counts as row {self.monitor.rows:,}")
            events = self._watch(piece)
            if not passed:
                bookmark.cursor, bookmark.old_logs = cursor, left
            self._report(events)
            if stop.signal:
                break
        self.old_rows += self._reader.seen
        if self._reader.seen and (schema := self._reader.schema) and schema.id and schema.label:
            self._fill_labels(stop)

    def _fill_labels(self, stop: Stop) -> None:
        """A log's own column of labels may have been filled in since its rows were watched."""
        for piece in self._reader.pieces(self._stream) if self.monitor.awaits_labels else ():
            self._report(self.monitor.fill_labels(piece))
            if stop.signal:
                break

    def _watch(self, piece: Predictions) -> list[Event]:
        if len(self._labels) and len(piece) and piece.columns.ids is None:
            raise InputError("the stream has no ids to join late labels by; name their column with --column id=NAME")
        self._sample.compare(piece.columns.ids, piece.columns.shown, binary=piece.positive is not None)
        self._sample.check()
        new, events = self.monitor.watch(piece)
        self.new_rows, self.old_rows = self.new_rows + len(new), self.old_rows + new.duplicates
        return events

    def _take_labels(self) -> None:
        """Give them to the rows seen so far, and keep them for those to come. Unchanged files are passed over."""
        paths = [Path(place.address) for place in self._label_files if not place.scheme]
        files = [file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
        as_of: list[object] = [
            (file, file.exists() and (file.stat().st_mtime_ns, file.stat().st_size)) for file in files
        ]
        as_of += [time.monotonic() // _SECONDS_BETWEEN_QUERIES] * (len(paths) < len(self._label_files))
        if as_of == self._labels_as_of:
            return
        self._labels_as_of, keywords = as_of, self._config.keywords("stream")
        options = {name: keywords[name] for name in ("columns", "label_map")} | {"log": self._stream}
        options["task"] = self._reference.task.kind
        read = [read_labels(path, empty_ok=True, random=each, **options) for path, each in self._label_files.items()]
        self._labels = Delivery.join(read)
        self._sample = SampleCheck(self._labels)
        with located(", ".join(map(str, self._label_files))):
            receipt = self.monitor.take_labels(self._labels)
        if self.monitor.rows:
            self._tell(receipt)
        self._report(receipt)

    def _rebaseline(self, source: str) -> None:
        embeddings = self._reference.embeddings is not None
        rows = open_set(
            source,
            replace(self._config, nonrandom_labels=None),
            like=self._reference,
            name="stream",
            features=self._reference.kind == "values",
            embeddings=embeddings,
        )
        if len(self._labels) and rows.columns.ids is not None:
            rows = rows.labelled_from(LabelJoin(self._labels))
        saw_episode = self.saw_episode
        with located(source):
            self._report(self.monitor.rebaseline(rows))
        self.saw_episode = saw_episode  # the episode that this closes has been dealt with
        first = self.monitor.timeline.rebaselines[-1].row
        _log.info(f"the {len(rows):,} rows of {source} are the normal from row {first:,} on")

    def _report(self, events: list[Event]) -> None:
        self._unsaved = True
        for event in events:
            self._tell(event)
        self.saw_episode |= any(not (event.ended and event.ended.cause == "corrected") for event in events)
        self._unsaved_events |= bool(events)
        wait = min(SECONDS_BETWEEN_SAVES, _WORK_PER_SAVE * self._save_took if self._unsaved_events else math.inf)
        if time.monotonic() - self._saved_at >= wait:
            self._save()

    def _save(self, *, finished: bool = False) -> None:
        if self._state is None:
            return
        bookmark, schema, started = self.monitor.bookmark, self._reader.schema, time.monotonic()
        bookmark.unreported_episode = self.saw_episode and not finished
        bookmark.schema = schema.to_dict() if schema else None
        self.monitor.save(self._state)
        self._saved_at, self._unsaved, self._unsaved_events = time.monotonic(), False, False
        self._save_took = self._saved_at - started


def _oldest_first(pieces: Iterator[tuple[Predictions, Cursor]]) -> Iterator[tuple[Predictions, Cursor]]:
    """A log that begins with its newest rows is read whole, and sorted."""
    for piece, cursor in itertools.islice(pieces, 1):
        if TimeOrder().runs_backwards(piece):
            _log.info("the log has its newest rows first, so they are watched, and numbered, in order of time")
            parts, (*_, cursor) = zip((piece, cursor), *pieces, strict=True)
            piece = Predictions.concat(parts)
            order = len(piece) - 1 - np.argsort(np.asarray(piece.time)[::-1], kind="stable")
            piece = replace(piece, columns=piece.columns[order])
        yield piece, cursor
    yield from pieces


def _kind(episode: Episode) -> tuple[str, str | None]:
    return episode.signal, episode.direction
