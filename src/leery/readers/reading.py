"""The four ways to read predictions: whole, as a sweep, in pieces, and from one request."""

import logging
import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from leery.errors import InputError, LeeryWarning
from leery.predictions import Predictions, Sweep
from leery.readers import limits, objects
from leery.readers.options import Options
from leery.readers.reader import Reader, at
from leery.readers.sources import tables
from leery.readers.stream import LIVE, WHOLE
from leery.stats.arrays import Floats

log = logging.getLogger("leery")
_LOST_ROWS = 100  # a stream that is skipped whole must not pass for a quiet one


def read(source: Any, *, like: Predictions | None = None, **options: Any) -> Predictions:
    """Predictions from a file or an object, in any layout that leery knows.

    >>> read({"logits": [[2.0, -1.0], [0.5, 1.5]], "labels": ["cat", "cat"]}, classes=["cat", "dog"]).correct
    array([ True, False])

    Args:
        source: a path, a folder or pattern of shards, "-" for standard input, an array or tensor, a data
            frame, a list of records, a dict of columns, or what a Hugging Face pipeline or Trainer returns.
        like: the reference. The result has its classes, in its order, and its threshold.
        options: `columns`, `classes`, `outputs`, `threshold`, `positive`, `labels`, `label_map`, `foreign`,
            `time_format` and `skip_bad`; docs/inputs.md describes them.

    What the source was taken for goes to the "leery" logger.
    """
    rows, level = _read_whole(source, like, Options(**options))
    if level is not None and len(levels := np.unique(level)) > 1 and levels[0] >= 0 and levels[-1] <= 1:
        with at(_name(source)):
            raise InputError(
                f"it is a sweep, with {len(levels):,} levels; read it with --sweep or read_sweep or, to pool its "
                "rows, say --column level= (columns={'level': None})"
            )
    return rows


def read_sweep(source: Any, *, like: Predictions | None = None, **options: Any) -> Sweep:
    """A sweep: predictions with a column `level`. Takes what `read` takes."""
    rows, level = _read_whole(source, like, Options(**options))
    with at(_name(source)):
        if level is None:
            raise InputError("a sweep needs a column called level, from 0 to 1; name it with --column level=NAME")
        return Sweep.from_rows(rows, level)


def read_pieces(source: Any, *, like: Predictions | None = None, **options: Any) -> Iterator[Predictions]:
    """A long or live source, piece by piece, in flat memory. Takes what `read` takes.

    Lines on a pipe come out as they arrive. A last line that may be half written is left out, with a
    warning. A piece stands for len(piece) + len(piece.skipped) rows of the source, and may be empty.
    The rows before a bad one come out before its error does.
    """
    reader = Reader(Options(**options), like, live=True)
    told, lost = False, 0
    for table in tables(source, LIVE, like):
        for piece in reader.read_live(table):
            if reader.decision and not told:
                log.info("%s: %s", _name(source) or "predictions", reader.decision)
                told = True
            lost = 0 if len(piece) else lost + len(piece.skipped)
            if lost - len(piece.skipped) < _LOST_ROWS <= lost:
                message = f"{_LOST_ROWS} rows on end were skipped; read them without --skip-bad to see why"
                warnings.warn(message, LeeryWarning, stacklevel=2)
            yield piece


def read_body(body: Any, *, like: Predictions, **options: Any) -> Predictions:
    """One request's decoded JSON. No string in it is taken for a path.

    Scores that do not say what they are count as what the reference's are, whatever they look like.
    """
    table = objects.table_of(body, like)
    if table.rows == 0:
        raise InputError("there are no rows; send at least one")
    return Reader(Options(**options), like, live=True, by_reference=True).read(table)


def _read_whole(source: Any, like: Predictions | None, options: Options) -> tuple[Predictions, Floats | None]:
    reader = Reader(options, like, live=False)
    parts, levels = [], []
    for table in tables(source, WHOLE, like):
        parts.append(reader.read(table))
        levels.append(reader.levels(table, parts[-1]))
    with at(_name(source)):
        rows = _joined(parts)
        if reader.label_file is not None:
            reader.label_file.check_used_up(len(rows) + len(rows.skipped))
    _report(_name(source) or "predictions", rows, reader.decision)
    if all(level is None for level in levels):
        return rows, None
    filled = [np.full(len(part), np.nan) if level is None else level for part, level in zip(parts, levels, strict=True)]
    return rows, np.concatenate(filled)


def _joined(parts: list[Predictions]) -> Predictions:
    usable = [part for part in parts if len(part)]
    if not usable:
        raise InputError("every row is malformed; read it without --skip-bad to see why" if parts else "it has no rows")
    if len(parts) == 1:
        return parts[0]
    if usable[0].kind == "top_k":
        limits.check_cells(sum(map(len, usable)), len({name for part in usable for name in part.classes}))
    return Predictions.concat([part if len(part) else replace(usable[0][:0], skipped=part.skipped) for part in parts])


def _report(name: str, rows: Predictions, decision: str) -> None:
    unlabelled = len(rows) - np.count_nonzero(rows.labelled)
    counted = f" ({unlabelled:,} unlabelled)" if 0 < unlabelled < len(rows) else ""
    log.info("%s: %s rows%s; %s", name, f"{len(rows):,}", counted, decision)
    if len(rows.skipped):
        message = f"{name}: skipped {len(rows.skipped):,} malformed rows, the first being row {rows.skipped[0]}"
        warnings.warn(message, LeeryWarning, stacklevel=4)


def _name(source: Any) -> str:
    if not isinstance(source, str | os.PathLike):
        return ""
    return "standard input" if source == "-" else str(source)
