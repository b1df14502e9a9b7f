"""`leery sample`: the rows most worth labelling."""

import shlex
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from leery.cli.common import inputs_of, protect, tell
from leery.cli.flags import as_typed, with_config
from leery.cli.trend import Log, Reference
from leery.config import HARM, PERIODS, ModelConfig
from leery.options import TaskKind

if TYPE_CHECKING:
    import polars as pl

Keep = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B,...", help="Columns of the log for the labeller to see, such as the text. Repeatable."),
]
Blind = Annotated[bool, typer.Option("--blind", help="Leave out the model's answer, which sways a labeller.")]
_OUTPUT = (
    "Write them here, as .csv or .parquet, or as .json for Label Studio. By default todo.csv, then todo-2.csv, ..."
)


@with_config(*PERIODS, *HARM, "seed", labels_of="log")
def sample(
    context: typer.Context,
    reference: Reference,
    log: Log,
    total: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Pick N rows in all, where the state is most in doubt.")
    ] = None,
    rows: Annotated[int | None, typer.Option(min=1, metavar="N", help="Or pick N rows in each period.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help=_OUTPUT)] = None,
    last: Annotated[int | None, typer.Option(min=1, metavar="N", help="Pick from the last N periods only.")] = None,
    keep: Keep = None,
    blind: Blind = False,
    *,
    config: ModelConfig,
) -> None:
    """Which rows are most worth labelling?

    Rows that have a label, in the log or in `--labels`, are skipped. Fill in the column `label` of the file that this
    writes, and give it to `leery trend --labels`, beside those of earlier rounds.
    """
    from leery.report.labelling import check_sample_path, holds_labels
    from leery.sampling.samples import sample_and_task

    names = chain(["todo.csv"], (f"todo-{number}.csv" for number in count(2)))
    output = output or next(path for path in map(Path, names) if not holds_labels(path))
    check_sample_path(output)
    protect(inputs_of(config, reference=reference, log=log).values(), output)

    asked: dict[str, Any] = {"rows": rows, "total": total, "last": last, "keep": kept(keep), "blind": blind}
    todo, task = sample_and_task(reference, log, config, **asked)
    write_sample(todo, output, task.classes, task.kind)
    if not todo.is_empty():
        filled = "export.json" if output.suffix.lower() == ".json" else str(output)
        first, second, *flags = as_typed(context, *PERIODS, *HARM)
        if first.endswith(".toml"):
            tell(f"Then list {filled} among the labels of {second} in {first}, and run: leery run {shlex.quote(first)}")
        else:
            tell(f"Then run: leery trend {shlex.join([first, second, *flags, '--labels', filled])}")


def kept(keep: list[str] | None) -> list[str]:
    """The columns that `--keep` names."""
    return [name.strip() for names in keep or [] for name in names.split(",")]


def write_sample(todo: "pl.DataFrame", output: Path, classes: Sequence[str], task: TaskKind = "classification") -> None:
    """Write the rows to label, and say what to do with them."""
    from leery.report.labelling import save_sample

    config = save_sample(todo, output, classes=classes, task=task)
    if todo.is_empty():
        tell(f"No row is left to label, so {output} has no rows.")
        return
    periods = todo["period"].n_unique() if "period" in todo.columns else 0
    among = f" from {periods:,} {'period' if periods == 1 else 'periods'}" if periods else ""
    tell(f"Wrote {len(todo):,} rows{among} to {output}")
    if config:
        tell(f"Import it into a Label Studio project that has the labelling config {config}. Export JSON or CSV.")
    else:
        tags = ' with the tags of each row, such as "a; b", or with "none"' if task == "multilabel" else ""
        tell(f"Fill in its column label{tags}.")
