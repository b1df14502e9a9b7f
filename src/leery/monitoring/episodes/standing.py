"""What the monitor's state rests on, and whether things are getting worse or better."""

from dataclasses import dataclass, field

from leery.estimation import STATES, State
from leery.monitoring.episodes.events import Course, Reason
from leery.monitoring.episodes.findings import Finding

_ROWS_TO_COMPARE = 160  # a shorter stretch says too little about an episode's course
_PLAIN_TURN = 0.25  # of the level from which an episode worsens or eases
_PLAIN_SIZE = 0.15  # of the rows: what stands for the margin when there is no estimate


@dataclass(frozen=True)
class Excuse:
    """What the outputs may point to without an alarm: a fall in the main metric, and harm to these classes."""

    fall: float = 0.0
    classes: tuple[int, ...] = ()


@dataclass
class Standing:
    """A saved state holds it as it is.

    Attributes:
        changed: an episode of change is open.
        at_risk: the outputs point to harm. `foreseen` is whether they have, during the open episode of harm.
        suspect_class: the position of the class whose recall is at risk, unless it is the main metric.
        hurt: labels show harm.
        fall: in the metric, by the outputs at the last look.
        excused: what labels have shown to be no harm, or what a rebaseline `accepted`.
        level: the fall or size from which the course is measured, and `level_from` the step that it dates from.
        first: the step at which the open episode of harm began, and `calm_from` that at which the last one ended.
    """

    changed: bool = False
    at_risk: bool = False
    suspect_class: int | None = None
    hurt: bool = False
    foreseen: bool = False
    fall: float = 0.0
    excused: Excuse = Excuse()
    accepted: Excuse = Excuse()
    level: float | None = None
    level_from: int = 0
    first: int = 0
    calm_from: int = 0
    reason: Reason = field(default_factory=lambda: Reason(state="steady"))

    @property
    def state(self) -> State:
        return "hurt" if self.hurt else "at_risk" if self.at_risk else "changed" if self.changed else "steady"

    @property
    def allowance(self) -> float:
        """The fall by the outputs that is let pass: what is excused, and anything not plainly worse."""
        return self.excused.fall * (1 + _PLAIN_TURN)

    def excuse(self) -> None:
        """Labels have shown that what the outputs point to is no harm."""
        classes = self.excused.classes + (() if self.suspect_class is None else (self.suspect_class,))
        self.excused, self.at_risk, self.suspect_class = Excuse(max(self.excused.fall, self.fall), classes), False, None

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
