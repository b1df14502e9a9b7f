"""The ways to read predictions: whole, as a sweep, in pieces, and from one request."""

import logging
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from leery.errors import InputError, LeeryWarning, listing, located, warn
from leery.options import Options
from leery.predictions import Predictions, Sweep
from leery.readers import limits
from leery.readers.formats import objects
from leery.readers.formats.stream import LIVE, WHOLE
from leery.readers.reader import Pass
from leery.readers.schema import Schema
from leery.readers.schema.inference import infer, spare
from leery.readers.sources import Cursor, Part, Source, lies_on_disk, name_of, source_of, tables
from leery.readers.sources.cursor import Batch
from leery.stats.arrays import Floats

log = logging.getLogger("leery")
_LOST_ROWS = 100  # a stream that is skipped whole must not pass for a quiet one
_TRIAL_ROWS = 1000
_Piece = TypeVar("_Piece")


def read(source: Any, *, like: Predictions | None = None, **options: Any) -> Predictions:
    """Predictions from a file or an object, in any layout that leery knows.

    >>> read({"logits": [[2.0, -1.0], [0.5, 1.5]], "labels": ["cat", "cat"]}, classes=["cat", "dog"]).correct
    array([ True, False])

    Args:
        source: a path, a folder or pattern of shards, a Delta table, any of those at a URL such as s3://logs/,
            {"uri": "sqlite:///logs.db", "query": "select ..."}, "-" for standard input, an array or tensor, a data
            frame, a list of records, a dict of columns, or what a Hugging Face pipeline or Trainer returns.
        like: the reference. The result has its classes, in its order, and its threshold.
        options: `columns`, `classes`, `outputs`, `threshold`, `positive`, `labels`, `nonrandom_labels`,
            `features`, `label_map`, `foreign`, `time_format`, `since`, `until` and `skip_bad`;
            docs/reference/inputs.md describes them.

    What the source was taken for goes to the "leery" logger.
    """
    return _read_one_set(source, Pass(Options(**options), like))


def read_sweep(source: Any, *, like: Predictions | None = None, **options: Any) -> Sweep:
    """A sweep: predictions with a column `level`. Takes what `read` takes."""
    rows, level = _read_whole(source, Pass(Options(**options), like))
    with located(name_of(source)):
        if not len(level):
            raise InputError("a sweep needs a column called level, from 0 to 1; name it with --column level=NAME")
        return Sweep.from_rows(rows, level)


def read_pieces(source: Any, *, like: Predictions | None = None, **options: Any) -> Iterator[Predictions]:
    """A long or live source, piece by piece, in flat memory. Takes what `read` takes.

    Lines on a pipe come out as they arrive. A last line that may be half written is left out, with a
    warning. A piece stands for len(piece) + len(piece.skipped) rows of the source, and may be empty.
    The rows before a bad one come out before its error does.
    """
    return Reader(like=like, **options).pieces(source)


def read_labelled(source: Any, *, like: Predictions | None = None, **options: Any) -> Predictions:
    """`read`, for predictions that are of no use without labels. The refusal lists the columns that may hold them."""
    rows = _read_one_set(source, reader := Pass(Options(**options), like))
    likely = f"; {listing(reader.likely_labels)} could hold them" if reader.likely_labels else ""
    with located(name_of(source)):
        if not rows.labelled.any():
            raise InputError(
                f"it has no labels{likely}; name their column with --column label=NAME, or their file with --labels"
            )
    return rows


def spare_columns(source: Any, *, like: Predictions | None = None, **options: Any) -> list[str]:
    """The columns that `features=True` would take. It looks at the first rows alone, and uses up those of a pipe."""
    reader = Pass(Options(**options), like)
    with warnings.catch_warnings(action="ignore", category=LeeryWarning):  # reading the source will give them
        for table in tables(source, replace(reader.needs(LIVE), wants=lambda _: True), like):
            with located(table.file):
                return spare(infer(view := reader.view(table)), view)
    return []


def parts_of(source: Any, **options: Any) -> list[Part]:
    """A file, a folder, a table or a query as parts that can each be read alone. Takes the options of `read`."""
    return source_of(source, Pass(Options(**options), None).needs(WHOLE)).parts()


class Reader:
    """Reads the requests to one model, or one log again and again, all through one `Schema`.

    Takes the options of `read`. To carry on after a restart, keep `schema` and give it back. A request or a file
    that keeps its scores in other columns is read by itself, against the reference.

    Attributes:
        schema: None until some rows have settled it.
        seen: how many rows of its source `since` has passed over so far.
    """

    def __init__(self, *, like: Predictions | None = None, schema: Schema | None = None, **options: Any) -> None:
        self.schema, self._like, self._options = schema, like, Options(**options)
        self._source: Source | None = None

    @property
    def seen(self) -> int:
        return 0 if self._source is None else self._source.seen

    def pieces(self, source: Any, *, live: bool = True) -> Iterator[Predictions]:
        """See `read_pieces`. A source that is not `live` is finished, so its last line counts as it is."""
        reader = Pass(self._options, self._like, self.schema, live=True)
        needs = reader.needs(LIVE if live else WHOLE)
        batches = ((table, lambda _: Cursor()) for table in tables(source, needs, self._like))
        pieces = (piece for piece, _ in self._pieces(reader, batches, name_of(source), live=live))
        return _one_ahead(pieces) if lies_on_disk(source) else pieces

    def since(self, source: Any, cursor: Cursor) -> Iterator[tuple[Predictions, Cursor]]:
        """The pieces of a live source that are new since a cursor, each with the cursor after it."""
        reader = Pass(self._options, self._like, self.schema, live=True)
        self._source = source_of(source, reader.needs(LIVE))
        return _one_ahead(self._pieces(reader, self._source.read(cursor), name_of(source), live=True))

    def body(self, body: Any) -> Predictions:
        """One request's decoded JSON. No string in it is taken for a path.

        Scores that do not say what they are count as what the reference's are, whatever they look like.
        """
        if (opening := _opening_of(body)) is not None:
            Reader(like=self._like, schema=self.schema, **vars(self._options)).body(opening)
        table = objects.table_of(body, self._like, tagged=self._like is not None and self._like.kind == "tags")
        if table.rows == 0:
            raise InputError("there are no rows; send at least one")
        reader = Pass(self._options, self._like, self.schema, live=True, request=True)
        rows = reader.rows_of(table := reader.prepared(table), reader.schema_for(table))
        self.schema = reader.schema
        return rows

    def _pieces(
        self, reader: Pass, batches: Iterator[Batch], name: str, *, live: bool
    ) -> Iterator[tuple[Predictions, Cursor]]:
        told, lost, rows, skipped = False, 0, 0, 0
        for table, after in batches:
            for piece, end in reader.pieces(table):
                if reader.taken_for and not told:
                    log.info("%s: %s", name or "predictions", reader.taken_for)
                    told = True
                lost = 0 if len(piece) else lost + len(piece.skipped)
                if lost - len(piece.skipped) < _LOST_ROWS <= lost:
                    warn(f"{_LOST_ROWS} rows on end were skipped; read them without --skip-bad to see why")
                self.schema, rows, skipped = reader.schema, rows + len(piece), skipped + len(piece.skipped)
                yield piece, after(end - table.start)
        if skipped and not live:
            warn(f"{name or 'predictions'}: skipped {skipped:,} malformed rows")
        with located(name):
            reader.finish(None if live else rows + skipped)


def _one_ahead(pieces: Iterator[_Piece]) -> Iterator[_Piece]:
    """The same pieces, each read in a thread while the caller works on the one before."""
    with ThreadPoolExecutor(1, "leery-reader") as thread:
        piece = next(pieces, None)
        while piece is not None:
            coming = thread.submit(next, pieces, None)
            yield piece
            piece = coming.result()


def _opening_of(body: Any) -> Any:
    """The first rows of a very long body, which are enough to refuse it cheaply if it holds no predictions."""
    if isinstance(body, list):
        return body[:_TRIAL_ROWS] if len(body) > limits.CLASSES else None
    if not isinstance(body, dict):
        return None
    cut = {key: rows for key, value in body.items() if isinstance(value, list) and (rows := _opening_of(value))}
    return body | cut if cut else None


def _read_one_set(source: Any, reader: Pass) -> Predictions:
    """A sweep, whose rows come again at every level, is refused."""
    rows, level = _read_whole(source, reader)
    with located(name_of(source)):
        if len(levels := np.unique(level)) > 1 and levels[0] >= 0 and levels[-1] <= 1:
            raise InputError(
                f"it is a sweep, with {len(levels):,} levels; read it with --sweep or read_sweep or, to pool its "
                "rows, say --column level= (columns={'level': None})"
            )
    return rows


def _read_whole(source: Any, reader: Pass) -> tuple[Predictions, Floats]:
    """All the rows, and their levels if they have any."""
    name, parts, levels, scores = name_of(source), [], [], None
    for part, level in reader.whole(tables(source, reader.needs(WHOLE), reader.like)):
        if name and len(part) and part.spec.complete:  # most of the memory, so they are never held twice
            part, scores = part.with_columns(scores=None), _grown(scores, part.scores)
        parts.append(part)
        levels.append(level)
    with located(name):
        rows = _joined(parts) if scores is None else _joined(parts).with_columns(scores=scores)
        name = name or "predictions"
        unlabelled = len(rows) - np.count_nonzero(rows.labelled)
        counted = f" ({unlabelled:,} unlabelled)" if 0 < unlabelled < len(rows) else ""
        log.info("%s: %s rows%s; %s", name, f"{len(rows):,}", counted, reader.taken_for)
        if len(rows.skipped):
            warn(f"{name}: skipped {len(rows.skipped):,} malformed rows, the first being row {rows.skipped[0]}")
        reader.finish(len(rows) + len(rows.skipped))
    return rows, np.concatenate(levels)


def _grown(array: Floats | None, more: Any) -> Floats:
    """With more rows at its end, in place."""
    if array is None:
        return np.array(more)
    array = array.astype(np.result_type(array, more), copy=False)
    array.resize((len(array) + len(more), *more.shape[1:]), refcheck=False)
    array[-len(more) :] = more
    return array


def _joined(parts: list[Predictions]) -> Predictions:
    usable = [part for part in parts if len(part)]
    if not usable and any(len(part.skipped) for part in parts):
        raise InputError("every row is malformed; read it without --skip-bad to see why")
    if not usable:
        raise InputError("it has no rows" + " between since and until" * bool(parts))
    if len(parts) == 1:
        return parts[0]
    if usable[0].kind == "top_k":
        limits.check_cells(sum(map(len, usable)), len({name for part in usable for name in part.classes}))
    blank = usable[0][:0]
    parts = [it if len(it) else replace(blank, skipped=it.skipped, label_counts=it.label_counts) for it in parts]
    if len({None if part.embeddings is None else part.embeddings.shape[1] for part in usable}) > 1:
        warn("only some of the rows have embeddings of one length, so all are left out")
        parts = [part.with_columns(embeddings=None) for part in parts]
    return Predictions.concat(parts)
