"""The routes that take a body, and the repair's."""

import asyncio
import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np
from fastapi import APIRouter, HTTPException, Request
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import Response
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from leery.config import as_keys
from leery.errors import InputError
from leery.inputs import keywords_for
from leery.predictions import Predictions
from leery.repairing import Repair
from leery.repairing.repairer import MOST_CLASSES
from leery.service.answers import Answer, Checked, LabelsReceipt, RebaselineReceipt, Repaired, RepairStatus, RowsReceipt
from leery.service.fleet import Fleet
from leery.service.model import Model
from leery.service.posts import ROUTES, NotJson, Parser, Route
from leery.service.sidecar import KeyReused
from leery.service.uploads import Uploads
from leery.service.worker import Worker, WorkerDied
from leery.storage import codec

RECORDED = re.compile(f"/v1(/models/(?P<model>[^/]+))?/(?P<route>{'|'.join(ROUTES)})")
_Parsed = TypeVar("_Parsed")
_BYTES_PARSED_AT_ONCE = 1_000_000  # Larger bodies go to the worker, and so do wider ones.
_COLUMNS_PARSED_AT_ONCE = 1100
_JSON_KEY = re.compile(rb'"[^"]*+"\s*+:')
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
_LABELS = {"ids": ["request-1"], "labels": ["cat"]}
_KEY = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}
_RANDOM = {"name": "random", "in": "query", "schema": {"type": "boolean", "default": True}}


def straight_to(app: ASGIApp, router: APIRouter) -> ASGIApp:
    """Middleware that hands the posts that are recorded to their handlers. Routing would add a tenth to a small one."""
    handlers = {route.path: route.endpoint for route in router.routes if isinstance(route, APIRoute)}

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (found := RECORDED.fullmatch(scope["path"])):
            return await app(scope, receive, send)
        request = Request({**scope, "path_params": found.groupdict()}, receive)
        try:
            response: Response = await handlers[f"/{found['route']}"](request)
        except HTTPException as refusal:
            response = await http_exception_handler(request, refusal)
        return await response(scope, receive, send)

    return dispatch


def routes(fleet: Fleet, uploads: Uploads, worker: Worker) -> APIRouter:
    router = APIRouter()

    async def parsed(request: Request, parse: Callable[[bytes], _Parsed]) -> _Parsed:
        async with uploads.body_of(request) as body:
            body.seek(0)
            if _is_quick(content := body.read(_BYTES_PARSED_AT_ONCE + 1)):
                return parse(content)
            del content  # or each body that waits for the worker would hold that much memory
            body.seek(0)
            return await worker.run(parse, body)

    async def record(route: Route, request: Request, random: str = "true") -> Response:
        model, key = fleet.model_for(request), request.headers.get("idempotency-key") or None
        parse = partial(model.sidecar.parser.post, route, key=key, random=random)
        try:
            with _as_statuses():
                reply = await model.queue.submit(await parsed(request, parse))
        except HTTPException as refusal:
            refusal.detail = as_keys(refusal.detail) if model.name else refusal.detail
            model.tally.not_taken(route, refusal.status_code, refusal.detail)
            raise
        except Exception:
            model.tally.not_taken(route, 500, "leery failed; its log has the traceback")
            raise
        model.tally.taken(route, reply)
        return answer(reply, {"Idempotent-Replayed": "true"} if isinstance(reply, dict) else None)

    @router.post("/predictions", **_described(RowsReceipt, _ROWS, _KEY))
    async def post_predictions(request: Request) -> Response:
        """Watch a batch, and answer with the events that it raised. A 200 means that it is on disk.

        The body is `{"logits": [[...]]}`, `{"probs": [[...]]}`, or any other layout that leery reads.
        A retry with the same key and body gets the first answer again, and is not counted.
        """
        return await record("predictions", request)

    @router.post("/labels", **_described(LabelsReceipt, _LABELS, _KEY, _RANDOM))
    async def post_labels(request: Request) -> Response:
        """Give the true labels of rows, by their ids. Say `random=false` of those that come from complaints."""
        return await record("labels", request, random=request.query_params.get("random", "true"))

    @router.post("/rebaseline", **_described(RebaselineReceipt, {"last": 5000}, _KEY))
    async def post_rebaseline(request: Request) -> Response:
        """Accept a new normal: the predictions in the body, the `last` so many rows, or those of the open change."""
        return await record("rebaseline", request)

    @router.post("/check", **_described(Checked, _ROWS))
    async def post_check(request: Request) -> Response:
        """Ask the guard that was given with `--guard` which of these predictions to trust. Nothing is recorded."""
        model = fleet.model_for(request)
        with _as_statuses():
            model.sidecar.parser.like.task.require("classification", by="a guard's check")
        if (guard := model.guard) is None:
            raise HTTPException(404, "this sidecar has no guard; save one with `leery guard --save`, and give --guard")
        every_row = model.config.keywords("stream") | {"skip_bad": False, "features": guard.features or False}
        with _as_statuses():
            rows = await parsed(request, Parser(guard.like, every_row).rows)
            return await asyncio.to_thread(lambda: answer(Checked(**guard.check(rows).to_dict())))

    async def current_repair(model: Model) -> Repair:
        if model.sidecar.learner is None:
            raise HTTPException(404, f"a repair needs every class's score in the reference, for up to {MOST_CLASSES:,}")
        with _as_statuses():
            return await model.sidecar.repair()

    @router.post("/repair", **_described(Repaired, _ROWS))
    async def post_repair(request: Request) -> Response:
        """Correct these predictions by what the labels so far have shown. Nothing is recorded."""
        repair = await current_repair(model := fleet.model_for(request))
        every_row = keywords_for(model.config, "stream", features=False, embeddings=False) | {"skip_bad": False}
        with _as_statuses():
            rows = await parsed(request, Parser(repair.like, every_row).rows)
            return await asyncio.to_thread(lambda: answer(_repaired(repair, rows)))

    @router.get("/repair", responses=documented(RepairStatus))
    async def get_repair(request: Request) -> Response:
        """What the repair has won, on labels that it had not yet seen."""
        repair = await current_repair(fleet.model_for(request))
        standing: dict[str, Any] = {"active": repair.active, "threshold": repair.threshold, "metric": repair.aim.metric}
        return await asyncio.to_thread(lambda: answer(RepairStatus(**standing, effect=repair.effect)))

    return router


def _is_quick(body: bytes) -> bool:
    """Whether it is parsed in milliseconds. That depends on its columns too, as JSON's keys or CSV's header."""
    if len(body) > _BYTES_PARSED_AT_ONCE or len(body) < 8 * _COLUMNS_PARSED_AT_ONCE:
        return len(body) <= _BYTES_PARSED_AT_ONCE
    is_json = body.lstrip().startswith((b"[", b"{"))
    columns = set(_JSON_KEY.findall(body)) if is_json else re.split(rb"[,;\t]", body.partition(b"\n")[0])
    return len(columns) <= _COLUMNS_PARSED_AT_ONCE


def _repaired(repair: Repair, rows: Predictions) -> Repaired:
    fixed = repair.apply(rows)
    changed = fixed.columns.outputs != rows.aligned_to(repair.like).columns.outputs
    return Repaired(
        active=repair.active,
        predicted=fixed.predicted.tolist(),
        changed=changed.reshape(len(rows), -1).any(axis=1).tolist(),
        probs=None if fixed.kind == "values" else np.asarray(fixed.probs).tolist(),
        low=None if fixed.low is None else fixed.low.tolist(),
        high=None if fixed.high is None else fixed.high.tolist(),
        classes=list(fixed.classes),
        ids=None if fixed.ids is None else fixed.ids.tolist(),
    )


def answer(record: object, headers: Mapping[str, str] | None = None) -> Response:
    return Response(codec.dumps(record), headers=headers, media_type="application/json")


def documented(kind: type[Answer]) -> dict[int | str, dict[str, Any]]:
    """For OpenAPI: that a 200 is a record of this type."""
    return {200: {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{kind.__name__}"}}}}}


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


def _described(kind: type[Answer], example: dict[str, Any], *parameters: Mapping[str, Any]) -> dict[str, Any]:
    """For OpenAPI alone: the handlers read the parameters and the body themselves."""
    refusals = {status: {"description": cause} for status, cause in _REFUSALS.items() if parameters or status != 409}
    body = {"required": True, "content": {"application/json": {"schema": {}, "example": example}}}
    request = {"parameters": list(parameters), "requestBody": body}
    return {"responses": documented(kind) | refusals, "openapi_extra": request}
