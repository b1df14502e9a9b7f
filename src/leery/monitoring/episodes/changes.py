"""From the change detector's stops to episodes of change."""

from typing import Any

from leery.estimation import State
from leery.monitoring.detector.change import ChangeDetector
from leery.monitoring.episodes.events import Episode, Event
from leery.monitoring.episodes.explaining import Evidence
from leery.monitoring.episodes.history import History, Moment
from leery.monitoring.episodes.listing import Episodes
from leery.monitoring.fitted.calibration import Calibration
from leery.monitoring.records import RECENT_ROWS

_ENOUGH_TO_EXPLAIN = 100


class Changes:
    """The episodes in which the outputs differ from the reference's.

    Attributes:
        phase_from: the step at which the open episode began, or else the last one was closed.
    """

    def __init__(self, calibration: Calibration, history: History) -> None:
        self._history, self.episodes, self.phase_from = history, Episodes(history), 0
        self.use(calibration)

    def use(self, calibration: Calibration) -> None:
        """Carry on with this. The episodes stay, and the bets start afresh."""
        self._calibration, budget = calibration, calibration.config.false_alarm_every
        self.detector = ChangeDetector(calibration.bets, budget, steps=self._history.steps)
        if self.episodes.open:
            self._expect_return()

    def start(self) -> None:
        calm = self._phase()
        self.phase_from = self._history.steps - len(calm.readings) + calm.onset()
        changed = self._expect_return()
        self.episodes.begin(Moment.of(changed.readings[0]), **changed.explain(whole=True, estimated=self._told))

    def review(self) -> None:
        """The episode goes on, and is known better than when it was last looked at."""
        self._expect_return()
        self.episodes.amend(**self._findings(estimated=self._told))

    def end(self) -> None:
        """The stream is back to normal."""
        changed = self._phase(self.detector.back_from)
        by_chance = self._whole and len(changed.readings) > 0 and changed.like_chance()
        size = changed.size() if len(changed.readings) else 0.0
        until = Moment.of(self._history.between(self.detector.back_from, self._history.steps)[0])
        findings = self._findings(estimated=self._told or not by_chance)
        self._close(until, **findings, like_chance=by_chance, size=max(size, self.episodes.listed[-1].size))

    def accept(self) -> bool:
        """The stream as it is now is the new normal. Returns whether that has closed an episode."""
        if was_open := self.episodes.open is not None:
            self._close(self._history.next, **self._findings(), rebaselined=True)
        self.phase_from = self._history.steps
        return was_open

    def event(self, state: State) -> Event:
        """The start or the end that has just come, after which the monitor is in this state."""
        episode, now = self.episodes.listed[-1], self._history.now
        known = {"row": now.row, "time": now.time, "state": state}
        if episode.until is None:
            return episode.event("start", since=episode.since, **known)
        return episode.event("end", since=episode.until, **known)

    def to_date(self) -> tuple[Episode, ...]:
        """The episodes, with an open one explained from its latest rows. This changes nothing."""
        return self.episodes.to_date(**self._findings() if self.episodes.open else {})

    def _close(self, until: Moment, **known: Any) -> None:
        self.episodes.close(until, **known)
        self.phase_from = self._history.steps
        self.detector.stand_down()

    def _findings(self, *, estimated: bool = True) -> dict[str, Any]:
        """What the open episode's rows now show, without those that look like a return."""
        changed = self._phase(self.detector.back_from)
        if not self._whole and len(changed.readings) < _ENOUGH_TO_EXPLAIN:
            return {}  # a very slow return has pushed them out of the history
        return changed.explain(whole=self._whole, estimated=estimated) | {"reason": None}

    @property
    def _told(self) -> bool:
        """Whether these episodes are the alarms. If not, one that is open or like chance is not worth an estimate."""
        return self._calibration.config.alarm_on == "change"

    @property
    def _whole(self) -> bool:
        return self._history.steps - self.phase_from <= RECENT_ROWS

    def _phase(self, stop: int | None = None) -> Evidence:
        readings = self._history.between(self.phase_from, self._history.steps if stop is None else stop)
        return Evidence(self._calibration, readings)

    def _expect_return(self) -> Evidence:
        changed = self._phase()
        self.detector.expect_return(changed.readings, changed.tables, age=self._history.steps - self.phase_from)
        return changed
