"""`leery watch`: a stream's episodes, printed as they happen."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

import leery
from leery.cli.common import CANNOT_TELL, GATE_FAILED, Json, Output, inputs_of, print_json, protect, tell
from leery.cli.flags import with_config
from leery.config import MONITORING, ModelConfig
from leery.errors import InputError


@with_config(*MONITORING)
def watch(
    reference: Annotated[str, typer.Argument(help="In-domain predictions, in time order. Harm needs their labels.")],
    stream: Annotated[str, typer.Argument(help="The predictions to watch, or - for standard input.")],
    late_labels: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Ids and labels, for this run's rows or earlier runs'."),
    ] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Carry on from this file, if it exists, and keep it up to date.")
    ] = None,
    rebaseline: Annotated[
        str | None, typer.Option(metavar="ROWS", help="First take the predictions in this file as the new normal.")
    ] = None,
    output: Output = None,
    json: Json = False,
    fail_on_alarm: Annotated[
        bool, typer.Option("--fail-on-alarm", help="Exit with status 3 if an episode is still open at the end.")
    ] = False,
    fail_on_episode: Annotated[
        bool, typer.Option("--fail-on-episode", help="Exit with status 3 if this run saw any episode, ended or not.")
    ] = False,
    *,
    config: ModelConfig,
) -> None:
    """Say when a stream changes, and whether that does harm. A gate that has too little to judge by exits with 4.

    `--labels` are the reference's. The stream's come in a column of its own, or with `--late-labels`.
    """
    from leery.monitoring.job import Job, News
    from leery.report import check_report_path
    from leery.report.timeline import text
    from leery.stats.compiled import on_compiling
    from leery.storage import locked

    def show(news: News) -> None:
        if not isinstance(news, leery.Event):
            tell(text.aside(news))
        elif json:
            print_json(news)
        else:
            typer.echo(text.event(news))

    inputs = [
        *inputs_of(config, reference=reference, stream=stream).values(),
        *map(str, filter(None, [late_labels, rebaseline])),
    ]
    if inputs.count("-") > 1:
        raise InputError("two of the inputs are both standard input; give all but the stream as files")
    protect(inputs, output, state)
    check_report_path(output)
    compiling = on_compiling(lambda: tell("compiling for this machine, which takes a few seconds; later runs skip it"))
    with locked(state) if state else nullcontext(), compiling:
        job = Job(reference, stream, config, show, state=state, late_labels=late_labels)
        job.run(rebaseline=rebaseline)

    timeline = job.monitor.timeline
    (tell if json else typer.echo)(text.after_run(timeline, stream, new_rows=job.new_rows, old_rows=job.old_rows))
    if output:
        leery.save_report(timeline, output, files={"reference": reference, "log": stream})
        tell(f"wrote {output}")
    if job.signal:
        raise typer.Exit(128 + job.signal)
    if (fail_on_alarm and timeline.alarming) or (fail_on_episode and job.saw_episode):
        raise typer.Exit(GATE_FAILED)
    if (fail_on_alarm or fail_on_episode) and not job.could_tell:
        tell("the gate does not pass: there is too little to judge by")
        raise typer.Exit(CANNOT_TELL)
