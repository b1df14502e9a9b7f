"""From what the outputs and the labels show to the monitor's state, and to episodes of harm.

Outputs can make it `at_risk`. Labels can make it `hurt` whatever the outputs do, and can overrule them in the other
direction too. The rule for harm is the estimator's; this adds what continuous looking needs.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from leery.estimation import FEWEST_ROWS
from leery.monitoring.detector import labels
from leery.monitoring.detector.labels import LabelDetector
from leery.monitoring.detector.stretches import Stretches
from leery.monitoring.detector.window import LabelWindow
from leery.monitoring.episodes import explaining, findings, reasons
from leery.monitoring.episodes.events import HARMED, Episode, Event, Kind, State
from leery.monitoring.episodes.findings import Finding
from leery.monitoring.episodes.history import History, Moment
from leery.monitoring.episodes.listing import Episodes
from leery.monitoring.episodes.standing import Standing
from leery.monitoring.episodes.verdicts import Verdicts
from leery.monitoring.fitted.calibration import Calibration
from leery.monitoring.fitted.yardstick import Yardstick

_HYSTERESIS = 0.25  # of the margin: a fall must shrink by this much to lift its alarm, so that it does not flap
_MANY_TIMES = 8  # its rows, before an episode is worth the cost of explaining again
_YOUNG = 1000  # rows, after which even a faint change is judged
_PROBATION = 320  # rows: a change that has only eased seldom takes longer than this to show again


class Harms:
    """Keeps the state and the episodes of harm, and notes the state on the open one of the `changes`."""

    def __init__(
        self,
        calibration: Calibration,
        yardstick: Yardstick | None,
        history: History,
        window: LabelWindow,
        changes: Episodes,
    ) -> None:
        self._history, self._window, self._changes = history, window, changes
        self.standing, self.episodes, self.verdicts = Standing(), Episodes(history), Verdicts()
        self.stretches = Stretches()
        self.labels = LabelDetector(calibration.settings.false_alarm_every)
        self.use(calibration, yardstick)
        self._rest()

    def use(self, calibration: Calibration, yardstick: Yardstick | None) -> None:
        self._calibration, self._yardstick, self._margin = calibration, yardstick, calibration.settings.margin
        self.stretches.use(calibration.dependence, alarming=calibration.settings.alarm_on == "harm")
        self._always_judged = calibration.dependence.wanders and yardstick is not None
        self.keep_judging()

    def keep_judging(self) -> None:
        """Traffic that wanders always has a stretch, whether or not it has changed."""
        if self._always_judged and not self.stretches.active:
            self.stretches.begin(self._history.steps, self._history.steps)
        self.stretches.keep_pace()

    def change_began(self, first: int) -> None:
        """The outputs have differed from the reference's since this step."""
        standing = self.standing
        standing.changed = True
        if standing.state == "changed":
            standing.reason = reasons.for_state("changed", self._yardstick, None)
            self._record(None)
        self._changes.note(standing.state, None, self.episodes.open.course if self.episodes.open else None)
        self.stretches.begin(first, self._history.steps)

    def change_ended(self, first: int) -> None:
        """They seem normal again from this step. Harm is not called off until those rows have been judged."""
        self.standing.changed = False
        if self.standing.foreseen:
            self.stretches.begin(first, self._history.steps)
        else:
            self._rest()

    def look_if_due(self) -> list[Event]:
        """Judge the outputs of the present stretch."""
        if not self.stretches.due:
            return []
        self.stretches.looked()
        if self._may_be_chance():
            return []
        standing, before, found = self.standing, self.standing.state, self._outputs()
        standing.fall, standing.at_risk = found.fall, self._points_to_harm(found)
        standing.excused = max(standing.accepted, min(standing.excused, found.fall + found.doubt + self._margin))
        standing.foreseen |= standing.at_risk

        calm = not (standing.at_risk or standing.changed or self._always_judged)
        if calm and standing.foreseen and self.labels.newest <= found.first + FEWEST_ROWS:
            standing.hurt = False  # its cause is gone, and no label of a later row says otherwise
        events = [] if standing.hurt else self._conclude(before, found)
        if calm:
            self._rest()
        return events

    def labels_stopped(self, outcome: int) -> list[Event]:
        """The bets on labels have stopped. The rule has the last word on the rows that they stopped on."""
        if outcome == labels.QUIET:
            return []
        standing, before, found = self.standing, self.standing.state, self._labelled(outcome)
        harmed = found is not None and self._harmed(found)
        if outcome == labels.REVIEW:
            self.labels.reviewed()
            return self._conclude(before, found) if found and harmed else []
        if found is None or harmed != (outcome == labels.HARM):
            self.labels.clear(outcome)
            return []
        if harmed:
            self.labels.expect_recovery(self.labels.span(outcome)[1])
        elif standing.at_risk:
            standing.excused, standing.at_risk = max(standing.excused, standing.fall), False
        standing.hurt = harmed
        return self._conclude(before, found)

    def accept(self) -> list[Event]:
        """The stream as it is now is the new normal."""
        self._window.close(0, self._history.steps, self._history.steps)
        self.standing = Standing(calm_from=self._history.steps)
        if self.episodes.open is None:
            return []
        episode = self.episodes.close(self._history.next, rebaselined=True)
        return [replace(self._event(episode, "end", self._history.next), detail=reasons.REBASELINED)]

    def begin_afresh(self, accepted: float) -> None:
        """After `accept`, with a reference whose outputs point to this fall."""
        self.standing.excused = self.standing.accepted = accepted
        self.stretches.stop()
        self.labels.expect_harm(self._history.steps)
        self._rest()

    def _may_be_chance(self) -> bool:
        """Whether this is a young change whose bets have won only once. A false alarm's seldom win again."""
        first, steps = self.stretches.first, self._history.steps
        if self._always_judged or self.standing.level is not None or steps - first > _YOUNG:
            return False
        wealth = self._history.between(first, steps)["wealth"]
        return bool(np.count_nonzero(wealth >= self._calibration.settings.false_alarm_every) < 2)

    def _outputs(self) -> Finding:
        steps, longest = self._history.steps, self.stretches.longest
        first = max(self.stretches.first, steps - longest)
        readings = self._history.between(first, steps)
        return findings.of_outputs(self._calibration, self._yardstick, readings, first=first, longest=longest)

    def _labelled(self, outcome: int) -> Finding | None:
        """On the labels that led to this outcome, and enough before them. None if they have left the window."""
        first, stop = self.labels.span(outcome)
        limit = max(self._window.oldest(self._history.steps), self.labels.from_step(outcome))
        if self._yardstick is None or limit >= stop:
            return None
        first = int(self._window.reaching_back(first, stop, FEWEST_ROWS, limit))
        return findings.of_labels(self._yardstick, self._window.between(first, stop), first=first)

    def _harmed(self, found: Finding, allowance: float = 0.0) -> bool:
        if found.performance is None or self._yardstick is None:
            return False
        return self._yardstick.harmed(found.performance, allowance=allowance)

    def _points_to_harm(self, found: Finding) -> bool:
        """Doubt counts for leaving things as they are, until the change itself has been over for a while."""
        standing, suspect = self.standing, self.standing.changed or self._always_judged
        if not standing.at_risk:
            return suspect and self._harmed(found, standing.allowance + found.doubt)
        if suspect or self._history.steps - found.first < _PROBATION:
            return self._harmed(found, standing.allowance - found.doubt - _HYSTERESIS * self._margin)
        return self._harmed(found, standing.allowance)

    def _conclude(self, before: State, found: Finding) -> list[Event]:
        """Record a verdict, and return the event that it makes."""
        standing = self.standing
        on_probation = before == standing.state == "at_risk" and not (standing.changed or self._always_judged)
        state, course = standing.state, None if on_probation else standing.turn(before, found, self._margin)
        standing.reason = reasons.for_state(state, self._yardstick, found.performance)
        self._record(found)
        self._changes.note(state, found, course)
        if state not in HARMED:
            return [self._end(found)] if before in HARMED else []
        if before not in HARMED:
            return [self._start(found)]
        self.episodes.note(state, found, course)
        if course or self._knows_better(found):
            self.episodes.amend(**self._explain(found))
        kind: Kind = "worsen" if course == "worsening" else "ease"
        return [self._event(self.episodes.listed[-1], kind, found.since)] if course else []

    def _knows_better(self, found: Finding) -> bool:
        """Whether this look takes in the rows that the open episode was explained from, and many times more."""
        episode = self.episodes.listed[-1]
        if found.readings is None or episode.estimate is None or found.since.row > episode.since:
            return False
        return len(found.readings) >= _MANY_TIMES * episode.estimate.rows

    def _start(self, found: Finding) -> Event:
        standing, since = self.standing, found.since
        for last in self.episodes.listed[-1:]:
            if last.until is not None and since.row < last.until:
                since = Moment(last.until, last.until_time)
        standing.first = max(found.first, standing.calm_from)
        if not standing.hurt:
            self.labels.expect_either(standing.first)
        self.episodes.begin(since, **self._explain(found))
        self.episodes.note(standing.state, found, None)
        return self._event(self.episodes.listed[-1], "start", since)

    def _end(self, found: Finding) -> Event:
        """It lasted up to the rows that cleared it, or until now if those are the rows that raised it."""
        standing, episode, steps = self.standing, self.episodes.listed[-1], self._history.steps
        later = found.first > standing.first and found.since.row > episode.since
        until, standing.calm_from = (found.since, found.first) if later else (self._history.now, steps - 1)
        standing.foreseen = False
        self._window.close(standing.first, standing.calm_from, steps)
        self.labels.expect_harm(0)
        faint = any(change.like_chance and change.since <= episode.since for change in self._changes.listed[-1:])
        episode = self.episodes.close(until, like_chance=faint and episode.worst != "hurt")
        return replace(self._event(episode, "end", until), detail=reasons.ended(standing.reason, episode.detail))

    def _rest(self) -> None:
        """The outputs are like the reference's."""
        standing = self.standing
        if not self._always_judged:
            self.stretches.stop()
            standing.fall, standing.excused = 0.0, standing.accepted
        self.keep_judging()
        if not standing.hurt:
            standing.level, standing.reason = None, reasons.STEADY
            self._record(None)

    def _record(self, found: Finding | None) -> None:
        """Without a finding, the metrics are taken to be the reference's."""
        metrics = self._yardstick.estimator.reference_metrics if self._yardstick else {}
        if found and found.performance:
            metrics = found.performance.metrics
        self.verdicts.add(max(self._history.steps - 1, 0), self.standing.state, found.fall if found else 0.0, metrics)

    def _explain(self, found: Finding) -> dict[str, Any]:
        if found.readings is None:
            return {"signal": "labels", "direction": None, "detail": self.standing.reason, "estimate": None}
        whole = found.first == self.stretches.first
        told = explaining.explain(self._calibration, self._yardstick, found.readings, whole=whole)
        return told | {"detail": f"{self.standing.reason} {told['detail']}"}

    def _event(self, episode: Episode, kind: Kind, since: Moment) -> Event:
        now = self._history.now
        return episode.event(kind, row=now.row, time=now.time, since=since.row, state=self.standing.state)
