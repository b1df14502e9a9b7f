"""`leery run`: all of a team's models, from leery.toml."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leery.cli.common import BAD_INPUT, CANNOT_TELL, CRASHED, GATE_FAILED, Json, print_json, protect, tell
from leery.errors import InputError, listing

if TYPE_CHECKING:
    from leery.project.runs import Run

_GATE = "Exit with 3 if a model is at risk or hurt, and else with 4 if one has too little to judge."


def run(
    file: Annotated[Path, typer.Argument(help="The project's file, as `leery init` writes it.")] = Path("leery.toml"),
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="Write index.html and a page for each model here."),
    ] = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write all periods of all models here, as CSV or Parquet.")
    ] = None,
    as_json: Json = False,
    fail_on_harm: Annotated[bool, typer.Option("--fail-on-harm", help=_GATE)] = False,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Sum the logs on this Ray cluster.")] = None,
    notify: Annotated[bool, typer.Option(help="Send notices, or leave them to the next run.")] = True,
) -> None:
    """Judge every model in leery.toml, and send a notice of each change. It reads only what is new.

    A model, a page or a notice that fails does not stop the rest, and makes the exit status 2, whatever harm there is.
    """
    from leery.project import runs
    from leery.project.file import load_project
    from leery.report.tables import check_table_path, save_table

    if table:
        check_table_path(table)
        inputs: list[Path | None] = []
        with suppress(InputError):  # which the run reports
            for name in (project := load_project(file)).names:
                with suppress(InputError):
                    inputs += [each.path for each in project.model(name).sources]
        protect(filter(None, inputs), table)
    logging.getLogger("leery").setLevel(logging.WARNING)  # how each of many files was read would bury the rest
    result = runs.run(file, output=output, ray=ray, notify=notify)
    show(result, output, as_json)
    if table:
        save_table(result.to_frame(), table)
        tell(f"Wrote {table}")
    if result.errors or result.undelivered:
        raise typer.Exit(CRASHED if result.crashed else BAD_INPUT)
    if fail_on_harm and result.harmed():
        raise typer.Exit(GATE_FAILED)
    if fail_on_harm and (unknown := [name for name, trend in result.trends.items() if trend.state == "unknown"]):
        tell(f"--fail-on-harm cannot tell for {listing(unknown)}, so it does not pass.")
        raise typer.Exit(CANNOT_TELL)


def show(result: "Run", output: Path | None, as_json: bool) -> None:
    from rich.console import Console

    from leery.report.project.text import print_standings

    if as_json:
        print_json(result.to_dict(), indent=2)
    else:
        print_standings(result.standings.values(), Console())
    for message in [*(f"{name}: {error}" for name, error in result.errors.items()), *result.undelivered]:
        tell(f"error: {message}")
    if output and (output / "index.html").is_file():
        tell(f"Wrote {output / 'index.html'}")
