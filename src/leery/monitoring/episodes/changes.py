"""From the change detector's stops to episodes of change."""

from typing import Any

from leery.estimation import State
from leery.monitoring.detector.change import ChangeDetector
from leery.monitoring.episodes import explaining
from leery.monitoring.episodes.events import Episode, Event
from leery.monitoring.episodes.history import History, Moment
from leery.monitoring.episodes.listing import Episodes
from leery.monitoring.fitted.calibration import Calibration
from leery.monitoring.fitted.yardstick import Yardstick
from leery.monitoring.records import RECENT_ROWS, Records

_ENOUGH_TO_EXPLAIN = 100


class Changes:
    """The episodes in which the outputs differ from the reference's.

    Attributes:
        phase_from: the step at which the open episode began, or else the last one was closed.
    """

    def __init__(self, calibration: Calibration, yardstick: Yardstick | None, history: History) -> None:
        self._history, self.episodes, self.phase_from = history, Episodes(history), 0
        self.use(calibration, yardstick)

    def use(self, calibration: Calibration, yardstick: Yardstick | None) -> None:
        """Carry on with these. The episodes stay, and the bets start afresh."""
        self._calibration, self._yardstick = calibration, yardstick
        budget = calibration.config.false_alarm_every
        self.detector = ChangeDetector(calibration.bets, budget, steps=self._history.steps)
        if self.episodes.open:
            self._expect_return(self._phase())

    def start(self) -> None:
        calm = self._phase()
        changed = calm[explaining.onset(self._calibration, calm) :]
        self.phase_from = self._history.steps - len(changed)
        self._expect_return(changed)
        self.episodes.begin(Moment.of(changed[0]), **self._explain(changed, whole=True))

    def review(self) -> None:
        """The episode goes on, and is known better than when it was last looked at."""
        self._expect_return(self._phase())
        self.episodes.amend(**self._findings())

    def end(self) -> None:
        """The stream is back to normal."""
        changed = self._changed()
        whole = self._history.steps - self.phase_from <= RECENT_ROWS
        by_chance = whole and len(changed) > 0 and explaining.like_chance(self._calibration, changed)
        size = explaining.size_of(self._calibration, changed) if len(changed) else 0.0
        until = Moment.of(self._history.between(self.detector.back_from, self._history.steps)[0])
        self._close(until, like_chance=by_chance, size=max(size, self.episodes.listed[-1].size))

    def accept(self) -> bool:
        """The stream as it is now is the new normal. Returns whether that has closed an episode."""
        if was_open := self.episodes.open is not None:
            self._close(self._history.next, rebaselined=True)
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
        self.episodes.close(until, **self._findings(), **known)
        self.phase_from = self._history.steps
        self.detector.stand_down()

    def _findings(self) -> dict[str, Any]:
        """What the open episode's rows now show."""
        changed, whole = self._changed(), self._history.steps - self.phase_from <= RECENT_ROWS
        if not whole and len(changed) < _ENOUGH_TO_EXPLAIN:
            return {}  # a very slow return has pushed them out of the history
        return self._explain(changed, whole=whole)

    def _explain(self, readings: Records, *, whole: bool) -> dict[str, Any]:
        return explaining.explain(self._calibration, self._yardstick, readings, whole=whole) | {"reason": None}

    def _changed(self) -> Records:
        """The open episode's readings, without those that look like a return."""
        return self._history.between(self.phase_from, self.detector.back_from)

    def _phase(self) -> Records:
        return self._history.between(self.phase_from, self._history.steps)

    def _expect_return(self, changed: Records) -> None:
        key = explaining.leading_class(self._calibration, changed)
        self.detector.expect_return(changed, key, age=self._history.steps - self.phase_from)
