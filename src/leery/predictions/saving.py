"""The predictions file: a Parquet table, with what its columns cannot say in its metadata. The readers open it."""

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from leery.errors import InputError
from leery.labels import Labels, tags
from leery.labels.classes import is_integer
from leery.predictions.columns import Columns
from leery.predictions.spec import Kind, Naming, Spec
from leery.stats.arrays import Floats
from leery.storage import Format, codec, replacing

if TYPE_CHECKING:
    import polars as pl

# Version 2 may have the columns id, chance, features and embedding, and the model's own decisions.
# Version 3 may be a regressor's or a multi-label model's.
FORMAT = Format("it", 3, migrations={1: lambda fields: fields | {"decided": False}, 2: dict})
METADATA_KEY = "leery"


@dataclass(frozen=True)
class Header:
    """A `Spec`, as it is stored in JSON under `METADATA_KEY`. `classes` is None if the columns never had names."""

    format: int
    kind: Kind
    classes: list[str] | None
    threshold: float | None
    positive: str | None
    foreign: bool
    ordered: bool = True
    lone: bool = False
    decided: bool = False
    thresholds: tuple[float, ...] = ()

    @classmethod
    def of(cls, spec: Spec) -> Self:
        classes = list(spec.classes) if spec.naming in ("named", "unordered") else None
        rule = spec.threshold, spec.positive
        ordered, lone = spec.naming != "unordered", spec.naming == "lone"
        return cls(
            FORMAT.version, spec.kind, classes, *rule, spec.foreign, ordered, lone, spec.decided, spec.thresholds
        )

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        try:
            fields = codec.loads(dict[str, Any], text)
            return codec.from_plain(cls, FORMAT.upgraded(fields, fields["format"]))
        except InputError:
            raise
        except (ValueError, KeyError):
            raise InputError("its leery metadata is damaged; save the predictions again") from None

    @property
    def naming(self) -> Naming:
        if self.classes is None:
            return "lone" if self.lone else "counted"
        return "named" if self.ordered else "unordered"


def save(spec: Spec, columns: Columns, path: str | PathLike[str], *, level: Floats | None = None) -> None:
    table = _table_of(spec, columns, level)
    with replacing(path) as file:
        table.write_parquet(file, metadata={METADATA_KEY: codec.dumps(Header.of(spec)).decode()})


def _table_of(spec: Spec, columns: Columns, level: Floats | None) -> "pl.DataFrame":
    """The features are the fields of one column, so that their names cannot clash with leery's own."""
    import polars as pl

    names = [("logit_" if spec.kind == "logits" else "prob_") + name for name in spec.classes]
    scores = {} if columns.scores is None else dict(zip(names, columns.scores.T, strict=True))
    decided = None
    if spec.decided or spec.kind == "top":
        given = columns.outputs
        decided = tags.from_decisions(given, spec.classes) if spec.kind == "tags" else Labels(given, spec.classes)
    others: dict[str, Any] = {
        "prediction": columns.predicted_values if spec.kind == "values" else None,
        "prediction_low": columns.low,
        "prediction_high": columns.high,
        "confidence": None if scores else columns.confidence,
        "predicted": None if decided is None else column_of(decided, spec),
        "label": None if columns.labels is None else column_of(columns.labels, spec),
        "time": None if columns.time is None else pl.Series(columns.time).dt.replace_time_zone("UTC"),
        "level": level,
        "id": columns.ids,
        "chance": None if columns.chance is None else pl.Series(columns.chance, nan_to_null=True),
        "features": None if columns.features is None else columns.features.to_struct(),
        "embedding": columns.embeddings,
    }
    return pl.DataFrame(scores | {name: column for name, column in others.items() if column is not None})


def column_of(labels: Labels, spec: Spec) -> "pl.Series":
    """Numbers, lists of tags or classes, with nulls where there is no label."""
    import polars as pl

    names, codes = labels.names, labels.codes
    if spec.kind == "values":
        return pl.Series(spec.task.values_of(labels), nan_to_null=True)
    values = pl.Series([name or None for name in names], dtype=pl.String)
    if spec.kind == "tags":
        return values.str.json_decode(pl.List(pl.String)).gather(codes)
    integers = all(is_integer(name) for name in names if name)
    return (values.cast(pl.Int64) if integers else values).gather(np.asarray(codes))
