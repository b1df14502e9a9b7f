"""`leery audit`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from leery.cli.common import GATE_FAILED, Json, Output, Sweeps, inputs_of, named_paths, print_json, protect, tell
from leery.cli.flags import with_config
from leery.config import HARM, ModelConfig
from leery.errors import InputError

if TYPE_CHECKING:
    from leery.auditing import Audit


def _running(metavar: str | None, explanation: str, *name: str, **limits: Any) -> Any:
    return typer.Option(*name, metavar=metavar, help=explanation, rich_help_panel="Running a model", **limits)


@with_config(*HARM, "seed")
def audit(
    reference: Annotated[
        str, typer.Argument(help="Predictions on labelled, in-domain rows; with --model, the rows.", show_default=False)
    ],
    shifted: Annotated[
        list[str] | None, typer.Option(metavar="NAME=PATH", help="A real set from outside the domain. Repeatable.")
    ] = None,
    sweep: Sweeps = None,
    output: Output = None,
    charts: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each chart here as PNG and SVG.")] = None,
    as_json: Json = False,
    fail_on: Annotated[
        Literal["harmless", "tracks", "understates", "blind", "unknown"] | None,
        typer.Option(metavar="VERDICT", help="Exit with 3 on this verdict or a worse one, or if that is in doubt."),
    ] = None,
    max_loss: Annotated[
        float | None, typer.Option(metavar="X", help="Exit with 3 if a real set may lose more than this, such as 0.05.")
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The model's name, for the report's top.")] = None,
    model: Annotated[
        str | None,
        _running("MODEL", "A Hugging Face name or folder, an .onnx file, or module:function. Paths are then data."),
    ] = None,
    input: Annotated[
        list[str] | None, _running("COLUMN", "A column that the model takes. Repeatable, in order.")
    ] = None,
    perturb: Annotated[
        list[str] | None, _running("NAME", "A sweep to run instead of the usual ones, or none. Repeatable.")
    ] = None,
    n_levels: Annotated[int | None, _running("N", "Levels in each sweep: 40 by default.", min=2)] = None,
    rows: Annotated[
        int | None, _running("N", "Use a random sample of each set. By default only sweeps do: 2,000 rows.", min=1)
    ] = None,
    save: Annotated[Path | None, _running("DIR", "Keep predictions here as they finish, and resume from them.")] = None,
    batch_size: Annotated[int | None, _running("N", "Rows per call of the model.", min=1)] = None,
    device: Annotated[str | None, _running("NAME", "Such as cpu or cuda:1. By default a GPU if there is one.")] = None,
    pixels: Annotated[
        Literal["unit", "imagenet", "raw"] | None, _running(None, "The scale on which an ONNX model wants images.")
    ] = None,
    ray: Annotated[str | None, _running("ADDRESS", "Run on this Ray cluster: HOST:PORT, or local.")] = None,
    embeddings: Annotated[
        bool | None, _running(None, "Capture embeddings: the input of the model's last linear layer.", "--embeddings")
    ] = None,
    embedding_layer: Annotated[
        str | None, _running("NAME", "Capture the output of this layer, or this ONNX output, instead.")
    ] = None,
    *,
    config: ModelConfig,
) -> None:
    """Does confidence fall with accuracy when the input shifts? Where is the model blind?"""
    from leery import auditing
    from leery.auditing.model_files import audit_files
    from leery.auditing.overall import check_max_loss
    from leery.report import check_report_path

    real, degraded = named_paths(shifted, "--shifted"), named_paths(sweep, "--sweep")
    if max_loss is not None:
        check_max_loss(max_loss)
        if not real:
            raise InputError("--max-loss is a gate on real shifted sets, and there is none; add --shifted NAME=PATH")
    files = {"reference": reference} | {f"shifted set {part}": path for part, path in real.items()}
    files |= {f"sweep {part}": path for part, path in degraded.items()}
    labels = inputs_of(config, **dict.fromkeys(["reference", *real, *degraded], ""))
    protect([model or "", *files.values(), *labels.values()], output)
    check_report_path(output)

    flags: dict[str, Any] = {"input": input, "perturb": perturb, "n_levels": n_levels, "rows": rows, "save": save}
    flags |= {"batch_size": batch_size, "device": device, "pixels": pixels, "ray": ray}
    flags |= {"embeddings": embeddings, "embedding_layer": embedding_layer}
    running = {flag: value for flag, value in flags.items() if value is not None}
    if model is None and running:
        flag = next(iter(running)).replace("_", "-")
        raise InputError(f"--{flag} is for running a model; add --model, or leave it out")
    if model is None:
        result = auditing.audit(reference, shifted=real, sweeps=degraded, config=config)
    elif degraded:
        raise InputError("--sweep takes saved predictions; with --model, choose the sweeps with --perturb")
    else:
        with redirect_stdout(sys.stderr):  # whatever the model's code prints is no part of the result
            result = audit_files(model, reference, real, config, **running)
    show(result, output=output, charts=charts, as_json=as_json, model=name or model, files=files)
    if failures := result.failures(fail_on, max_loss=max_loss):
        tell(f"The gate fails: {'; '.join(failures)}.")
        raise typer.Exit(GATE_FAILED)


def show(result: "Audit", *, output: Path | None, as_json: bool, charts: Path | None = None, **about: Any) -> None:
    """Print an audit, then write its files, so that a bad path does not cost the result."""
    from rich.console import Console

    from leery.report import save_charts, save_report
    from leery.report.audit.text import audit_text

    if as_json:
        print_json(result.to_dict(), indent=2)
    else:
        Console().print(audit_text(result))
    if output:
        save_report(result, output, **about)
        tell(f"Wrote {output}")
    if charts:
        tell(f"Wrote {len(save_charts(result, charts))} pictures to {charts}")
