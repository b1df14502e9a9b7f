"""When an episode began, which signal best explains it, and a sentence about it."""

from typing import Any

import numpy as np

from leery.monitoring import kernels
from leery.monitoring.calibration import Calibration
from leery.monitoring.records import Records
from leery.monitoring.settings import Direction, Signal
from leery.stats.arrays import Floats

_BEYOND_CHANCE = 7.0  # nats
_BEYOND_MIX = 0.08  # nats per row: a new mix of true classes moves the ranks a little too, through the errors
_FAMILIARITY = {"confidence": 2, "spread": 1}  # users know confidence, so spread has to explain twice as much
_MOST_CLASSES_NAMED = 3


def onset(calibration: Calibration, readings: Records) -> int:
    """The position from which some bet has gained most: the likeliest first of the changed rows."""
    on_ranks, on_class = calibration.bets.ranks, calibration.bets.about_class(readings["key"][-1])
    _, first = max(
        kernels.best_run(np.log(table.in_bursts(table.payoff), order="C"), readings[column].copy())
        for table, column in ((on_ranks, "cell"), (on_class, "key"))
    )
    return int(first)


def leading_class(calibration: Calibration, readings: Records) -> int:
    """The key of the class with the strongest evidence of having gained rows."""
    bets = calibration.bets
    counts = np.bincount(readings["key"], minlength=len(bets.toward.shares))[:, None]
    gained = counts * np.log(bets.toward.payoff) + (len(readings) - counts) * np.log(bets.miss)
    return int(gained.max(axis=1, initial=-np.inf).argmax())


def explain(calibration: Calibration, readings: Records) -> dict[str, Any]:
    """The `signal`, `direction`, `detail` and `estimate` of an episode with these readings."""
    signal, direction = _best_signal(calibration, readings)
    estimator = calibration.reference.estimator
    log_odds, keys = np.ascontiguousarray(readings["log_odds"]), readings["key"].astype(np.int32)
    return {
        "signal": signal,
        "direction": direction,
        "detail": _detail(calibration, readings, signal, direction),
        "estimate": estimator and estimator.estimate_from(log_odds, keys),
    }


def _best_signal(calibration: Calibration, readings: Records) -> tuple[Signal, Direction | None]:
    """Foreign inputs move the classes too, so a clear change in ranks is named before a larger one in classes."""
    bets = calibration.bets
    on_class = bets.about_class(leading_class(calibration, readings))
    by_class = np.log(on_class.payoff[readings["key"]]).sum(axis=0).max(initial=-np.inf)
    by_bet = np.bincount(readings["cell"], minlength=len(bets.ranks.shares)) @ np.log(bets.ranks.payoff)
    by_class, by_ranks = by_class / on_class.redundancy, by_bet.max(initial=-np.inf) / bets.ranks.redundancy
    if by_ranks < by_class and by_ranks < max(_BEYOND_CHANCE, _BEYOND_MIX * len(readings) / bets.ranks.redundancy):
        return "classes", None

    named = [(meaning, gain) for meaning, gain in zip(bets.meanings, by_bet, strict=True) if meaning]
    (signal, direction), _ = max(named, key=lambda pair: pair[1] * _FAMILIARITY[pair[0][0]])
    seen, usual = _means(calibration, readings, signal)
    return signal, direction or ("up" if seen > usual else "down")


def _means(calibration: Calibration, readings: Records, signal: Signal) -> tuple[float, float]:
    """A signal's mean on these readings, and the reference's for the same predicted classes."""
    usual = calibration.usual[signal][calibration.ranks.group[readings["key"]]]
    return float(readings[signal].mean(dtype=np.float64)), float(usual.mean())


def _detail(calibration: Calibration, readings: Records, signal: Signal, direction: Direction | None) -> str:
    over = f"over {len(readings):,} rows" if len(readings) > 1 else "in one row"
    moved = _moved_classes(calibration, readings, at_least=int(signal == "classes"))
    overall = float(calibration.reference.confidence.mean())
    mean, for_classes = _means(calibration, readings, "confidence")
    seen, usual, overall_text = _told_apart("%", mean, for_classes, overall)
    confidence = f"mean confidence is {seen}, against {overall_text} in the reference"
    if abs(for_classes - overall) >= 0.01:
        confidence += f" and {usual} for these classes there"

    if signal == "classes":
        return f"The mix of predicted classes changed {over}: {moved}; {confidence}."
    clauses = [confidence, moved] if moved else [confidence]
    if signal == "confidence":
        return f"Confidence is {direction} {over}: {'; '.join(clauses)}."
    seen, usual = _told_apart("f", *_means(calibration, readings, "spread"))
    return f"The logits' spread is {direction} {over}: {seen}, against {usual} in the reference; {'; '.join(clauses)}."


def _told_apart(style: str, first: float, second: float, *others: float) -> list[str]:
    """Figures with as many places as it takes to tell the first two apart.

    >>> _told_apart("%", 0.5, 0.9), _told_apart("%", 0.99981, 0.99992)
    (['50.0%', '90.0%'], ['99.98%', '99.99%'])
    """
    places = next((n for n in range(1, 5) if f"{first:.{n}{style}}" != f"{second:.{n}{style}}"), 1)
    return [f"{figure:.{places}{style}}" for figure in (first, second, *others)]


def _moved_classes(calibration: Calibration, readings: Records, *, at_least: int) -> str:
    """The classes whose share has changed beyond chance, the surest first."""
    names, counts = calibration.reference.form.classes, calibration.reference.class_counts
    keys = np.minimum(readings["key"], len(names))  # all the classes that the reference lacks count as one
    before = np.append(counts[: len(names)], counts[len(names) :].sum())
    now = np.bincount(keys, minlength=len(before)).astype(np.float64)
    rows, reference_rows = len(readings), len(calibration.reference.keys)

    pooled = (now + before) / (rows + reference_rows)
    surprise = (
        _surprise(now, rows, pooled) + _surprise(before, reference_rows, pooled)
    ) / calibration.dependence.classes
    clear = np.count_nonzero(surprise > 4 + np.log(len(before)))
    return ", ".join(
        f"{f'class {names[key][:60]!r}' if key < len(names) else 'classes new to the reference'} went from "
        f"{before[key] / reference_rows:.1%} to {now[key] / rows:.1%} of rows"
        for key in np.argsort(-surprise, kind="stable")[: min(max(clear, at_least), _MOST_CLASSES_NAMED)]
    )


def _surprise(counts: Floats, rows: int, shares: Floats) -> Floats:
    """The log likelihood ratio of each class's own share against the one in `shares`."""
    observed, expected = np.array([counts, np.maximum(rows - counts, 0)]), rows * np.array([shares, 1 - shares])
    nats: Floats = (observed * np.log((observed + 1e-9) / (np.maximum(expected, 0) + 1e-9))).sum(axis=0)
    return nats
