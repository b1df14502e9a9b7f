"""How an option is declared, and the options that say how to read predictions.

An option is a field of a frozen dataclass, with its default, its check and its help. Python keywords and flags are made
from those fields. `leery --help` loads this module, so it imports nothing heavy.
"""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from functools import wraps
from typing import Any, Literal, TypeAlias, TypeVar, get_args

from leery.errors import InputError, listing

Result = TypeVar("Result")
Check: TypeAlias = Callable[[str, Any], Any]
"""Takes an option's name and a value other than its default. Gives the value to keep, or raises `InputError`."""

Outputs: TypeAlias = Literal["logits", "probs", "logprobs"]
TaskKind: TypeAlias = Literal["classification", "regression", "multilabel"]
ROLES = ("scores", "confidence", "predicted", "low", "high", "label", "time", "level", "id", "embedding")
OF_LABELS = {"labels:id": "id", "labels:label": "label"}
"""The roles that are about a file of labels alone, and what each is there."""


def option(default: Any, metavar: str | None, explanation: str, check: Check | None = None) -> Any:
    """A field that is an option. `metavar` stands for its value on the command line."""
    return field(default=default, metadata={"metavar": metavar, "help": explanation, "check": check})


def flag_of(name: str) -> str:
    return f"--{name[:-1]}" if name in ("columns", "costs") else f"--{name.replace('_', '-')}"


def one_of(choices: Any) -> Check:
    """The check for a `Literal`."""

    def check(name: str, value: Any) -> Any:
        if value not in get_args(choices):
            raise InputError(f"{name} is {value!r}; choose from {listing(get_args(choices))}")
        return value

    return check


def _columns(name: str, columns: Any) -> Any:
    if not isinstance(columns, Mapping):
        raise InputError(f"{name} is not a dict; give one such as {{'label': 'employed'}}")
    if unknown := [role for role in columns if role not in (*ROLES, *OF_LABELS)]:
        raise InputError(
            f"{listing(unknown)} is no role of a column; choose from {listing([*ROLES, *OF_LABELS], most=14)}"
        )
    return columns


def _renames(name: str, renames: Any) -> Any:
    if not isinstance(renames, Mapping):
        raise InputError(f"{name} is not a dict; give one such as {{'tabby': 'cat'}}")
    return renames


def _features(_: str, features: Any) -> Any:
    return ([features] if features else False) if isinstance(features, str | None) else features


def _moment(name: str, value: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(str(value))
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise InputError(f"{name} is {listing([value])}; write it like 2026-01-31 or 2026-01-31T09:30:00Z") from None


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a user can say about one source of predictions, where it does not say so itself: the keywords of `read`."""

    task: TaskKind | None = option(
        None, None, "Whether the model gives a class (the default), a number or several tags.", one_of(TaskKind)
    )
    columns: Mapping[str, Any] | None = option(
        None,
        "ROLE=COLUMN",
        "The column or nested.path of scores, confidence, predicted, low, high, label, id, time, level or embedding. "
        "For the files of labels alone: labels:label and labels:id.",
        _columns,
    )
    classes: Sequence[Any] | None = option(
        None, "A,B,...", "The classes or tags, in the order of the columns of scores."
    )
    outputs: Outputs | None = option(None, None, "What the scores are, where that is open.", one_of(Outputs))
    threshold: float | Sequence[float] | Mapping[Any, float] | None = option(
        None, "P", "A binary model decides on its positive class from here up. Tags may each have their own."
    )
    positive: Any = option(None, "CLASS", "A binary model's positive class.")
    labels: Any = option(None, "[NAME=]PATH", "Labels that lie apart, joined by id or else taken in order.")
    nonrandom_labels: Any = option(
        None, "[NAME=]PATH", "Labels that were not drawn at random, such as complaints. Each speaks for its row alone."
    )
    features: bool | Sequence[str] = option(
        False, "COLUMN", "The columns to keep as features, or True for all that have no role.", _features
    )
    label_map: Mapping[Any, Any] | None = option(None, "[NAME:]OLD=NEW,...", "New names for labels.", _renames)
    foreign: bool = option(False, "NAME", "No row of the set belongs to any class.")
    time_format: str | None = option(None, "FORMAT", "How times are written, such as '%d/%m/%Y %H:%M'.")
    since: datetime | None = option(None, "DATE", "Read only the log's rows from this date or time (UTC) on.", _moment)
    until: datetime | None = option(None, "DATE", "Read only the log's rows before this date or time.", _moment)
    skip_bad: bool = option(False, None, "Skip and count malformed rows instead of stopping.")

    def __post_init__(self) -> None:
        for each in fields(self):
            if (check := each.metadata.get("check")) and (value := getattr(self, each.name)) is not each.default:
                object.__setattr__(self, each.name, check(each.name, value))

    @property
    def labels_apart(self) -> bool:
        return self.labels is not None or self.nonrandom_labels is not None

    @classmethod
    def takes(cls, *names: str) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
        """Give a function these options as keywords, in its signature and its docstring too.

        It receives them checked, in its keyword `config`. A caller that has a `config` may hand that over instead.
        """
        declared = [cls.__dataclass_fields__[name] for name in names]

        def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
            @wraps(function)
            def call(*arguments: Any, config: Options | None = None, **keywords: Any) -> Result:
                given = {name: keywords.pop(name) for name in names if name in keywords}
                return function(*arguments, config=replace(config or cls(), **given), **keywords)

            signature = inspect.signature(function)
            own = [each for each in signature.parameters.values() if each.name != "config"]
            more = [
                inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default) for each in declared
            ]
            vars(call)["__signature__"] = signature.replace(parameters=sorted(own + more, key=lambda each: each.kind))
            lines = "\n".join(f"{each.name}: {each.metadata['help']}" for each in declared)
            call.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nOptions:\n{textwrap.indent(lines, '    ')}"
            return call

        return decorate


READING = tuple(each.name for each in fields(Options) if each.name != "features")
"""The options of every verb that takes a file or a frame. The verb itself knows whether it needs features."""

LABEL_FILES = ("labels", "nonrandom_labels")
NOT_FOR_THE_REFERENCE = (*LABEL_FILES, "foreign", "since", "until")


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    """The options for all the sets that a verb reads: a reference, and a log, a target or several shifted sets.

    What they say about the model holds for every set. What they say about labels is not about the reference, which gets
    `label_map` only if it has labels that are no class, or if nothing else is read.

    Attributes:
        sets: for a set's name, the options that hold for it alone, such as {"reference": {"labels": "truth.csv"}}.
    """

    sets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def keywords(self, name: str, *, shared_map: bool = True) -> dict[str, Any]:
        """The keywords of `read` for one set. Without `shared_map`, only a label map of its own applies."""
        own = self.sets.get(name, {})
        shared = {
            each.name: each.default
            if name == "reference" and each.name in NOT_FOR_THE_REFERENCE
            else getattr(self, each.name)
            for each in fields(Options)
        }
        renames = {**((shared_map and self.label_map) or {}), **own.get("label_map", {})}
        return {**shared, **own, "label_map": renames or None}

    def check_names(self, others: Sequence[str]) -> None:
        """Refuse an option for a set that is neither the reference nor one of these."""
        for name, own in self.sets.items():
            for key in own:
                if name not in (known := others if key == "foreign" else ["reference", *others]):
                    remedy = f"choose from {listing(known)}" if known else "leave it out"
                    flag = flag_of(key)
                    raise InputError(f"{flag} names the set {listing([name])}, which it cannot apply to; {remedy}")
