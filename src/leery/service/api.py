"""The application, and the routes that only ask. `posting` has those that take a body.

Every handler is a coroutine, so that all of them run on the one thread that the sidecar allows.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, FastAPI, Query
from fastapi.responses import HTMLResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, ProcessCollector, generate_latest

import leery
from leery.report.about import About
from leery.report.timeline.live import Live, live_page
from leery.service import access, posting
from leery.service.answers import ANSWERS, Events, Status
from leery.service.metrics import Collector
from leery.service.model import Model
from leery.service.posting import answer, documented
from leery.service.posts import ROUTES
from leery.service.uploads import Uploads
from leery.service.worker import Worker


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """With the schemas of the answers, which the codec writes and FastAPI never sees."""
        description = super().openapi()
        kinds = [kind for kind, _ in ANSWERS.values()]
        _, schemas = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
        description["components"]["schemas"] |= schemas
        return description


def create_app(model: Model, uploads: Uploads, token: str | None) -> FastAPI:
    """The application, which closes the model's state when it stops."""
    worker = Worker()

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        yield
        worker.close()
        model.sidecar.close()

    def count_denial(path: str, status: int, cause: str) -> None:
        if (route := path.removeprefix("/v1/")) in ROUTES:
            model.tally.not_taken(route, status, cause)

    app = _Application(
        title="leery",
        version=leery.__version__,
        summary="Post a classifier's outputs, and learn when they change and whether that hurts.",
        lifespan=lifespan,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.uploads = uploads
    app.add_middleware(access.guarded, token, count_denial)
    app.add_middleware(uploads.lingering)
    app.include_router(posting.routes(model, uploads, worker), prefix="/v1")
    app.include_router(_for_programs(model), prefix="/v1")
    app.include_router(_for_browsers(model))
    app.include_router(_for_prometheus(model))
    return app


def _for_programs(model: Model) -> APIRouter:
    router = APIRouter()

    @router.get("/status", responses=documented(Status))
    async def get_status() -> Response:
        """How things stand: the state, the open episode, and the model's metrics on recent rows."""
        return answer(model.sidecar.status())

    @router.get("/events", responses=documented(Events))
    async def get_events(
        after: Annotated[int, Query(ge=0, lt=2**63)] = 0, limit: Annotated[int, Query(ge=1, le=1000)] = 100
    ) -> Response:
        """Past events, oldest first. Pass an answer's `next` as `after` to get those that follow."""
        found = model.sidecar.store.events(after=after, limit=limit + 1)
        page = list(found)[:limit]
        events = [found[number] for number in page]
        return answer(Events(events=events, next=max(page, default=after), more=len(found) > limit))

    return router


def _for_browsers(model: Model) -> APIRouter:
    router, tally = APIRouter(include_in_schema=False), model.tally

    @router.get("/")
    async def get_page(scripts: bool = True) -> Response:
        monitor, clock = model.sidecar.current()
        live = Live(
            timeline=monitor.timeline,
            performance=monitor.performance,
            labelled=monitor.labelled,
            episode=monitor.episode_counts,
            own_times=clock.own_times,
            refusals=tuple(tally.refusals.values()),
            refusing=tally.refusing,
            version=tally.version,
        )
        page = await asyncio.to_thread(live_page, live, About(files=model.files), scripts=scripts)
        return HTMLResponse(page, headers={"Cache-Control": "no-store"})

    @router.get("/pulse")
    async def get_pulse() -> Response:
        """What the page asks for every few seconds. The silence is by this clock, which the browser's may not match."""
        last = model.sidecar.current()[1].last_row_at
        return answer({"version": tally.version, "silence": last and max(0, time.time() - last)})

    return router


def _for_prometheus(model: Model) -> APIRouter:
    router, registry, shipped = APIRouter(default_response_class=Response), CollectorRegistry(), files("leery.service")
    registry.register(Collector(model))
    ProcessCollector(registry=registry)

    @router.get("/healthz")
    async def get_health() -> Response:
        """Answers while the sidecar runs. It needs no token."""
        return answer({"status": "ok"})

    @router.get("/metrics")
    async def get_metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @router.get("/alerts.yml")
    async def get_alert_rules() -> Response:
        """Prometheus rules for those metrics."""
        return Response((shipped / "alerts.yml").read_bytes(), media_type="application/yaml")

    @router.get("/alertmanager.yml")
    async def get_alertmanager_configuration() -> Response:
        """A configuration for Alertmanager that sends those alerts to Slack."""
        return Response((shipped / "alertmanager.yml").read_bytes(), media_type="application/yaml")

    return router
