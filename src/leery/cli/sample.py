"""`leery sample`: the rows most worth labelling."""

from pathlib import Path
from typing import Annotated

import typer

from leery.cli.common import inputs_of, protect, tell
from leery.cli.flags import with_config
from leery.cli.trend import Log, Reference
from leery.config import PERIODS, ModelConfig
from leery.errors import InputError


@with_config(*PERIODS, "seed", labels_of="log")
def sample(
    reference: Reference,
    log: Log,
    rows: Annotated[int, typer.Option(min=1, metavar="N", help="How many to pick in each period.", show_default=False)],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Write them here, as CSV or Parquet.")
    ] = Path("todo.csv"),
    last: Annotated[int | None, typer.Option(min=1, metavar="N", help="Pick from the last N periods only.")] = None,
    *,
    config: ModelConfig,
) -> None:
    """Which rows are most worth labelling?

    Rows that have a label, in the log or in `--labels`, are skipped. Fill in the column `label` of the file that this
    writes, and give it to `leery trend --labels`.
    """
    from leery import trending
    from leery.report.tables import check_table_path, save_table

    check_table_path(output)
    protect(inputs_of(config, reference=reference, log=log).values(), output)
    if _holds_labels(output):
        raise InputError(f"{output} has labels in it; give it to --labels, and write the new rows to another file")

    todo = trending.sample(reference, log, rows=rows, last=last, config=config)
    save_table(todo, output)
    if todo.is_empty():
        tell(f"Every row has a label, so {output} has no rows.")
    else:
        periods = todo["period"].n_unique()
        tell(f"Wrote {len(todo):,} rows from {periods:,} {'period' if periods == 1 else 'periods'} to {output}")
        tell(f"Fill in its column label, and give it to leery trend as --labels {output}")


def _holds_labels(path: Path) -> bool:
    """Whether writing here would destroy somebody's work."""
    from leery.readers import read_labels

    try:
        return path.is_file() and any(read_labels(path).labels.to_list())
    except InputError:
        return False
