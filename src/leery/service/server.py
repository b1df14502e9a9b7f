"""Putting the application on a socket."""

import logging
import socket

import uvicorn
from fastapi import FastAPI

from leery.errors import InputError

_SECONDS_TO_FINISH = 10


def run(app: FastAPI, *, host: str, port: int) -> None:
    """Serve until SIGTERM or Ctrl-C. Port 0 takes any that is free."""
    is_v6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port} ({error.strerror}); give another --port") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for an ACK
        logging.getLogger("leery").info(
            f"serving on http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}"
        )
        config = uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        uvicorn.Server(config).run([listener])
