"""`leery sample`: the rows most worth labelling."""

from pathlib import Path
from typing import Annotated

import typer

from leery.cli.common import Seed, protect, tell
from leery.cli.logs import Every, Log, Reference, Zone, inputs_of, open_log
from leery.cli.reading import Reading, with_reading
from leery.errors import InputError


@with_reading
def sample(
    reference: Reference,
    log: Log,
    rows: Annotated[int, typer.Option(min=1, metavar="N", help="How many to pick in each period.", show_default=False)],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Write them here, as CSV or Parquet.")
    ] = Path("todo.csv"),
    every: Every = None,
    zone: Zone = None,
    last: Annotated[int | None, typer.Option(min=1, metavar="N", help="Pick from the last N periods only.")] = None,
    seed: Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Which rows are most worth labelling?

    Rows that have a label, in the log or in `--labels`, are skipped. Fill in the column `label` of the file that this
    writes, and give it to `leery trend --labels`.
    """
    from leery import trending
    from leery.report.tables import check_table_path, save_table

    check_table_path(output)
    reading = reading.labels_for("log")
    protect(inputs_of(reference, log, reading).values(), output)
    if _holds_labels(output):
        raise InputError(f"{output} has labels in it; give it to --labels, and write the new rows to another file")

    baseline = reading.reference(reference, beside=["log"], labelled=True)
    pieces = open_log(log, baseline, reading, every=every)
    todo = trending.sample(baseline, pieces, rows=rows, every=every, zone=zone, last=last, seed=seed)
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
        return path.is_file() and len(read_labels(path).ids) > 0
    except InputError:
        return False
