"""`leery guard`: which predictions can be trusted."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leery.cli.common import Json, Seed, print_json, protect, tell
from leery.cli.reading import Reading, with_reading
from leery.errors import InputError, located

if TYPE_CHECKING:
    import polars as pl

    from leery.guarding import Decisions, Guard, Outcome
    from leery.predictions import Predictions

JSON_FORMAT = 1


class Extra(StrEnum):
    EMBEDDINGS = "embeddings"
    FEATURES = "features"


@with_reading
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
    seed: Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Accept or reject each prediction, by its confidence and by how familiar its row is."""
    from leery.guarding import Guard
    from leery.guarding.archive import is_archive

    _check_outputs([reference, rows or "", *(each.rpartition("=")[2] for each in reading.labels or [])], save, table)
    if is_archive(reference):
        if reject is not None or accuracy is not None or feature or all_features or without:
            raise InputError(f"{reference} is a guard that is already fitted; to change it, fit one on the reference")
        if table and rows is None:
            raise InputError("a saved guard has no rows of its own for --table; name the rows to check after it")
        reading = reading.labels_for("target")
        reading.check_names(["target"])
        fitted, own_rows = Guard.load(reference), None
    else:
        unused = dict.fromkeys(without or [])
        own_rows = reading.reference(
            reference,
            beside=["target"] * (rows is not None),
            features=all_features or feature or False,
            embeddings=Extra.EMBEDDINGS not in unused,
            labelled=accuracy is not None,
        ).with_columns(**unused)
        fitted = Guard(own_rows, reject=reject, accuracy=accuracy, seed=seed)

    outcome: Outcome | None = None
    frames: list[pl.DataFrame] = []
    if rows is not None:
        embeddings = "embeddings" in fitted.signals
        pieces = reading.pieces(
            rows, like=fitted.like, name="target", features=fitted.features or False, embeddings=embeddings, live=False
        )
        outcome, frames = _check(fitted, pieces, source=rows, tabulate=table is not None)
    elif table and own_rows is not None and fitted.held_out is not None:
        frames = [_frame(fitted.held_out, own_rows, start=0)]

    if save:
        fitted.save(save)
        tell(f"Saved the guard as {save}.")
    if table:
        _save_table(frames, table)
    _print(fitted, outcome, json=json)


def _check_outputs(inputs: list[str], save: Path | None, table: Path | None) -> None:
    from leery.report.tables import check_table_path

    protect(inputs, save)
    protect(inputs, table)
    if table:
        check_table_path(table)
    if save and table and save.resolve() == table.resolve():
        raise InputError(f"--save and --table are both {save}; give each its own path")


def _check(
    fitted: "Guard", pieces: Iterable["Predictions"], *, source: str, tabulate: bool
) -> tuple["Outcome", list["pl.DataFrame"]]:
    """A piece at a time, so that a log's embeddings are never all in memory."""
    from leery.guarding import Outcome

    outcome, frames, start = Outcome(), [], 0
    for piece in pieces:
        with located(source):
            decisions = fitted.check(piece)
        outcome += Outcome.of(decisions, piece)
        frames += [_frame(decisions, piece, start=start)] if tabulate else []
        start += len(piece) + len(piece.skipped)
    if not outcome.rows:
        raise InputError(f"{source} has no rows to check")
    return outcome, frames


def _frame(decisions: "Decisions", rows: "Predictions", *, start: int) -> "pl.DataFrame":
    """With each row's place in its file first, which counts the rows that were skipped."""
    import numpy as np
    import polars as pl

    places = start + np.delete(np.arange(len(rows) + len(rows.skipped)), rows.skipped)
    return decisions.to_frame().insert_column(0, pl.Series("row", places))


def _save_table(frames: list["pl.DataFrame"], path: Path) -> None:
    import polars as pl

    from leery.report.tables import save_table

    decisions = pl.concat(frames, how="diagonal_relaxed")
    save_table(decisions, path)
    tell(f"Wrote {len(decisions):,} decisions to {path}.")


def _print(fitted: "Guard", outcome: "Outcome | None", *, json: bool) -> None:
    if json:
        print_json({"format": JSON_FORMAT, **fitted.to_dict(), "target": outcome and outcome.to_dict()}, indent=2)
    else:
        from rich.console import Console

        from leery.report.guard_text import guard_text

        Console(highlight=False).print(guard_text(fitted, outcome))
