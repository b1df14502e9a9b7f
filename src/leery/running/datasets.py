"""The inputs and labels that a model is run on: a table, a folder of images per class, or NumPy arrays."""

import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import polars as pl

from leery.errors import InputError, listing, located
from leery.readers import features, read_table
from leery.readers.formats.stream import LIVE
from leery.readers.sources import tables
from leery.running.datasets_images import image_files, images_in

_LABELS = ("label", "labels", "target", "y", "y_true", "y_test", "class", "category", "sentiment")
_LABEL_NAMES = ("label_text", "label_name")
_BOOKKEEPING = ("", "id", "idx", "index", "unnamed: 0", "__index_level_0__")
_USUAL_INPUTS = (
    ("premise", "hypothesis"),
    ("sentence1", "sentence2"),
    ("question1", "question2"),
    ("question", "sentence"),
    ("text", "text_pair"),
    ("text",),
    ("sentence",),
    ("image",),
    ("img",),
    ("images",),
    ("inputs",),
    ("x",),
    ("x_test",),
)


@dataclass(frozen=True)
class Dataset:
    """What a model is run on.

    Attributes:
        columns: the columns that the inputs came from, in order.
        label_names: each row's label in words, where the file has those beside numbers.
    """

    inputs: Any
    labels: Any
    columns: tuple[str, ...] = ()
    label_names: list[str | None] | None = None


def read_dataset(
    source: str | PathLike[str],
    *,
    inputs: Sequence[str] = (),
    label: str | None = None,
    like: Dataset | None = None,
    as_frame: bool = False,
) -> Dataset:
    """Open a data set. `inputs` and `label` name its columns or arrays, where they are not obvious.

    With `like`, the same columns are taken in the same order, if they are there. With `as_frame`,
    a table's inputs keep their names.
    """
    path = Path(source)
    images = images_in(path) if path.is_dir() else []
    table = None if images or path.suffix.lower() in (".npy", ".npz") else read_table(source)
    with located(source):
        if table is not None:
            dataset = _from_table(table, path, inputs, label, like, as_frame)
        else:
            dataset = _from_folder(path, images) if images else _from_arrays(path, inputs, label, like)
    origin = f" from {listing(dataset.columns)}" if dataset.columns else ""
    labelled = "without" if dataset.labels is None else "with"
    logging.getLogger("leery").info(f"{source}: {len(dataset.inputs):,} inputs{origin}, {labelled} labels")
    return dataset


def _from_folder(folder: Path, images: list[Path]) -> Dataset:
    """An image's label is the name of the top folder that it is in."""
    paths = [image.relative_to(folder) for image in images]
    labels = [path.parts[0] if path.parts[1:] else None for path in paths]
    return Dataset(image_files(images, list(map(str, paths))), labels if any(labels) else None)


def _from_arrays(path: Path, inputs: Sequence[str], label: str | None, like: Dataset | None) -> Dataset:
    try:
        arrays = np.load(path, allow_pickle=False)
        if isinstance(arrays, np.ndarray):
            return Dataset(arrays, None)
        with arrays:
            label = _label_column(arrays.files, label, like)
            others = [name for name in arrays.files if name != label]
            same = [name for name in others if like and name in like.columns]
            chosen = _found(inputs, arrays.files) or same or _usual(others) or others
            if len(chosen) != 1:
                raise InputError(f"cannot tell which of its arrays ({listing(others)}) to use; name one with --input")
            return Dataset(np.atleast_1d(arrays[chosen[0]]), None if label is None else arrays[label], tuple(chosen))
    except InputError:
        raise
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise InputError(f"cannot be read ({error}); save plain arrays, not objects, with numpy.savez") from error


def _from_table(
    table: pl.DataFrame, path: Path, inputs: Sequence[str], label: str | None, like: Dataset | None, as_frame: bool
) -> Dataset:
    if table.is_empty():
        raise InputError("there are no rows")
    label = _label_column(table.columns, label, like)
    if like and not inputs:
        numeric = isinstance(like.inputs, np.ndarray) and len(like.columns) > 1  # meaningless in another order
        inputs = like.columns if numeric or set(like.columns) <= set(table.columns) else ()
    columns = _found(inputs, table.columns) or _input_columns(table, label)
    labels = None if label is None else table[label].to_list()
    chosen = pl.DataFrame([table[name] for name in columns])
    rows = _frame(chosen, path).rename(dict(zip(columns, inputs, strict=False))) if as_frame else _inputs(chosen)
    return Dataset(rows, labels, tuple(columns), _label_names(table, path, label))


def _plain(name: str) -> str:
    return name.strip().casefold()


def _as_stored(name: str) -> str:
    """LightGBM and ONNX keep a column called `net income` as `net_income`."""
    return re.sub(r"\W", "_", _plain(name))


def _found(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """The wanted names as the file spells them."""
    spelling = {form(name): name for form in (_as_stored, _plain) for name in names}
    if missing := [name for name in wanted if _plain(name) not in spelling]:
        raise InputError(f"there is no {listing(missing)}; choose from {listing(names, most=20)}")
    return [name if name in names else spelling[_plain(name)] for name in wanted]


def _label_column(names: Sequence[str], given: str | None, like: Dataset | None) -> str | None:
    present = set(map(_plain, names))
    if like and given and _plain(given) not in present:  # a shifted set may call it otherwise, or have none
        given = None
    wanted = given or next((name for name in (*_LABELS, *_LABEL_NAMES) if name in present), None)
    return None if wanted is None else _found([wanted], names)[0]


def _usual(names: Sequence[str]) -> list[str]:
    present = set(map(_plain, names))
    return _found(next((usual for usual in _USUAL_INPUTS if present.issuperset(usual)), ()), names)


def _input_columns(table: pl.DataFrame, label: str | None) -> list[str]:
    others = [name for name in table.columns if name != label and _plain(name) not in (*_BOOKKEEPING, *_LABEL_NAMES)]
    words = [name for name in others if _numbers(table[name]) is None]
    images = [name for name in words if _image_bytes(table[name]) is not None]
    if len(images) == 1:
        return images
    if usual := _usual(words):
        return usual
    if others and (not words or len(words) == len(others) <= 2):
        return others
    raise InputError(
        f"cannot tell which columns the model takes, of {listing(table.columns, most=20)}; "
        "name them with --input, and the labels with --column label=NAME"
    )


def _inputs(table: pl.DataFrame) -> Any:
    """Images, an array of numbers, texts or pairs of them; or for a mixture, the frame."""
    first = table.to_series()
    if table.width == 1 and (encoded := _image_bytes(first)) is not None:
        return image_files(
            encoded.fill_null(b"").to_list(), [f"row {row} of {first.name!r}" for row in range(len(first))]
        )
    if table.width == 1 and first.dtype in (pl.List, pl.Array):
        return first.to_list()
    table = _typed(table)
    if set(table.dtypes) == {pl.Float64}:
        return table.to_numpy(order="c")
    if table.width > 2 or any(dtype.is_nested() or dtype == pl.Float64 for dtype in table.dtypes):
        return table
    texts = table.cast(pl.String).fill_null("")
    return texts.rows() if table.width == 2 else texts.to_series().to_list()


def _frame(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """With numbers and truth values as floats. Text stays text in a file that has types, and 007 does anywhere."""
    typed = next(tables(path, LIVE)).typed
    kinds = {column.name: features.type_of(column, typed=typed) for column in table.select(pl.col(pl.String))}
    truths = [features.as_type(table[name], kind).alias(name) for name, kind in kinds.items() if kind == "boolean"]
    text = [name for name, kind in kinds.items() if kind == "text"]
    return table.with_columns(_typed(table.with_columns(truths).drop(text)).get_columns())


def _typed(table: pl.DataFrame) -> pl.DataFrame:
    """With every column that holds numbers as floats."""
    numbers = [found for column in table if (found := _numbers(column)) is not None]
    for column in numbers:
        _refuse_thousands(table[column.name].cast(pl.String))
    return table.with_columns(numbers)


def _numbers(column: pl.Series) -> pl.Series | None:
    """The column as floats, unless it holds something else."""
    read = features.as_type(column, "number").alias(column.name) if column.dtype == pl.String else column
    holds_numbers = (read.dtype.is_numeric() or read.dtype == pl.Boolean) and read.null_count() < len(read)
    return read.cast(pl.Float64) if holds_numbers else None


def _refuse_thousands(column: pl.Series) -> None:
    """A decimal comma is one only if some cell could not be a thousands separator's work."""
    commas = column.filter(column.str.contains(",", literal=True))
    if len(commas) and commas.str.contains(r"^\s*[-+]?[1-9]\d{0,2},\d{3}\s*$").all():
        raise InputError(
            f"column {column.name!r} has {commas[0]!r}, whose comma could mark decimals or thousands; "
            "save it with decimal points and no separators"
        )


def _image_bytes(column: pl.Series) -> pl.Series | None:
    """A binary column, or the one inside a Hugging Face image column."""
    if column.dtype == pl.Struct and "bytes" in column.struct.fields:
        column = column.struct.field("bytes").alias(column.name)
    return column if column.dtype == pl.Binary else None


def _label_names(table: pl.DataFrame, path: Path, label: str | None) -> list[str | None] | None:
    """From a column of names, or from what Hugging Face notes in a Parquet file."""
    if label is None or _numbers(table[label]) is None:
        return None
    if named := [name for name in table.columns if _plain(name) in _LABEL_NAMES and _plain(label) == "label"]:
        return table[named[0]].cast(pl.String).to_list()
    shard = next(iter(sorted(path.glob("*.parquet"))), path) if path.is_dir() else path
    if shard.suffix != ".parquet" or not shard.is_file():
        return None
    notes = json.loads(pl.read_parquet_metadata(shard).get("huggingface", "{}"))
    names = dict(enumerate(notes.get("info", {}).get("features", {}).get(label, {}).get("names", [])))
    return [names.get(number) for number in table[label].to_list()] if names else None
