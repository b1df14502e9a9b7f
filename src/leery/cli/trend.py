"""`leery trend`: how the model has done, period by period."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leery.cli.common import (
    CANNOT_TELL,
    GATE_FAILED,
    Json,
    Output,
    checked_inputs,
    print_json,
    tell,
    write_page,
    write_table,
)
from leery.cli.flags import as_typed, with_config
from leery.config import HARM, PERIODS, ModelConfig
from leery.errors import InputError

if TYPE_CHECKING:
    from leery.trending import Trend

Reference = Annotated[
    str, typer.Argument(help="In-domain predictions, with labels. Or leery.toml.", show_default=False)
]
Log = Annotated[str, typer.Argument(help="Later predictions. Or the name of its model.", show_default=False)]
_GATE = "Exit with 3 if the latest stretch that has enough rows is at risk or hurt, and with 4 if it cannot be judged."


@with_config(*PERIODS, "by", "ignore", *HARM, labels_of="log")
def trend(
    context: typer.Context,
    reference: Reference,
    log: Log,
    output: Output = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row for each period here, as CSV or Parquet.")
    ] = None,
    as_json: Json = False,
    fail_on_harm: Annotated[bool, typer.Option("--fail-on-harm", help=_GATE)] = False,
    last: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Let --fail-on-harm look at the last N periods.")
    ] = None,
    *,
    config: ModelConfig,
) -> None:
    """How has the model done, period by period? Where is the damage, and why?

    A bare `--labels` is the log's. Every other column that both files have is a feature. `--by` also takes `label`
    and `predicted`.
    """
    from leery import trending
    from leery.report.trend.summary import why_unknown

    if last and not fail_on_harm:
        raise InputError("--last says how many periods --fail-on-harm looks at; give both, or neither")
    files = checked_inputs(config, output, table, reference=reference, log=log)

    result = trending.trend(reference, log, config=config)
    show(result, files, output, as_json, tuple(as_typed(context, *HARM)))
    write_table(result.to_frame, table)
    if fail_on_harm and result.harmed(last or 1):
        raise typer.Exit(GATE_FAILED)
    if fail_on_harm and result.state == "unknown":
        tell(f"--fail-on-harm cannot tell, so it does not pass. {why_unknown(result)}")
        raise typer.Exit(CANNOT_TELL)


def show(
    result: "Trend", files: dict[str, str], output: Path | None, as_json: bool, typed: tuple[str, ...] = ()
) -> None:
    """Print a trend before writing its page, so that a bad path does not cost the result."""
    from rich.console import Console

    from leery.report.trend.text import print_trend

    advised = replace(result, sample_arguments=typed or result.sample_arguments)
    if as_json:
        print_json(result.to_dict(), indent=2)
    else:
        print_trend(advised, Console())
    write_page(advised, output, files)
