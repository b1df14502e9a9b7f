"""`leery watch`: a stream's episodes, printed as they happen."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Annotated

import typer

import leery
from leery.cli.common import GATE_FAILED, Json, Output, Seed, print_json, protect, tell
from leery.cli.reading import Reading, with_reading
from leery.errors import InputError, located

if TYPE_CHECKING:
    from leery.monitoring import Event, Monitor
    from leery.predictions import Predictions

_SECONDS_BETWEEN_SAVES = 5
_ROWS_TO_KNOW_THE_PACE = 100

FalseAlarmEvery = Annotated[
    float, typer.Option(metavar="N", help="At most about one false alarm per N predictions, from 100 to 1e9.")
]
Tolerance = Annotated[
    float, typer.Option(metavar="SHARE", help="Ignore changes that touch no more than this share of the rows.")
]
Signals = Annotated[
    str | None, typer.Option(metavar="A,B", help="Some of confidence, spread and classes. By default, all that apply.")
]


@with_reading
def watch(
    reference: Annotated[str, typer.Argument(help="In-domain predictions, in time order. Labels are optional.")],
    stream: Annotated[str, typer.Argument(help="The predictions to watch, or - for standard input.")],
    false_alarm_every: FalseAlarmEvery = 100_000,
    tolerance: Tolerance = 0.0,
    signals: Signals = None,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Carry on from this file, if it exists, and keep it up to date.")
    ] = None,
    output: Output = None,
    json: Json = False,
    fail_on_alarm: Annotated[
        bool, typer.Option("--fail-on-alarm", help="Exit with status 3 if an episode is still open at the end.")
    ] = False,
    seed: Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Say when a stream leaves the domain: since when, and in what way."""
    from leery.monitoring.monitor import read_state
    from leery.report import timeline_text

    if reference == stream == "-":
        raise InputError("the reference and the stream are both standard input; give the reference as a file")
    protect([reference, stream], output)
    protect([reference, stream], state)
    if state and output and state.resolve() == output.resolve():
        raise InputError(f"--state and -o are both {state}; give each its own file")
    home = reading.reference(reference)
    chosen = None if signals is None else [name.strip() for name in signals.split(",")]
    monitor = leery.Monitor(home, false_alarm_every=false_alarm_every, tolerance=tolerance, signals=chosen, seed=seed)
    if state and state.exists():
        with located(state):
            monitor.restore(read_state(state))

    with _Stop.on_signals() as stop:
        if _is_pipe(stream):
            batches = _from_pipe(monitor, stop.waiting_for(reading.pieces(stream, like=home)), state)
        elif state:
            batches = monitor.follow(lambda: reading.pieces(stream, like=home))
        else:
            batches = map(monitor.update, reading.pieces(stream, like=home))
        for events in batches:
            for event in events:
                print_json(event.to_dict()) if json else typer.echo(timeline_text.event(event))
            if stop.signal:
                break
        if state:
            monitor.save(state)

    (tell if json else typer.echo)(timeline_text.summary(monitor.timeline))
    if output:
        leery.save_report(monitor.timeline, output)
        tell(f"wrote {output}")
    if stop.signal:
        raise typer.Exit(128 + stop.signal)
    if fail_on_alarm and monitor.alarming:
        raise typer.Exit(GATE_FAILED)


def _is_pipe(stream: str) -> bool:
    path = Path(stream)
    return stream == "-" or (path.exists() and not path.is_file() and not path.is_dir())


def _from_pipe(monitor: "Monitor", pieces: Iterator["Predictions"], state: Path | None) -> Iterator[list["Event"]]:
    """A pipe cannot be read again and may never end, so all its rows are new, and the state is saved on the way."""
    from leery.report import timeline_text

    if monitor.rows:
        tell(f"all rows on a pipe count as new; its first is row {monitor.rows:,}")
    saved, pace_known_at = time.monotonic(), monitor.rows + _ROWS_TO_KNOW_THE_PACE
    for piece in pieces:
        rows_before, before = monitor.rows, monitor.episode
        yield monitor.update(piece)
        if before and monitor.episode and (news := timeline_text.renamed(before, monitor.episode)):
            tell(news)
        if rows_before < pace_known_at <= monitor.rows:
            tell(timeline_text.budget(monitor.timeline))
        if state and time.monotonic() - saved > _SECONDS_BETWEEN_SAVES:
            monitor.save(state)
            saved = time.monotonic()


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

    def waiting_for(self, pieces: Iterator["Predictions"]) -> Iterator["Predictions"]:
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
