"""Who may talk to the sidecar: programs on this machine, or else those that hold the token."""

import base64
import hmac
import ipaddress
import os
from collections.abc import Callable
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from leery.errors import InputError

TOKEN_VARIABLE = "LEERY_TOKEN"


def token_for(host: str) -> str | None:
    """The token in the environment. Refuses to go without one on any address but loopback."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if token is None and not is_loopback(host):
        raise InputError(f"other machines could reach {host!r}, so it needs a token; set {TOKEN_VARIABLE} to a secret")
    return token


def is_loopback(host: str) -> bool:
    """Names are not looked up, so `localhost` is the only one that counts.

    >>> [is_loopback(host) for host in ("127.0.0.1", "::1", "localhost", "0.0.0.0", "", "localhost.example")]
    [True, True, True, False, False, False]
    """
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def guarded(app: ASGIApp, token: str | None, on_denied_post: Callable[[str, int, str], None]) -> ASGIApp:
    """Middleware that stands before every path but /healthz. It tells of a post's path, status and cause."""

    async def check(scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] != "http" or scope["path"] == "/healthz"
        if is_open or not (refusal := _refusal(token, scope["method"], Headers(scope=scope))):
            return await app(scope, receive, send)
        status, cause = refusal
        if scope["method"] == "POST":
            on_denied_post(scope["path"], status, cause)
        response = JSONResponse({"detail": cause}, status)
        for scheme in ("Bearer", "Basic") if status == 401 else ():
            response.headers.append("WWW-Authenticate", f'{scheme} realm="leery"')
        return await response(scope, receive, send)

    return check


def _refusal(token: str | None, method: str, headers: Headers) -> tuple[int, str] | None:
    """Loopback alone keeps out no web page that is open on this machine, hence the checks of Host and Origin."""
    host, origin = headers.get("host", "localhost"), headers.get("origin")
    if token is None and not is_loopback(_without_port(host)):
        return 403, f"without a token, only requests addressed to loopback are served; set {TOKEN_VARIABLE}"
    if token is not None and not hmac.compare_digest(_offered(headers), os.fsencode(token)):
        return 401, "the token is missing or wrong; send Authorization: Bearer TOKEN"
    if method == "POST" and origin is not None and origin.partition("://")[2] != host:
        return 403, "another site's pages may not post here; post from a server"
    return None


def _offered(headers: Headers) -> bytes:
    """A bearer token, or the password that a browser asked its user for."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


def _without_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
