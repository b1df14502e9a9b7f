"""A first leery.toml, for one model."""

import json
import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from leery.config import ModelConfig
from leery.errors import InputError, hidden
from leery.inputs import open_reference
from leery.locations import Location
from leery.predictions import Predictions
from leery.project.file import OPTIONS, Project, is_name
from leery.readers.schema.tasks import OtherTask
from leery.trending import Trend, trend

_HEAD = """\
# `leery run -o pages` judges every model here. Paths start from this file, and ${NAME} comes from the environment.
# A model's keys are the keywords of leery.read and leery.trend. One that is set up here is the default for all.

# notify = ["${SLACK_URL}"]  # Apprise URLs, which hear when harm starts and ends
"""
_KEYS = {
    "reference": ("reference.parquet", "labelled predictions from when the model was well"),
    "log": ("log.parquet", "later ones: a file, pattern, folder, Delta table, s3:// or a query"),
    "labels": ("labels.parquet", 'by id, or { uri = "sqlite:///labels.db", query = "select ..." }'),
    "every": ("1d", "a period: a span such as 1h, 1d or 1w, so many rows, or a column"),
    "by": (["country"], "judge each value of these columns apart"),
    "metric": ("f1", "judge by this alone, and with margin = X, call a fall of X harm"),
}
_LONG_LINE = 60  # letters, after which a comment would not be seen
_MOST_SEGMENTS = 20  # values of a column that is worth suggesting for `by`


def first_text(path: Path, sources: tuple[str, str] | None, config: ModelConfig) -> str:
    """For a file at `path`. A reference and a log are judged as the file spells them, so that it is known to run."""
    examples: dict[str, Any] = {key: example for key, (example, _) in _KEYS.items()}
    reference, log = sources or (examples["reference"], examples["log"])
    name = folder if is_name(folder := Path(reference).resolve().parent.name) else "model"
    table = {"reference": _source(reference), "log": _source(log), **_keys_of(config)}
    if sources:
        try:
            rows, found = _judged(Project(path.absolute(), {name: table}))
        except OtherTask as error:
            table.setdefault("task", error.task)
            rows, found = _judged(Project(path.absolute(), {name: table}))
        table["every"], examples["metric"] = found.every, found.metric
        words = pl.DataFrame(rows.features).select(pl.selectors.string(include_categorical=True))
        if few := [each.name for each in words if 1 < each.n_unique() <= _MOST_SEGMENTS]:
            examples["by"] = few[:2]
    lines = [f"[models.{_key(name)}]"]
    for key in dict.fromkeys([*_KEYS, *table]):
        line = f"{key} = {_toml(table[key])}" if key in table else f"# {key} = {_toml(examples[key])}"
        lines.append(f"{line:<36}  # {_KEYS[key][1]}" if key in _KEYS and len(line) < _LONG_LINE else line)
    return "\n".join([_HEAD, *lines, ""])


def _judged(project: Project) -> tuple[Predictions, Trend]:
    model = project.model(*project.names)
    wanted = {"features": True, "embeddings": True, "labelled": True}
    reference = open_reference(model.reference, model.config, beside={"log": model.log}, **wanted)
    return reference, trend(reference, model.log, config=model.config)


def _keys_of(config: ModelConfig) -> dict[str, Any]:
    """The options that were given, as the file has them."""
    config.check_names(["log"])
    keys = {name: value for name, option in OPTIONS.items() if (value := getattr(config, name)) != option.default}
    for name, own in config.sets.items():
        keys |= {key if name == "log" else f"{name}_{key}": value for key, value in own.items()}
    return {key: _source(value) if key.endswith("labels") else value for key, value in keys.items()}


def _source(given: Any) -> Any:
    if (location := Location.of(given)) is None:
        return list(map(_source, given))
    if hidden(location.uri) != location.uri:
        raise InputError(
            f"{location} has a secret, which the file would keep; give ${{NAME}} for it, in 'single quotes'"
        )
    return location.uri if location.query is None else {"uri": location.uri, "query": location.query}


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _toml(name)


def _toml(value: Any) -> str:
    """
    >>> print(_toml({"label": "is fraud", "labels:id": [1, 0.5, True]}))
    { label = "is fraud", "labels:id" = [1, 0.5, true] }
    """
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_key(key)} = {_toml(each)}' for key, each in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return value.isoformat() if isinstance(value, date) else json.dumps(value, ensure_ascii=False)
