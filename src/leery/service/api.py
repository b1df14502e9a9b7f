"""The application, and the routes that only ask. `posting` has those that take a body.

Every handler is a coroutine, so that all of them run on the one thread that the sidecar allows.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, FastAPI, Query, Request
from fastapi.responses import HTMLResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

import leery
from leery.report.about import About
from leery.report.project.page import overview
from leery.report.timeline.live import Live, live_page
from leery.service import access, posting
from leery.service.announcing import announce
from leery.service.answers import ANSWERS, Events, Models, Status
from leery.service.fleet import Fleet
from leery.service.metrics import Scrape
from leery.service.posting import answer, documented
from leery.service.uploads import Uploads
from leery.service.worker import Worker

_SECONDS_TO_REFRESH = 15
_NAMED = "/v1/models/{model}"


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """With the schemas of the answers, which the codec writes and FastAPI never sees."""
        description = super().openapi()
        kinds = [kind for kind, _ in ANSWERS.values()]
        _, schemas = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
        description["components"]["schemas"] |= schemas
        for path in [path for path in description["paths"] if path.startswith(_NAMED)]:
            name = {"name": "model", "in": "path", "required": True, "schema": {"type": "string"}}
            description["paths"][path]["parameters"] = [name]
        return description


def create_app(fleet: Fleet, uploads: Uploads, token: str | None) -> FastAPI:
    """The application, which closes the models' states when it stops."""
    worker = Worker()

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        announcers = [asyncio.create_task(announce(fleet, name)) for name in fleet.notices]
        yield
        for announcer in announcers:
            announcer.cancel()
        worker.close()
        for model in fleet.models.values():
            model.sidecar.close()

    def count_denial(path: str, status: int, cause: str) -> None:
        if (found := posting.RECORDED.fullmatch(path)) and (model := fleet.find(found["model"])):
            model.tally.not_taken(found["route"], status, cause)

    app = _Application(
        title="leery",
        version=leery.__version__,
        summary="Post a model's outputs, and learn when they change and whether that hurts.",
        lifespan=lifespan,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.uploads = uploads
    app.add_middleware(posting.straight_to, posts := posting.routes(fleet, uploads, worker))
    app.add_middleware(access.guarded, token, count_denial)
    app.add_middleware(uploads.lingering)
    is_lone = "" in fleet.models
    usual, other = ("/v1", _NAMED) if is_lone else (_NAMED, "/v1")
    for router in (posts, _for_programs(fleet)):
        app.include_router(router, prefix=usual)
        app.include_router(router, prefix=other, include_in_schema=False)
    app.include_router(_for_browsers(fleet), prefix="" if is_lone else _NAMED)
    app.include_router(_for_prometheus(fleet))
    if not is_lone:
        app.include_router(_for_the_project(fleet))
    return app


def _for_the_project(fleet: Fleet) -> APIRouter:
    router = APIRouter()

    @router.get("/v1/models", responses=documented(Models))
    async def get_models() -> Response:
        """The state of each model."""
        states = {name: model.sidecar.current()[0].state for name, model in fleet.models.items()}
        return answer(Models(models=states, failures=fleet.failures))

    @router.get("/", include_in_schema=False)
    async def get_overview() -> Response:
        standings = []
        for name in fleet.names:
            standings.append(fleet.standing(name))
            await asyncio.sleep(0)  # so that no post waits for them all
        page = await asyncio.to_thread(overview, standings, command="serve", refresh=_SECONDS_TO_REFRESH)
        return HTMLResponse(page, headers={"Cache-Control": "no-store"})

    return router


def _for_programs(fleet: Fleet) -> APIRouter:
    router = APIRouter()

    @router.get("/status", responses=documented(Status))
    async def get_status(request: Request) -> Response:
        """How things stand: the state, the open episode, and the model's metrics on recent rows."""
        return answer(fleet.model_for(request).sidecar.status())

    @router.get("/events", responses=documented(Events))
    async def get_events(
        request: Request,
        after: Annotated[int, Query(ge=0, lt=2**63)] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> Response:
        """Past events, oldest first. Pass an answer's `next` as `after` to get those that follow."""
        found = fleet.model_for(request).sidecar.store.events(after=after, limit=limit + 1)
        page = list(found)[:limit]
        events = [found[number] for number in page]
        return answer(Events(events=events, next=max(page, default=after), more=len(found) > limit))

    return router


def _for_browsers(fleet: Fleet) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    async def get_page(request: Request, scripts: bool = True) -> Response:
        model = fleet.model_for(request)
        tally, (monitor, clock) = model.tally, model.sidecar.current()
        live = Live(
            name=model.name,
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
    async def get_pulse(request: Request) -> Response:
        """What the page asks for every few seconds. The silence is by this clock, which the browser's may not match."""
        model = fleet.model_for(request)
        return answer({"version": model.tally.version, "silence": model.sidecar.current()[1].silence})

    return router


def _for_prometheus(fleet: Fleet) -> APIRouter:
    router, shipped = APIRouter(default_response_class=Response), files("leery.service")

    @router.get("/healthz")
    async def get_health() -> Response:
        """Answers while the sidecar runs. It needs no token."""
        return answer({"status": "ok"})

    @router.get("/metrics")
    async def get_metrics() -> Response:
        """For Prometheus."""
        scrape = Scrape()
        for name in fleet.names:
            scrape.add(name, fleet.models.get(name))
            await asyncio.sleep(0)  # so that no post waits for them all
        return Response(generate_latest(scrape), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @router.get("/alerts.yml")
    async def get_alert_rules() -> Response:
        """Prometheus rules for those metrics."""
        return Response((shipped / "alerts.yml").read_bytes(), media_type="application/yaml")

    @router.get("/alertmanager.yml")
    async def get_alertmanager_configuration() -> Response:
        """A configuration for Alertmanager that sends those alerts to Slack."""
        return Response((shipped / "alertmanager.yml").read_bytes(), media_type="application/yaml")

    return router
