"""Request bodies on their way in: bounded in size, in number and in time."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, TypeVar

from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECONDS_TO_STALL = 10.0
SECONDS_TO_ARRIVE = 60.0
BYTES_IN_MEMORY = 256_000  # of each body. A larger one waits in a file.
MOST_SMALL = 256  # bodies in flight: 64 MB of memory
MOST_LARGE = 64  # 16 MB of memory, and 1 GB of disk under the default limit on size
MOST_WAITING = 2000  # bodies in flight or in line, beyond which another is refused at once
_SECONDS_AT_SHUTDOWN = 1.0
_Result = TypeVar("_Result")


class Uploads:
    """Receives bodies. Those that do not fit in memory wait in nameless files in `folder`.

    Small and large bodies queue apart, so that stalled uploads of large ones keep no small one waiting.
    """

    def __init__(self, folder: Path, *, most_bytes: int) -> None:
        self._folder, self._most_bytes = folder, most_bytes
        self._small, self._large = asyncio.Semaphore(MOST_SMALL), asyncio.Semaphore(MOST_LARGE)
        self._timers: set[asyncio.Timeout] = set()
        self._stop_at = math.inf

    @asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[IO[bytes]]:
        """The whole body, as a file that stands at its end. It counts as in flight until the block is left."""
        if request.headers.get("content-encoding", "identity").lower() != "identity":
            raise HTTPException(415, "the body has a Content-Encoding; send plain JSON")
        declared = int(request.headers.get("content-length", 0))
        self._check_size(declared)
        if len(self._timers) >= MOST_WAITING:
            raise HTTPException(503, f"{MOST_WAITING:,} posts are waiting; send this one again", {"Retry-After": "5"})
        queue = self._small if 0 < declared <= BYTES_IN_MEMORY else self._large
        turn = queue.acquire()
        await (self._within(turn, SECONDS_TO_ARRIVE, 503, "too many bodies are arriving") if queue.locked() else turn)
        try:
            with SpooledTemporaryFile(BYTES_IN_MEMORY, dir=str(self._folder)) as body:
                async for chunk in self._chunks(request.receive):
                    self._check_size(body.tell() + len(chunk))
                    body.write(chunk)
                yield body
        finally:
            queue.release()

    def lingering(self, app: ASGIApp) -> ASGIApp:
        """Middleware that keeps a connection open after a refusal, and discards what is left of the body.

        Most clients read only when they have sent it all. To close before that would give them a broken pipe.
        """

        async def linger(scope: Scope, receive: Receive, send: Send) -> None:
            unread = scope.get("method") == "POST"

            async def receive_part() -> Message:
                nonlocal unread
                unread = False  # and stays so if the wait times out
                part = await receive()
                unread = part.get("more_body", False)
                return part

            async def send_part(part: Message) -> None:
                if unread and part["type"] == "http.response.body" and not part.get("more_body"):
                    await send({**part, "more_body": True})
                    with suppress(HTTPException):
                        async for _ in self._chunks(receive):
                            pass
                    part = {"type": "http.response.body"}
                await send(part)

            await app(scope, receive_part, send_part)

        return linger

    def hurry(self) -> None:
        """The server is stopping, so bodies that are still on their way get only a moment more."""
        self._stop_at = asyncio.get_running_loop().time() + _SECONDS_AT_SHUTDOWN
        for timer in self._timers:
            if not timer.expired():
                timer.reschedule(self._stop_at)

    async def _chunks(self, receive: Receive) -> AsyncIterator[bytes]:
        due, more = time.monotonic() + SECONDS_TO_ARRIVE, True
        cause = f"the body took over {SECONDS_TO_ARRIVE:g} seconds, or stalled for {SECONDS_TO_STALL:g}"
        while more:
            part = await self._within(receive(), min(due - time.monotonic(), SECONDS_TO_STALL), 408, cause)
            if part["type"] == "http.disconnect":
                raise HTTPException(400, "the body was cut short; send it again")
            more = part.get("more_body", False)
            yield part.get("body", b"")

    async def _within(self, step: Awaitable[_Result], seconds: float, status: int, cause: str) -> _Result:
        """Refuse the request if the step takes longer than `seconds`, or than a shutdown allows."""
        timer = asyncio.timeout_at(min(asyncio.get_running_loop().time() + seconds, self._stop_at))
        self._timers.add(timer)
        try:
            async with timer:
                return await step
        except TimeoutError:
            status, cause = (status, cause) if self._stop_at == math.inf else (503, "the sidecar is stopping")
            headers = {"Retry-After": "5", "Connection": "close"}
            raise HTTPException(status, f"{cause}; send it again with the same key", headers) from None
        finally:
            self._timers.remove(timer)

    def _check_size(self, size: int) -> None:
        if size > self._most_bytes:
            remedy = "send smaller batches, or raise --max-body-mb"
            raise HTTPException(413, f"the body is over {self._most_bytes:,} bytes; {remedy}")
