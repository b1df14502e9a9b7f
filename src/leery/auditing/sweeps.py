"""Auditing one sweep, and matching real sets to it."""

from itertools import takewhile

import numpy as np

from leery.auditing import curves, sentences, views
from leery.auditing.home import Home
from leery.auditing.results import Match, ShiftedResult, SweepResult
from leery.auditing.tally import Measured, Tally
from leery.auditing.verdicts import Verdict, damage, severity, worst
from leery.predictions import Sweep
from leery.stats.intervals import around, wilson
from leery.stats.separation import auroc

_ALLOWANCE = 2.0  # standard errors, since the worst of many levels is picked


def audit_sweep(home: Home, sweep: Sweep, seed: int) -> SweepResult:
    levels = np.array(sweep.levels)
    tallies = [Tally.of(rows) for rows in sweep.predictions]
    baseline = tallies[0] if sweep.levels[0] == 0 else home.tally
    harms = [damage(baseline, tally, len(home.rows.classes)) for tally in tallies]
    verdicts: list[Verdict] = [harm.verdict(allowing=_ALLOWANCE) if harm else "unknown" for harm in harms]

    # The untouched level is harmless by definition, so it alone proves nothing.
    judged = {i: harm for i, harm in enumerate(harms) if harm and sweep.levels[i] > 0}
    verdict = worst(verdicts[i] for i in judged)
    hidden = {i: harm.lost.value - harm.shown.value for i, harm in judged.items() if verdicts[i] == verdict}
    at = max(hidden, key=hidden.__getitem__, default=None)
    holding = [
        i for i in takewhile(lambda i: severity(verdicts[i]) <= severity("tracks"), range(len(sweep))) if harms[i]
    ]
    holds_until = sweep.levels[holding[-1]] if judged and holding else None

    confidence = _curve([tally.confidence for tally in tallies])
    accuracy = _curve([tally.accuracy if tally.labelled else None for tally in tallies])
    rebounds, plateaus = curves.rebounds(levels, confidence, accuracy), curves.plateaus(levels, confidence, accuracy)
    aurocs = tuple(auroc(home.scores["confidence"], np.sort(rows.log_odds)) for rows in sweep.predictions)
    if at is None:
        reason = sentences.too_few_labels(baseline, "its untouched level" if sweep.levels[0] == 0 else "the reference")
    else:
        reason = sentences.sweep_reason(sweep.levels[at], baseline, tallies[at], judged[at], verdict, holds_until)

    return SweepResult(
        levels=sweep.levels,
        rows=tuple(map(len, sweep.predictions)),
        confidence=tuple(tally.confidence.value for tally in tallies),
        confidence_range=tuple(around(tally.confidence.value, tally.confidence.error) for tally in tallies),
        accuracy=tuple(tally.accuracy.value if tally.labelled else None for tally in tallies),
        accuracy_range=tuple(wilson(t.accuracy.value, t.labelled) if t.labelled else None for t in tallies),
        balanced_accuracy=tuple(tally.balanced_accuracy().value if tally.labelled else None for tally in tallies),
        auroc=aurocs,
        verdicts=tuple(verdicts),
        verdict=verdict,
        reason=reason + sentences.features(rebounds, plateaus),
        noticed=sentences.noticed(aurocs[-1 if at is None else at], level=sweep.levels[-1 if at is None else at]),
        holds_until=holds_until,
        worst_level=None if at is None else sweep.levels[at],
        lost=None if at is None else judged[at].lost.value,
        shown=None if at is None else judged[at].shown.value,
        rebounds=rebounds,
        plateaus=plateaus,
        confident_errors=None if at is None else home.confident_errors(sweep.predictions[at]),
        trace=views.sweep_trace(sweep, np.random.default_rng(seed)),
    )


def matches(shifted: dict[str, ShiftedResult], sweeps: dict[str, SweepResult]) -> tuple[Match, ...]:
    """The study's matched-confidence table."""
    table = []
    for real_name, real in shifted.items():
        for sweep_name, sweep in sweeps.items():
            accuracy = np.array(sweep.accuracy, dtype=np.float64)
            found = curves.crossings(np.array(sweep.levels), np.array(sweep.confidence), accuracy, real.confidence)
            table.append(
                Match(
                    shifted=real_name,
                    sweep=sweep_name,
                    confidence=real.confidence,
                    real_accuracy=real.accuracy,
                    sweep_accuracy=found[0].accuracy if found else None,
                    crossings=found,
                )
            )
    return tuple(table)


def _curve(figures: list[Measured | None]) -> curves.Curve:
    known = [figure or Measured(np.nan, np.nan) for figure in figures]
    return curves.Curve(np.array([figure.value for figure in known]), np.array([figure.error for figure in known]))
