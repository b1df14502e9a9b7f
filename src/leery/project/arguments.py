"""A model's keys as a command line, for the command that its advice may end with."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from leery.config import HARM, READING
from leery.options import LABEL_FILES, flag_of
from leery.project.file import Model


def arguments_of(model: Model) -> Iterator[str]:
    """Those with which `leery sample` reads a model's files in the same way, and goes by the same rule."""
    yield from map(_nearby, (model.reference, model.log))
    for name in (*READING, *HARM):
        if (value := getattr(model.config, name)) is True:
            yield flag_of(name)
        elif value is not None and value is not False:
            yield from (word for each in _typed(name, value) for word in (flag_of(name), each))
    for each in _typed("labels", model.config.keywords("reference")["labels"] or []):
        yield from ("--labels", f"reference={each}")


def _typed(name: str, value: Any) -> list[str]:
    """What follows an option's flag, each time that it is given."""
    if name in LABEL_FILES:
        return list(map(_nearby, value if isinstance(value, list) else [value]))
    if name == "costs":
        return [json.dumps(value)]
    if isinstance(value, dict):
        pairs = [f"{key}={_joined(each)}" for key, each in value.items()]
        return pairs if name == "columns" else [",".join(pairs)]
    return [_joined(value)]


def _joined(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _nearby(location: Any) -> str:
    """From the working directory if the project lies in it, and otherwise from the project's."""
    base = Path(location.base)
    inside = base.relative_to(Path.cwd()) if Path.cwd() in base.parents else ""
    return str(replace(location, base=os.fspath(inside)))
