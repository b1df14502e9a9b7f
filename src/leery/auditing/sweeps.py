"""Auditing one sweep, and matching real sets to it."""

import numpy as np

from leery.auditing import curves, sentences
from leery.auditing.labelling import labelling
from leery.auditing.reference import Reference
from leery.auditing.results import Match, ShiftedResult, SweepResult
from leery.auditing.shares import Measured
from leery.auditing.tally import Tally
from leery.auditing.verdicts import HIDING, Verdict, damage, worst
from leery.predictions import Sweep
from leery.stats.separation import auroc

_ALLOWANCE = 2.0  # standard errors, since the worst of many levels is picked


def audit_sweep(reference: Reference, sweep: Sweep) -> SweepResult:
    levels = np.array(sweep.levels)
    tallies = [Tally.of(rows, reference.rows) for rows in sweep.predictions]
    baseline = tallies[0] if sweep.levels[0] == 0 else reference.tally
    harms = [damage(baseline, tally, reference.rows.classes) for tally in tallies]
    verdicts: list[Verdict] = [harm.verdict(allowing=_ALLOWANCE) if harm else "unknown" for harm in harms]

    # The untouched level is harmless by definition, so it alone proves nothing.
    judged = {i: harm for i, harm in enumerate(harms) if harm and sweep.levels[i] > 0}
    verdict = worst(verdicts[i] for i in judged)
    deciding = {i: harm for i, harm in judged.items() if verdicts[i] == verdict}
    at = max(deciding, key=lambda i: deciding[i].lost.value - deciding[i].shown.value, default=None)
    costliest = at if verdict in HIDING else max(deciding, key=lambda i: deciding[i].lost.value, default=None)
    first_hiding = next((i for i, one in enumerate(verdicts) if one in HIDING), None)
    holding = [level for level, harm in zip(sweep.levels[:first_hiding], harms, strict=False) if harm]

    confidence = _curve([tally.confidence for tally in tallies])
    accuracy = _curve([tally.accuracy if tally.labelled else None for tally in tallies])
    rebounds, plateaus = curves.rebounds(levels, confidence, accuracy), curves.plateaus(levels, confidence, accuracy)
    aurocs = tuple(auroc(reference.scores["confidence"], np.sort(rows.log_odds)) for rows in sweep.predictions)
    shown = -1 if at is None else at
    if at is None:
        reason = sentences.unjudged(baseline, tallies[-1], "its untouched level" if levels[0] == 0 else "the reference")
    else:
        hides_from = None if first_hiding is None else sweep.levels[first_hiding]
        reason = sentences.sweep_reason(sweep.levels[at], judged[at], verdict, hides_from)

    return SweepResult(
        levels=sweep.levels,
        rows=tuple(map(len, sweep.predictions)),
        confidence=tuple(tally.confidence.value for tally in tallies),
        confidence_range=tuple(tally.confidence.range for tally in tallies),
        accuracy=tuple(tally.accuracy.value if tally.labelled else None for tally in tallies),
        accuracy_range=tuple(tally.accuracy_range if tally.labelled else None for tally in tallies),
        balanced_accuracy=tuple(tally.balanced_accuracy().value if tally.labelled else None for tally in tallies),
        auroc=aurocs,
        verdicts=tuple(verdicts),
        verdict=verdict,
        reason=reason + sentences.features(rebounds, plateaus),
        loss=None if costliest is None else f"at level {levels[costliest]:.2f}, {sentences.loss(judged[costliest])}",
        rows_needed=None if costliest is None else judged[costliest].rows_needed(allowing=_ALLOWANCE),
        recall_losses=() if costliest is None else judged[costliest].recall_losses(),
        labelling=labelling(sweep.predictions[shown], tallies[shown]),
        noticed=sentences.noticed(aurocs[shown], level=sweep.levels[shown]),
        holds_until=holding[-1] if judged and holding else None,
        worst_level=None if at is None else sweep.levels[at],
        lost=None if at is None else judged[at].lost.value,
        shown=None if at is None else judged[at].shown.value,
        rebounds=rebounds,
        plateaus=plateaus,
        confident_errors=None if at is None else reference.confident_errors(sweep.predictions[at]),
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
