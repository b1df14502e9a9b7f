"""Requests that arrive together share one transaction, since waiting for the disk is most of a small one's cost."""

import asyncio
import logging
from collections.abc import Sequence

from leery.service.posts import Post
from leery.service.sidecar import Receipt, Sidecar

_FULL_GROUP = 64
_TURNS_TO_ARRIVE = 2  # of the event loop: one reads a request from its socket, and the next handles it
_log = logging.getLogger("leery")


class Intake:
    """The queue in front of a sidecar.

    It works on the event loop itself, so nothing needs a lock. While it waits for the disk, the
    next group gathers in the sockets.
    """

    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar
        self._waiting: dict[asyncio.Future[Receipt], Post] = {}
        self._idle_turns = 0
        self._failing = False

    async def submit(self, post: Post) -> Receipt:
        """The post's receipt, once it is on disk. Raises whatever refused it."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._gather)
        receipt: asyncio.Future[Receipt] = loop.create_future()
        self._waiting[receipt], self._idle_turns = post, 0
        return await receipt

    def _gather(self) -> None:
        """Keep the group open for as long as requests keep joining it. This never sleeps."""
        self._idle_turns += 1
        if self._idle_turns <= _TURNS_TO_ARRIVE and len(self._waiting) < _FULL_GROUP:
            asyncio.get_running_loop().call_soon(self._gather)
        else:
            self._settle()

    def _settle(self) -> None:
        group = {receipt: post for receipt, post in self._waiting.items() if not receipt.cancelled()}
        self._waiting = {}
        outcomes: Sequence[Receipt | Exception]
        try:
            outcomes = self._sidecar.accept(list(group.values()))
            self._failing = False
        except Exception as failure:
            if not self._failing:  # a line for each request would help to fill the disk
                _log.info(f"batches cannot be stored: {failure}")
            outcomes, self._failing = [failure] * len(group), True
        for receipt, outcome in zip(group, outcomes, strict=True):
            if isinstance(outcome, Exception):
                receipt.set_exception(outcome)
            else:
                receipt.set_result(outcome)
