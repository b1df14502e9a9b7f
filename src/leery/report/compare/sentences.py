"""A comparison in words."""

from collections.abc import Iterator
from typing import Any

from leery.comparing import ComparisonRecord, Part, Summary
from leery.errors import listing
from leery.metrics import METRICS
from leery.report.numbers import about, amount
from leery.report.sentences import words_of

_MOST_WARNINGS = 5
_FIRST_BATCH = 100
_OUTCOMES = {
    "classification": "Of the {:,} disagreements with labels, the challenger fixes {:,} and breaks {:,}.",
    "regression": "Of {:,} rows with labels, the challenger is closer on {:,} and further off on {:,}.",
    "multilabel": "Of {:,} disagreements with labels, the challenger has fewer wrong tags on {:,} and more on {:,}.",
}
_LEADS = {
    "better": "The challenger is better",
    "worse": "The challenger is worse",
    "same": "The models are the same",
    "undecided": "It is not yet known which is better",
}


def signed(metric: str | None, value: float | None) -> str:
    """A difference in a metric: in points if that is a percentage. Without a metric it is a number of rows.

    >>> signed("accuracy", 0.0312), signed("f1", -0.0312), signed(None, 1200.4), signed("accuracy", -0.0003)
    ('+3.1', '-0.031', '+1,200', '-0.03')
    """
    if value is None:
        return "–"
    if metric and METRICS[metric].relative and value:
        return "+" * (value > 0) + amount(value)
    scale, places = (1, 0) if metric is None else (100, 1) if METRICS[metric].percent else (1, 3)
    small = metric is not None and 0 < abs(value * scale) < 10**-places
    return f"{value * scale:+,.{places + small}f}" if value else "0"


def between(metric: str | None, low: float | None, high: float | None) -> str:
    """A difference's range, or nothing if it is exact."""
    return "" if low == high else f"{signed(metric, low)} to {signed(metric, high)}"


def measure_of(metric: str) -> str:
    return "the size of the " * METRICS[metric].signed + METRICS[metric].title


def unit_of(metric: str) -> str:
    return " points" if METRICS[metric].percent else ""


def kind_of(match: ComparisonRecord, *, many: bool = False) -> str:
    return (("tag", "tags") if match.task == "multilabel" else ("class", "classes"))[many]


def name_of(part: Part) -> str:
    return "(missing)" if part.name is None else part.name


@words_of.register
def _(match: ComparisonRecord) -> dict[str, Any]:
    warnings = list(_warnings(match))
    if more := warnings[_MOST_WARNINGS:]:
        warnings[_MOST_WARNINGS:] = [f"{len(more):,} more are much worse too."]
    return {"summary": Summary(_headline(match), tuple(warnings), tuple(_findings(match)), _advice(match, warnings))}


def _headline(match: ComparisonRecord) -> str:
    metric, lead = match.metric, f"{_LEADS[match.verdict]}: the difference in {measure_of(match.metric)}"
    ends = between(metric, match.low, match.high)
    if match.basis == "outputs" and ends:
        return f"{lead} could be anything from {ends}{unit_of(metric)}."
    return f"{lead} is {signed(metric, match.difference)}{unit_of(metric)}{ends and f' (90% range {ends})'}."


def _warnings(match: ComparisonRecord) -> Iterator[str]:
    def lost(part: Part, metric: str | None, unit: str) -> str:
        ends = between(metric, part.difference.low, part.difference.high)
        if part.difference.basis == "outputs" and ends:
            return f"{ends}{unit}"
        return f"{signed(metric, part.difference.value)}{unit}{ends and f' ({ends})'}"

    if match.only_champion:
        yield f"The challenger has no answer for {match.only_champion:,} of the champion's rows, which are left out."
    if match.verdict == "worse":
        return
    for part in match.classes:
        if part.much_worse:
            among = f", of its {part.rows:,}" * (match.labelled_rows == match.rows and match.task == "classification")
            yield f"The {kind_of(match)} {name_of(part)} gets much worse: {lost(part, None, ' rows right')}{among}."
    for column, parts in (*match.segments.items(), ("The period", match.periods)):
        for part in parts:
            if part.much_worse:
                name = f"{column} {'' if parts is match.periods else '= '}{name_of(part)}"
                yield f"{name} gets much worse: {lost(part, match.metric, unit_of(match.metric))}."


def _findings(match: ComparisonRecord) -> Iterator[str]:
    metric, outcomes = match.metric, match.outcomes
    if match.champion and match.challenger:
        old, new = (about(metric, each) for each in (match.champion, match.challenger))
        yield f"The champion's {METRICS[metric].title} is {old}, and the challenger's {new}."
    if match.distance is None:
        share = match.disagreements / match.rows
        yield f"They disagree on {match.disagreements:,} of {match.rows:,} rows ({share:.1%})."
    else:
        yield f"On {match.rows:,} rows, their predictions are {amount(match.distance)} apart on average."
    if labelled := match.disagreements - outcomes["unlabelled"]:
        yield _OUTCOMES[match.task].format(labelled, outcomes["fixed"], outcomes["broken"])
    if METRICS[metric].needs_labels and not match.labelled_rows:
        yield f"Outputs alone cannot tell {METRICS[metric].title}."
    if match.unspoken and match.labelled_rows:
        yield (
            f"No label speaks for {match.unspoken:,} rows that bear on the difference, since the labels are no "
            "random sample of those. The range allows for any label on them."
        )
    margin = f"{signed(metric, match.margin).lstrip('+')}{unit_of(metric)}"
    if match.verdict == "same":
        yield f"The difference lies within the margin, which is {margin} either way."
    elif (match.sure_low, match.sure_high) != (match.low, match.high):
        sure = between(metric, match.sure_low, match.sure_high)
        yield f"The verdict goes by a wider range, {sure}, so that it holds if you look after each batch of labels."
    if match.only_challenger:
        yield f"The champion has no answer for {match.only_challenger:,} of the challenger's rows, which are left out."
    for model, classes in {
        "champion": match.only_champion_classes,
        "challenger": match.only_challenger_classes,
    }.items():
        if classes:
            kind = kind_of(match, many=len(classes) > 1)
            yield f"Only the {model} has the {kind} {listing(classes)}."


def _advice(match: ComparisonRecord, warnings: list[str]) -> str:
    if match.verdict == "undecided":
        rows = match.labels_needed
        need = f"About {rows:,} more chosen labels should settle it, if the difference is as it seems"
        if match.basis == "outputs":
            rows = min(rows, _FIRST_BATCH)
            need = f"Label {rows} chosen rows, which will show how many it takes"
        return f"{need}. Pick them with `--sample {rows} --table FILE`, and add that file as `--labels` once filled in."
    if match.verdict == "worse":
        return "Keep the champion."
    verdict = "Release the challenger" if match.verdict == "better" else "Either will do, so choose on other grounds"
    return f"{verdict}{', if you can accept what is warned of above' if warnings else ''}."
