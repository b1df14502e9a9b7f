"""What the monitor's state rests on, and whether things are getting worse or better."""

from dataclasses import dataclass

from leery.monitoring.episodes import reasons
from leery.monitoring.episodes.events import STATES, Course, State
from leery.monitoring.episodes.findings import Finding

_ROWS_TO_COMPARE = 160  # a shorter stretch says too little about an episode's course
_PLAIN_TURN = 0.25  # of the level from which an episode worsens or eases
_PLAIN_SIZE = 0.15  # of the rows: what stands for the margin when there is no estimate


@dataclass
class Standing:
    """Plain values, which a saved state holds as they are.

    Attributes:
        changed: an episode of change is open.
        at_risk: the outputs point to harm. `foreseen` is whether they have, during the open episode of harm.
        hurt: labels show harm.
        fall: in the metric, by the outputs at the last look.
        excused: a fall by the outputs that labels have shown to be none, or that a rebaseline `accepted`.
        level: the fall or size from which the course is measured, and `level_from` the step that it dates from.
        first: the step at which the open episode of harm began, and `calm_from` that at which the last one ended.
    """

    changed: bool = False
    at_risk: bool = False
    hurt: bool = False
    foreseen: bool = False
    fall: float = 0.0
    excused: float = 0.0
    accepted: float = 0.0
    level: float | None = None
    level_from: int = 0
    first: int = 0
    calm_from: int = 0
    reason: str = reasons.STEADY

    @property
    def state(self) -> State:
        return "hurt" if self.hurt else "at_risk" if self.at_risk else "changed" if self.changed else "steady"

    @property
    def allowance(self) -> float:
        """The fall by the outputs that is let pass: what is excused, and anything not plainly worse."""
        return self.excused * (1 + _PLAIN_TURN)

    def turn(self, before: State, found: Finding, margin: float) -> Course | None:
        """Whether things have plainly worsened or eased since they last did. If so, the level moves to the finding."""
        level, least = (found.fall, margin) if found.performance else (found.size or 0.0, _PLAIN_SIZE)
        old, rise = self.level, float(STATES.index(self.state) - STATES.index(before))
        if old is None or (found.readings is not None and found.first == self.level_from):
            rise = 0  # the first look, or a better one at the same rows
        elif not rise:
            too_few = found.readings is not None and len(found.readings) < _ROWS_TO_COMPARE
            if too_few or max(level, old) < least or abs(level - old) < max(least, _PLAIN_TURN * old) + found.doubt:
                return None
            rise = level - old
        self.level, self.level_from = level, found.first
        return "worsening" if rise > 0 else "easing" if rise < 0 else None
