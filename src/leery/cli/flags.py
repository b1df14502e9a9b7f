"""A command's flags, made from the options of `ModelConfig` that it names."""

import inspect
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from leery.cli.common import protect
from leery.config import READING, ModelConfig
from leery.errors import InputError
from leery.locations import Location
from leery.options import flag_of

_WINDOWS_PATH = re.compile(r"[A-Za-z]:\\|[A-Z]:/")
_JSON = ("[[", "{")
_REPEATED = list[str] | None
# Where a flag is typed otherwise than its keyword: what it takes, and what its help adds.
_TYPED: dict[str, tuple[Any, str]] = {
    "columns": (_REPEATED, ""),
    "classes": (str | None, "Or a file with one a line."),
    "threshold": (str | None, "For those, write TAG=P,..."),
    "positive": (str | None, ""),
    "labels": (_REPEATED, "A file, a folder or 'URI?query=SQL'."),
    "nonrandom_labels": (_REPEATED, ""),
    "label_map": (_REPEATED, "For the shifted sets, or for NAME. Or a JSON file."),
    "foreign": (_REPEATED, ""),
    "costs": (str | None, "For a matrix, write TRUE:PREDICTED=COST,... or give JSON, or a file of it."),
    "since": (str | None, ""),
    "until": (str | None, ""),
    "every": (str | None, ""),
    "by": (_REPEATED, "Repeatable."),
    "ignore": (_REPEATED, "Repeatable."),
    "signals": (str | None, ""),
    "false_alarm_every": (float, ""),
}


def with_config(*names: str, labels_of: str = "reference") -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command flags for these options and for reading. It receives them as its keyword `config`.

    A `--labels` without a NAME is for the set `labels_of`. A `reference` and a `log` may be leery.toml and a model.
    """
    flags = [_parameter(name) for name in (*names, *READING)]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**arguments: Any) -> None:
            config = _parsed({flag.name: arguments.pop(flag.name) for flag in flags}, labels_of)
            if arguments.get("log") and str(arguments["reference"]).endswith(".toml"):
                protect([arguments["reference"]], *(each for each in arguments.values() if isinstance(each, Path)))
                arguments["reference"], arguments["log"], config = _model(
                    arguments["reference"], arguments["log"], config
                )
            command(**arguments, config=config)

        own = [each for each in inspect.signature(command).parameters.values() if each.name != "config"]
        vars(run)["__signature__"] = inspect.Signature(own + flags)
        run.__annotations__ = {each.name: each.annotation for each in own + flags}
        return run

    return decorate


def _model(file: str, name: str, flags: ModelConfig) -> tuple[Location, Location | None, ModelConfig]:
    """The reference, log and options of one model of a leery.toml. A flag takes the place of its key."""
    from leery.project.file import load_project

    model = load_project(file).model(name, needs_log=True)
    given = {key: value for key, value in vars(flags).items() if value != getattr(ModelConfig, key, None)}
    given["sets"] = {**model.config.sets, **flags.sets}
    return model.reference, model.log, replace(model.config, **given)


def as_typed(context: typer.Context, *more: str) -> Iterator[str]:
    """The two arguments, the reading flags that were given, and any `more`, for a command that goes on from this."""
    yield from filter(None, map(context.params.get, ("reference", "log")))
    for name in (*READING, *more):
        given = context.params[name]
        if given is True:
            yield flag_of(name)
        elif given is not None and given is not False:
            for value in given if isinstance(given, list | tuple) else [given]:
                yield from (flag_of(name), str(value))


def _parameter(name: str) -> inspect.Parameter:
    field = ModelConfig.__dataclass_fields__[name]
    kind, more = _TYPED.get(name, (field.type, ""))
    flag = typer.Option(
        flag_of(name),
        metavar=field.metadata["metavar"],
        help=f"{field.metadata['help']} {more}".strip(),
        rich_help_panel="Reading predictions" if name in READING else None,
    )
    default = None if kind is _REPEATED else field.default
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, flag])


def _parsed(typed: dict[str, Any], labels_of: str) -> ModelConfig:
    sets: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for name, paths in _label_files(typed.pop("labels") or [], labels_of).items():
        sets[name]["labels"] = _one_or_more(paths)
    nonrandom = _label_files(typed["nonrandom_labels"] or [], "")
    unnamed = nonrandom.pop("", [])  # complaints are about traffic, so these are for every set but the reference
    typed["nonrandom_labels"] = _one_or_more(unnamed) if unnamed else None
    for name, paths in nonrandom.items():
        sets[name]["nonrandom_labels"] = _one_or_more(paths if name == "reference" else unnamed + paths)
    maps = _label_maps(typed["label_map"] or [])
    typed["label_map"] = maps.pop("", None)
    for name, renames in maps.items():
        sets[name]["label_map"] = renames
    for name in typed.pop("foreign") or []:
        sets[name]["foreign"] = True
    typed["columns"] = _pairs(typed["columns"] or [], "--column", "ROLE=COLUMN") or None
    if (classes := typed["classes"]) is not None:
        typed["classes"] = classes.split(",") if "," in classes else _text(classes, "--classes").strip().splitlines()
    if (threshold := typed["threshold"]) is not None:
        typed["threshold"] = _thresholds(threshold)
    if (signals := typed.get("signals")) is not None:
        typed["signals"] = [name.strip() for name in signals.split(",")]
    if (costs := typed.get("costs")) is not None:
        typed["costs"] = _costs(costs)
    return ModelConfig(**typed, sets=dict(sets))


def _thresholds(text: str) -> float | list[float] | dict[str, float]:
    try:
        if "," in text and "=" not in text:
            return list(map(float, text.split(",")))
        each = _pairs(text.split(","), "--threshold", "TAG=P,...") if "=" in text else {}
        return {tag: float(value) for tag, value in each.items()} or float(text)
    except ValueError:
        raise InputError(f"--threshold has {text!r}; give a probability such as 0.3, or oil=0.3,gold=0.6") from None


def _costs(text: str) -> Any:
    if text.startswith(_JSON) or _is_file(text):
        return _json_in(text, "--cost", dict | list, '{"cat": {"dog": 5}}')
    costs = _pairs(text.split(","), "--cost", "fn=50,fp=1, or TRUE:PREDICTED=COST")
    if not all(":" in key for key in costs):
        return costs
    matrix: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for key, cost in costs.items():
        truth, _, predicted = key.partition(":")
        matrix[truth][predicted] = cost
    return dict(matrix)


def _label_files(texts: list[str], unnamed: str) -> dict[str, list[str]]:
    files = defaultdict(list)
    for text in texts:
        name, equals, path = text.partition("=")
        named = equals and not (re.search(r"[/\\$]", name) or os.path.exists(text))  # noqa: PTH110 (as in labels/day=1)
        files[name if named else unnamed].append(path if named else text)
    return files


def _one_or_more(paths: list[str]) -> str | list[Location | None]:
    return list(map(Location.of, paths)) if paths[1:] else paths[0]


def _label_maps(texts: list[str]) -> dict[str, dict[str, Any]]:
    """The map for each named set, and under "" the one without a name."""
    maps: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for text in texts:
        named = ":" in text.partition("=")[0] and not (_WINDOWS_PATH.match(text) or _is_file(text))
        name, renames = text.split(":", 1) if named else ("", text)
        listed = "=" in renames and not _is_file(renames)
        if listed:
            maps[name] |= _pairs(renames.split(","), "--label-map", "OLD=NEW")
        else:
            maps[name] |= _json_in(renames, "--label-map", dict, '{"tabby": "cat"}')
    return maps


def _is_file(text: str) -> bool:
    return os.path.isfile(text)  # noqa: PTH113 (pathlib raises for a long list of renames)


def _text(path: str, flag: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except (OSError, ValueError):
        raise InputError(f"{flag} has {path!r}, which is neither a list nor a UTF-8 file; see --help") from None


def _json_in(path: str, flag: str, kind: Any, example: str) -> Any:
    text = path if path.startswith(_JSON) else _text(path, flag)
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(text), kind):
            return found
    raise InputError(f"{path} is no JSON object; write it like {example}")


def _pairs(texts: list[str], flag: str, form: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not (equals and (key or flag == "--label-map")):  # which can say what an empty label means
            raise InputError(f"{flag} has {text!r}; write {form}")
        if key in pairs:
            raise InputError(f"{flag} gives {key!r} twice; give it once")
        pairs[key] = value
    return pairs
