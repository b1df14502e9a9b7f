"""What an audit finds on each set and sweep, in plain words. `summary` has those on the whole audit."""

from typing import Any

from leery.auditing.guard_results import GuardedSet, GuardResult
from leery.auditing.overall import AuditRecord, Failure
from leery.auditing.results import Labelling, Recalibration, ReferenceResult, ShiftedResult, SweepResult
from leery.auditing.steering import CALIBRATED
from leery.auditing.verdicts import ENOUGH_PER_CLASS, ROUNDING, Damage, severity
from leery.estimation import FEWEST_ROWS
from leery.estimation.states import MARGIN
from leery.metrics import METRICS
from leery.report.audit.summary import Summary, joined, recall_change, rows_that_would_do, sentence, where
from leery.report.estimate.sentences import passed
from leery.report.sentences import words_of
from leery.stats.scores import SCORES
from leery.stats.temperature import COLDEST, HOTTEST

_WORTH_SAYING = 0.03  # by which balanced accuracy must fall further than accuracy
_LACKING = {
    "logits": "needs raw logits, whose size probabilities do not keep",
    "probs": "needs every class's probability",
    "top_k": "needs the second class's probability",
}
_PICKED = {
    "random": "By the model's outputs they look like a random sample, and are taken as one.",
    "chance": "Each is weighted by its chance of having been picked.",
    "outputs": "They were picked by the model's outputs, so each is weighted to stand for rows like it.",
}
_UNJUDGED = {
    "few_in_reference": f"A verdict needs {FEWEST_ROWS} labelled rows on each side, and the reference has fewer.",
    "few_labels": f"A verdict needs {FEWEST_ROWS} labelled rows on each side, and the shifted data has fewer.",
    "unspoken": "The verdict turns on the rows that no label speaks for, so label a random sample of those.",
}
_GUARD_DOES = {"closed": "closes", "narrowed": "only narrows", "open": "does not close"}


@words_of.register
def _(audit: AuditRecord) -> dict[str, Any]:
    summary = Summary(audit)
    return {"headline": summary.headline(), "findings": summary.findings(), "advice": summary.advice()}


@words_of.register
def _(part: ShiftedResult) -> dict[str, Any]:
    if part.lost is None:
        reason = [_unjudged(part), f"Confidence {_moves(*part.confidence_change)}."]
    else:
        reason = [sentence(_change(part))]
        if part.could_be:
            reason.append(f"Within its 90% interval the verdict could also be {' or '.join(part.could_be)}.")
        reason += _small_print(part)
    if part.foreign:
        reason.append(
            f"{part.foreign:,} of {part.labelled:,} labels are outside the known classes, and count as errors."
        )
    return {
        "reason": " ".join(reason),
        "loss": None if part.lost is None else _loss(part),
        "noticed": _noticed(part.auroc, ""),
        "scores_left_out": {name: _LACKING[score.needs] for name, score in SCORES.items() if name not in part.scores},
    }


@words_of.register
def _(sweep: SweepResult) -> dict[str, Any]:
    worst, at = sweep.worst, sweep.worst_index
    assert worst is not None
    if sweep.worst_level is None:
        reason = [_unjudged(worst)]
    else:
        reason = [f"At its worst, level {sweep.worst_level:.2f}, {_change(worst)}."]
        reason += [
            f"Of the levels tried, {level:.2f} is the first at which confidence clearly hides most of a loss."
            for level in sweep.hiding[:1]
        ]
        reason += _small_print(worst)
    for what, stretches in (("rebounds", sweep.rebounds), ("stays flat as accuracy falls", sweep.plateaus)):
        if stretches:
            reason.append(f"Confidence {what} {joined(f'from level {a:.2f} to {b:.2f}' for a, b in stretches)}.")
    return {
        "reason": " ".join(reason),
        "loss": sweep.costliest and f"at level {sweep.costliest_level:.2f}, {_loss(sweep.costliest)}",
        "noticed": _noticed(sweep.auroc[at], f" at level {sweep.levels[at]:.2f}"),
    }


@words_of.register
def _(reference: ReferenceResult) -> dict[str, Any]:
    if reference.kind in ("top", "top_k"):
        note = "No temperature can be fitted without every class's score."
    elif reference.temperature is None:
        note = "No temperature can be fitted without labels on the reference."
    elif not reference.temperature_at_bound:
        note = None
    elif reference.temperature < 1:
        note = f"The fit hit its lower bound of {COLDEST:g}: the reference has too few errors to calibrate on."
    else:
        note = f"The fit hit its upper bound of {HOTTEST:g}: the scores say next to nothing about the labels."
    return {"temperature_note": note}


@words_of.register
def _(how: Labelling) -> dict[str, Any]:
    picked = None if how.gaps and how.gaps.not_random else f"Only some rows are labelled. {_PICKED[how.basis]}"
    return {"note": " ".join(filter(None, [picked, how.unspoken]))}


@words_of.register
def _(ece: Recalibration) -> dict[str, Any]:
    if ece.steered is None:
        return {"finding": "Steering was not tried: it is learnt from labelled sweeps."}
    fixed = ece.unscaled if ece.in_domain is None else ece.in_domain
    if ece.steering_works:
        does = "works here, but is not needed" if fixed <= ece.best + CALIBRATED else "works here"
    else:
        does = "helps but falls short here" if ece.steered < fixed - CALIBRATED else "does not work here"
    figures = f"ECE goes from {fixed:.3f} to {ece.steered:.3f}, where the best temperature gives {ece.best:.3f}"
    return {"finding": f"Steering {does}: {figures}."}


@words_of.register
def _(tried: GuardedSet) -> dict[str, Any]:
    if tried.blind_spot is None:
        unknown = "Whether the guard closes this blind spot is not known: the labels miss too many of its rows."
        return {"finding": unknown if tried.hides else None}
    finding = (
        f"The guard {_GUARD_DOES[tried.blind_spot]} this blind spot: it catches {tried.guard.errors_caught:.1%} of the "
        f"errors by rejecting {tried.guard.rejected:.1%} of the rows, where confidence alone catches "
        f"{tried.confidence.errors_caught:.1%}."
    )
    if tried.in_class:
        finding += f" It catches only {tried.in_class[1]:.1%} of those in the class {tried.in_class[0]}."
    return {"finding": finding + " Accuracy holds on the rows that it accepts." * tried.accuracy_holds}


@words_of.register
def _(guard: GuardResult) -> dict[str, Any]:
    notes = [f"The guard does without the reference's {source}, since some sets have none." for source in guard.without]
    notes += [f"The guard could not be tried on {name}: {error}." for name, error in guard.refused.items()]
    return {"notes": tuple(notes)}


@words_of.register
def _(failure: Failure) -> dict[str, Any]:
    part, most = failure.part, failure.max_loss
    if part is None:
        reason = f"there is no {'shifted set or sweep' if most is None else 'real shifted set'} to judge"
    elif failure.cause == "labels":
        reason = f"the labels are too few, or too partial, to tell what is lost {where(part)}"
    elif most is None:
        reason = f"the verdict {'is' if failure.sure else 'may be'} {_harshest(failure, part.damage)} {where(part)}"
    else:
        lost = f"{100 * (part.damage.lost or 0):.1f} points of {METRICS[part.damage.lost_in].title}"
        reason = f"{part.name} {'loses' if failure.sure else 'may lose'} {lost}, and {100 * most:g} are allowed"
    if part and failure.cause == "noise":
        reason += f", but that may be noise: {rows_that_would_do(part.damage)}"
    return {"reason": reason}


def _harshest(failure: Failure, harm: Damage) -> str:
    return harm.verdict if failure.sure else max((harm.verdict, *harm.could_be), key=severity)


def _unjudged(harm: Damage) -> str:
    return _UNJUDGED.get(harm.unjudged or "") or (harm.judgement.reason if harm.judgement else "")


def _loss(harm: Damage) -> str:
    """What became of accuracy, and of recall where accuracy hides that."""
    before, after = harm.accuracy_change
    words, recall = f"accuracy {_moves(before, after)}", harm.recall_losses
    if recall and recall[0].size >= before - after + MARGIN:
        return f"{words}, and recall falls {recall_change(recall[0])}"
    return f"{words}, and {other}" if (other := _other_loss(harm)) else words


def _change(harm: Damage) -> str:
    other = f", {also}," if (also := _other_loss(harm)) else ""
    return f"accuracy {_moves(*harm.accuracy_change)}{other} and confidence {_moves(*harm.confidence_change)}"


def _other_loss(harm: Damage) -> str | None:
    """The fall that is `lost`, if the user chose its metric, or it says more than that in accuracy does."""
    lost, accuracy = harm.lost or 0, harm.accuracy_change[0] - harm.accuracy_change[1]
    limit = harm.judgement.limit if harm.judgement else None
    chosen = limit and limit.kind == "margin" and limit.metric == harm.lost_in != "accuracy" and lost > 0
    if chosen or lost > max(accuracy, 0) + _WORTH_SAYING or lost >= MARGIN > accuracy + ROUNDING:
        metric = METRICS[harm.lost_in]
        return f"{metric.title} {'falls' if metric.higher_is_better else 'rises'} by {100 * lost:.1f} points"
    return None


def _small_print(harm: Damage) -> list[str]:
    said, limit = [], harm.judgement.limit if harm.judgement else None
    if limit and (limit.kind != "margin" or METRICS[limit.metric].relative) and harm.state == "hurt":
        said.append(f"That is harm, since {passed(limit)}.")
    if harm.scarce:
        classes = "one class" if harm.scarce == 1 else f"{harm.scarce:,} classes"
        said.append(
            f"The loss leaves out the recall of {classes} with under {ENOUGH_PER_CLASS} rows in one of the sets."
        )
    return said


def _moves(before: float, after: float) -> str:
    if f"{before:.1%}" == f"{after:.1%}":
        return f"stays at {after:.1%}"
    return f"{'rises' if after > before else 'falls'} from {before:.1%} to {after:.1%}"


def _noticed(auroc: float, place: str) -> str:
    """Whether confidence shows the shift as a rank, whatever it shows as a figure."""
    figure = f"AUROC {auroc:.2f}{place}"
    if auroc >= 0.8:
        return f"As a rank, confidence is plainly lower ({figure}), so a monitor would soon notice."
    if auroc >= 0.55:
        return f"As a rank, confidence is somewhat lower ({figure}), so a monitor would notice in time."
    if auroc > 0.45:
        return f"As a rank, confidence barely moves ({figure}), so a monitor would need another signal."
    return f"As a rank, confidence is higher than in the reference ({figure}), so a monitor must watch for rises."
