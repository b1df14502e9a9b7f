"""When an episode began, which signal best explains it, and what moved."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from leery.config import Signal
from leery.estimation import Performance
from leery.monitoring.episodes.events import Moved, Movement
from leery.monitoring.fitted.bets import Table
from leery.monitoring.fitted.calibration import Calibration
from leery.monitoring.fitted.ranks import BINS
from leery.monitoring.records import Direction, Records
from leery.stats.arrays import Floats, Ints
from leery.stats.compiled import jit

_BEYOND_CHANCE = 3.0  # nats: 20 to 1
_BEYOND_MIX = 0.08  # nats per row: a new mix of true classes moves the ranks a little too, through the errors
_PREFERENCE = {"confidence": 2, "spread": 1}  # users know confidence, so spread has to explain twice as much
_PLAIN_MOVE = 0.1  # in mean rank
_ROWS_TO_TRUST_MIX = 50
_MOST_CLASSES_NAMED = 3
_FAR = 4  # the lowest bins of familiarity, which hold about 5% of the reference
_PAST_THE_BAR = 10.0  # nats: a bet's stake of about a hundredth costs it 5, and luck seldom brings 5 more


class Evidence:
    """What some readings show, beside the reference."""

    def __init__(self, calibration: Calibration, readings: Records) -> None:
        self._calibration, self._bets, self.readings = calibration, calibration.bets, readings

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The bets by the column that each pays on, about the class with the strongest evidence of having gained."""
        bets = self._bets
        counts = np.bincount(self.readings["key"], minlength=len(bets.toward.shares))[:, None]
        gained = counts * bets.toward.log_payoff + (len(self.readings) - counts) * np.log(bets.miss)
        return bets.by_column(int(gained.max(axis=1, initial=-np.inf).argmax()))

    def onset(self) -> int:
        """The position from which some bet has gained most: the likeliest first of the changed rows."""
        return self._strongest_run(self._bets.by_column(self.readings["key"][-1]))[1]

    def like_chance(self) -> bool:
        """Whether they hold little more evidence than it takes to raise an alarm, as a false alarm's rows do."""
        nats, _ = self._strongest_run(self.tables)
        return nats < math.log(self._calibration.config.false_alarm_every) + _PAST_THE_BAR

    def size(self) -> float:
        """The least share of the rows that must have been altered to give these readings, less sampling error."""
        bets, readings, by_cell = self._bets, self.readings, self._bets.ranks.shares.reshape(BINS, BINS)
        views = [(readings["cell"] // BINS, by_cell.sum(axis=1)), (readings["cell"] % BINS, by_cell.sum(axis=0))]
        views.append((readings["key"], bets.toward.shares))
        if "embeddings" in self._calibration.signals:
            views.append((readings["familiarity"], bets.embeddings.shares))
        rows = len(readings) / self._calibration.dependence.outputs

        def altered(seen: Ints, usual: Floats) -> float:
            gained = np.bincount(seen, minlength=len(usual)) / len(seen) - usual
            return float(np.maximum(gained - np.sqrt(usual / rows), 0).sum())

        return max(altered(seen, usual) for seen, usual in views)

    def explain(self, *, whole: bool, estimated: bool = True, found: Performance | None = None) -> dict[str, Any]:
        """By the names of an episode's fields. The readings are the `whole` of it, or its latest.

        `found` is what a look has made of them, if there has been one.
        """
        calibration, readings, (signal, direction) = self._calibration, self.readings, self._best_signal()
        reference, (confidence, for_classes) = calibration.reference, self._means("confidence")
        measure = self._means("spread") if signal == "spread" else None
        if reference.unit:
            unit = reference.unit[1]
            measure = (measure[0] * unit, measure[1] * unit) if measure else (confidence, for_classes)
        if signal == "embeddings":
            measure = float((readings["familiarity"] < _FAR).mean()), float(self._bets.embeddings.shares[:_FAR].sum())
        movement = Movement(
            task=reference.task.kind,
            signal=reference.name_of(signal),
            direction=direction,
            rows=len(readings),
            whole=whole,
            early=len(readings) < _ROWS_TO_TRUST_MIX * calibration.dependence.ranks and len(calibration.signals) > 1,
            confidence=None if reference.unit else confidence,
            reference_confidence=None if reference.unit else float(reference.confidence.mean()),
            confidence_for_classes=None if reference.unit else for_classes,
            classes=self._moved_classes(at_least=int(signal == "classes")),
            measure=measure,
        )
        estimate = calibration.yardstick.estimate(readings, found) if calibration.yardstick and estimated else None
        return {"signal": movement.signal, "direction": direction, "movement": movement, "estimate": estimate}

    def _strongest_run(self, tables: dict[str, Table]) -> tuple[float, int]:
        return max(
            _best_run(table.log_payoff_in_bursts, self.readings[name].astype(np.int64), np.zeros(len(table.stakes)))
            for name, table in tables.items()
        )

    def _best_signal(self) -> tuple[Signal, Direction | None]:
        """Foreign inputs move the classes too, so those are named only if little has changed within them."""
        signals = self._calibration.signals
        gains = {column: table.gained(self.readings[column]) for column, table in self.tables.items()}
        most = {column: each.max(initial=-np.inf) for column, each in gains.items()}
        if "embeddings" in signals and most["familiarity"] == max(most.values()):
            return "embeddings", "down"
        if "classes" in signals and self._is_class_mix(most["key"]):
            return "classes", None
        if "confidence" in signals and (direction := self._plain_move()):
            return "confidence", direction

        named = [(meaning, gain) for meaning, gain in zip(self._bets.meanings, gains["cell"], strict=True) if meaning]
        (signal, direction), _ = max(named, key=lambda pair: pair[1] * _PREFERENCE[pair[0][0]])
        seen, usual = self._means(signal)
        return signal, direction or ("up" if seen > usual else "down")

    def _is_class_mix(self, between: float) -> bool:
        """Whether the classes have moved more than the ranks within them, and those no more than a new mix explains.

        The bets on classes have gained `between`. Those on ranks count beyond what the same classes usually give them.
        """
        ranks, table = self._calibration.ranks, self._bets.ranks
        groups = ranks.group[self.readings["key"]]
        known = ranks.known[groups]
        usual = np.bincount(groups[known], minlength=len(ranks.known)) @ self._calibration.usual_log_payoff
        within = table.gained(self.readings["cell"][known]) - usual / table.redundancy
        if len(within) == 0:
            return True
        by_chance = np.logaddexp.reduce(within) - np.log(len(within)) < _BEYOND_CHANCE  # a Bayes factor
        by_mix = within.max() < _BEYOND_MIX * len(self.readings) / table.redundancy
        return bool(between > within.max() and (by_chance or by_mix))

    def _plain_move(self) -> Direction | None:
        """Which way confidence has gone over all classes together, if its ranks and its mean clearly agree."""
        reference, confidence = self._calibration.reference, self.readings["confidence"]
        rise = reference.rank_of(confidence).mean() - 0.5
        noise = np.sqrt(self._calibration.dependence.ranks / (12 * len(confidence)))
        if abs(rise) < max(_PLAIN_MOVE, 2 * noise) or (rise > 0) != (confidence.mean() > reference.confidence.mean()):
            return None
        return "up" if rise > 0 else "down"

    def _means(self, signal: Signal) -> tuple[float, float]:
        """A signal's mean on these readings, and the reference's for the same predicted classes."""
        usual = self._calibration.usual[signal][self._calibration.ranks.group[self.readings["key"]]]
        return float(self.readings[signal].mean(dtype=np.float64)), float(usual.mean())

    def _moved_classes(self, *, at_least: int) -> tuple[Moved, ...]:
        """The classes whose share has changed beyond chance, the surest first."""
        reference = self._calibration.reference
        names = [*reference.form.classes, None]  # the last is all the classes that the reference lacks, or no tag
        spare = len(names) - 1
        before = np.append(np.bincount(reference.keys, minlength=spare)[:spare], reference.class_counts[spare:].sum())
        now = np.bincount(np.minimum(self.readings["key"], spare), minlength=len(names)).astype(np.float64)
        rows, reference_rows = len(self.readings), len(reference.keys)

        pooled = (now + before) / (rows + reference_rows)
        surprise = _surprise(now, rows, pooled) + _surprise(before, reference_rows, pooled)
        clear = np.count_nonzero(surprise / self._calibration.dependence.classes > 4 + np.log(len(names)))
        surest = np.argsort(-surprise, kind="stable")[: min(max(clear, at_least), _MOST_CLASSES_NAMED)]
        return tuple(Moved(names[key], float(before[key] / reference_rows), float(now[key] / rows)) for key in surest)


def _surprise(counts: Floats, rows: int, shares: Floats) -> Floats:
    """The log likelihood ratio of each class's own share against the one in `shares`."""
    observed, expected = np.array([counts, np.maximum(rows - counts, 0)]), rows * np.array([shares, 1 - shares])
    nats: Floats = (observed * np.log((observed + 1e-9) / (np.maximum(expected, 0) + 1e-9))).sum(axis=0)
    return nats


@jit()
def _best_run(gains: Floats, seen: Ints, totals: Floats) -> tuple[float, int]:
    """The most that any bet gains from some position in `seen` to its end, and the latest such position."""
    most, first = 0.0, len(seen) - 1
    for position in range(len(seen) - 1, -1, -1):
        for bet in range(len(totals)):
            totals[bet] += gains[seen[position], bet]
            if totals[bet] > most:
                most, first = totals[bet], position
    return most, first
