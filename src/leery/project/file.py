"""leery.toml: each model's sources and options. Its keys are the fields of `ModelConfig`, and a few more."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec

from leery.config import ModelConfig
from leery.errors import InputError, expanded, listing, located
from leery.locations import Location
from leery.options import LABEL_FILES, OF_LABELS, ROLES

MOST_BYTES, MOST_MODELS, MOST_DEPTH = 1_000_000, 1000, 10

OPTIONS = {each.name: each for each in fields(ModelConfig) if each.metadata}
_LABELS = (*LABEL_FILES, "reference_labels")
KEYS = ("reference", "log", "reference_labels", "guard", "notify", "silent_after_days", *OPTIONS)
"""Those of a model. At the top of the file, each is a default."""

_NAME = re.compile(r"\w([\w .-]{0,48}[\w-])?")  # 50 letters of four bytes each still make a file's name
_TAKEN = re.compile(r"index|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.I)  # the overview, and Windows' devices
_LONG_KEY = re.compile(r"""(\.[ \t]*+([\w-]++|"([^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){30}""")  # parsed in square time
_NOTIFY = re.compile(r"""^[ \t]*+(notify[ \t]*+=[ \t]*+(\[("[^"]*+"|'[^']*+'|#.*+|[\s,])*+\]|.*+))""", re.MULTILINE)
_TOO_DEEP = f"it has tables or lists more than {MOST_DEPTH} deep; no option needs that"


@dataclass(frozen=True, kw_only=True)
class Model:
    """One model of a project. Only the sidecar uses a `guard`, and it needs no `log`."""

    name: str
    reference: Location
    config: ModelConfig
    log: Location | None = None
    guard: Path | None = None
    silent_after_days: float | None = None

    @property
    def sources(self) -> list[Location]:
        """All that it reads."""
        labels = (self.config.keywords(name)[key] for name in ("reference", "log") for key in LABEL_FILES)
        return [each for given in (self.reference, self.log, *labels) for each in _as_list(given) if each]


@dataclass(frozen=True)
class Project:
    """A leery.toml. Its models are checked one by one, so that a mistake in one does not stop the others.

    Attributes:
        tables: each model's keys as the file spells them, with the defaults.
    """

    path: Path
    tables: dict[str, dict[str, Any]]

    @property
    def names(self) -> list[str]:
        return list(self.tables)

    @property
    def state(self) -> Path:
        return state_of(self.path)

    def notify(self, name: str) -> tuple[str, ...]:
        """Apprise URLs, with any ${NAME} left in."""
        return tuple(dict.fromkeys(_as_list(self.tables[name].get("notify", []))))

    def model(self, name: str, *, needs_log: bool = False) -> Model:
        with located(self.path.name):
            _check_known("model", [name], self.tables)
            _check_known("key", table := self.tables[name], KEYS)
            if needs_log and "log" not in table:
                raise InputError('the key log is missing; name the later predictions, such as "logs/"')
            if "reference" not in table:
                raise InputError('the key reference is missing; name labelled predictions, such as "test.parquet"')
            given = {key: self._value(key, value) for key, value in table.items() if key != "notify"}
            own = {key: given.pop(key) for key in ("reference", "log", "guard", "silent_after_days") if key in given}
            sets = {"reference": {"labels": given.pop("reference_labels")}} if "reference_labels" in given else {}
            return Model(name=name, config=ModelConfig(**given, sets=sets), **own)

    def _value(self, key: str, value: Any) -> Any:
        with located(key):
            if key in _LABELS and isinstance(value, list):
                return [self._location(each) for each in value] or None
            if key in (*_LABELS, "reference", "log"):
                return self._location(value)
            if key == "guard":
                return self.path.parent / self._location(value).address
            if key == "silent_after_days":
                with suppress(msgspec.ValidationError):
                    if (days := msgspec.convert(_filled(value), float, strict=False)) > 0:
                        return days
                raise InputError("give a number of days above 0, or inf for a log that may rest for ever")
            if key == "columns" and isinstance(value, dict):
                _check_known("role", value, (*ROLES, *OF_LABELS))
            filled = _filled(value)
        option = OPTIONS[key].metadata
        try:
            checked = option["check"](key, filled) if option["check"] else filled
            return msgspec.convert(checked, OPTIONS[key].type, strict=False)  # a variable gives a number as text
        except (TypeError, msgspec.ValidationError):
            raise InputError(f"{key} cannot be {value!r:.60}. {option['help']}") from None

    def _location(self, value: Any) -> Location:
        if not isinstance(value, str | dict) or (found := Location.of(value, base=self.path.parent)) is None:
            raise InputError('give a path or a URI in quotes, or { uri = "...", query = "..." }')
        return found


def load_project(path: str | os.PathLike[str] = "leery.toml") -> Project:
    """Read the file. It is refused only for a mistake that lies outside its models, or in their names or `notify`."""
    with located(path):
        defaults = _parsed(Path(path))
        _check_known("key", defaults, ("models", *KEYS))
        models = defaults.pop("models", None)
        if not (isinstance(models, dict) and models and all(isinstance(each, dict) for each in models.values())):
            raise InputError("each model needs a table of its own, as [models.NAME], with a reference and a log")
        _check_names(models)
        merged = {name: defaults | own for name, own in models.items()}
        tables = {name: {key: value for key, value in table.items() if value != ""} for name, table in merged.items()}
        if not all(isinstance(url, str) for table in tables.values() for url in _as_list(table.get("notify", []))):
            raise InputError('notify takes Apprise URLs in quotes, such as ["${SLACK_URL}"]')
    return Project(Path(path).absolute(), tables)


def notify_in(path: Path) -> tuple[str, ...]:
    """The URLs of a file that was refused, as far as each `notify` can be read by itself."""
    urls = []
    with suppress(OSError), path.open("rb") as file:
        for statement, *_ in _NOTIFY.findall(file.read(MOST_BYTES).decode("utf-8-sig", errors="replace")):
            with suppress(ValueError, RecursionError):
                urls += [] if _LONG_KEY.search(statement) else _as_list(tomllib.loads(f"{statement}\n")["notify"])
    return tuple(dict.fromkeys(url for url in urls if isinstance(url, str) and url))


def state_of(path: Path) -> Path:
    """The folder, beside a leery.toml, for all that is kept from one run to the next."""
    return path.absolute().with_name(f"{path.stem}-state")


def is_name(name: str) -> bool:
    """Whether a model may be called so. It becomes a file's name, and a part of a route."""
    return bool(_NAME.fullmatch(name)) and not _TAKEN.fullmatch(name)


def _parsed(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}; `leery init` writes a leery.toml") from None
    if len(data) > MOST_BYTES:
        raise InputError(f"it has more than {MOST_BYTES:,} bytes, so it is no leery.toml")
    try:
        text = data.decode("utf-8-sig")
        if _LONG_KEY.search(text) or _depth(table := tomllib.loads(text)) > MOST_DEPTH:
            raise RecursionError
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as that") from None
    except ValueError as error:
        raise InputError(f"it is not TOML: {error}. Text goes in quotes, and Windows paths in 'single' ones") from None
    return table


def _depth(value: Any) -> int:
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inside is None else 1 + max(map(_depth, inside), default=0)


def _check_known(what: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            (nearest,) = get_close_matches(name[:60].lower(), known, n=1, cutoff=0)
            raise InputError(f"there is no {what} {listing([name])}; the nearest is {nearest!r}")


def _check_names(names: Collection[str]) -> None:
    if len(names) > MOST_MODELS:
        raise InputError(f"it has {len(names):,} models; split it into files of at most {MOST_MODELS:,}")
    seen: dict[str, str] = {}
    for name in names:
        if not is_name(name):
            raise InputError(
                f"a model cannot be named {listing([name])}; use up to 50 letters and digits, with _, -, . or spaces "
                "between them, and neither 'index' nor the name of a device"
            )
        if (other := seen.setdefault(unicodedata.normalize("NFKD", name).casefold(), name)) != name:
            raise InputError(f"the models {listing([other, name])} would share their files on some systems; rename one")


def _filled(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _filled(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled(each) for each in value]
    return expanded(value) if isinstance(value, str) else value


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
