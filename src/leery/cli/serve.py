"""`leery serve`: the monitor as an HTTP sidecar."""

from pathlib import Path
from typing import Annotated

import typer

from leery.cli.flags import with_config
from leery.config import MONITORING, ModelConfig
from leery.errors import InputError, require


@with_config(*MONITORING)
def serve(
    reference: Annotated[
        str,
        typer.Argument(help="leery.toml, for all of its models. Or one model's in-domain predictions, in time order."),
    ] = "leery.toml",
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the state here. For leery.toml, by default in leery-state/serve."),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any address but loopback needs a token in $LEERY_TOKEN.")
    ] = "127.0.0.1",
    max_body_mb: Annotated[int, typer.Option(min=1, metavar="N", help="Refuse larger requests.")] = 16,
    guard: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Answer POST /v1/check with this saved guard.")
    ] = None,
    *,
    config: ModelConfig,
) -> None:
    """Watch predictions that are posted over HTTP, with Prometheus metrics and a live page."""
    require("fastapi", "httptools", "uvicorn", "prometheus_client", extra="serve", purpose="the sidecar")
    from leery.project.file import load_project
    from leery.service import access, api, server
    from leery.service.fleet import Fleet
    from leery.service.model import Model
    from leery.service.uploads import Uploads

    token = access.token_for(host)
    server.allow_many_files()
    if reference.lower().endswith(".toml"):
        if guard or config != ModelConfig():
            raise InputError(f"a model's options are not taken from flags here; write them in {reference}")
        project = load_project(reference)
        fleet = Fleet.of(project, state := state or project.state / "serve")
    elif state is None:
        raise InputError("the sidecar keeps what it has seen in a folder; give one, as --state leery-state")
    else:
        fleet = Fleet({"": Model(reference, state, config, guard=guard)})
    uploads = Uploads(state, most_bytes=max_body_mb * 10**6)
    server.run(api.create_app(fleet, uploads, token), host=host, port=port)
