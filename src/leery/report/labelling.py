"""Writing a sample for its labellers: as a table, or as Label Studio's tasks with a labelling config."""

import json
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from leery.errors import InputError
from leery.options import TaskKind
from leery.readers import read_labels
from leery.report.tables import save_table
from leery.storage import replacing

_ADDRESS = r"(?i)^(https?://|s3://|gs://|azure-blob://|/data/)[^?#]*\.({})([?#]|$)"
_MEDIA = {"Image": "jpe?g|png|gif|bmp|webp|svg", "Audio": "wav|mp3|flac|m4a|ogg"}
_MOST_BUTTONS = 20  # more classes than this are picked from a list that can be searched


def check_sample_path(path: str | PathLike[str]) -> None:
    """Refuse a path that names no format, or that holds somebody's work. Commands call this before they start."""
    if Path(path).suffix.lower() not in (".csv", ".parquet", ".json"):
        raise InputError(f"cannot tell what to write to {path}; end it with .csv, .parquet, or .json for Label Studio")
    if holds_labels(path):
        raise InputError(f"{path} has labels in it; give it to --labels, and write the new rows to another file")


def holds_labels(path: str | PathLike[str]) -> bool:
    try:
        return Path(path).is_file() and any(read_labels(path).labels.to_list())
    except InputError:
        return False


def save_sample(
    todo: pl.DataFrame, path: str | PathLike[str], *, classes: Sequence[str] = (), task: TaskKind = "classification"
) -> Path | None:
    """Write what `sample` gave: as CSV or Parquet or, if the name ends in .json, as tasks for Label Studio.

    Those need the model's `task` and its `classes` or tags, and get a labelling config beside them, which ends in .xml.
    Its path is returned.
    """
    check_sample_path(path)
    if Path(path).suffix.lower() != ".json":
        save_table(todo, path)
        return None
    if not len(classes) and task != "regression":
        raise InputError("Label Studio needs the classes to choose from; give classes=reference.classes")
    data, config = _task_data(todo), Path(path).with_suffix(".xml")
    with replacing(config) as file:
        file.write(_config(data.drop("row_id", "period", "chance", strict=False), classes, task))
    with replacing(path) as file:
        file.write(json.dumps([{"data": row} for row in data.to_dicts()], ensure_ascii=False, indent=1).encode())
    return config


def _task_data(todo: pl.DataFrame) -> pl.DataFrame:
    """Label Studio has an `id` of its own, takes only words for names, and shows only text."""
    data = todo.drop("label").select(pl.all().cast(pl.String).fill_null(""))
    names = ["row_id" if name == "id" else re.sub(r"\W", "_", name, flags=re.ASCII) for name in data.columns]
    data.columns = [f"{name}_{at}" if name in names[:at] else name for at, name in enumerate(names)]
    return data


def _config(shown: pl.DataFrame, classes: Sequence[str], task: TaskKind) -> bytes:
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Text", name="row_id", value="$row_id")
    for column in shown:
        given = column.filter(column != "")
        media = (tag for tag, ends in _MEDIA.items() if len(given) and given.str.contains(_ADDRESS.format(ends)).all())
        ElementTree.SubElement(view, "Header", value=column.name, size="5")
        ElementTree.SubElement(view, next(media, "Text"), name=column.name, value=f"${column.name}")
    answer = {"name": "label", "toName": "row_id", "required": "true"}
    if task == "regression":
        ElementTree.SubElement(view, "Number", answer, step="any")
    else:
        answer["layout"] = "select" if len(classes) > _MOST_BUTTONS else "vertical"
        several, other = ({"choice": "multiple"}, "none") if task == "multilabel" else ({}, "new_class")
        choices = ElementTree.SubElement(view, "Choices", answer | several)
        for name in dict.fromkeys([*classes, other]):  # or a row of no known class would be skipped, and hide harm
            ElementTree.SubElement(choices, "Choice", value=str(name))
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode").encode() + b"\n"
