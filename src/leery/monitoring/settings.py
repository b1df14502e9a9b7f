"""What a user chooses about a monitor, checked."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, TypeAlias, get_args

from leery.errors import InputError, listing

Signal: TypeAlias = Literal["confidence", "spread", "classes"]
Direction: TypeAlias = Literal["down", "up"]
SIGNALS: tuple[Signal, ...] = get_args(Signal)


@dataclass(frozen=True)
class Settings:
    """See `Monitor`. `signals` is None for all that the predictions allow."""

    false_alarm_every: int
    tolerance: float
    signals: tuple[Signal, ...] | None
    seed: int

    @classmethod
    def checked(
        cls, false_alarm_every: float, tolerance: float, signals: Iterable[str] | None, seed: int
    ) -> "Settings":
        if not (isinstance(false_alarm_every, Real) and 100 <= float(false_alarm_every) <= 10**9):
            raise InputError(
                f"false_alarm_every is {false_alarm_every!r}; give a number of predictions from 100 to 1,000,000,000"
            )
        if not (isinstance(tolerance, Real) and 0 <= float(tolerance) <= 0.25):
            raise InputError(f"tolerance is {tolerance!r}; give a share of the rows from 0 to 0.25, such as 0.02")
        if not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"seed is {seed!r}; give a whole number from 0 up")
        return cls(round(false_alarm_every), float(tolerance), None if signals is None else _known(signals), int(seed))

    def watched(self, *, spread: bool) -> tuple[Signal, ...]:
        """The signals to watch, given whether the predictions have a spread."""
        if self.signals is None:
            return tuple(signal for signal in SIGNALS if spread or signal != "spread")
        if "spread" in self.signals and not spread:
            raise InputError(
                "the signal 'spread' needs logits of three or more classes, in the reference and in the stream; "
                "leave it out of signals"
            )
        return self.signals


def _known(signals: Iterable[str]) -> tuple[Signal, ...]:
    chosen = [signals] if isinstance(signals, str) else list(signals)
    if not chosen or not set(chosen) <= set(SIGNALS):
        raise InputError(f"signals has {listing(chosen) or 'nothing'}; choose one or more of {listing(SIGNALS)}")
    return tuple(signal for signal in SIGNALS if signal in chosen)
