"""One model's run: its trend, from the sums that earlier runs kept and the rows that are new."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from leery.config import ModelConfig
from leery.errors import warn
from leery.inputs import Rereadable, keywords_for
from leery.options import LABEL_FILES, Options
from leery.periods import Periods
from leery.periods.logs import Log
from leery.predictions import Predictions
from leery.project.parts import Entangled, Job
from leery.project.store import Store, as_array, digest, packed, software, unpacked
from leery.project.summing import Summing
from leery.readers import Part, parts_of
from leery.readers.formats.stream import LIVE
from leery.readers.joins import ById
from leery.readers.reader import Pass
from leery.storage import locked, replacing
from leery.trending import Trend
from leery.trending.counting import Counted
from leery.trending.trends import concluded, counted_whole, noted, open_for_trend

_MOST_ARRIVALS = 100  # that are remembered: a few months of nights
_AHEAD = timedelta(days=1)  # as far as a local time can be. A row dated later must not hide that the log is silent.


@dataclass(frozen=True)
class Night:
    """What a run found.

    Attributes:
        read: how many rows it had to count.
        latest: the time of the log's latest row or, if its rows have no times, of the last run that found new ones.
        usual_gap: the longest wait for rows that the log has had twice; None until it has shown one.
    """

    trend: Trend
    read: int
    latest: datetime | None
    usual_gap: timedelta | None


@dataclass(frozen=True)
class Arrivals:
    """The runs at which a log without times had new rows, and how it then ended."""

    times: tuple[datetime, ...] = ()
    rows: int = 0
    last_row: int = 0


def night_of(
    reference: Any,
    log: Any,
    config: ModelConfig,
    folder: Path,
    *,
    ray: str | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Night:
    """What `trend` gives. `folder` is this model's own, and another run that has it is waited for.

    Args:
        ray: the address of a cluster whose workers read the log.
        progress: is called with each share of the work that is done.
    """
    with locked(folder / "sums", wait=True):
        with noted(quiet=True) as warned:
            found, numbering, read = _trend(reference, log, config, folder=folder / "sums", ray=ray, progress=progress)
        times = numbering.hours.astype("datetime64[h]").tolist() or _arrivals(numbering, folder / "arrivals")
    warnings = _each_kind_once(warned)
    for words in warnings:
        warn(words)
    due = datetime.now(UTC) + _AHEAD
    times = [each for each in (time.replace(tzinfo=UTC) for time in times) if each <= due]
    latest = found.end if found.end and found.end <= due else max(times, default=None)
    gaps = sorted(later - earlier for earlier, later in pairwise(times))
    return Night(replace(found, warnings=warnings), read, latest, min(gaps[-2:], default=None))


def _trend(
    reference: Any, log: Any, config: ModelConfig, *, folder: Path, ray: str | None, progress: Callable[[float], None]
) -> tuple[Trend, Periods, int]:
    """With its periods, and how many rows were counted."""
    reference, pieces = open_for_trend(reference, log, config)
    store = None
    try:
        parts, job, join = _opened(reference, log, pieces, config)
        summing = Summing(job, join, store := Store(folder, _basis(job, join)), ray, progress)
        numbering, counted = summing.total(parts), job.counted
        read = summing.read
    except Entangled as why:
        logging.getLogger("leery").info("the whole log is read, since %s", why)
        counted, numbering = counted_whole(reference, pieces, config)
        read = numbering.extent.rows
    found = concluded(counted, numbering)
    if store:
        store.sweep()
    return found, numbering, read


def _opened(reference: Predictions, log: Any, pieces: Log, config: ModelConfig) -> tuple[list[Part], Job, ById | None]:
    """The log's first rows settle how all of it is read, as they do for `trend`."""
    if not isinstance(pieces, Rereadable):
        raise Entangled("it is no file, table or query")
    asked = keywords_for(config, "log", pieces.features, reference.embeddings is not None)
    parts, reader = parts_of(log, **asked | dict.fromkeys(LABEL_FILES)), Pass(Options(**asked), reference, live=True)
    tables = (table for part in parts for table in part.tables(reader.needs(replace(LIVE, live=False))))
    first = next((piece for table in tables for piece, _ in reader.pieces(table) if len(piece)), None)
    if first is None or reader.schema is None:
        raise Entangled("its first rows do not settle how to read it")
    if (join := reader.join) is not None and not (isinstance(join, ById) and join.key):
        raise Entangled("its labels go by position")
    return parts, Job(reader.fork(None), Counted(reference, first, config), software()), join


def _basis(job: Job, join: ById | None) -> object:
    """All that the sums depend on, but for the log's rows and their labels."""
    counted, reference = job.counted, job.counted.reference
    frame, options = pl.DataFrame(reference.features), vars(counted.config) | dict.fromkeys(LABEL_FILES)
    rows = digest(as_array(reference.to_bytes()), frame.schema, frame.hash_rows().to_numpy() if frame.width else None)
    return rows, options, job.reader.schema, join and join.key, counted.names, counted.embedded


def _arrivals(numbering: Periods, path: Path) -> list[datetime]:
    """Rows are new if there are more of them, or if the last is another."""
    before, rows = unpacked(Arrivals, path) or Arrivals(), numbering.extent.rows
    new = rows > before.rows or numbering.last_row != before.last_row
    now = Arrivals((*before.times, *[datetime.now(UTC)] * new)[-_MOST_ARRIVALS:], rows, numbering.last_row)
    with replacing(path) as file:
        file.write(packed(now))
    return list(now.times)


def _each_kind_once(warnings: list[str]) -> tuple[str, ...]:
    """Each part may have the same doubt about a column, with an example of its own."""
    kinds: dict[str, str] = {}
    for words in warnings:
        kinds.setdefault(found[0] if (found := re.match(r"(the )?column \S+ \w+", words)) else words, words)
    return tuple(kinds.values())
