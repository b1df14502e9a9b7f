"""Undoing what wrong labels did, once they are corrected.

An episode's `hurt` is withdrawn if the rule found it on the episode's rows before the correction, and no longer does.
An open episode is also tried on just the rows that raised it, so that better days since do not unsay real harm.
"""

from dataclasses import replace
from typing import Any

from leery.estimation import STATES
from leery.monitoring.detector.labels import NO_HARM
from leery.monitoring.detector.window import LabelWindow
from leery.monitoring.episodes.events import Episode, Event, Reason
from leery.monitoring.episodes.findings import Finding
from leery.monitoring.episodes.harms import LOOKS, Harms
from leery.monitoring.episodes.listing import Episodes
from leery.stats.arrays import Ints


class Correction:
    """Made before the labels of some steps are changed in the window, and concluded after."""

    def __init__(self, harms: Harms, changes: Episodes, window: LabelWindow, steps: Ints, seen: int) -> None:
        self._harms, self._changes, self._window, self._seen = harms, changes, window, seen
        self._rested_on_them = [
            at
            for at, episode in enumerate(harms.episodes.listed)
            if episode.worst == "hurt" and self._touches(episode, steps) and any(f.hurt for f in self._looks(episode))
        ]

    def conclude(self) -> list[Event]:
        harms, events = self._harms, []
        for at in self._rested_on_them:
            episode = harms.episodes.listed[at]
            looks, stands = self._looks(episode), episode.end is None and harms.standing.hurt
            if shown := next((found for found in looks if found.hurt), None):
                reason = Reason(state="hurt", judgement=shown.judgement)
                self._restate(at, shown, reason)
                harms.standing.reason = reason if stands else harms.standing.reason
            else:
                self._withdraw(at, looks[0])
                events += harms.withdraw(looks[0]) if stands else []
        return events

    def _withdraw(self, at: int, found: Finding) -> None:
        """What the outputs pointed to stands."""
        harms, episode = self._harms, self._harms.episodes.listed[at]
        foreseen = any(_overlap(episode, change) for change in self._changes.listed)
        foreseen &= harms.standing.foreseen or episode.end is not None
        worst = "at_risk" if foreseen else "steady"
        reason = Reason(state="steady", judgement=found.judgement, cause="corrected")
        self._restate(at, found, reason, worst=worst, state=worst, withdrawn=not foreseen)
        harms.verdicts.withdraw(*self._steps(episode.since, episode.end and episode.end + 1))
        for place, change in enumerate(self._changes.listed):
            if change.worst == "hurt" and _overlap(episode, change):
                states = [each.worst for each in harms.episodes.listed if _overlap(each, change)]
                worst = max("changed", *states, key=STATES.index)
                if worst != "hurt":
                    self._changes.listed[place] = replace(change, worst=worst, state=worst, **_figures(found))

    def _restate(self, at: int, found: Finding, reason: Reason, **known: Any) -> None:
        listed = self._harms.episodes.listed
        listed[at] = replace(listed[at], reason=reason, **_figures(found), **known)

    def _looks(self, episode: Episode) -> list[Finding]:
        harms, (first, stop) = self._harms, self._steps(episode.since, episode.until)
        stops = [min(stop, harms.labels.newest), *([harms.labels.from_step(NO_HARM)] if episode.end is None else [])]
        return [found for stop in stops if (found := harms.on_labels(first, stop, looks=LOOKS))]

    def _touches(self, episode: Episode, steps: Ints) -> bool:
        first, stop = self._steps(episode.since, episode.until)
        return bool(((first <= steps) & (steps < stop)).any())

    def _steps(self, since: int, until: int | None) -> tuple[int, int]:
        step_of = self._window.step_of
        return step_of(since, self._seen), self._seen if until is None else step_of(until, self._seen)


def _figures(found: Finding) -> dict[str, Any]:
    return {"fall": found.fall, "metrics": found.performance.metrics if found.performance else {}}


def _overlap(one: Episode, other: Episode) -> bool:
    return (one.until is None or other.since < one.until) and (other.until is None or one.since < other.until)
