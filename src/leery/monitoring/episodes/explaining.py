"""When an episode began, which signal best explains it, and what moved."""

import math
from typing import Any

import numpy as np

from leery.config import Signal
from leery.monitoring.episodes.events import Moved, Movement
from leery.monitoring.fitted.calibration import Calibration
from leery.monitoring.fitted.ranks import BINS
from leery.monitoring.fitted.yardstick import Yardstick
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


def onset(calibration: Calibration, readings: Records) -> int:
    """The position from which some bet has gained most: the likeliest first of the changed rows."""
    return _strongest_run(calibration, readings, readings["key"][-1])[1]


def like_chance(calibration: Calibration, readings: Records) -> bool:
    """Whether an episode's rows hold little more evidence than it takes to raise an alarm, as a false alarm's do."""
    nats, _ = _strongest_run(calibration, readings, leading_class(calibration, readings))
    return nats < math.log(calibration.config.false_alarm_every) + _PAST_THE_BAR


def size_of(calibration: Calibration, readings: Records) -> float:
    """The least share of the rows that must have been altered to give these readings, less sampling error."""
    bets, cells, keys = calibration.bets, readings["cell"], readings["key"]
    by_cell = bets.ranks.shares.reshape(BINS, BINS)
    views = [(cells // BINS, by_cell.sum(axis=1)), (cells % BINS, by_cell.sum(axis=0)), (keys, bets.toward.shares)]
    if "embeddings" in calibration.signals:
        views.append((readings["familiarity"], bets.embeddings.shares))
    rows = len(readings) / calibration.dependence.outputs

    def altered(seen: Ints, usual: Floats) -> float:
        gained = np.bincount(seen, minlength=len(usual)) / len(seen) - usual
        return float(np.maximum(gained - np.sqrt(usual / rows), 0).sum())

    return max(altered(seen, usual) for seen, usual in views)


def _strongest_run(calibration: Calibration, readings: Records, key: int) -> tuple[float, int]:
    return max(
        _best_run(table.log_payoff_in_bursts, readings[column].copy())
        for column, table in calibration.bets.by_column(key).items()
    )


@jit()
def _best_run(gains: Floats, seen: Ints) -> tuple[float, int]:
    """The most that any bet gains from some position in `seen` to its end, and the latest such position."""
    totals, most, first = np.zeros(gains.shape[1]), 0.0, len(seen) - 1
    for position in range(len(seen) - 1, -1, -1):
        outcome, ahead = seen[position], 0
        for bet in range(len(totals)):
            totals[bet] += gains[outcome, bet]
            ahead += totals[bet] > most
        if ahead:
            most, first = totals.max(), position
    return most, first


def leading_class(calibration: Calibration, readings: Records) -> int:
    """The key of the class with the strongest evidence of having gained rows."""
    bets = calibration.bets
    counts = np.bincount(readings["key"], minlength=len(bets.toward.shares))[:, None]
    gained = counts * bets.toward.log_payoff + (len(readings) - counts) * np.log(bets.miss)
    return int(gained.max(axis=1, initial=-np.inf).argmax())


def explain(calibration: Calibration, yardstick: Yardstick | None, readings: Records, *, whole: bool) -> dict[str, Any]:
    """What an episode's `whole` readings, or its latest, show: by the names of its fields."""
    moved, estimate = _movement(calibration, readings, whole=whole), yardstick and yardstick.estimate(readings)
    return {"signal": moved.signal, "direction": moved.direction, "movement": moved, "estimate": estimate}


def _movement(calibration: Calibration, readings: Records, *, whole: bool) -> Movement:
    signal, direction = _best_signal(calibration, readings)
    confidence, for_classes = _means(calibration, readings, "confidence")
    measure = None
    if signal == "spread":
        measure = _means(calibration, readings, "spread")
    elif signal == "embeddings":
        measure = float((readings["familiarity"] < _FAR).mean()), float(calibration.bets.embeddings.shares[:_FAR].sum())
    return Movement(
        signal=signal,
        direction=direction,
        rows=len(readings),
        whole=whole,
        early=len(readings) < _ROWS_TO_TRUST_MIX * calibration.dependence.ranks and len(calibration.signals) > 1,
        confidence=confidence,
        reference_confidence=float(calibration.reference.confidence.mean()),
        confidence_for_classes=for_classes,
        classes=_moved_classes(calibration, readings, at_least=int(signal == "classes")),
        measure=measure,
    )


def _best_signal(calibration: Calibration, readings: Records) -> tuple[Signal, Direction | None]:
    """Foreign inputs move the classes too, so those are named only if little has changed within them."""
    if "embeddings" in calibration.signals and _is_unfamiliar(calibration, readings):
        return "embeddings", "down"
    if "classes" in calibration.signals and _is_class_mix(calibration, readings):
        return "classes", None
    if "confidence" in calibration.signals and (direction := _plain_move(calibration, readings)):
        return "confidence", direction

    bets = calibration.bets
    by_bet = np.bincount(readings["cell"], minlength=len(bets.ranks.shares)) @ bets.ranks.log_payoff
    named = [(meaning, gain) for meaning, gain in zip(bets.meanings, by_bet, strict=True) if meaning]
    (signal, direction), _ = max(named, key=lambda pair: pair[1] * _PREFERENCE[pair[0][0]])
    seen, usual = _means(calibration, readings, signal)
    return signal, direction or ("up" if seen > usual else "down")


def _is_unfamiliar(calibration: Calibration, readings: Records) -> bool:
    """Whether the bets on the embeddings have gained more than any on the outputs."""
    gains = {
        column: (np.bincount(readings[column], minlength=len(table.shares)) @ table.log_payoff).max(initial=-np.inf)
        / table.redundancy
        for column, table in calibration.bets.by_column(leading_class(calibration, readings)).items()
    }
    return bool(gains["familiarity"] == max(gains.values()))


def _is_class_mix(calibration: Calibration, readings: Records) -> bool:
    """Whether the classes have moved more than the ranks within them, and those no more than a new mix explains."""
    bets, within = calibration.bets, _gains_within_classes(calibration, readings)
    if len(within) == 0:
        return True
    on_class = bets.about_class(leading_class(calibration, readings))
    between = (
        np.bincount(readings["key"], minlength=len(on_class.shares)) @ on_class.log_payoff
    ).max() / on_class.redundancy
    by_chance = np.logaddexp.reduce(within) - np.log(len(within)) < _BEYOND_CHANCE  # the mean payoff: a Bayes factor
    by_mix = within.max() < _BEYOND_MIX * len(readings) / bets.ranks.redundancy
    return bool(between > within.max() and (by_chance or by_mix))


def _gains_within_classes(calibration: Calibration, readings: Records) -> Floats:
    """The nats that each bet on ranks has gained beyond what the same classes give it in the reference."""
    ranks, table = calibration.ranks, calibration.bets.ranks
    groups = ranks.group[readings["key"]]
    known = ranks.known[groups]
    gained = np.bincount(readings["cell"][known], minlength=len(table.shares)) @ table.log_payoff
    usual = np.bincount(groups[known], minlength=len(ranks.known)) @ calibration.usual_log_payoff
    nats: Floats = (gained - usual) / table.redundancy
    return nats


def _plain_move(calibration: Calibration, readings: Records) -> Direction | None:
    """Which way confidence has gone over all classes together, if its ranks and its mean clearly agree."""
    reference, confidence = calibration.reference, readings["confidence"]
    rise = reference.rank_of(confidence).mean() - 0.5
    noise = np.sqrt(calibration.dependence.ranks / (12 * len(readings)))
    if abs(rise) < max(_PLAIN_MOVE, 2 * noise) or (rise > 0) != (confidence.mean() > reference.confidence.mean()):
        return None
    return "up" if rise > 0 else "down"


def _means(calibration: Calibration, readings: Records, signal: Signal) -> tuple[float, float]:
    """A signal's mean on these readings, and the reference's for the same predicted classes."""
    usual = calibration.usual[signal][calibration.ranks.group[readings["key"]]]
    return float(readings[signal].mean(dtype=np.float64)), float(usual.mean())


def _moved_classes(calibration: Calibration, readings: Records, *, at_least: int) -> tuple[Moved, ...]:
    """The classes whose share has changed beyond chance, the surest first."""
    reference = calibration.reference
    names = reference.form.classes
    keys = np.minimum(readings["key"], len(names))  # all the classes that the reference lacks count as one
    before = np.append(np.bincount(reference.keys, minlength=len(names)), reference.class_counts[len(names) :].sum())
    now = np.bincount(keys, minlength=len(before)).astype(np.float64)
    rows, reference_rows = len(readings), len(reference.keys)

    pooled = (now + before) / (rows + reference_rows)
    surprise = (
        _surprise(now, rows, pooled) + _surprise(before, reference_rows, pooled)
    ) / calibration.dependence.classes
    clear = np.count_nonzero(surprise > 4 + np.log(len(before)))
    surest = np.argsort(-surprise, kind="stable")[: min(max(clear, at_least), _MOST_CLASSES_NAMED)]
    return tuple(
        Moved(names[key] if key < len(names) else None, float(before[key] / reference_rows), float(now[key] / rows))
        for key in surest
    )


def _surprise(counts: Floats, rows: int, shares: Floats) -> Floats:
    """The log likelihood ratio of each class's own share against the one in `shares`."""
    observed, expected = np.array([counts, np.maximum(rows - counts, 0)]), rows * np.array([shares, 1 - shares])
    nats: Floats = (observed * np.log((observed + 1e-9) / (np.maximum(expected, 0) + 1e-9))).sum(axis=0)
    return nats
