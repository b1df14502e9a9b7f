"""`leery serve`: the monitor as an HTTP sidecar."""

from pathlib import Path
from typing import Annotated

import typer

import leery
from leery.cli.common import Seed
from leery.cli.reading import Reading, with_reading
from leery.cli.watch import AlarmOn, FalseAlarmEvery, LabelWindow, Margin, MetricName, Signals, Tolerance
from leery.errors import require


@with_reading
def serve(
    reference: Annotated[str, typer.Argument(help="In-domain predictions, in time order. Labels are optional.")],
    state: Annotated[Path, typer.Option(metavar="DIR", help="Keep the state here, and carry on from it.")],
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any address but loopback needs a token in $LEERY_TOKEN.")
    ] = "127.0.0.1",
    max_body_mb: Annotated[int, typer.Option(min=1, metavar="N", help="Refuse larger requests.")] = 16,
    guard: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Answer POST /v1/check with this saved guard.")
    ] = None,
    alarm_on: AlarmOn = "change",
    metric: MetricName = "accuracy",
    margin: Margin = 0.05,
    label_window: LabelWindow = 100_000,
    false_alarm_every: FalseAlarmEvery = 100_000,
    tolerance: Tolerance = 0.0,
    signals: Signals = None,
    seed: Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Watch predictions that are posted over HTTP, with Prometheus metrics and a live page."""
    require("fastapi", "uvicorn", "prometheus_client", extra="serve", purpose="the sidecar")
    from leery.service import access, api, server
    from leery.service.checking import Checker
    from leery.service.sidecar import Sidecar
    from leery.service.uploads import Uploads

    token = access.token_for(host)
    chosen = None if signals is None else [name.strip() for name in signals.split(",")]
    with_embeddings = chosen is None or "embeddings" in chosen
    reference_rows = reading.reference(reference, embeddings=with_embeddings, labelled=alarm_on == "harm")
    options = reading.options("stream")
    checker = None if guard is None else Checker(guard, reference_rows, options)
    monitor = leery.Monitor(
        reference_rows,
        alarm_on=alarm_on,
        metric=metric,
        margin=margin,
        label_window=label_window,
        false_alarm_every=false_alarm_every,
        tolerance=tolerance,
        signals=chosen,
        seed=seed,
    )
    sidecar, uploads = Sidecar(monitor, reference_rows, state, options), Uploads(state, most_bytes=max_body_mb * 10**6)
    app = api.create_app(
        sidecar, uploads, checker=checker, token=token, inputs={"reference": reference, "state": state}
    )
    server.run(app, host=host, port=port)
