"""Putting the application on a socket."""

import asyncio
import gc
import logging
import socket
import warnings
from contextlib import suppress
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from leery.errors import InputError, LeeryWarning
from leery.service.uploads import Uploads

SECONDS_FOR_HEADERS = 10.0
BYTES_OF_HEADERS = 65_536
_SECONDS_TO_FINISH = 10
_FILES = 10_240  # the most that macOS gives


def allow_many_files() -> None:
    """Each model holds two, and each connection one. Many systems start a process with room for 256 or 1,024."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, _FILES if hard < 0 else min(hard, _FILES)), hard))


def run(app: FastAPI, *, host: str, port: int) -> None:
    """Serve until SIGTERM or Ctrl-C. Port 0 takes any that is free."""
    is_v6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port} ({error.strerror}); give another --port") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for an ACK
        url = f"http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            app,
            http=_Connection,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        _warn_once_per_cause()
        gc.freeze()  # or each full collection, which decoding JSON brings on, walks all that was imported
        _Server(config, url, app.state.uploads).run([listener])


class _Server(uvicorn.Server):
    """Gives its address only once it handles signals, so that whoever waits for that line can stop it cleanly."""

    def __init__(self, config: uvicorn.Config, url: str, uploads: Uploads) -> None:
        super().__init__(config)
        self._url, self._uploads = url, uploads

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        logging.getLogger("leery").info(f"serving on {self._url}")

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._uploads.hurry()  # or one that has stalled would hold up the stop
        await super().shutdown(sockets)


class _Connection(HttpToolsProtocol):
    """Hangs up on headers that stall, or never end.

    Uvicorn sets no limit on their size. It times only the silence after an answer, and one byte ends that.
    """

    _header_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._headers_due = self.loop.call_later(SECONDS_FOR_HEADERS, self._close_if_idle)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._header_bytes = self._header_bytes + len(data) if self._is_idle() else 0
        if self._header_bytes > BYTES_OF_HEADERS and not self.transport.is_closing():
            self.send_400_response(f"the headers are over {BYTES_OF_HEADERS:,} bytes")

    def on_response_complete(self) -> None:
        self._headers_due.cancel()
        if not self.transport.is_closing():
            self._headers_due = self.loop.call_later(SECONDS_FOR_HEADERS, self._close_if_idle)
        super().on_response_complete()

    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _close_if_idle(self) -> None:
        if self._is_idle():
            self.transport.close()


def _warn_once_per_cause() -> None:
    """A warning about a body quotes it, so Python would print, and remember for ever, one for each request."""
    show, seen = warnings.showwarning, set()

    def show_if_new(message: Warning | str, category: type[Warning], filename: str, lineno: int, *rest: Any) -> None:
        if (filename, lineno) not in seen:
            seen.add((filename, lineno))
            show(message, category, filename, lineno, *rest)

    warnings.simplefilter("always", LeeryWarning)
    warnings.showwarning = show_if_new  # type: ignore[assignment]
