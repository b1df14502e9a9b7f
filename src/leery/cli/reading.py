"""The flags that say how to read predictions, declared once for every command."""

import inspect
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from leery.errors import InputError, listing

if TYPE_CHECKING:
    from leery.predictions import Predictions, Sweep
    from leery.readers import Reader, Schema

Features = bool | Sequence[str]
_WINDOWS_PATH = re.compile(r"[A-Za-z]:\\|[A-Z]:/")


def _flag(name: str, metavar: str | None, explanation: str) -> Any:
    return typer.Option(name, metavar=metavar, help=explanation, rich_help_panel="Reading predictions")


@dataclass(frozen=True)
class Reading:
    """The reading flags as they were typed, and the way to read each of a command's files with them.

    Flags about the model (columns, classes, outputs) hold for every file. Flags about labels are
    per file: NAME is `reference`, the name of a shifted set or sweep, or `target`. A label map without
    a NAME is for the shifted sets: it touches the reference and sweeps only if they have labels that are
    no class, or if the command reads nothing else.
    """

    column: Annotated[
        list[str] | None,
        _flag(
            "--column",
            "ROLE=COLUMN",
            "The column or nested.path of scores, confidence, predicted, label, id, time, level or embedding.",
        ),
    ] = None
    classes: Annotated[
        str | None, _flag("--classes", "A,B,...", "The classes in column order, or a file with one a line.")
    ] = None
    outputs: Annotated[
        Literal["logits", "probs", "logprobs"] | None,
        _flag("--outputs", None, "What the scores are, where the file leaves it open."),
    ] = None
    threshold: Annotated[
        float | None, _flag("--threshold", "P", "A binary model decides on its positive class from here up.")
    ] = None
    positive: Annotated[str | None, _flag("--positive", "CLASS", "A binary model's positive class.")] = None
    labels: Annotated[
        list[str] | None,
        _flag("--labels", "[NAME=]PATH", "A file or folder of labels, joined by id or else taken in order."),
    ] = None
    label_map: Annotated[
        list[str] | None,
        _flag("--label-map", "[NAME:]OLD=NEW,...", "Rename the shifted sets' labels, or NAME's. Or a JSON file."),
    ] = None
    foreign: Annotated[
        list[str] | None, _flag("--foreign", "NAME", "No row of this shifted set belongs to any class.")
    ] = None
    time_format: Annotated[
        str | None, _flag("--time-format", "FORMAT", "How times are written, such as '%d/%m/%Y %H:%M'.")
    ] = None
    skip_bad: Annotated[bool, _flag("--skip-bad", None, "Skip and count malformed rows instead of stopping.")] = False

    def reference(
        self,
        source: Any,
        *,
        beside: Iterable[str] = (),
        features: Features = False,
        embeddings: bool = False,
        labelled: bool = False,
    ) -> "Predictions":
        """Read the reference. `beside` names the command's other sets, so that a misspelt NAME is refused.

        If it must be `labelled` and is not, the refusal lists the columns that may hold its labels.
        """
        from leery.readers import MissingColumn, read, read_labelled

        others = list(beside)
        self.check_names(others)
        options = self._asking("reference", features, embeddings)

        def read_with(**changes: Any) -> "Predictions":
            try:
                return (read_labelled if labelled else read)(source, **options | changes)
            except MissingColumn as error:
                if error.role != "id" or options["labels"] or options["columns"]["id"] is None:
                    raise
            options["columns"]["id"] = None  # ids are for joining labels, so a log may have them alone
            return read_with(**changes)

        if others and None in self._label_maps():
            rows = read_with(**self.own_map("reference"))
            if not _has_strangers(rows):
                return rows
        return read_with()

    def shifted(
        self, name: str, source: Any, *, like: "Predictions", features: Features = False, embeddings: bool = False
    ) -> "Predictions":
        """Read a shifted set or a target, bound to the reference's classes."""
        from leery.readers import read

        return read(source, like=like, **self._asking(name, features, embeddings))

    def sweep(self, name: str, source: Any, *, like: "Predictions", embeddings: bool = False) -> "Sweep":
        from leery.readers import read_sweep

        options = self._asking(name, False, embeddings)
        if None in self._label_maps():
            sweep = read_sweep(source, like=like, **options | self.own_map(name))
            if not any(map(_has_strangers, sweep.predictions)):
                return sweep
        return read_sweep(source, like=like, **options)

    def pieces(
        self,
        source: Any,
        *,
        like: "Predictions",
        name: str = "stream",
        features: Features = False,
        embeddings: bool = False,
        live: bool = True,
    ) -> Iterator["Predictions"]:
        """Read a long set piece by piece, each with its labels. Unless it is `live`, it is known to be finished."""
        return self.reader(name, like=like, features=features, embeddings=embeddings).pieces(source, live=live)

    def reader(
        self,
        name: str,
        *,
        like: "Predictions",
        schema: "Schema | None" = None,
        features: Features = False,
        embeddings: bool = False,
    ) -> "Reader":
        from leery.readers import Reader

        return Reader(like=like, schema=schema, **self._asking(name, features, embeddings))

    def spare_columns(self, name: str, source: Any, *, like: "Predictions | None" = None) -> list[str]:
        """The columns that could be a set's features."""
        from leery.readers import spare_columns

        return spare_columns(source, like=like, **self._asking(name, False, False))

    def labels_for(self, name: str) -> "Reading":
        """The same flags, with a bare --labels meaning this set's."""
        return replace(self, labels=[text if _names_a_set(text) else f"{name}={text}" for text in self.labels or []])

    def _asking(self, name: str, features: Features, embeddings: bool) -> dict[str, Any]:
        """`options`, for a command that has no use for what it does not ask for."""
        options = self.options(name)
        columns = ({} if embeddings else {"embedding": None}) | (options["columns"] or {})
        return options | {"columns": columns, "features": features}

    def options(self, name: str) -> dict[str, Any]:
        """The keywords of `leery.read` for the set called `name`."""
        maps = self._label_maps()
        return {
            "columns": _pairs(self.column or [], "--column", "ROLE=COLUMN") or None,
            "classes": self._classes(),
            "outputs": self.outputs,
            "threshold": self.threshold,
            "positive": self.positive,
            "labels": self._label_files().get(name),
            "features": False,
            "label_map": maps.get(None, {}) | maps.get(name, {}) or None,
            "foreign": name in (self.foreign or []),
            "time_format": self.time_format,
            "skip_bad": self.skip_bad,
        }

    def _label_files(self) -> dict[str, str | list[Path]]:
        """Each set's file of labels, or its several files."""
        files: dict[str, list[str]] = {}
        for text in self.labels_for("reference").labels or []:
            name, _, path = text.partition("=")
            files.setdefault(name, []).append(path)
        return {name: list(map(Path, paths)) if paths[1:] else paths[0] for name, paths in files.items()}

    def _classes(self) -> list[str] | None:
        if self.classes is None:
            return None
        return self.classes.split(",") if "," in self.classes else _text(self.classes, "--classes").strip().splitlines()

    def own_map(self, name: str) -> dict[str, Any]:
        """The keyword for the label map that names this set, without the one that names none."""
        return {"label_map": self._label_maps().get(name)}

    def _label_maps(self) -> dict[str | None, dict[str, Any]]:
        """The map for each named set, and under None the one without a name."""
        maps: dict[str | None, dict[str, Any]] = {}
        for text in self.label_map or []:
            named = ":" in text.partition("=")[0] and not (_WINDOWS_PATH.match(text) or _is_file(text))
            name, renames = text.split(":", 1) if named else (None, text)
            listed = "=" in renames and not _is_file(renames)
            more = _pairs(renames.split(","), "--label-map", "OLD=NEW") if listed else _map_in(renames)
            maps.setdefault(name, {}).update(more)
        return maps

    def check_names(self, others: list[str]) -> None:
        """Refuse a flag that names a set other than the reference and these."""
        everything = ["reference", *others]
        for flag, given, known in (
            ("--labels", self._label_files(), everything),
            ("--label-map", self._label_maps(), everything),
            ("--foreign", self.foreign or [], others),
        ):
            if unknown := [name for name in given if name is not None and name not in known]:
                remedy = f"choose from {listing(known)}" if known else "leave it out"
                raise InputError(f"{flag} names the set {listing(unknown)}, which it cannot apply to; {remedy}")


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading flags. It receives them as its keyword `reading`, a `Reading`."""
    own = inspect.signature(command).parameters
    flags = inspect.signature(Reading).parameters

    @wraps(command)
    def run(**arguments: Any) -> None:
        reading = Reading(**{name: arguments.pop(name) for name in flags})
        command(**arguments, reading=reading)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own.values(), *flags.values())]
    parameters = [each for each in parameters if each.name != "reading"]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _names_a_set(text: str) -> bool:
    """Whether it is NAME=PATH, and not a path such as labels/day=1."""
    name, equals, _ = text.partition("=")
    return bool(equals) and not ("/" in name or "\\" in name or os.path.exists(text))  # noqa: PTH110


def _is_file(text: str) -> bool:
    return os.path.isfile(text)  # noqa: PTH113 (pathlib raises for a long list of renames)


def _has_strangers(rows: "Predictions") -> bool:
    return bool((rows.labelled & (rows.label_index < 0)).any())


def _text(path: str, flag: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except (OSError, ValueError):
        raise InputError(f"{flag} has {path!r}, which is neither a list nor a UTF-8 file; see --help") from None


def _map_in(path: str) -> dict[str, Any]:
    text = _text(path, "--label-map")
    with suppress(ValueError, RecursionError):
        if isinstance(renames := json.loads(text), dict):
            return renames
    raise InputError(f'{path} is no JSON object; write it like {{"tabby": "cat"}}')


def _pairs(texts: list[str], flag: str, form: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise InputError(f"{flag} has {text!r}; write {form}")
        if key in pairs:
            raise InputError(f"{flag} gives {key!r} twice; give it once")
        pairs[key] = value
    return pairs
