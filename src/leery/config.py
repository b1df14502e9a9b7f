"""`ModelConfig`: one model's options. Flags, Python keywords and the sidecar all make one."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from leery.errors import InputError, listing
from leery.options import READING, Check, Reading, flag_of, one_of, option

if TYPE_CHECKING:
    from leery.estimation import HarmRule

__all__ = ["DECISIONS", "HARM", "MONITORING", "PERIODS", "READING", "SIGNALS", "AlarmOn", "ModelConfig", "Signal"]

AlarmOn: TypeAlias = Literal["change", "harm"]
Signal: TypeAlias = Literal[
    "confidence", "spread", "classes", "embeddings", "predictions", "intervals", "tags", "tag_count"
]
SIGNALS: tuple[Signal, ...] = get_args(Signal)

HARM = ("metric", "margin", "costs")
DECISIONS = ("metric", "costs", "coverage")
PERIODS = ("every", "zone")
MONITORING = ("alarm_on", *HARM, "false_alarm_every", "tolerance", "signals", "label_window", "seed")

_VALUE = r"'[^']*'|[\w:-]*(?:=|,\w)(?:\S*(?:\w|\.\.\.))?|[\d.]*\d|%s|regression|multilabel|logits|(?:log)?probs"
_FLAG = re.compile(rf"`[^`]*`|(?<![\w-])(--[a-z-]+)(?:[ =]({_VALUE})(?!\w))?")


def _between(low: float, high: float, what: str, kept_as: Any = round) -> Check:
    def check(name: str, value: Any) -> Any:
        if not (isinstance(value, Real) and low <= float(value) <= high):
            raise InputError(f"{name} is {value!r}; give {what} from {low:,} to {high:,}")
        return kept_as(value)

    return check


def _seed(name: str, seed: Any) -> int:
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"{name} is {seed!r}; give a whole number from 0 up")
    return int(seed)


def _names(_: str, names: str | Iterable[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(() if names is None else names))


def _signals(name: str, signals: Any) -> tuple[Signal, ...]:
    chosen = _names(name, signals)
    if not chosen or not set(chosen) <= set(SIGNALS):
        raise InputError(f"{name} has {listing(chosen) or 'nothing'}; choose one or more of {listing(SIGNALS)}")
    return tuple(signal for signal in SIGNALS if signal in chosen)


def _plain(_: str, costs: Any) -> Any:
    """As JSON would hold them, so that they can be saved and compared."""
    from leery.labels.classes import name_of

    if isinstance(costs, Mapping):
        return {name_of(key): _plain(_, each) for key, each in costs.items()}
    costs = costs.to_numpy() if hasattr(costs, "to_numpy") else costs
    costs = costs.tolist() if hasattr(costs, "tolist") else costs
    if isinstance(costs, str):  # as a flag or a variable gives a number
        with suppress(ValueError):
            return int(costs) if costs.isdecimal() else float(costs)
    return [_plain(_, each) for each in costs] if isinstance(costs, list | tuple) else costs


def _zone(name: str, zone: Any) -> Any:
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        raise InputError(f"{name} is {zone!r}; give a time zone's name, such as 'America/New_York'") from None
    return zone


@dataclass(frozen=True, kw_only=True)
class ModelConfig(Reading):
    """How to read a model's predictions, what counts as harm to it, how to cut its log, and how to watch it.

    A verb names the options that it takes with `ModelConfig.takes`, and a command with `cli.flags.with_config`.

    >>> config = ModelConfig(by="country", false_alarm_every=1e6)
    >>> config.by, config.false_alarm_every
    (('country',), 1000000)
    """

    metric: str | None = option(
        None,
        "NAME",
        "Judge by this metric alone, such as f1. By default, harm is in accuracy, errors or any class; or else in "
        "cost if that is given, in mae for a regressor, and in micro_f1 for tags.",
    )
    margin: float | None = option(
        None, "X", "Harm is a fall of more than this, in the metric's units. By default 0.05, or a quarter of a loss."
    )
    costs: Any = option(
        None,
        "fn=50,fp=1",
        "What errors cost: fn and fp, or a matrix by true and then predicted class. Others cost 1.",
        _plain,
    )
    coverage: float | None = option(
        None,
        "SHARE",
        "The share of labels that a repaired regressor's interval is to hold. By default 0.9.",
        _between(0.1, 0.99, "a share", float),
    )

    every: int | str | None = option(
        None,
        "1w|ROWS|COLUMN",
        "A period: a span such as 1h, 1d, 1w or 1mo, so many rows, or a column. By default there are a few dozen.",
    )
    zone: str | None = option(
        None, "NAME", "The calendar's time zone, such as America/New_York. By default UTC.", _zone
    )
    by: tuple[str, ...] = option((), "COLUMN", "Judge each value of these columns apart.", _names)
    ignore: tuple[str, ...] = option((), "COLUMN", "Columns whose movement means nothing.", _names)

    alarm_on: AlarmOn | None = option(
        None,
        None,
        "What makes an episode: any change in the outputs, or only being at risk or hurt. "
        "By default a saved state's mode, or else harm, or change if the reference has no labels.",
        one_of(AlarmOn),
    )
    false_alarm_every: int = option(
        100_000,
        "N",
        "At most about one false alarm per this many predictions, from 100 to 1e9.",
        _between(100, 10**9, "a number of predictions"),
    )
    tolerance: float = option(
        0.0,
        "SHARE",
        "Ignore changes that touch no more than this share of the rows: at 0.02, a class may go from 10% to 12%.",
        _between(0, 0.25, "a share of the rows", float),
    )
    signals: tuple[Signal, ...] | None = option(
        None,
        "A,B",
        "Some of confidence, spread, classes and embeddings; of a regressor, predictions and intervals; "
        "of a multi-label model, confidence, tags and tag_count. By default, all that apply.",
        _signals,
    )
    label_window: int = option(
        100_000,
        "ROWS",
        "Take late labels for this many of the latest rows.",
        _between(1000, 10**8, "a number of rows"),
    )
    seed: int = option(0, "N", "Seed for every random choice.", _seed)

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.rule  # which checks the metric and the margin

    @property
    def rule(self) -> "HarmRule":
        """What counts as harm."""
        from leery.estimation import HarmRule

        return HarmRule(
            metric="cost" if self.metric is None and self.costs is not None else self.metric, margin=self.margin
        )


def as_keys(message: str) -> str:
    """With the flags that it advises spelt as leery.toml takes them. A command in backticks is left as it is.

    >>> as_keys("say --task regression, --column time=NAME or --skip-bad")
    'say `task = "regression"`, `columns = { time = "NAME" }` or `skip_bad = true`'
    """
    keys = {flag_of(name): name for name in ModelConfig.__dataclass_fields__}

    def spelt(found: re.Match[str]) -> str:
        if not (key := keys.get(found[1])):
            return found[0]
        value = "true" if key in ("skip_bad", "foreign") else found[2] and _as_toml(found[2].strip("'"))
        return f"`{key} = {value}`" if value else f"`{key}`"

    return _FLAG.sub(spelt, message)


def _as_toml(typed: str) -> str:
    if "=" in typed:
        pairs = (pair.partition("=") for pair in re.split(",(?=[^,]*=)", typed))
        keyed = (f"{key if key.isidentifier() else _as_toml(key)} = {_as_toml(value)}" for key, _, value in pairs)
        return f"{{ {', '.join(keyed)} }}"
    if "," in typed:
        return f"[{', '.join(map(_as_toml, typed.split(',')))}]"
    return typed if re.fullmatch(r"-?\d+(\.\d+)?", typed) else f'"{typed}"'
