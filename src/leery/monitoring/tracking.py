"""`Tracker`: takes readings and labels through the detectors, and turns their stops into episodes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leery.monitoring.detector import labels, wealth
from leery.monitoring.detector.window import NO_ID, LabelWindow, Tags
from leery.monitoring.episodes.changes import Changes
from leery.monitoring.episodes.events import Event, LabelReceipt
from leery.monitoring.episodes.harms import Harms
from leery.monitoring.episodes.history import History
from leery.monitoring.episodes.verdicts import Tallies
from leery.monitoring.fitted.calibration import Calibration
from leery.monitoring.fitted.yardstick import Yardstick
from leery.monitoring.logs import SeenLogs
from leery.monitoring.records import Records
from leery.predictions.labels import UNLABELLED
from leery.stats.arrays import Floats, Ints

_NO_STEPS = np.empty(0, np.int64)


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

    def __init__(self, calibration: Calibration, yardstick: Yardstick | None) -> None:
        reference = calibration.reference
        self.calibration, self.yardstick = calibration, yardstick
        self.position = Position(references=[(reference.fingerprint, 0)])
        self.logs = SeenLogs((len(reference.form.classes), len(reference.class_counts)))
        self.notes: dict[str, Any] = {}
        self.history, self.window, self.tallies = History(), LabelWindow(calibration.settings.label_window), Tallies()
        self.changes = Changes(calibration, yardstick, self.history)
        self.harms = Harms(calibration, yardstick, self.history, self.window, self.changes.episodes)

    @property
    def on_harm(self) -> bool:
        return self.calibration.settings.alarm_on == "harm"

    def track(self, readings: Records, tags: Tags | None = None) -> list[Event]:
        """Watch up to a chunk of readings."""
        of_change: list[Event] = []
        of_harm: list[Event] = []
        labelled = _NO_STEPS if tags is None else self._keep(readings, tags)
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
            if outcome == wealth.BACK_TO_NORMAL:
                normal_from = self.changes.detector.back_from
                of_change.append(self.changes.end())
                self.harms.change_ended(normal_from)
            elif self.changes.episodes.open:
                self.changes.review()
            else:
                of_change.append(self.changes.start())
                self.harms.change_began(self.changes.phase_from)
            of_harm += self.harms.look_if_due()
        return of_harm if self.on_harm else of_change

    def add_labels(self, ids: Ints, given: Ints, chance: Floats) -> LabelReceipt:
        """Take late labels, in the order of their rows. Of two for one row, the first stands."""
        steps = np.where(ids == NO_ID, -1, self.window.find(ids, self.history.steps))
        unknown, known = np.count_nonzero(steps < 0), steps >= 0
        if not known.any():
            return LabelReceipt([], matched=0, unknown=int(unknown), repeated=0, conflicting=0)
        steps, given, chance = steps[known], given[known], chance[known]
        _, first = np.unique(steps, return_index=True)
        new = first[self.window.at(steps[first])["label"] == UNLABELLED]
        self.window.write("label", steps[new], given[new])
        self.window.write("chance", steps[new], chance[new])
        conflicting = int(np.count_nonzero(self.window.at(steps)["label"] != given))

        events, pending = [], steps[new]
        while len(pending):
            used, outcome = self._bet(pending)
            events += self.harms.labels_stopped(outcome)
            pending = pending[used:]
        counts = {"matched": len(new), "unknown": int(unknown), "repeated": len(steps) - len(new) - conflicting}
        return LabelReceipt(events if self.on_harm else [], **counts, conflicting=conflicting)

    def recalibrate(self, calibration: Calibration) -> None:
        """Carry on with fewer signals. The history and episodes stay, and the bets on a change start afresh."""
        if calibration.coarse and not self.calibration.coarse:
            self.history.recent["cell"] = calibration.coarse_cells(self.history.recent)
        self._use(calibration, self.yardstick)

    def rebaseline(self, calibration: Calibration, yardstick: Yardstick | None, *, accepted: float) -> list[Event]:
        """Close what is open, and carry on with another reference, whose outputs point to a fall of `accepted`."""
        of_change, of_harm = self.changes.accept(), self.harms.accept()
        self._use(calibration, yardstick)
        self.harms.begin_afresh(accepted)
        position, steps = self.position, self.history.steps
        position.kind, position.embeddings, position.baseline_from = None, True, steps
        position.rebaselines.append((position.rows, int(self.history.clock["latest"][0])))
        return of_harm if self.on_harm else of_change

    def _use(self, calibration: Calibration, yardstick: Yardstick | None) -> None:
        self.calibration, self.yardstick = calibration, yardstick
        self.changes.use(calibration, yardstick)
        self.harms.use(calibration, yardstick)

    def _keep(self, readings: Records, tags: Tags) -> Ints:
        """Put the rows in the label window, from the first that has an id or a label. Returns the labelled steps."""
        if self.yardstick is None or (tags.ids is None and tags.labels is None and not self.window.active):
            return _NO_STEPS
        step, losses = self.history.steps, self.yardstick.losses
        labelled = _NO_STEPS if tags.labels is None else np.flatnonzero(tags.labels != UNLABELLED)
        if not self.window.active:
            named = _NO_STEPS if tags.ids is None else np.flatnonzero(tags.ids != NO_ID)
            if len(labelled) == len(named) == 0:
                return _NO_STEPS
            self.window.open(step + int(min((*labelled[:1], *named[:1]))), losses.usual)
        self.window.add(step, readings, self.yardstick.cells_of(readings), losses.expected, tags)
        return labelled + step

    def _pass(self, readings: Records, labelled: Ints) -> Iterator[Event]:
        """Put readings into the history, stopping wherever a stretch is due to be judged."""
        while len(readings):
            used = self.harms.stretches.advance(readings)
            if len(labelled):
                yield from self._pass_labelled(readings[:used], labelled)
            else:
                self.history.add(readings[:used])
            yield from self.harms.look_if_due()
            readings = readings[used:]

    def _pass_labelled(self, readings: Records, labelled: Ints) -> Iterator[Event]:
        """Likewise, stopping wherever the labels that came with them show something."""
        first = self.history.steps
        pending = labelled[slice(*np.searchsorted(labelled, (first, first + len(readings))))]
        while len(pending):
            used, outcome = self._bet(pending)
            if outcome != labels.QUIET:
                self.history.add(readings[self.history.steps - first : pending[used - 1] + 1 - first])
                yield from self.harms.labels_stopped(outcome)
            pending = pending[used:]
        self.history.add(readings[self.history.steps - first :])

    def _bet(self, steps: Ints) -> tuple[int, int]:
        """Bet on these steps' labels until something happens, and tally those that were used."""
        assert self.yardstick is not None
        used, outcome = self.harms.labels.advance(self.window.rows, steps, self.history.steps, self.yardstick)
        positive = self.yardstick.positive
        self.tallies.add(self.window.rows, steps[:used], -1 if positive is None else positive)
        return used, outcome
