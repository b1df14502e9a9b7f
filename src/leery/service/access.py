"""Who may talk to the sidecar: programs on this machine, or else those that hold the token."""

import base64
import hmac
import ipaddress
import json
import os
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from leery.errors import InputError
from leery.service.posts import ROUTES
from leery.service.tally import Tally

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


class AccessCheck:
    """Middleware that stands before every path but /healthz."""

    def __init__(self, app: ASGIApp, token: str | None, tally: Tally) -> None:
        self._app, self._token, self._tally = app, token, tally

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http" and scope["path"] != "/healthz"
        refusal = self._refusal(scope["method"], Headers(scope=scope)) if guarded else None
        if refusal and scope["method"] == "POST" and (route := scope["path"].removeprefix("/v1/")) in ROUTES:
            self._tally.not_taken(route, refusal.status_code, json.loads(bytes(refusal.body))["detail"])
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, method: str, headers: Headers) -> JSONResponse | None:
        """Loopback alone keeps out no web page that is open on this machine, hence the checks of Host and Origin."""
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        if self._token is None and not is_loopback(_without_port(host)):
            detail = f"without a token, only requests addressed to loopback are served; set {TOKEN_VARIABLE}"
            return JSONResponse({"detail": detail}, 403)
        if self._token is not None and not hmac.compare_digest(_offered(headers), os.fsencode(self._token)):
            refusal = JSONResponse({"detail": "the token is missing or wrong; send Authorization: Bearer TOKEN"}, 401)
            for scheme in ("Bearer", "Basic"):
                refusal.headers.append("WWW-Authenticate", f'{scheme} realm="leery"')
            return refusal
        if method == "POST" and origin is not None and origin.partition("://")[2] != host:
            return JSONResponse({"detail": "another site's pages may not post here; post from a server"}, 403)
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
