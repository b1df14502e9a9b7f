"""Gives an explanation and its parts their sentences."""

from collections.abc import Iterator
from typing import Any

from leery.estimation import MARGIN
from leery.estimation.harm import WORSE_BY
from leery.explaining.differences import Movement
from leery.explaining.records import Cause, ClassChange, Condition, Explanation, Fault, Group, Slice
from leery.metrics import METRICS
from leery.report.estimate.sentences import MEND_UNITS, other_units
from leery.report.explain.movements import detail, number, share
from leery.report.numbers import about, figure, measure_title, measured, percent
from leery.report.sentences import words_of

_CAUSES = {
    "class_mix": "the mix of classes changed",
    "bias": "the predictions are off in scale",
    "input_mix": "the mix of inputs changed",
    "same_inputs": "the same inputs are now wrong",
}
_ADVICE = {
    "class_mix": "Adjust the outputs to the new mix of classes with `leery repair`, and retrain with that mix.",
    "bias": "Check that the labels are measured as before. If so, correct the predictions with `leery repair`, and "
    "retrain on recent rows.",
    "input_mix": "The model now gets more rows of kinds that it is bad at. Check that they belong in its traffic, "
    "{guard}and add such rows to its training data.",
    "same_inputs": "Check whether the way of labelling has changed. If not, the right answers have: retrain on recent "
    "rows, and until then try `leery repair`.",
}
_GUARD = "hold back the least sure with `leery guard`, "
_TOLD = 3  # findings of one kind in the summary


@words_of.register
def _(movement: Movement) -> dict[str, Any]:
    return {"detail": detail(movement.difference)}


@words_of.register
def _(change: ClassChange) -> dict[str, Any]:
    name, before, now = repr(change.name[:60]), change.share.then.value, change.share.now.value
    if before is None or now is None:
        was, became = (share(each.value or 0) for each in (change.predicted.then, change.predicted.now))
        return {"text": f"{name} is predicted for {became} of the rows, against {was}"}
    if change.new:
        return {"text": f"{share(now)} of the rows have labels that the model has never seen ({change.name})"}
    moved = f"{'grew' if now > before else 'shrank'} from {share(before)} of the rows to {share(now)}"
    words = f"{name} {moved if change.share_moved else f'is {share(now)} of the rows'}"
    was, became = percent(change.recall.then.value), about("recall", change.recall.now)
    if change.recall_fell:
        words += f", and its recall fell from {was} to {became}"
    elif change.recall.now.value is not None and change.recall.then.value is not None:
        words += f", and its recall is {became}, against {was}"
    return {"text": words}


@words_of.register
def _(found: Slice) -> dict[str, Any]:
    text = " and ".join(map(_spelt, found.conditions))
    of_class = "" if found.of_class is None else f" {found.of_class!r}"
    what = "" if found.measure == "accuracy" else f"{measure_title(found.measure)}{of_class} "
    then, now = (measured(each or 0, found.measure, share) for each in (found.then, found.now))
    went = f"{now}, and new" if found.then is None else f"{then} → {now}"
    part = "" if found.part is None else f", {_of_the_fall(found.part, found.measure)}"
    return {"text": text, "sentence": f"{text}: {share(found.share)} of rows, {what}{went}{part}"}


def _spelt(condition: Condition) -> str:
    value = condition.value
    if value is None:
        return f"{condition.column} is missing"
    shown = value[:60] if isinstance(value, str) else f"{value:,.15g}" if abs(value) >= 1e4 else f"{value:.7g}"
    return f"{condition.column} {condition.test} {shown}"


def _of_the_fall(part: float, metric: str = "accuracy") -> str:
    return f"more than the whole {worsening(metric)}" if part > 1.005 else f"{part:.0%} of the {worsening(metric)}"


@words_of.register
def _(cause: Cause) -> dict[str, Any]:
    points = f"{abs(100 * cause.fall):.1f} points"
    size = points if METRICS[cause.metric].percent else figure(cause.metric, abs(cause.fall))
    advice = _ADVICE[cause.name].format(guard=_GUARD if "binary" in METRICS[cause.metric].tasks else "")
    part = f", {_of_the_fall(cause.part, cause.metric)}" if cause.part and cause.part > 0 else ""
    text = f"{name_of(cause)} ({'cost' if cause.fall >= 0 else 'gained'} {size}{part})"
    return {"text": text, "advice": _in_its_words(cause, advice)}


def name_of(cause: Cause) -> str:
    return f"the predictions run too {cause.side}" if cause.side else _in_its_words(cause, _CAUSES[cause.name])


def _in_its_words(cause: Cause, words: str) -> str:
    return words.replace("classes", "tags") if "multilabel" in METRICS[cause.metric].tasks else words


@words_of.register
def _(fault: Fault) -> dict[str, Any]:
    examples = ", ".join(repr(each[:60]) for each in fault.examples)
    most = "up to " if fault.periods[1:] else ""
    rows = f"in {most}{share(fault.now)} of rows" + (f", against {share(fault.before)}" if fault.before else "")
    what = {
        "missing": f"is missing {rows}",
        "infinite": f"is infinite {rows}",
        "text": f"has text such as {examples} among its numbers {rows}",
        "constant": f"is stuck at {examples or number(fault.now)}",
        "units": f"looks to be in other units (about {number(fault.factor or 1, 2)} times its usual values)",
        "new_values": f"has new values such as {examples} {rows}",
    }
    said = f"{fault.column} {what[fault.kind]}"
    if fault.offset is not None:
        said = f"the labels {other_units(fault.factor or 1, fault.offset)}"
    return {"text": f"{said}, {span(fault.periods[0], fault.periods[-1], fault.ongoing)}"}


def span(first: str, last: str, ongoing: bool = False) -> str:
    """Of periods, by name.

    >>> span("2024-03", "2024-03"), span("rows 0–499", "rows 1,000–1,499"), span("May", "June", ongoing=True)
    ('in 2024-03', 'in rows 0–1,499', 'from May on')
    """
    if first.startswith("rows ") and "–" in first:
        first, end = first.removeprefix("rows ").split("–")[0], last.split("–")[-1]
        return f"from row {first} on" if ongoing else f"in rows {first}–{end}"
    return f"from {first} on" if ongoing else f"in {first}" if first == last else f"from {first} to {last}"


@words_of.register
def _(group: Group) -> dict[str, Any]:
    began = "" if group.start is None else f", starting {group.start:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    size = f"{group.rows:,} rows ({share(group.share)}) like each other and unlike the reference's"
    right = f"{METRICS[group.metric].title} {about(group.metric, group.figure)} on {_labels(group.labelled_rows)}"
    when = span(group.first, group.last)
    return {"text": f"{size}, mostly {when}{began}; {right if group.labelled_rows else 'none has a label'}"}


def _labels(count: int) -> str:
    return f"{count:,} label{'s' * (count != 1)}"


@words_of.register
def _(why: Explanation) -> dict[str, Any]:
    return {"headline": _headline(why), "summary": dict(_findings(why)), "advice": _advice(why)}


def _headline(why: Explanation) -> str:
    metric, then, now = METRICS[why.metric], figure(why.metric, why.then.value), about(why.metric, why.now)
    if not why.measured:
        return f"It takes more labels to say if anything went wrong: {metric.title} may be {now}, against {then}"
    if why.fell:
        went = "fell" if metric.higher_is_better else "rose"
        return f"{metric.title[0].upper()}{metric.title[1:]} {went} from {then} to {now}"
    return f"No {worsening(why.metric)} shows: {metric.title} is {now}, against {then}"


def worsening(metric: str) -> str:
    return "fall" if METRICS[metric].higher_is_better else "rise"


def classes_word(why: Explanation) -> str:
    return "Tags" if why.task == "multilabel" else "Classes"


def _findings(why: Explanation) -> Iterator[tuple[str, str]]:
    if classes := [_with_part(each) for each in why.classes if each.stands_out][:_TOLD]:
        yield classes_word(why), _joined(classes)
    elif why.measured and why.classes:
        yield classes_word(why), f"None stands out from chance, on {_labels(why.labelled_rows)}."
    if why.slices and why.measured:
        yield "Where", _joined([each.sentence for each in why.slices[:_TOLD]])
    elif why.slices:
        moved = _joined([each.sentence for each in why.slices[:_TOLD]])
        yield "Where the outputs moved", f"{moved} That is all this shows: it takes labels to tell if they are wrong."
    else:
        yield "Where", "No slice stands out from chance." if why.searched else "There are no features to search."
    if why.fell:
        yield "Why", _joined([each.text for each in why.causes if each.fall]).capitalize()
    if why.faults:
        more = f" And {len(why.faults) - _TOLD} more." if why.faults[_TOLD:] else ""
        yield "Data faults", _joined([each.text for each in why.faults[:_TOLD]]) + more
    if why.groups:
        yield "Unfamiliar rows", _joined([each.text for each in why.groups[:_TOLD]])
    elif why.unfamiliar is not None:
        yield (
            "Unfamiliar rows",
            f"{share(why.unfamiliar)} are odder than 95% of the reference's, and they form no group.",
        )
    if why.unspoken:
        yield "Labels", why.unspoken


def _with_part(change: ClassChange) -> str:
    return change.text + (f": {_of_the_fall(change.part)}" if change.part and change.part >= 0.05 else "")


def _joined(findings: list[str]) -> str:
    return "; ".join(findings) + "."


def is_open(why: Explanation) -> bool:
    """Whether the labels leave room for a fall of more than the margin."""
    metric, usual = METRICS[why.metric], why.then.value or 0
    worst = max(metric.fall(usual, end or 0) for end in (why.now.low, why.now.high))
    return not why.measured or worst > (WORSE_BY * usual if metric.relative else MARGIN)


def _advice(why: Explanation) -> str:
    """A fault comes first if it goes on or can account for the fall, since mending data costs least."""
    if any(each.of_labels for each in why.faults):
        return MEND_UNITS
    new = {each.column for found in why.slices if found.then is None for each in found.conditions}
    urgent = (each.column for each in why.faults if each.ongoing or each.column in new or (why.fell and each.total))
    columns = ", ".join(list(dict.fromkeys(urgent))[:_TOLD])
    mend = f"Check the data that the model gets for {columns}. " if columns else ""
    if not why.measured:
        return f"{mend}Label a few hundred rows that `leery sample` picks, and explain again with `--labels`."
    if any(each.new for each in why.classes):
        mend += "If the new labels are other spellings of its classes, give `--label-map`; if not, retrain with them. "
    if why.groups:
        mend += "Read the unfamiliar rows, and see whether the model is meant for their like. "
    if why.fell:
        return mend + why.causes[0].advice
    if why.slices or any(each.recall_fell for each in why.classes):
        return f"{mend}Look at the rows named here, which are worse although the whole is not."
    if is_open(why):
        return f"{mend}These labels cannot rule out harm. Label more rows, which `leery sample` picks."
    return mend.strip() or "Nothing. To explain one period alone, give `--period`."
