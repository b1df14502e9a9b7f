"""`leery repair`: how much of the lost accuracy a few labels win back."""

from pathlib import Path
from typing import Annotated

import typer

import leery
from leery.cli.common import Json, Output, checked_inputs, print_json, tell, write_page, write_table
from leery.cli.flags import with_config
from leery.config import DECISIONS, PERIODS, ModelConfig


@with_config(*PERIODS, "ignore", *DECISIONS, labels_of="log")
def repair(
    reference: Annotated[str, typer.Argument(help="In-domain predictions, with labels.", show_default=False)],
    log: Annotated[str, typer.Argument(help="Later predictions, in any order.", show_default=False)],
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the repair here, for new rows.")] = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the corrected rows here, as CSV or Parquet.")
    ] = None,
    output: Output = None,
    as_json: Json = False,
    *,
    config: ModelConfig,
) -> None:
    """How much can be won back today, without retraining? Each period is repaired from the labels before it.

    A bare `--labels` is the log's. Every other column that both files have is a feature: `--ignore` any that is not
    known when the model predicts. A regressor also gets an interval, which keeps its `--coverage` under drift.
    """
    from rich.console import Console

    from leery.report.repair.text import print_replay

    files = checked_inputs(config, output, table, save, reference=reference, log=log)

    replay = leery.repair(reference, log, config=config)
    print_json(replay.record, indent=2) if as_json else print_replay(replay.record, Console())
    if save:
        replay.repair.save(save)
        tell(f"Wrote {save}")
    write_table(lambda: replay.rows, table)
    write_page(replay, output, files)
