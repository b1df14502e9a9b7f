"""`leery explain`: which classes and rows lost the accuracy, and why."""

from typing import Annotated

import typer

import leery
from leery.cli.common import Json, Output, checked_inputs, print_json, write_page
from leery.cli.flags import with_config
from leery.config import PERIODS, ModelConfig

_PERIOD = "Explain only this period, as `leery trend` names it. Or FIRST..LAST, or last."


@with_config(*PERIODS, "ignore", "seed", labels_of="log")
def explain(
    reference: Annotated[str, typer.Argument(help="In-domain predictions, with labels.", show_default=False)],
    log: Annotated[str, typer.Argument(help="The predictions in question.", show_default=False)],
    period: Annotated[str | None, typer.Option(metavar="NAME", help=_PERIOD)] = None,
    output: Output = None,
    as_json: Json = False,
    *,
    config: ModelConfig,
) -> None:
    """Which classes and rows lost the accuracy, and for what kind of reason?

    A bare `--labels` is the log's. Every other column that both files have is a feature.
    """
    from rich.console import Console

    from leery.report.explain.text import print_explanation

    files = checked_inputs(config, output, reference=reference, log=log)
    why = leery.explain(reference, log, period=period, config=config)
    print_json(why, indent=2) if as_json else print_explanation(why, Console())
    write_page(why, output, files)
