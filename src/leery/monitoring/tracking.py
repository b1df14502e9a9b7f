"""`Tracker`: takes readings and labels through the detectors, and turns their stops into episodes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from leery.labels import UNLABELLED, merged_chance
from leery.monitoring.detector import labels, wealth
from leery.monitoring.detector.window import LabelWindow, Tags
from leery.monitoring.episodes.changes import Changes
from leery.monitoring.episodes.corrections import Correction
from leery.monitoring.episodes.events import Event, Reason
from leery.monitoring.episodes.harms import Harms
from leery.monitoring.episodes.history import History
from leery.monitoring.episodes.standing import Excuse
from leery.monitoring.episodes.tallies import Tallies
from leery.monitoring.fitted.calibration import Calibration
from leery.monitoring.fitted.measures import NOTHING
from leery.monitoring.fitted.yardstick import Yardstick
from leery.monitoring.records import Records
from leery.stats.arrays import Ints

_NO_STEPS: Ints = np.empty(0, np.int64)


@dataclass
class Position:
    """How far a monitor has come.

    Attributes:
        rows: seen, of which `skipped` were bad.
        kind: of the stream's first rows that differ in kind from the reference's, if any; None before the first row.
        embeddings: whether every row since the reference was set has had one.
        baseline_from: the step from which the present reference holds.
        references: the fingerprint of each reference so far, with how many labels it had.
        rebaselines: the row and the time in microseconds at which each but the first took over.
    """

    rows: int = 0
    skipped: int = 0
    kind: str | None = None
    embeddings: bool = True
    baseline_from: int = 0
    references: list[tuple[str, int]] = field(default_factory=list)
    rebaselines: list[tuple[int, int]] = field(default_factory=list)


class Tracker:
    """All that changes as a stream goes by.

    Episodes are only ever looked at on the row where a detector stops, and only through the history and the
    window, so nothing here can depend on where a batch ends. Both kinds of episode are followed in either mode.
    """

    def __init__(self, calibration: Calibration) -> None:
        self.calibration, self.position = calibration, Position(references=[(calibration.reference.fingerprint, 0)])
        self.history, self.tallies = History(calibration.layout), Tallies(calibration.reference.task)
        self.window = LabelWindow(calibration.config.label_window, calibration.reference.task)
        self.changes = Changes(calibration, self.history)
        self.harms = Harms(calibration, self.history, self.window, self.changes.episodes)
        self.last_judged: tuple[object, Reason | None] = None, None  # see `summary.reason`

    @property
    def yardstick(self) -> Yardstick | None:
        return self.calibration.yardstick

    @property
    def on_harm(self) -> bool:
        return self.calibration.config.alarm_on == "harm"

    def track(self, readings: Records, tags: Tags | None = None) -> list[Event]:
        """Watch up to a chunk of readings."""
        of_change: list[Event] = []
        of_harm: list[Event] = []
        yardstick, labelled = self.yardstick, _NO_STEPS
        if yardstick and tags and (self.window.active or tags.ids is not None or tags.labels is not None):
            labelled = self.window.add(self.history.steps, readings, tags, yardstick)
        while len(readings):
            used, outcome = self.changes.detector.advance(readings)
            taken = readings if outcome == wealth.QUIET else readings[:used]
            if len(labelled) or self.harms.stretches.active:
                of_harm += self._pass(taken, labelled)
            else:
                self.history.add(taken)
            if outcome == wealth.QUIET:
                break
            readings = readings[used:]
            if outcome == wealth.REACHED_BAR and self.changes.episodes.open:
                self.changes.review()
                of_harm += self.harms.look_if_due()
                continue
            if outcome == wealth.BACK_TO_NORMAL:
                normal_from = self.changes.detector.back_from
                self.changes.end()
                self.harms.change_ended(normal_from)
            else:
                self.changes.start()
                self.harms.change_began(self.changes.phase_from)
            of_harm += self.harms.look_if_due()
            of_change += [] if self.on_harm else [self.changes.event(self.harms.standing.reason.state)]
        self._tally(labelled)
        return of_harm if self.on_harm else of_change

    def find(self, ids: Ints) -> tuple[Ints, Ints]:
        """For each id, the latest step that has it or −1, and that row's label."""
        steps = self.window.find(ids, self.history.steps)
        given = np.full(len(steps), UNLABELLED)
        if self.window.active:
            given[steps >= 0] = self.window.at(steps[steps >= 0])["label"]
        return steps, given

    def label(self, steps: Ints, tags: Tags) -> list[Event]:
        """Take late labels for the steps that were found, in the order of their rows. They replace any earlier ones."""
        steps, first = np.unique(steps, return_index=True)
        steps, first = steps[steps >= 0], first[steps >= 0]
        if len(steps) == 0 or tags.labels is None:
            return []
        before, after = self.window.at(steps), self.window.at(steps)
        after["label"] = tags.labels[first]
        if tags.chance is not None:
            after["chance"] = merged_chance(before["chance"], tags.chance[first])
        if tags.truth is not None:
            after["truth"] = tags.truth[first]
        new, was_sure, sure = before["label"] == UNLABELLED, before["chance"] >= 1, after["chance"] >= 1
        altered = ~new & ((before["label"] != after["label"]) | (was_sure != sure))
        after["aside"] = sure & (before["aside"] | ~was_sure)
        events = self._correct(steps[altered], after[altered]) if altered.any() else []
        self.window.relabel(steps[~altered], after[~altered])
        events += self._bet_through(steps[new], self.history.steps)
        self._tally(steps[new])
        return events if self.on_harm else []

    def recalibrate(self, calibration: Calibration) -> None:
        """Carry on with fewer signals. The history and episodes stay, and the bets on a change start afresh."""
        if calibration.coarse and not self.calibration.coarse:
            self.history.recent["cell"] = calibration.coarse_cells(self.history.recent)
        self._use(calibration)

    def rebaseline(self, calibration: Calibration, *, accepted: Excuse) -> list[Event]:
        """Close what is open, and carry on with another reference, whose outputs point to what is `accepted`."""
        of_change = [self.changes.event("steady")] if self.changes.accept() else []
        self._use(calibration)
        of_harm = self.harms.accept(accepted)
        position, steps = self.position, self.history.steps
        position.kind, position.embeddings, position.baseline_from = None, True, steps
        position.rebaselines.append((position.rows, int(self.history.clock["latest"][0])))
        return of_harm if self.on_harm else of_change

    def _use(self, calibration: Calibration) -> None:
        self.calibration = calibration
        self.changes.use(calibration)
        self.harms.use(calibration)

    def _pass(self, readings: Records, labelled: Ints) -> Iterator[Event]:
        """Put readings into the history, stopping wherever a stretch is due to be judged."""
        stretches, yardstick = self.harms.stretches, self.yardstick
        losses = NOTHING
        if yardstick and stretches.glancing:
            losses = yardstick.expected_losses(readings, yardstick.cells_of(readings))
        while len(readings):
            used = stretches.advance(readings, losses)
            if len(labelled):
                yield from self._pass_labelled(readings[:used], labelled)
            else:
                self.history.add(readings[:used])
            yield from self.harms.look_if_due()
            readings, losses = readings[used:], losses[used:]

    def _pass_labelled(self, readings: Records, labelled: Ints) -> Iterator[Event]:
        """Likewise, stopping wherever the labels that came with them show something."""
        first = self.history.steps
        pending = labelled[labelled.searchsorted(first) : labelled.searchsorted(first + len(readings))]
        while len(pending):
            used, outcome = self.harms.labels.advance(self.window.rows, pending, self.history.steps)
            if outcome != labels.QUIET:
                self.history.add(readings[self.history.steps - first : pending[used - 1] + 1 - first])
                yield from self.harms.labels_stopped(outcome)
            pending = pending[used:]
        self.history.add(readings[self.history.steps - first :])

    def _correct(self, steps: Ints, rows: Records) -> list[Event]:
        """Put these rows' labels on these steps, undo what the old ones did, and bet again on all that still count."""
        window, harms, seen = self.window, self.harms, self.history.steps
        correction = Correction(harms, self.changes.episodes, window, steps, seen)
        self._tally(steps, times=-1)
        window.write("aside", steps, rows["aside"])
        window.relabel(steps, rows)
        self._tally(steps)
        events, first = correction.conclude(), max(window.oldest(seen), harms.standing.calm_from)
        harms.labels.rewind(first)
        return events + self._bet_through(window.labelled(first, seen))

    def _bet_through(self, steps: Ints, seen: int | None = None) -> list[Event]:
        """Bet on all of these steps' labels. See `LabelDetector.advance`."""
        events = []
        while len(steps):
            used, outcome = self.harms.labels.advance(self.window.rows, steps, seen)
            events += self.harms.labels_stopped(outcome)
            steps = steps[used:]
        return events

    def _tally(self, steps: Ints, times: int = 1) -> None:
        if len(steps) and self.yardstick:
            self.tallies.add(self.window.rows, steps, self.yardstick, times=times)
