"""From what the outputs and the labels show to the monitor's state, and to episodes of harm.

Outputs can make it `at_risk`. Labels can make it `hurt` whatever the outputs do, and can overrule them in the other
direction too. The rule for harm is the estimator's; this adds what continuous looking needs.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from leery.estimation import FEWEST_ROWS, HARMED, Judgement, State
from leery.monitoring.detector import labels
from leery.monitoring.detector.labels import LabelDetector
from leery.monitoring.detector.stretches import Stretches
from leery.monitoring.detector.window import LabelWindow
from leery.monitoring.episodes import findings
from leery.monitoring.episodes.events import Episode, Event, Kind, Reason
from leery.monitoring.episodes.explaining import Evidence
from leery.monitoring.episodes.findings import Finding
from leery.monitoring.episodes.history import History, Moment
from leery.monitoring.episodes.listing import Episodes
from leery.monitoring.episodes.standing import Excuse, Standing
from leery.monitoring.episodes.verdicts import Verdicts
from leery.monitoring.fitted.calibration import Calibration

LOOKS = 4  # that the rule allows for where no bet does: intervals double, so few looks are worth more than this
_HYSTERESIS = 0.25  # of the margin: a fall must shrink by this much to lift its alarm, so that it does not flap
_MANY_TIMES = 8  # its rows, before an episode is worth the cost of explaining again
_YOUNG = 1000  # rows, after which even a faint change is judged
_PROBATION = 320  # rows: a change that has only eased seldom takes longer than this to show again


class Harms:
    """Keeps the state and the episodes of harm, and notes the state on the open one of the `changes`."""

    def __init__(self, calibration: Calibration, history: History, window: LabelWindow, changes: Episodes) -> None:
        self._history, self._window, self._changes = history, window, changes
        self.standing, self.episodes = Standing(), Episodes(history)
        self.stretches, self.verdicts = Stretches(), Verdicts(calibration.reference.task.name)
        self.labels = LabelDetector(calibration.config.false_alarm_every)
        self.use(calibration)
        self._rest()

    def use(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self._yardstick = yardstick = calibration.yardstick
        self._margin = yardstick.limits[0].margin if yardstick else 0.0
        dependence, alarming = calibration.dependence, calibration.config.alarm_on == "harm"
        self._always_judged = yardstick is not None and bool(dependence.wanders or yardstick.seldom_flagged)
        self.stretches.use(dependence, regularly=self._always_judged or dependence.wanders, alarming=alarming)
        self.labels.use(yardstick, changed=self.standing.changed)
        self.keep_judging()

    def keep_judging(self) -> None:
        """Traffic that is judged regularly always has a stretch, whether or not it has changed."""
        if self._always_judged and not self.stretches.active:
            self.stretches.begin(self._history.steps, self._history.steps)
        self.stretches.keep_pace()

    def change_began(self, first: int) -> None:
        """The outputs have differed from the reference's since this step."""
        standing = self.standing
        standing.changed = True
        self.labels.use(self._yardstick, changed=True)
        if standing.state == "changed":
            standing.reason = self._reason(None)
            self._record(None)
        self._changes.note(standing.state, None, self.episodes.open.course if self.episodes.open else None)
        self.stretches.begin(first, self._history.steps)

    def change_ended(self, first: int) -> None:
        """They seem normal again from this step. Harm is not called off until those rows have been judged."""
        self.standing.changed = False
        self.labels.use(self._yardstick, changed=False)
        if self.standing.foreseen:
            self.stretches.begin(first, self._history.steps)
        else:
            self._rest()

    def look_if_due(self) -> list[Event]:
        """Judge the outputs of the present stretch."""
        if not self.stretches.due:
            return []
        self.stretches.looked()
        if not self._worth_a_look():
            return []
        standing, before = self.standing, self.standing.state
        if self.labels.newest <= self._window.oldest(self._history.steps):
            standing.excused = standing.accepted  # the labels that spoke for these outputs are long past
        found = self._outputs()
        standing.fall, standing.at_risk, found = found.fall, *self._points_to_harm(found)
        standing.suspect_class = found.of_class if standing.at_risk else None
        excusable = max(standing.accepted.fall, found.fall + found.doubt + self._margin)
        standing.excused = replace(standing.excused, fall=min(standing.excused.fall, excusable))
        standing.foreseen |= standing.at_risk
        if self._yardstick:  # outputs raise an alarm from about half of the margin, and lifting one is in no hurry
            leeway = abs(found.fall - standing.allowance - self._margin / 2)
            self.stretches.allow(max(leeway, standing.at_risk * self._margin / 2) / self._yardstick.losses.scale)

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
        standing, before, (first, stop) = self.standing, self.standing.state, self.labels.span(outcome)
        confirming = outcome == labels.REVIEW and not standing.hurt
        since = max(self.labels.from_step(outcome), standing.first if outcome == labels.REVIEW else 0)
        found = self.on_labels(since if confirming else first, stop, since=since, looks=LOOKS if confirming else 1)
        if outcome == labels.REVIEW:
            self.labels.reviewed()
            if found is None or not found.hurt:
                return []
        elif found is None or (found.harmed if outcome == labels.NO_HARM else not found.hurt):
            self.labels.dismiss()
            return []

        if found.hurt and not standing.hurt:
            self.labels.expect_recovery(stop, found.of_class)
        elif not found.hurt and standing.at_risk:
            standing.excuse()
        if found.performance:
            self.verdicts.revise(found.first, found.fall, found.performance.metrics)
        standing.hurt = found.hurt
        return self._conclude(before, found)

    def on_labels(self, first: int, stop: int, *, since: int | None = None, looks: int = 1) -> Finding | None:
        """On those of these steps that the window has. Too few labels are made up from those `since` a step."""
        since = max(self._window.oldest(self._history.steps), first if since is None else since)
        if self._yardstick is None or since >= stop:
            return None
        first = max(since, int(min([first, *self._window.labelled(since, stop)[-FEWEST_ROWS:][:1]])))
        return findings.of_labels(self._yardstick, self._window.between(first, stop), first=first, looks=looks)

    def withdraw(self, found: Finding) -> list[Event]:
        """The labels that made the state `hurt` were wrong. This is what they show now."""
        standing = self.standing
        standing.hurt, standing.level = False, None
        standing.reason = Reason(state=standing.state, judgement=found.judgement, cause="corrected")
        self._record(None if standing.state == "steady" else found)
        if standing.at_risk:
            self.labels.expect_either(standing.first, standing.suspect_class)
            return [self._event(self.episodes.amend(state="at_risk", course="easing"), "ease", found.since)]
        standing.foreseen = False
        self.labels.expect_harm(0)
        return [self._event(self.episodes.close(self._history.next), "end", self._history.next, standing.reason)]

    def accept(self, accepted: Excuse) -> list[Event]:
        """Begin afresh, on a new reference whose outputs point to this."""
        steps, ending = self._history.steps, self._history.next
        self._window.close(0, steps, steps)
        self.standing = Standing(calm_from=steps, excused=accepted, accepted=accepted)
        self.stretches.stop()
        self.labels.use(self._yardstick, changed=False)
        self.labels.expect_harm(steps)
        self._rest()
        if self.episodes.open is None:
            return []
        episode = self.episodes.close(ending, rebaselined=True)
        return [self._event(episode, "end", ending, Reason(state="steady", cause="rebaselined"))]

    def _worth_a_look(self) -> bool:
        """Not a young change whose bets have won only once, as a false alarm's do, nor a model that flags as ever."""
        standing, history, first = self.standing, self._history, self.stretches.first
        seldom = self._yardstick and self._yardstick.seldom_flagged
        if (self._yardstick and self._calibration.dependence.wanders) or standing.foreseen:
            return True
        if seldom and history.share_of(seldom[0]) < seldom[1] / 2:
            return True
        if seldom and not standing.changed:
            return False
        if standing.level is not None or history.steps - first > _YOUNG:
            return True
        wealth = history.between(first, history.steps)["wealth"]
        return bool(np.count_nonzero(wealth >= self._calibration.config.false_alarm_every) > 1)

    def _outputs(self) -> Finding:
        steps, longest = self._history.steps, self.stretches.longest
        first = max(self.stretches.first, steps - longest)
        return findings.of_outputs(self._calibration, self._history.between(first, steps), first=first, longest=longest)

    def _points_to_harm(self, found: Finding) -> tuple[bool, Finding]:
        """With the finding, judged. Doubt counts for leaving things as they are, until a change is well over."""
        standing, yardstick, steps = self.standing, self._yardstick, self._history.steps
        if yardstick is None or found.performance is None:
            return False, found
        suspect = standing.changed or self._always_judged
        lingers = standing.at_risk and (suspect or steps - found.first < _PROBATION)
        slack = -found.doubt - _HYSTERESIS * self._margin if lingers else 0.0 if standing.at_risk else found.doubt
        allowance, pardoned = standing.allowance + slack, standing.excused.classes
        found = replace(found, judgement=yardstick.judge(found.performance, allowance=allowance, pardoned=pardoned))
        if lingers and (standing.suspect_class is not None or not found.harmed) and (still := self._unrecovered(found)):
            return True, replace(found, judgement=still)
        if standing.at_risk:
            return found.harmed, found

        # No alarm is raised on rows whose own labels show none, and those give the better figure.
        worth_asking = found.harmed or not self._always_judged
        known = self.on_labels(found.first, steps) if worth_asking and self.labels.newest > found.first else None
        if known and known.clears:
            return False, replace(found, performance=known.performance, judgement=known.judgement)
        return suspect and found.harmed, found

    def _unrecovered(self, found: Finding) -> Judgement | None:
        """On the limit that put the model at risk, unless these rows are enough to show that it is no longer passed."""
        assert self._yardstick and found.performance
        limit = next(each for each in self._yardstick.limits if each.position == self.standing.suspect_class)
        figure, rows = found.performance.reading(limit)[0], found.performance.rows
        judgement = Judgement(state="at_risk", limit=limit, figure=figure, rows=rows, labelled_rows=0)
        if (fall := judgement.fall) is None:
            return judgement
        if limit.kind == "class":
            return judgement if fall > (1 - _HYSTERESIS) * limit.margin else None
        in_doubt = fall + found.doubt > self.standing.allowance + _HYSTERESIS * limit.margin
        return judgement if in_doubt and rows < _PROBATION else None

    def _conclude(self, before: State, found: Finding) -> list[Event]:
        """Record a verdict, and return the event that it makes."""
        standing = self.standing
        on_probation = before == standing.state == "at_risk" and not (standing.changed or self._always_judged)
        state, course = standing.state, None if on_probation else standing.turn(before, found, self._margin)
        standing.reason = self._reason(found.judgement)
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

    def _reason(self, judgement: Judgement | None) -> Reason:
        state = self.standing.state
        if self._yardstick is None:
            return Reason(state=state, cause="unlabelled_reference" if state == "changed" else None)
        undefined = state not in HARMED and judgement is not None and judgement.doubt == "undefined"
        return Reason(state="unknown" if undefined else state, judgement=judgement)

    def _knows_better(self, found: Finding) -> bool:
        """Whether this look takes in the rows that the open episode was explained from, and many times more."""
        episode = self.episodes.listed[-1]
        if found.readings is None or episode.estimate is None or found.since.row > episode.since:
            return False
        return len(found.readings) >= _MANY_TIMES * episode.estimate.rows

    def _start(self, found: Finding) -> Event:
        standing, since = self.standing, found.since
        for last in self.episodes.listed[-1:]:
            if last.until is not None and since.row < last.until and not last.withdrawn:
                since = Moment(last.until, last.until_time)
        standing.first = max(found.first, standing.calm_from)
        if not standing.hurt:
            self.labels.expect_either(standing.first, found.of_class)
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
        return self._event(episode, "end", until, standing.reason)

    def _rest(self) -> None:
        """The outputs are like the reference's."""
        standing = self.standing
        if not self._always_judged:
            self.stretches.stop()
            standing.fall, standing.excused = 0.0, standing.accepted
        self.keep_judging()
        if not standing.hurt:
            standing.level, standing.reason = None, Reason(state="steady")
            self._record(None)

    def _record(self, found: Finding | None) -> None:
        """Without a finding, the metrics are taken to be the reference's."""
        metrics = self._yardstick.estimator.reference.metrics if self._yardstick else {}
        if found and found.performance:
            metrics = found.performance.metrics
        self.verdicts.add(max(self._history.steps - 1, 0), self.standing.state, found.fall if found else 0.0, metrics)

    def _explain(self, found: Finding) -> dict[str, Any]:
        told = {"signal": "labels", "direction": None, "movement": None, "estimate": None}
        if found.readings is not None:
            evidence = Evidence(self._calibration, found.readings)
            told = evidence.explain(whole=found.first == self.stretches.first, found=found.performance)
        return told | {"reason": self.standing.reason}

    def _event(self, episode: Episode, kind: Kind, since: Moment, ended: Reason | None = None) -> Event:
        now, state = self._history.now, self.standing.reason.state
        return episode.event(kind, row=now.row, time=now.time, since=since.row, state=state, ended=ended)
