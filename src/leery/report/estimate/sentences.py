"""The sentences of an estimate, of a period's performance, and of the rule for harm."""

from typing import Any

from leery.errors import listing
from leery.estimation import Commonest, Estimate, Judgement, Limit, Measured, Performance
from leery.estimation.performance import Gaps
from leery.estimation.units import Units
from leery.metrics import METRICS
from leery.report.estimate.signs import assumed
from leery.report.numbers import about, figure, percent
from leery.report.sentences import words_of

_WITHOUT_SCORES = (
    " Without every class's score there is no temperature scaling and no COT; "
    "average confidence, difference of confidences and ATC use confidence as logged."
)

MEND_UNITS = "Check where those labels come from. Put them in the predictions' units, and run this again."


@words_of.register
def _(guess: Estimate) -> dict[str, Any]:
    unscaled = guess.methods and guess.temperature is None
    return {"reason": assumed(guess.signs, guess.rows) + (_WITHOUT_SCORES if unscaled else "")}


@words_of.register
def _(found: Performance) -> dict[str, Any]:
    return {"reason": assumed(found.signs, found.rows), "unspoken": _unspoken(found.gaps, found.unspoken_share)}


@words_of.register
def _(measured: Measured) -> dict[str, Any]:
    return {"unspoken": _unspoken(measured.gaps, measured.unspoken_share)}


@words_of.register
def _(commonest: Commonest) -> dict[str, Any]:
    return {
        "sentence": f"On the reference the model is no better than always answering {commonest.name!r}: its accuracy "
        f"is {percent(commonest.accuracy)}, and that class is {percent(commonest.share)} of the rows. So its "
        "accuracy says little, and the classes' recalls say more."
    }


@words_of.register
def _(units: Units) -> dict[str, Any]:
    return {"text": other_units(units.factor, units.offset)}


@words_of.register
def _(judgement: Judgement) -> dict[str, Any]:
    return {"reason": _judged(judgement)}


def units_fault(guess: Estimate, units: Units) -> str:
    whole = len(units.span) == guess.labelled_rows
    which = "the labels" if whole else f"labels {units.first + 1:,} to {units.last + 1:,}, in order of time,"
    return f"{which} {units.text}. The figures take them as they are, so check where they come from"


def other_units(factor: float, offset: float) -> str:
    """
    >>> other_units(1.8, 32)
    'look to be in other units (about 1.8 times what the predictions imply, plus 32)'
    """
    times = "" if factor == 1 else f"{float(f'{factor:.3g}'):,.10g} times "
    added = f", {'plus' if offset > 0 else 'less'} {abs(offset):.3g}" if offset else ""
    return f"look to be in other units (about {times}what the predictions imply{added})"


def subject(limit: Limit) -> str:
    """What a limit is about, such as "accuracy" or "the recall of 'fraud'"."""
    return METRICS[limit.metric].title if limit.of_class is None else f"the recall of {limit.of_class!r}"


def passed(limit: Limit) -> str:
    """What has happened, if a limit is passed."""
    if limit.kind == "margin":
        return f"{subject(limit)} got worse by more than {float(f'{limit.margin:.3g}'):,.12g}"
    return "errors more than doubled" if limit.kind == "errors" else f"{subject(limit)} more than halved"


def _judged(judgement: Judgement) -> str:
    limit, state, rows = judgement.limit, judgement.state, judgement.rows
    if not rows:
        return "There are no rows to judge."
    if limit is None:
        return "Nothing can be judged: the metric is undefined on the reference, or its labels are no sample of it."
    neighbours = judgement.before + judgement.after
    pooled = f", taken with {neighbours:,} neighbouring period{'s' if neighbours > 1 else ''}" if neighbours else ""
    if judgement.doubt == "after_harm":
        return "Labels last showed harm that the outputs did not, and too few have come since. Label some rows."
    if judgement.doubt == "undefined" and METRICS[limit.metric].needs_labels:
        return f"Outputs alone cannot tell {subject(limit)}. Label some rows, drawn at random or by `leery sample`."
    if judgement.doubt == "undefined":
        winners = ", as it is in a log of winners among many classes" if METRICS[limit.metric].scored else ""
        return f"There is no {subject(limit)} to judge: it is undefined on these rows{pooled}{winners}."
    if judgement.doubt == "few_rows":
        return f"{'One row is' if rows == 1 else f'{rows:,} rows are'} too few to judge {subject(limit)} by{pooled}."

    usual = figure(limit.metric, limit.usual)
    shown = f"{subject(limit)} is {about(limit.metric, judgement.figure)}{pooled}, against {usual} in the reference"
    if judgement.harmed and limit.kind == "errors":
        shown += ", and twice the errors is the limit"
    if state == "unknown":
        change = "a fall" if METRICS[limit.metric].higher_is_better else "harm"
        return f"There are signs of {change} that may well be chance: {shown}."
    if state == "hurt":
        return f"Labels show harm: {shown}."
    if state == "at_risk" and judgement.figure.basis == "outputs":
        return f"The outputs point to harm: {shown}. Label some rows to settle it."
    if state == "at_risk":
        source = "The labels so far" if judgement.labelled_rows else "The labels of other periods"
        return f"{source} and the outputs point to harm: {shown}. Label more rows to settle it."
    return f"{'Something moved, with no sign of' if state == 'changed' else 'No sign of change or'} harm: {shown}."


def _unspoken(gaps: Gaps | None, share: float) -> str | None:
    if gaps is None:
        return None
    if gaps.not_random:
        return "The labels were not drawn at random, so they count for their own rows, and the rest go by outputs."
    said, which = [], []
    if gaps.chance_conflict:
        said.append(
            f"The labels and their chances cannot both be right for these rows: the chances make them a sample of "
            f"{gaps.chance_rows:,} rows. Some picked rows may lack labels, or they were picked from a part of the log, "
            "as those of `leery compare` are. Labels that were not drawn at random should be marked so."
        )
    if gaps.classes:
        which.append(f"those predicted as {listing('a new class' if name is None else name for name in gaps.classes)}")
    if gaps.confidence:
        low, high = gaps.confidence
        which.append(f"{'those' if gaps.all else 'some of those'} with a confidence from {low:.0%} to {high:.0%}")
    if gaps.outputs:
        which.append("those whose outputs are unlike the labelled rows'")
    if gaps.stretch:
        which.append("a stretch of the log that has few labels or none")
    if which:
        said.append(f"No label speaks for {share:.0%} of the rows ({', and '.join(which)}); the range allows for that.")
    if gaps.contradicted:
        said.append("The rows that have labels do worse than their outputs suggest, and the others may too.")
    return " ".join(said) or None
