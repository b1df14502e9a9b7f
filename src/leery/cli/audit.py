"""`leery audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from leery.cli import audit_model as run
from leery.cli.common import GATE_FAILED, Json, Output, Seed, Sweeps, named_paths, print_json, protect, tell
from leery.cli.reading import Reading, with_reading
from leery.errors import InputError

if TYPE_CHECKING:
    from leery.auditing import Audit


@with_reading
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
        typer.Option(metavar="VERDICT", help="Exit with 3 on this verdict, a worse one, or unknown."),
    ] = None,
    max_loss: Annotated[
        float | None,
        typer.Option(metavar="X", help="Exit with 3 if a real shifted set loses more than this, such as 0.05."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The model's name, for the top of the report.")
    ] = None,
    seed: Seed = 0,
    model: run.ModelName = None,
    inputs: run.Input = None,
    perturb: run.Perturb = None,
    n_levels: run.NLevels = None,
    rows: run.Rows = None,
    save: run.Save = None,
    batch_size: run.BatchSize = None,
    device: run.Device = None,
    pixels: run.Pixels = None,
    ray: run.Ray = None,
    embeddings: run.Embeddings = None,
    embedding_layer: run.EmbeddingLayer = None,
    *,
    reading: Reading,
) -> None:
    """Does confidence fall with accuracy when the input shifts? Where is the model blind?"""
    from leery.auditing.results import check_max_loss
    from leery.report import check_report_path

    real, degraded = named_paths(shifted, "--shifted"), named_paths(sweep, "--sweep")
    if max_loss is not None:
        check_max_loss(max_loss)
        if not real:
            raise InputError("--max-loss is a gate on real shifted sets, and there is none; add --shifted NAME=PATH")
    protect([reference, model or "", *real.values(), *degraded.values()], output)
    check_report_path(output)
    running = run.Running(
        inputs, perturb, n_levels, rows, save, batch_size, device, pixels, ray, embeddings, embedding_layer
    )
    if model is None:
        running.refuse_without_model()
        result = _audit_files(reference, real, degraded, reading, seed)
    elif degraded:
        raise InputError("--sweep takes saved predictions; with --model, choose the sweeps with --perturb")
    else:
        result = run.audit_data(model, reference, real, running, reading, seed)
    files = {"reference": reference} | {f"shifted set {part}": path for part, path in real.items()}
    files |= {f"sweep {part}": path for part, path in degraded.items()}
    show(result, output=output, charts=charts, as_json=as_json, model=name or model, files=files)
    if failures := result.failures(fail_on, max_loss=max_loss):
        tell(f"The gate fails: {'; '.join(failures)}.")
        raise typer.Exit(GATE_FAILED)


def _audit_files(
    reference: str, real: dict[str, str], degraded: dict[str, str], reading: Reading, seed: int
) -> "Audit":
    from leery import auditing

    rows = reading.reference(reference, beside=[*real, *degraded], embeddings=True)
    alike: dict[str, Any] = {"like": rows, "embeddings": rows.embeddings is not None}
    return auditing.audit(
        rows,
        shifted={name: reading.shifted(name, path, **alike) for name, path in real.items()},
        sweeps={name: reading.sweep(name, path, **alike) for name, path in degraded.items()},
        seed=seed,
    )


def show(
    result: "Audit",
    *,
    output: Path | None,
    as_json: bool,
    charts: Path | None = None,
    model: str | None = None,
    files: dict[str, str] | None = None,
) -> None:
    """Print an audit, then write its files, so that a bad path does not cost the result."""
    from rich.console import Console

    from leery.report import save_charts, save_report
    from leery.report.audit.text import audit_text

    if as_json:
        print_json(result.to_dict(), indent=2)
    else:
        Console().print(audit_text(result))
    if output:
        save_report(result, output, model=model, files=files)
        tell(f"Wrote {output}")
    if charts:
        tell(f"Wrote {len(save_charts(result, charts))} pictures to {charts}")
