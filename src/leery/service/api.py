"""The application, and the routes that only ask. `posting` has those that take a body.

Every handler is a coroutine, so that all of them run on the one thread that the sidecar allows.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query
from fastapi.responses import HTMLResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

import leery
from leery.report.about import About, Files
from leery.report.timeline.live import Live, live_page
from leery.service import posting
from leery.service.access import AccessCheck
from leery.service.answers import answer, documented
from leery.service.checking import Checker
from leery.service.metrics import Metrics
from leery.service.sidecar import Sidecar
from leery.service.tally import Tally
from leery.service.uploads import Uploads
from leery.service.worker import Worker


def create_app(
    sidecar: Sidecar, uploads: Uploads, *, checker: Checker | None, token: str | None, inputs: Files
) -> FastAPI:
    """The application, which closes `sidecar` when it stops. The live page names the `inputs`."""
    worker, tally = Worker(), Tally()

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        yield
        worker.close()
        sidecar.close()

    app = FastAPI(
        title="leery",
        version=leery.__version__,
        summary="Post a classifier's outputs, and learn when they change and whether that hurts.",
        lifespan=lifespan,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.uploads = uploads
    app.add_middleware(AccessCheck, token=token, tally=tally)
    app.add_middleware(uploads.lingering)
    app.include_router(posting.routes(sidecar, checker, uploads, worker, tally))
    app.include_router(_for_programs(sidecar))
    app.include_router(_for_prometheus(Metrics(sidecar, tally)))
    app.include_router(_for_browsers(sidecar, tally, inputs))
    return app


def _for_programs(sidecar: Sidecar) -> APIRouter:
    router = APIRouter()

    @router.get("/v1/status", responses=documented("status"))
    async def get_status() -> Response:
        """How things stand: the state, the open episode, and the model's metrics on recent rows."""
        return answer(sidecar.status().to_dict())

    @router.get("/v1/events", responses=documented("events"))
    async def get_events(
        after: Annotated[int, Query(ge=0, lt=2**63)] = 0, limit: Annotated[int, Query(ge=1, le=1000)] = 100
    ) -> Response:
        """Past events, oldest first. Pass an answer's `next` as `after` to get those that follow."""
        found = sidecar.events(after=after, limit=limit + 1)
        page = list(found)[:limit]
        events = [found[number] for number in page]
        return answer({"events": events, "next": max(page, default=after), "more": len(found) > limit})

    @router.get("/healthz")
    async def get_health() -> dict[str, str]:
        """Answers while the sidecar runs. It needs no token."""
        return {"status": "ok"}

    return router


def _for_prometheus(metrics: Metrics) -> APIRouter:
    router, shipped = APIRouter(default_response_class=Response), files("leery.service")

    @router.get("/metrics")
    async def get_metrics() -> Response:
        """For Prometheus."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @router.get("/alerts.yml")
    async def get_alert_rules() -> Response:
        """Prometheus rules for those metrics."""
        return Response((shipped / "alerts.yml").read_bytes(), media_type="application/yaml")

    @router.get("/alertmanager.yml")
    async def get_alertmanager_configuration() -> Response:
        """A configuration for Alertmanager that sends those alerts to Slack."""
        return Response((shipped / "alertmanager.yml").read_bytes(), media_type="application/yaml")

    return router


def _for_browsers(sidecar: Sidecar, tally: Tally, inputs: Files) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    async def get_page(scripts: bool = True) -> Response:
        status = sidecar.status()
        live = Live(
            timeline=status.timeline,
            estimate=status.estimate,
            performance=status.performance,
            measured=status.measured,
            own_times=status.clock.own_times,
            refusals=tuple(tally.refusals.values()),
            refusing=tally.refusing,
            version=tally.version,
        )
        page = await asyncio.to_thread(live_page, live, About(files=inputs), scripts=scripts)
        return HTMLResponse(page, headers={"Cache-Control": "no-store"})

    @router.get("/pulse")
    async def get_pulse() -> Response:
        """What the page asks for every few seconds. The silence is by this clock, which the browser's may not match."""
        last = sidecar.status().clock.last_row_at
        return answer({"version": tally.version, "silence": last and max(0, time.time() - last)})

    return router
