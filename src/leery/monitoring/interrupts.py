"""What breaks in on a long run: a timer, and the signals that stop it."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from leery.errors import InputError, warn
from leery.predictions import Predictions


@contextmanager
def every(seconds: float, chore: Callable[[], None]) -> Iterator[None]:
    """Do a chore in the background. If it fails that is said, and the stream goes on."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            try:
                chore()
            except InputError as error:
                warn(str(error))

    timer = threading.Thread(target=repeat, daemon=True)
    timer.start()
    try:
        yield
    finally:
        done.set()
        timer.join()


class Stop:
    """Ctrl-C or SIGTERM ends the stream between two pieces, where the monitor is whole."""

    def __init__(self) -> None:
        self.signal = 0
        self._waiting = False

    @classmethod
    @contextmanager
    def on_signals(cls) -> Iterator["Stop"]:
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
