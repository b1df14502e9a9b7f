"""From the detector's alarms to episodes."""

from collections import deque
from dataclasses import dataclass, replace

from leery.monitoring import explaining, kernels
from leery.monitoring.calibration import Calibration
from leery.monitoring.detector import Detector
from leery.monitoring.events import Episode, Event, latest_event
from leery.monitoring.history import MOST_EPISODES, RECENT_ROWS, History, time_of
from leery.monitoring.records import Records

_ENOUGH_TO_EXPLAIN = 100


@dataclass
class Position:
    """How far a monitor has come.

    Attributes:
        rows: seen, of which `skipped` were bad.
        phase_from: the step at which the open episode began, or else the last one was closed.
        kind: of the stream's first rows that differ in kind from the reference's, if any; None before the first row.
        log_rows: how many rows of a log `Monitor.follow` has seen, and `log_digest` their fingerprint.
    """

    rows: int = 0
    skipped: int = 0
    phase_from: int = 0
    kind: str | None = None
    log_rows: int = 0
    log_digest: str = ""


class Tracker:
    """All that changes as a stream goes by.

    Episodes are only ever looked at on the row where the detector stops, and only through the
    history, so nothing here can depend on where a batch ends.
    """

    def __init__(self, calibration: Calibration) -> None:
        self.calibration = calibration
        self.detector = Detector(calibration.bets, calibration.settings.false_alarm_every)
        self.history = History()
        self.position = Position()
        self.episodes: deque[Episode] = deque(maxlen=MOST_EPISODES)

    @property
    def open_episode(self) -> Episode | None:
        return self.episodes[-1] if self.episodes and self.episodes[-1].end is None else None

    def episodes_to_date(self) -> tuple[Episode, ...]:
        """The episodes, with an open one explained from its latest rows. This changes nothing."""
        if self.open_episode is None:
            return tuple(self.episodes)
        *closed, last = self.episodes
        return (*closed, self._explained(last))

    def arrays(self) -> dict[str, Records]:
        """The live arrays, by name. With `position` and `episodes` they are the whole state."""
        return self.detector.purse._asdict() | vars(self.history)

    def recalibrate(self, coarse: Calibration) -> None:
        """Carry on with a coarse calibration. The history and episodes stay, and the bets start afresh."""
        self.calibration = coarse
        self.detector = Detector(coarse.bets, coarse.settings.false_alarm_every, steps=self.history.steps)
        self.history.recent["cell"] = coarse.coarse_cells(self.history.recent)
        if self.open_episode:
            self._expect_return(self._phase())

    def track(self, readings: Records) -> list[Event]:
        events: list[Event] = []
        while True:
            used, outcome = self.detector.advance(readings)
            if outcome == kernels.QUIET:
                self.history.add(readings)
                return events
            self.history.add(readings[:used])
            readings = readings[used:]
            if outcome == kernels.BACK_TO_NORMAL:
                events.append(self._end())
            elif self.open_episode is None:
                events.append(self._start())
            else:
                self._review()

    def _start(self) -> Event:
        calm = self._phase()
        changed = calm[explaining.onset(self.calibration, calm) :]
        self.position.phase_from = self.history.steps - len(changed)
        self._expect_return(changed)
        episode = Episode(
            number=self.episodes[-1].number + 1 if self.episodes else 1,
            since=int(changed["row"][0]),
            start=int(changed["row"][-1]),
            time=time_of(changed[-1]),
            **explaining.explain(self.calibration, changed),
        )
        self.episodes.append(episode)
        return latest_event(episode)

    def _review(self) -> None:
        """The episode goes on, and is known better than when it was last looked at."""
        self._expect_return(self._phase())
        self.episodes[-1] = self._explained(self.episodes[-1])

    def _end(self) -> Event:
        normal = self.history.between(self.detector.back_from, self.history.steps)
        until, end = int(normal["row"][0]), int(normal["row"][-1])
        self.episodes[-1] = replace(
            self._explained(self.episodes[-1]), until=until, end=end, end_time=time_of(normal[-1])
        )
        self.position.phase_from = self.history.steps
        self.detector.stand_down()
        return latest_event(self.episodes[-1])

    def _explained(self, episode: Episode) -> Episode:
        """The open episode as its rows now show it, leaving out those that look like a return."""
        changed = self.history.between(self.position.phase_from, self.detector.back_from)
        whole = self.history.steps - self.position.phase_from <= RECENT_ROWS
        if not whole and len(changed) < _ENOUGH_TO_EXPLAIN:
            return episode  # a very slow return has pushed them out of the history
        return replace(episode, **explaining.explain(self.calibration, changed, whole=whole))

    def _phase(self) -> Records:
        return self.history.between(self.position.phase_from, self.history.steps)

    def _expect_return(self, changed: Records) -> None:
        key = explaining.leading_class(self.calibration, changed)
        self.detector.expect_return(changed, key, age=self.history.steps - self.position.phase_from)
