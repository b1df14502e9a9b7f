"""The way in for predictions that users already have."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from leery.predictions import Predictions, Sweep
from leery.readers.options import Options

__all__ = ["read", "read_body", "read_pieces", "read_sweep", "read_table"]


def read_table(source: Any) -> pl.DataFrame:
    with open(source, "rb") as file:  # noqa: PTH123
        parquet = file.read(4) == b"PAR1"
    return pl.read_parquet(source) if parquet else pl.read_csv(source)


def _rows(table: pl.DataFrame, like: Predictions | None, options: Options) -> Predictions:
    labels, time = (table[name].to_numpy() if name in table else None for name in ("label", "time"))
    logits, probs = table.select("^logit_.*$"), table.select("^prob_.*$")
    shared: dict[str, Any] = {"time": time, "skip_bad": options.skip_bad}
    if logits.width or probs.width:
        make = Predictions.from_logits if logits.width else Predictions.from_probs
        rows = make(logits if logits.width else probs, labels, threshold=options.threshold, **shared)
    else:
        rows = Predictions.from_top(table["confidence"], table["predicted"].to_numpy(), labels, **shared)
    rows = rows.as_foreign() if options.foreign else rows
    return rows if like is None else rows.aligned_to(like)


def read(source: Any, *, like: Predictions | None = None, **options: Any) -> Predictions:
    return _rows(read_table(source), like, Options(**options))


def read_sweep(source: Any, *, like: Predictions | None = None, **options: Any) -> Sweep:
    table = read_table(source)
    return Sweep.from_rows(_rows(table, like, Options(**options)), table["level"])


def read_pieces(source: Any, *, like: Predictions | None = None, **options: Any) -> Iterator[Predictions]:
    yield read(source, like=like, **options)


def read_body(body: Any, *, like: Predictions, **options: Any) -> Predictions:
    make = Predictions.from_logits if "logits" in body else Predictions.from_probs
    return make(body.get("logits", body.get("probs")), body.get("labels"), time=body.get("time")).aligned_to(like)
