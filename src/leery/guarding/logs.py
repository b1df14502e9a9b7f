"""A guard's decisions on a whole log, a piece at a time, so that its embeddings are never all in memory."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from leery.errors import InputError, located
from leery.guarding.decisions import Decisions
from leery.guarding.guard import Guard
from leery.guarding.outcome import Outcome
from leery.predictions import Predictions


def check_log(
    guard: Guard, pieces: Iterable[Predictions], *, name: str, tabulate: bool
) -> tuple[Outcome, pl.DataFrame | None]:
    """The counts and, with `tabulate`, a line for each row."""
    outcome, frames, start = Outcome(), [], 0
    for piece in pieces:
        with located(name):
            decisions = guard.check(piece)
        outcome += Outcome.of(decisions, piece)
        frames += [table_of(decisions, piece, start=start)] if tabulate else []
        start += len(piece) + len(piece.skipped)
    if not outcome.rows:
        raise InputError(f"{name} has no rows to check")
    return outcome, pl.concat(frames, how="diagonal_relaxed") if tabulate else None


def table_of(decisions: Decisions, rows: Predictions, *, start: int = 0) -> pl.DataFrame:
    """With each row's place in its file first, which counts the rows that were skipped."""
    places = start + np.delete(np.arange(len(rows) + len(rows.skipped)), rows.skipped)
    return decisions.to_frame().insert_column(0, pl.Series("row", places))
