"""`leery guard`: which predictions can be trusted."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from leery.cli.common import Json, inputs_of, print_json, protect, tell
from leery.cli.flags import with_config
from leery.config import ModelConfig
from leery.errors import InputError


class Extra(StrEnum):
    EMBEDDINGS = "embeddings"
    FEATURES = "features"


@with_config("seed")
def guard(
    reference: Annotated[str, typer.Argument(help="In-domain predictions to fit a guard on, or a saved guard.")],
    rows: Annotated[str | None, typer.Argument(help="Predictions to check. Flags call them `target`.")] = None,
    reject: Annotated[
        float | None, typer.Option(metavar="P", help="The share of in-domain rows to reject.", show_default="0.05")
    ] = None,
    accuracy: Annotated[
        float | None, typer.Option(metavar="P", help="Or the accuracy that accepted in-domain rows must reach.")
    ] = None,
    feature: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="An input of the model, to compare rows by. Repeatable.")
    ] = None,
    all_features: Annotated[bool, typer.Option("--all-features", help="Take every column without a role.")] = False,
    without: Annotated[list[Extra] | None, typer.Option(help="Leave these unused, if the reference has them.")] = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the guard here.")] = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each row's decision here, as .csv or .parquet.")
    ] = None,
    json: Json = False,
    *,
    config: ModelConfig,
) -> None:
    """Accept or reject each prediction, by its confidence and by how familiar its row is."""
    from rich.console import Console

    from leery.guarding import Guard
    from leery.guarding.logs import check_log, table_of
    from leery.inputs import open_log, open_reference
    from leery.report.guard.text import guard_text
    from leery.report.tables import check_table_path, save_table
    from leery.storage.archive import is_archive

    protect(inputs_of(config, reference=reference, target=rows or "").values(), save, table)
    if table:
        check_table_path(table)
    outcome = decisions = None
    if is_archive(reference):
        if reject is not None or accuracy is not None or feature or all_features or without:
            raise InputError(f"{reference} is a guard that is already fitted; to change it, fit one on the reference")
        if table and rows is None:
            raise InputError("a saved guard has no rows of its own for --table; name the rows to check after it")
        config.check_names(["target"])
        labels = {**config.sets.get("reference", {}), **config.sets.get("target", {})}  # a bare --labels is the rows'
        fitted, config = Guard.load(reference), replace(config, sets={"target": labels})
    else:
        unused = dict.fromkeys(without or [])
        own_rows = open_reference(
            reference,
            config,
            beside={} if rows is None else {"target": rows},
            features=all_features or feature or False,
            embeddings=Extra.EMBEDDINGS not in unused,
            labelled=accuracy is not None,
        ).with_columns(**unused)
        fitted = Guard(own_rows, reject=reject, accuracy=accuracy, seed=config.seed)
        if table and rows is None and fitted.held_out is not None:
            decisions = table_of(fitted.held_out, own_rows)
    if rows is not None:
        features, embeddings = fitted.features or False, "embeddings" in fitted.signals
        pieces = open_log(rows, config, like=fitted.like, name="target", features=features, embeddings=embeddings)
        outcome, decisions = check_log(fitted, pieces, name=rows, tabulate=table is not None)

    if save:
        fitted.save(save)
        tell(f"Saved the guard as {save}.")
    if table and decisions is not None:
        save_table(decisions, table)
        tell(f"Wrote {len(decisions):,} decisions to {table}.")
    if json:
        print_json(fitted.summary(outcome), indent=2)
    else:
        Console(highlight=False).print(guard_text(fitted.summary(outcome)))
