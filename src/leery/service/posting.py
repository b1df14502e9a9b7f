"""The routes that take a body."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import Response

from leery.errors import InputError
from leery.service.answers import answer, documented
from leery.service.checking import Checker
from leery.service.intake import Intake
from leery.service.posts import NotJson, Route
from leery.service.sidecar import KeyReused, Sidecar
from leery.service.tally import Tally
from leery.service.uploads import Uploads
from leery.service.worker import Worker, WorkerDied

_Parsed = TypeVar("_Parsed")
_BYTES_PARSED_AT_ONCE = 1_000_000  # which takes milliseconds. Larger bodies go to the worker.
_REFUSALS = {
    400: "The body is not JSON.",
    408: "The body took too long to arrive. Send it again.",
    409: "The key came before with another body.",
    413: "The body is too large.",
    415: "The body is compressed.",
    422: "The body does not hold what this route takes.",
    503: "The post could not be taken just now. Send it again.",
}
_ROWS = {"logits": [[2.1, -0.3, 0.4]], "ids": ["request-1"]}


def routes(sidecar: Sidecar, checker: Checker | None, uploads: Uploads, worker: Worker, tally: Tally) -> APIRouter:
    router, intake = APIRouter(), Intake(sidecar)

    async def parsed(request: Request, parse: Callable[[bytes], _Parsed]) -> _Parsed:
        async with uploads.body_of(request) as body:
            is_large = body.tell() > _BYTES_PARSED_AT_ONCE
            body.seek(0)
            return await worker.run(parse, body) if is_large else parse(body.read())

    async def record(route: Route, request: Request) -> Response:
        key = request.headers.get("idempotency-key") or None
        try:
            with _as_statuses():
                receipt = await intake.submit(await parsed(request, partial(sidecar.parser.post, route, key=key)))
        except HTTPException as refusal:
            tally.not_taken(route, refusal.status_code, refusal.detail)
            raise
        except Exception:
            tally.not_taken(route, 500, "leery failed; its log has the traceback")
            raise
        tally.taken(route, receipt)
        return answer(receipt.answer, {"Idempotent-Replayed": "true"} if receipt.repeated else None)

    @router.post("/v1/predictions", **_described("receipt", _ROWS))
    async def post_predictions(request: Request) -> Response:
        """Watch a batch, and answer with the events that it raised. A 200 means that it is on disk.

        The body is `{"logits": [[...]]}`, `{"probs": [[...]]}`, or any other layout that leery reads.
        A retry with the same key and body gets the first answer again, and is not counted.
        """
        return await record("predictions", request)

    @router.post("/v1/labels", **_described("labels", {"ids": ["request-1"], "labels": ["cat"]}))
    async def post_labels(request: Request) -> Response:
        """Give the true labels of recent rows, by their ids. It is as durable as a post of predictions."""
        return await record("labels", request)

    @router.post("/v1/rebaseline", **_described("rebaseline", {"last": 5000}))
    async def post_rebaseline(request: Request) -> Response:
        """Accept a new normal: the predictions in the body, the `last` so many rows, or those of the open change."""
        return await record("rebaseline", request)

    @router.post("/v1/check", **_described("check", _ROWS, keyed=False))
    async def post_check(request: Request) -> Response:
        """Ask the guard that was given with `--guard` which of these predictions to trust. Nothing is recorded."""
        if checker is None:
            raise HTTPException(404, "this sidecar has no guard; save one with `leery guard --save`, and give --guard")
        with _as_statuses():
            rows = await parsed(request, checker.parser.rows)
            return await asyncio.to_thread(lambda: answer(checker.decide(rows)))

    return router


@contextmanager
def _as_statuses() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        status = 400 if isinstance(error, NotJson) else 409 if isinstance(error, KeyReused) else 422
        raise HTTPException(status, str(error)) from None
    except (sqlite3.Error, OSError) as error:
        detail = f"the post could not be stored ({error}); see to the disk, then send it again with the same key"
        raise HTTPException(503, detail, {"Retry-After": "5"}) from None
    except WorkerDied as error:
        raise HTTPException(503, f"{error}; send smaller batches", {"Retry-After": "5"}) from None


def _described(schema: str, example: dict[str, Any], *, keyed: bool = True) -> dict[str, Any]:
    """For OpenAPI alone: the handlers read the key and the body themselves, which is quicker."""
    refusals = {status: {"description": cause} for status, cause in _REFUSALS.items() if keyed or status != 409}
    request = {
        "parameters": [{"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}] if keyed else [],
        "requestBody": {"required": True, "content": {"application/json": {"schema": {}, "example": example}}},
    }
    return {"responses": documented(schema) | refusals, "openapi_extra": request}
