"""A second process, for parsing large bodies.

A thread would not do: decoding JSON holds the interpreter's lock, and so would stop every other request.
The two processes exchange pickles over private pipes. The worker ends when its pipe closes, however the sidecar ends.
"""

import asyncio
import gc
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any, TypeVar, cast

from leery.errors import InputError

_Result = TypeVar("_Result")
_COMMAND = [sys.executable, "-P", "-c", "from leery.service.worker import work; work()"]


class WorkerDied(Exception):
    """The worker ended without an answer, as when it runs out of memory. The next job starts another."""


class Worker:
    """Runs one job at a time. The process starts with the first."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "leery-worker")
        self._process: subprocess.Popen[bytes] | None = None

    async def run(self, job: Callable[[bytes], _Result], body: IO[bytes]) -> _Result:
        """`job(body.read())`, with the warnings and the error that it would raise here."""
        outcome, raised = await asyncio.wrap_future(self._thread.submit(self._exchange, job, body))
        for warning in raised:
            warnings.warn_explicit(*warning)
        if isinstance(outcome, Exception):
            raise outcome
        return cast(_Result, outcome)

    def close(self) -> None:
        if (process := self._process) is not None:
            self._process = None
            process.kill()
            with suppress(BrokenPipeError), process:  # leaving the block closes the pipes and reaps it
                pass

    def _exchange(self, job: Callable[[bytes], Any], body: IO[bytes]) -> Any:
        if self._process is None or self._process.poll() is not None:
            # In a session of its own, Ctrl-C reaches only the sidecar, which then finishes its open requests.
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(_COMMAND, stdin=pipe, stdout=pipe, start_new_session=True)
        jobs, answers = self._process.stdin, self._process.stdout
        assert jobs and answers
        try:
            pickle.dump((job, body.read()), jobs)
            jobs.flush()
            return pickle.load(answers)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            self.close()
            raise WorkerDied("the process that parses large bodies ended, perhaps for want of memory") from None


def work() -> None:
    """The worker's whole life."""
    os.nice(5)  # on a busy machine, small requests come first
    gc.set_threshold(100_000)  # or decoding a large body rescans it again and again
    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError), open(1, "wb") as answers:
        while True:
            pickle.dump(_attempt(*pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


def _attempt(job: Callable[[bytes], Any], body: bytes) -> tuple[Any, list[tuple[Any, ...]]]:
    with warnings.catch_warnings(record=True, action="always") as raised:
        try:
            outcome = job(body)
        except InputError as refusal:
            outcome = refusal
    return outcome, [(str(each.message), each.category, each.filename, each.lineno) for each in raised or []]
