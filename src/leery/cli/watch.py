"""`leery watch`: a stream's episodes, printed as they happen."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

import leery
from leery.cli.common import GATE_FAILED, Json, Output, Seed, protect, tell
from leery.cli.reading import Reading, with_reading
from leery.errors import InputError

FalseAlarmEvery = Annotated[
    float, typer.Option(metavar="N", help="At most about one false alarm per N predictions, from 100 to 1e9.")
]
Tolerance = Annotated[
    float, typer.Option(metavar="SHARE", help="Ignore changes that touch no more than this share of the rows.")
]
Signals = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="Some of confidence, spread, classes and embeddings. By default, all that apply."),
]
AlarmOn = Annotated[
    Literal["change", "harm"],
    typer.Option(help="What makes an episode: any change in the outputs, or only being at risk or hurt."),
]
MetricName = Annotated[
    str,
    typer.Option(
        "--metric",
        metavar="NAME",
        help="Harm is a fall in this: accuracy, balanced_accuracy, precision, recall, f1 or roc_auc.",
    ),
]
Margin = Annotated[float, typer.Option(metavar="X", help="A fall of more than this is harm.")]
LabelWindow = Annotated[int, typer.Option(metavar="ROWS", help="Take late labels for this many of the latest rows.")]


@with_reading
def watch(
    reference: Annotated[str, typer.Argument(help="In-domain predictions, in time order. Harm needs their labels.")],
    stream: Annotated[str, typer.Argument(help="The predictions to watch, or - for standard input.")],
    alarm_on: AlarmOn = "change",
    metric: MetricName = "accuracy",
    margin: Margin = 0.05,
    false_alarm_every: FalseAlarmEvery = 100_000,
    tolerance: Tolerance = 0.0,
    signals: Signals = None,
    late_labels: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A file or folder of ids and labels, for this run's rows or earlier runs'."),
    ] = None,
    label_window: LabelWindow = 100_000,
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
    seed: Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Say when a stream changes, and whether that does harm."""
    from leery.cli.watching import Run
    from leery.report import check_report_path
    from leery.storage import locked

    inputs = [str(path) for path in (reference, stream, late_labels, rebaseline) if path]
    _check_paths(inputs, state, output)
    check_report_path(output)
    chosen = None if signals is None else [name.strip() for name in signals.split(",")]
    with locked(state) if state else nullcontext():
        embeddings, needs_labels = chosen is None or "embeddings" in chosen, alarm_on == "harm" or bool(late_labels)
        rows = reading.reference(reference, embeddings=embeddings, labelled=needs_labels)
        monitor = leery.Monitor(
            rows,
            false_alarm_every=false_alarm_every,
            tolerance=tolerance,
            signals=chosen,
            seed=seed,
            alarm_on=alarm_on,
            metric=metric,
            margin=margin,
            label_window=label_window,
        )
        run = Run(monitor, rows, reading, state, json=json)
        run.watch(stream, late_labels=late_labels, rebaseline=rebaseline)

    (tell if json else typer.echo)(run.summary(stream))
    if output:
        leery.save_report(monitor.timeline, output, files={"reference": reference, "log": stream})
        tell(f"wrote {output}")
    if run.signal:
        raise typer.Exit(128 + run.signal)
    if (fail_on_alarm and monitor.alarming) or (fail_on_episode and run.saw_episode):
        raise typer.Exit(GATE_FAILED)


def _check_paths(inputs: list[str], state: Path | None, output: Path | None) -> None:
    if inputs.count("-") > 1:
        raise InputError("two of the inputs are both standard input; give all but the stream as files")
    protect(inputs, output)
    protect(inputs, state)
    if state and output and state.resolve() == output.resolve():
        raise InputError(f"--state and -o are both {state}; give each its own file")
