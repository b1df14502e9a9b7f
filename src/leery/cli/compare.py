"""`leery compare`: is the new model better?"""

from pathlib import Path
from typing import Annotated, Literal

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
from leery.cli.flags import with_config
from leery.cli.sample import Blind, Keep, kept, write_sample
from leery.config import PERIODS, ModelConfig
from leery.errors import InputError

_GATE = "Exit with 3 unless the challenger is this or better, and with 4 if that is undecided."
_METRIC = "What to compare them by, such as f1. By default accuracy, or cost if that is given, mae or micro_f1."
_MARGIN = "A difference of up to this is the same. By default 0.01, or for a loss a hundredth of the champion's."
_TABLE = (
    "Write the --sample here, or else every disagreement: as CSV or Parquet, or a sample as .json for Label Studio."
)


@with_config("costs", "by", *PERIODS, "seed", labels_of="champion")
def compare(
    champion: Annotated[str, typer.Argument(help="Predictions of the model in service.", show_default=False)],
    challenger: Annotated[str, typer.Argument(help="The new model's, for the same rows.", show_default=False)],
    metric: Annotated[str | None, typer.Option(metavar="NAME", help=_METRIC)] = None,
    margin: Annotated[float | None, typer.Option(metavar="X", help=_MARGIN)] = None,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Pick the N rows most worth labelling.")
    ] = None,
    table: Annotated[Path | None, typer.Option(metavar="FILE", help=_TABLE)] = None,
    keep: Keep = None,
    blind: Blind = False,
    fail_unless: Annotated[Literal["better", "same"] | None, typer.Option(help=_GATE)] = None,
    output: Output = None,
    as_json: Json = False,
    *,
    config: ModelConfig,
) -> None:
    """Is the new model better than the one in service, and how many labels will tell?

    Rows are joined by id. Labels may stand in either file, or come apart with `--labels`, once for each round.
    """
    from rich.console import Console

    from leery import comparing
    from leery.report.compare.text import print_comparison
    from leery.report.labelling import check_sample_path

    if sample and not table:
        raise InputError("--sample needs a file to write to; add --table todo.csv")
    if blind and not sample:
        raise InputError("--blind is about the rows to label; add --sample N")
    files = checked_inputs(
        config, output, *((None, table) if sample else (table,)), champion=champion, challenger=challenger
    )
    if table:
        check_sample_path(table)  # which may hold somebody's labels

    match = comparing.compare(champion, challenger, metric=metric, margin=margin, keep=kept(keep), config=config)
    if as_json:
        print_json(match.to_dict(), indent=2)
    else:
        print_comparison(match, Console())
    write_page(match, output, files)
    if table and sample:
        todo = match.sample(sample, seed=config.seed, keep=kept(keep), blind=blind)
        write_sample(todo, table, [name for name in match.pair.classes if name is not None], match.task)
        if len(todo):
            tell("Then give it to this command as one more --labels, beside those of any earlier rounds.")
    else:
        write_table(match.to_frame, table)
    if fail_unless and match.verdict not in (fail_unless, "better"):
        raise typer.Exit(CANNOT_TELL if match.verdict == "undecided" else GATE_FAILED)
