"""The predictions file: a Parquet table, with what its columns cannot say in its metadata."""

import json
from dataclasses import asdict, dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from leery.errors import InputError
from leery.files import replacing
from leery.predictions.classes import is_integer
from leery.stats.arrays import Floats

if TYPE_CHECKING:
    import polars as pl

    from leery.predictions.rows import Predictions

FORMAT = 1
METADATA_KEY = "leery"


@dataclass(frozen=True)
class Header:
    """Stored as JSON under `METADATA_KEY`. `classes` is None if the columns never had names.

    `ordered` is False if the classes are in an order of leery's, and not in the model's. `lone` is True if they
    are two nameless ones, made from a binary model's one score.
    """

    format: int
    kind: str
    classes: list[str] | None
    threshold: float | None
    positive: str | None
    foreign: bool
    ordered: bool = True
    lone: bool = False

    @classmethod
    def parse(cls, text: str) -> "Header":
        try:
            fields = json.loads(text)
            version = fields["format"]
            if version == FORMAT:
                return cls(**fields)
        except (ValueError, TypeError, KeyError):
            raise InputError("its leery metadata is damaged; save the predictions again") from None
        raise InputError(f"it has format {version}, and this leery reads format {FORMAT}; upgrade leery")


def save(rows: "Predictions", path: str | PathLike[str], *, level: Floats | None = None) -> None:
    import polars as pl

    if rows.scores is None:
        table = pl.DataFrame({"confidence": rows.confidence, "predicted": _named(rows.classes, rows.predicted_index)})
    else:
        prefix = "logit_" if rows.kind == "logits" else "prob_"
        table = pl.from_numpy(rows.scores, schema=[prefix + name for name in rows.classes], orient="row")
    optional: dict[str, Any] = {
        "label": None if rows._labels is None else _named(rows._labels.names, rows._labels.codes),
        "time": None if rows.time is None else pl.Series(rows.time).dt.replace_time_zone("UTC"),
        "level": level,
    }
    table = table.with_columns(pl.Series(name, column) for name, column in optional.items() if column is not None)
    classes = list(rows.classes) if rows._naming in ("named", "unordered") else None
    ordered, lone = rows._naming != "unordered", rows._naming == "lone"
    header = Header(FORMAT, rows.kind, classes, rows.threshold, rows.positive, rows._foreign, ordered, lone)
    with replacing(path) as file:
        table.write_parquet(file, metadata={METADATA_KEY: json.dumps(asdict(header))})


def _named(names: tuple[str, ...], codes: Any) -> "pl.Series":
    import polars as pl

    values = pl.Series([name or None for name in names], dtype=pl.String)
    integers = all(is_integer(name) for name in names if name)
    return (values.cast(pl.Int64) if integers else values).gather(np.asarray(codes))
