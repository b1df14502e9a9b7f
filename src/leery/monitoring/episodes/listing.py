"""A bounded list of episodes, of which the last may be open."""

from dataclasses import replace
from typing import Any

from leery.estimation import STATES, State
from leery.monitoring.episodes.events import Course, Episode
from leery.monitoring.episodes.findings import Finding
from leery.monitoring.episodes.history import History, Moment

MOST_EPISODES = 200
_LATEST_KEPT = 100  # whatever their size; of the older ones, the worst are kept


class Episodes:
    """Episodes of one kind, oldest first. The present moment is read from `history`."""

    def __init__(self, history: History) -> None:
        self._history = history
        self.listed: list[Episode] = []

    @property
    def open(self) -> Episode | None:
        return self.listed[-1] if self.listed and self.listed[-1].end is None else None

    def begin(self, since: Moment, **known: Any) -> Episode:
        """Open the next episode, at the latest row."""
        if len(self.listed) == MOST_EPISODES:
            self.listed.remove(min(self.listed[:-_LATEST_KEPT], key=lambda episode: episode.severity))
        now, number = self._history.now, self.listed[-1].number + 1 if self.listed else 1
        self.listed.append(
            Episode(number=number, since=since.row, since_time=since.time, start=now.row, time=now.time, **known)
        )
        return self.amend()

    def amend(self, **known: Any) -> Episode:
        """Bring the open episode up to date."""
        self.listed[-1] = replace(self.listed[-1], **self._length() | known)
        return self.listed[-1]

    def note(self, state: State, found: Finding | None, course: Course | None) -> None:
        """Tell the open episode, if there is one, the monitor's state and what a look has found."""
        if (episode := self.open) is None:
            return
        worst = max(episode.worst, state, key=STATES.index)
        known: dict[str, Any] = {"state": state, "worst": worst, "course": course or episode.course}
        if found is not None:
            refines = found.since.row <= episode.since  # it takes in all the rows that earlier looks did
            if found.size is not None:
                known["size"] = found.size if refines else max(episode.size, found.size)
            if found.performance and (episode.fall is None or refines or found.fall - found.doubt / 2 > episode.fall):
                known |= {"fall": found.fall, "metrics": found.performance.metrics}
        self.amend(**known)

    def close(self, until: Moment, **known: Any) -> Episode:
        """Close the open episode, at the latest row."""
        now, rows = self._history.now, until.row - self.listed[-1].since
        ends = {"until": until.row, "until_time": until.time, "end": now.row, "end_time": now.time}
        return self.amend(**ends, rows=rows, last_time=until.time or now.time, **known)

    def to_date(self, **known: Any) -> tuple[Episode, ...]:
        """All of them, with an open one as long as it is by now. This changes nothing."""
        if self.open is None:
            return tuple(self.listed)
        return (*self.listed[:-1], replace(self.open, **self._length() | known))

    def _length(self) -> dict[str, Any]:
        now = self._history.now
        return {"rows": now.row + 1 - self.listed[-1].since, "last_time": now.time}
