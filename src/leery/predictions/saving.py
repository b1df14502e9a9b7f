"""The predictions file: a Parquet table, with what its columns cannot say in its metadata."""

import json
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from leery.errors import InputError
from leery.labels import Labels
from leery.labels.classes import is_integer
from leery.predictions import building
from leery.predictions.columns import Columns
from leery.predictions.spec import Kind, Naming, Spec
from leery.stats.arrays import Floats
from leery.storage import Format, replacing

if TYPE_CHECKING:
    import polars as pl

# Version 2 may have the columns id, chance, features and embedding, and the model's own decisions.
FORMAT = Format("it", 2, migrations={1: lambda fields: fields | {"decided": False}})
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

    @classmethod
    def of(cls, spec: Spec) -> Self:
        classes = list(spec.classes) if spec.naming in ("named", "unordered") else None
        rule = spec.threshold, spec.positive
        ordered, lone = spec.naming != "unordered", spec.naming == "lone"
        return cls(FORMAT.version, spec.kind, classes, *rule, spec.foreign, ordered, lone, spec.decided)

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        try:
            fields = json.loads(text)
            return cls(**FORMAT.upgraded(fields, fields["format"]))
        except (json.JSONDecodeError, UnicodeError, TypeError, KeyError):
            raise InputError("its leery metadata is damaged; save the predictions again") from None

    @property
    def naming(self) -> Naming:
        if self.classes is None:
            return "lone" if self.lone else "counted"
        return "named" if self.ordered else "unordered"

    def __str__(self) -> str:
        return json.dumps(asdict(self))


def save(spec: Spec, columns: Columns, path: str | PathLike[str], *, level: Floats | None = None) -> None:
    table = to_table(spec, columns, level=level)
    with replacing(path) as file:
        table.write_parquet(file, metadata={METADATA_KEY: str(Header.of(spec))})


def to_table(spec: Spec, columns: Columns, *, level: Floats | None = None) -> "pl.DataFrame":
    """The features are the fields of one column, so that their names cannot clash with leery's own."""
    import polars as pl

    scores = {} if columns.scores is None else dict(zip(_score_names(spec), columns.scores.T, strict=True))
    others: dict[str, Any] = {
        "confidence": None if scores else columns.confidence,
        "predicted": _named(spec.classes, columns.predicted_index) if spec.decided or not scores else None,
        "label": None if columns.labels is None else _named(columns.labels.names, columns.labels.codes),
        "time": None if columns.time is None else pl.Series(columns.time).dt.replace_time_zone("UTC"),
        "level": level,
        "id": columns.ids,
        "chance": None if columns.chance is None else pl.Series(columns.chance, nan_to_null=True),
        "features": None if columns.features is None else columns.features.to_struct(),
        "embedding": columns.embeddings,
    }
    return pl.DataFrame(scores | {name: column for name, column in others.items() if column is not None})


def from_table(header: Header, table: "pl.DataFrame", *, skip_bad: bool = False) -> building.Built:
    """The inverse of `to_table`. Saved labels and classes are names, whatever they look like."""
    found = table.to_dict()
    extras = {
        "labels": None,
        "chance": found.get("chance"),
        "time": found.get("time"),
        "ids": found.get("id"),
        "features": found["features"].struct.unnest() if "features" in found else None,
        "embeddings": found["embedding"].to_numpy() if "embedding" in found else None,
    }
    predicted = Labels.of(found["predicted"]) if "predicted" in found else None
    if header.kind == "top":
        built = building.from_top(
            found["confidence"], predicted, classes=header.classes, skip_bad=skip_bad, extras=extras
        )
    else:
        scores = table.select(name for name in found if name.startswith(_prefix(header.kind))).to_numpy()
        built = building.from_scores(
            header.kind,
            scores,
            classes=header.classes,
            threshold=header.threshold,
            positive=header.positive,
            predicted=predicted,
            skip_bad=skip_bad,
            extras=extras,
        )
    spec = replace(built.spec, naming=header.naming, positive=header.positive, foreign=header.foreign)
    labels = Labels.of(found["label"])[np.delete(np.arange(len(table)), built.skipped)] if "label" in found else None
    return building.Built(spec, replace(built.columns, labels=labels), built.skipped)


def _prefix(kind: Kind) -> str:
    return "logit_" if kind == "logits" else "prob_"


def _score_names(spec: Spec) -> list[str]:
    return [_prefix(spec.kind) + name for name in spec.classes]


def _named(names: tuple[str, ...], codes: Any) -> "pl.Series":
    import polars as pl

    values = pl.Series([name or None for name in names], dtype=pl.String)
    integers = all(is_integer(name) for name in names if name)
    return (values.cast(pl.Int64) if integers else values).gather(np.asarray(codes))
