"""What a user chooses about a monitor, checked."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, TypeAlias, get_args

from leery.errors import InputError, listing
from leery.estimation import HarmRule

Signal: TypeAlias = Literal["confidence", "spread", "classes", "embeddings"]
Direction: TypeAlias = Literal["down", "up"]
AlarmOn: TypeAlias = Literal["change", "harm"]
SIGNALS: tuple[Signal, ...] = get_args(Signal)
LABEL_WINDOW = 100_000
_NEEDS = {"spread": "logits of three or more classes", "embeddings": "an embedding for each row"}


@dataclass(frozen=True)
class Settings:
    """See `Monitor`. `signals` is None for all that the predictions allow."""

    false_alarm_every: int
    tolerance: float
    signals: tuple[Signal, ...] | None
    seed: int
    alarm_on: AlarmOn
    metric: str
    margin: float
    label_window: int

    @classmethod
    def checked(
        cls,
        *,
        false_alarm_every: float,
        tolerance: float,
        signals: Iterable[str] | None,
        seed: int,
        alarm_on: AlarmOn,
        metric: str,
        margin: float,
        label_window: int,
    ) -> "Settings":
        if not (isinstance(false_alarm_every, Real) and 100 <= float(false_alarm_every) <= 10**9):
            raise InputError(
                f"false_alarm_every is {false_alarm_every!r}; give a number of predictions from 100 to 1,000,000,000"
            )
        if not (isinstance(tolerance, Real) and 0 <= float(tolerance) <= 0.25):
            raise InputError(f"tolerance is {tolerance!r}; give a share of the rows from 0 to 0.25, such as 0.02")
        if not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"seed is {seed!r}; give a whole number from 0 up")
        if alarm_on not in get_args(AlarmOn):
            raise InputError(f"alarm_on is {alarm_on!r}; choose 'change' or 'harm'")
        if not (isinstance(label_window, Real) and 1000 <= float(label_window) <= 10**8):
            raise InputError(f"label_window is {label_window!r}; give a number of rows from 1,000 to 100,000,000")
        rule = HarmRule(metric=metric, margin=margin)
        return cls(
            false_alarm_every=round(false_alarm_every),
            tolerance=float(tolerance),
            signals=None if signals is None else _known(signals),
            seed=int(seed),
            alarm_on=alarm_on,
            metric=rule.metric,
            margin=float(rule.margin),
            label_window=int(label_window),
        )

    def watched(self, *, spread: bool, embeddings: bool) -> tuple[Signal, ...]:
        """The signals to watch, given whether the predictions have a spread and embeddings."""
        lacking = [signal for signal, there in (("spread", spread), ("embeddings", embeddings)) if not there]
        if self.signals is None:
            return tuple(signal for signal in SIGNALS if signal not in lacking)
        for signal in lacking:
            if signal in self.signals:
                raise InputError(
                    f"the signal {signal!r} needs {_NEEDS[signal]}, in the reference and in the stream; "
                    "leave it out of signals"
                )
        return self.signals


def _known(signals: Iterable[str]) -> tuple[Signal, ...]:
    chosen = [signals] if isinstance(signals, str) else list(signals)
    if not chosen or not set(chosen) <= set(SIGNALS):
        raise InputError(f"signals has {listing(chosen) or 'nothing'}; choose one or more of {listing(SIGNALS)}")
    return tuple(signal for signal in SIGNALS if signal in chosen)
