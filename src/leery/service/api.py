"""The paths that the sidecar serves.

Every handler is a coroutine, so that all of them run on the one thread that the sidecar allows.
"""

import asyncio
import json
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from importlib.resources import files
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, HTTPException, Query, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.requests import ClientDisconnect

import leery
from leery.errors import InputError
from leery.report.live_page import live_page
from leery.service.access import Guard
from leery.service.intake import Intake
from leery.service.metrics import Metrics, Outcome
from leery.service.sidecar import KeyReused, NotJson, Sidecar, Status

FORMAT = 1
_REFUSALS = {
    400: "The body is not JSON.",
    409: "The key came before with another body.",
    413: "The body is too large.",
    415: "The body is compressed.",
    422: "The body is not predictions like the reference's.",
    503: "The batch could not be stored. Send it again.",
}
_REQUEST = {  # for OpenAPI alone: the handler reads these itself, which is quicker
    "parameters": [{"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}],
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": {}, "example": {"logits": [[2.1, -0.3, 0.4]]}}},
    },
}


def create_app(sidecar: Sidecar, *, token: str | None, max_body_bytes: int) -> FastAPI:
    """The application, which closes `sidecar` when it stops."""

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        yield
        sidecar.close()

    app = FastAPI(
        title="leery",
        version=leery.__version__,
        summary="Post a classifier's outputs, and learn when they leave its domain.",
        lifespan=lifespan,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    metrics = Metrics(sidecar)
    app.add_middleware(Guard, token=token)
    app.include_router(_posting(sidecar, metrics, max_body_bytes))
    app.include_router(_asking(sidecar, metrics))
    return app


def _posting(sidecar: Sidecar, metrics: Metrics, max_body_bytes: int) -> APIRouter:
    router, intake = APIRouter(), Intake(sidecar)
    responses = _answers("receipt") | {status: {"description": cause} for status, cause in _REFUSALS.items()}

    @router.post("/v1/predictions", responses=responses, openapi_extra=_REQUEST)
    async def post_predictions(request: Request) -> Response:
        """Watch a batch, and answer with the events that it raised. A 200 means that it is on disk.

        The body is `{"logits": [[...]]}`, `{"probs": [[...]]}`, or any other layout that leery reads.
        A retry with the same key and body gets the first answer again, and is not counted.
        """
        outcome, key = Outcome.FAILED, request.headers.get("idempotency-key") or None
        try:
            receipt = await intake.submit(sidecar.read(await _body(request, max_body_bytes), key))
            outcome = Outcome.REPEATED if receipt.repeated else Outcome.ACCEPTED
        except InputError as error:
            outcome = Outcome.REFUSED
            status = 400 if isinstance(error, NotJson) else 409 if isinstance(error, KeyReused) else 422
            raise HTTPException(status, str(error)) from None
        except HTTPException:
            outcome = Outcome.REFUSED
            raise
        except sqlite3.Error as error:
            detail = f"the batch could not be stored ({error}); see to the disk, then send it again with the same key"
            raise HTTPException(503, detail, {"Retry-After": "5"}) from None
        finally:
            metrics.count(outcome)
        headers = {"Idempotent-Replayed": "true"} if receipt.repeated else None
        return JSONResponse({"format": FORMAT, **receipt.answer}, headers=headers)

    return router


def _asking(sidecar: Sidecar, metrics: Metrics) -> APIRouter:
    router = APIRouter()

    @router.get("/v1/status", responses=_answers("status"))
    async def get_status() -> Response:
        """How things stand, with the open episode and the estimated accuracy of recent rows."""
        return JSONResponse(_described(sidecar.status()))

    @router.get("/v1/events", responses=_answers("events"))
    async def get_events(
        after: Annotated[int, Query(ge=0, lt=2**63)] = 0, limit: Annotated[int, Query(ge=1, le=1000)] = 100
    ) -> Response:
        """Past events, oldest first. Pass an answer's `next` as `after` to get those that follow."""
        found = sidecar.events(after=after, limit=limit + 1)
        page = list(found)[:limit]
        events = [found[number] for number in page]
        return JSONResponse(
            {"format": FORMAT, "events": events, "next": max(page, default=after), "more": len(found) > limit}
        )

    @router.get("/healthz")
    async def get_health() -> dict[str, str]:
        """Answers while the sidecar runs. It needs no token."""
        return {"status": "ok"}

    @router.get("/metrics", response_class=Response)
    async def get_metrics() -> Response:
        """For Prometheus."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @router.get("/alerts.yml", response_class=Response)
    async def get_alert_rules() -> Response:
        """Prometheus rules for those metrics."""
        return Response((files("leery.service") / "alerts.yml").read_bytes(), media_type="application/yaml")

    @router.get("/", include_in_schema=False)
    async def get_page(scripts: bool = True) -> Response:
        status = sidecar.status()
        page = await asyncio.to_thread(live_page, status.timeline, status.estimate, scripts=scripts)
        return HTMLResponse(page, headers={"Cache-Control": "no-store"})

    return router


async def _body(request: Request, most: int) -> bytes:
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise HTTPException(415, "the body has a Content-Encoding; send plain JSON")
    too_large = HTTPException(413, f"the body is over {most:,} bytes; send smaller batches, or raise --max-body-mb")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short; send it again") from None
    return bytes(body)


def _described(status: Status) -> dict[str, Any]:
    timeline, last = status.timeline, status.last_row_at
    return {
        "format": FORMAT,
        "rows": timeline.rows,
        "skipped": timeline.skipped,
        "alarming": timeline.alarming,
        "episodes": timeline.episode_count,
        "episode": timeline.episodes[-1].to_dict() if timeline.alarming else None,
        "confidence": status.confidence,
        "estimate": status.estimate and status.estimate.to_dict(),
        "last_row_at": last and datetime.fromtimestamp(last, UTC).isoformat().replace("+00:00", "Z"),
    }


def _answers(name: str) -> dict[int | str, dict[str, Any]]:
    """For OpenAPI: that a 200 follows one of the published schemas."""
    schema = json.loads((files("leery") / "schemas" / f"serve-{name}.json").read_bytes())
    return {200: {"content": {"application/json": {"schema": schema}}}}
