"""Requests that arrive together share one transaction, since waiting for the disk is most of a small one's cost."""

import asyncio
from collections.abc import Sequence

from leery.service.posts import Post
from leery.service.sidecar import Reply, Sidecar

_FULL_GROUP = 64
_TURNS_TO_ARRIVE = 2  # of the event loop: one reads a request from its socket, and the next handles it


class Queue:
    """It works on the event loop, so it needs no lock. While it waits for the disk, the next group gathers."""

    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar
        self._waiting: dict[asyncio.Future[Reply], Post] = {}
        self._idle_turns = 0

    async def submit(self, post: Post) -> Reply:
        """The post's reply, once it is on disk. Raises whatever refused it."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._gather)
        reply: asyncio.Future[Reply] = loop.create_future()
        self._waiting[reply], self._idle_turns = post, 0
        return await reply

    def _gather(self) -> None:
        """Keep the group open for as long as requests keep joining it. This never sleeps."""
        self._idle_turns += 1
        if self._idle_turns <= _TURNS_TO_ARRIVE and len(self._waiting) < _FULL_GROUP:
            asyncio.get_running_loop().call_soon(self._gather)
        else:
            self._settle()

    def _settle(self) -> None:
        group = {reply: post for reply, post in self._waiting.items() if not reply.cancelled()}
        self._waiting = {}
        outcomes: Sequence[Reply | Exception]
        try:
            outcomes = self._sidecar.accept(list(group.values()))
        except Exception as failure:
            outcomes = [failure] * len(group)
        for reply, outcome in zip(group, outcomes, strict=True):
            if isinstance(outcome, Exception):
                reply.set_exception(outcome)
            else:
                reply.set_result(outcome)
