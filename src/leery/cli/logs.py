"""What `trend` and `sample` share: their arguments, and opening a log that may be longer than memory."""

import logging
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from leery.cli.reading import Reading
from leery.errors import LeeryWarning, located

if TYPE_CHECKING:
    from leery.predictions import Predictions

Reference = Annotated[str, typer.Argument(help="In-domain predictions, with labels.", show_default=False)]
Log = Annotated[str, typer.Argument(help="Later predictions, in any order.", show_default=False)]
Every = Annotated[
    str | None,
    typer.Option(
        metavar="1w|ROWS|COLUMN",
        help="A period: a span such as 1h, 1d, 1w or 1mo, so many rows, or a column. By default there are a few dozen.",
    ),
]
Zone = Annotated[
    str | None, typer.Option(metavar="NAME", help="The calendar's time zone, such as America/New_York. By default UTC.")
]


def inputs_of(reference: str, log: str, reading: Reading) -> dict[str, str]:
    """Every path that the command reads, by the part that it plays."""
    files = {"reference": reference, "log": log}
    for name, part in (("log", "labels"), ("reference", "reference labels")):
        given = reading.options(name)["labels"] or []
        for number, path in enumerate([given] if isinstance(given, str) else given, start=1):
            files[part if number == 1 else f"{part} {number}"] = str(path)
    return files


def open_log(
    source: str, like: "Predictions", reading: Reading, *, every: str | None, by: Sequence[str] = ()
) -> Iterable["Predictions"]:
    """The log's pieces, with the features that `like` has too, and the columns that the options name."""
    from leery.readers.formats.sources import lies_on_disk
    from leery.trending.logs import Rereadable
    from leery.trending.periods import names_a_column

    def pieces(reading: Reading, features: bool | list[str]) -> Iterator["Predictions"]:
        return reading.pieces(source, like=like, name="log", features=features, live=False)

    if not lies_on_disk(source):
        return pieces(reading, True)
    bare = replace(reading, labels=None, label_map=None)
    spare = bare.spare_columns("log", source, like=like)
    wanted = [name for name in ([] if like.features is None else like.features.columns) if name in spare] + list(by)
    if every is not None and names_a_column(every):
        wanted.append(every)
        if every not in spare:  # it may still be the column of times
            with located(f"--every {every} is no number of rows and no span such as 1d or 1w, so it names a column"):
                next(_quietly(pieces(bare, [every])), None)
    features = list(dict.fromkeys(wanted))
    return Rereadable(read=lambda: pieces(reading, features), skim=lambda: _quietly(pieces(bare, False)))


def _quietly(pieces: Iterator["Predictions"]) -> Iterator["Predictions"]:
    """Without the notes and warnings, which the reading that counts will give."""
    notes = logging.getLogger("leery")
    level = notes.level
    notes.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=LeeryWarning):
            yield from pieces
    finally:
        notes.setLevel(level)
