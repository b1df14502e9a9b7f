"""Auditing one sweep, and matching real sets to it."""

from dataclasses import replace

import numpy as np

from leery.auditing import curves
from leery.auditing.reference import Reference, labelling
from leery.auditing.results import Match, ShiftedResult, SweepResult
from leery.auditing.tally import ends
from leery.auditing.verdicts import HIDING
from leery.predictions import Sweep
from leery.stats.separation import auroc


def audit_sweep(reference: Reference, sweep: Sweep) -> SweepResult:
    levels, tallies = np.array(sweep.levels), [reference.tally_of(rows) for rows in sweep.predictions]
    # The untouched level has the same rows as the others, so falls are measured from it, if nothing is amiss there.
    untouched = levels[0] == 0 and reference.damage(tallies[0]).verdict == "harmless"
    baseline = tallies[0] if untouched else None
    harms = [reference.damage(tally, baseline=baseline, looks=len(tallies)) for tally in tallies]

    judged = [at for at, harm in enumerate(harms) if harm.verdict != "unknown" and levels[at] > 0]
    at = max(judged, key=lambda at: harms[at].rank, default=len(harms) - 1)
    worst = harms[at] if judged or levels[at] else replace(harms[at], verdict="unknown", unjudged="few_labels")
    alike = [other for other in judged if harms[other].rank[:2] == worst.rank[:2]]
    costliest = at if worst.verdict in HIDING else max(alike, key=lambda at: harms[at].lost or 0, default=at)
    hiding = [at for at, harm in enumerate(harms) if harm.surely_loses and harm.verdict in HIDING]
    holding = [at for at in range(min(hiding, default=len(harms))) if harms[at].verdict != "unknown"]

    confidence = curves.Curve.of(tally.confidence for tally in tallies)
    accuracy = curves.Curve.of(tally.spans.get("accuracy") for tally in tallies)
    return SweepResult(
        levels=sweep.levels,
        rows=tuple(map(len, sweep.predictions)),
        confidence=tuple(tally.confidence.value for tally in tallies),
        confidence_range=tuple(ends(tally.confidence.ordered()) for tally in tallies),
        accuracy=tuple(tally.value("accuracy") for tally in tallies),
        accuracy_range=tuple(tally.range("accuracy") for tally in tallies),
        balanced_accuracy=tuple(tally.value("balanced_accuracy") for tally in tallies),
        auroc=tuple(auroc(reference.scores["confidence"], np.sort(rows.log_odds)) for rows in sweep.predictions),
        metrics=tuple(tally.metrics for tally in tallies),
        states=tuple(harm.state for harm in harms),
        verdicts=tuple(harm.verdict for harm in harms),
        verdict=worst.verdict,
        rows_needed=harms[costliest].rows_needed,
        recall_losses=harms[costliest].recall_losses,
        labelling=labelling(tallies[at].performance),
        hiding=tuple(sweep.levels[at] for at in hiding),
        holds_until=sweep.levels[holding[-1]] if judged and holding else None,
        worst_level=sweep.levels[at] if judged else None,
        worst=worst,
        costliest_level=sweep.levels[costliest] if judged else None,
        costliest=harms[costliest] if judged else None,
        lost=worst.lost,
        shown=worst.shown if judged else None,
        rebounds=curves.rebounds(levels, confidence, accuracy),
        plateaus=curves.plateaus(levels, confidence, accuracy),
        confident_errors=reference.confident_errors(sweep.predictions[at]) if judged else None,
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
