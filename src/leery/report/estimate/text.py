"""The estimate for the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from leery.estimation import Estimate
from leery.estimation.details import TagFigures
from leery.metrics import METRICS, Figure
from leery.report.estimate.sentences import units_fault
from leery.report.numbers import figure, figure_range, percent, title_of
from leery.report.terminal import plain

_MOST_TAGS = 20


def estimate_text(guess: Estimate) -> Group:
    """The best figure and what it rests on, then a table of the metrics and the published methods, and one of tags."""
    name, measured = _leading(guess), guess.measured
    usual = guess.reference_metrics[name].value if guess.reference_metrics else guess.reference_accuracy
    context = f"The reference's is {figure(name, usual)}. The target has {_rows(guess.rows)}."
    lines = [plain(f"Data fault: {units_fault(guess, each)}.", "bold") for each in guess.units]
    lines.append(Text.assemble((f"{_title(name)} is {_best(guess, name)}.", "bold"), " ", context))
    if measured is None:
        lines.append(plain(guess.reason))
    else:
        lines += [plain(measured.unspoken)] if measured.unspoken else []
        verdict = ", which the labels contradict" if measured.disagrees and name == guess.metric else ""
        lines.append(plain(f"The outputs alone suggest {_about(name, guess.metrics[name])}{verdict}. {guess.reason}"))
    lines += [plain(f"State: {judged.state}. {judged.reason}")] if (judged := guess.judgement) else []
    lines += [plain(guess.commonest.sentence)] if guess.commonest else []
    return Group(*lines, _table(guess), *([tag_table(guess.tags)] if guess.tags else []))


def _leading(guess: Estimate) -> str:
    """The metric that the user judges by, if it has a figure."""
    limit = guess.judgement.limit if guess.judgement else None
    chosen = limit.metric if limit and limit.kind == "margin" else guess.metric
    return guess.metric if (guess.measured or guess).metrics[chosen].value is None else chosen


def _best(guess: Estimate, name: str) -> str:
    found = (guess.measured or guess).metrics[name]
    if guess.labelled_rows == guess.rows:
        return f"{figure(name, found.value)}, with every row labelled"
    basis = f", by the outputs and the labels of {_rows(guess.labelled_rows)}" if guess.measured else ""
    return _about(name, found) + basis


def _table(guess: Estimate) -> Table:
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    complete = guess.labelled_rows == guess.rows
    headings = [f"true, on {_rows(guess.rows)}"] if complete else ["with labels", "90% range"]
    headings = headings if guess.measured else []
    for heading in (*headings, "from outputs", "90% range"):
        table.add_column(heading, justify="right", no_wrap=True)
    for name in guess.metrics:
        found = [each.metrics[name] for each in (guess.measured, guess) if each]
        if METRICS[name].needs_labels or any(each.value is not None for each in found):
            measured = _cells(name, found[0])[: len(headings)]
            table.add_row(_title(name), *measured, *_cells(name, found[-1]))
    table.add_section()
    for method, value in guess.methods.items():
        table.add_row(title_of(method), *[""] * len(headings), percent(value), style="dim")
    return table


def tag_table(tags: Sequence[TagFigures]) -> Table:
    more = f"--json has {len(tags) - _MOST_TAGS:,} more" if tags[_MOST_TAGS:] else None
    ranged = any(tag.metrics["f1"].basis != "labels" for tag in tags)
    table = Table("tag", box=box.SIMPLE_HEAD, pad_edge=False, caption=more)
    for heading in ("of rows", "precision", "recall", "F1", *["90% range"] * ranged, "reference's F1"):
        table.add_column(heading, justify="right", no_wrap=True)
    for tag in tags[:_MOST_TAGS]:
        shares = (figure(name, tag.metrics[name].value) for name in ("precision", "recall"))
        f1, usual = _cells("f1", tag.metrics["f1"])[: 1 + ranged], figure("f1", tag.reference["f1"])
        table.add_row(plain(tag.name), percent(tag.share), *shares, *f1, usual)
    return table


def _cells(name: str, found: Figure) -> list[str]:
    if METRICS[name].needs_labels and found.value is None:
        return ["needs labels", ""]
    return [figure(name, found.value), figure_range(name, found)]


def _about(name: str, found: Figure) -> str:
    value, low, high = (figure(name, each) for each in (found.value, found.low, found.high))
    return "no figure" if found.value is None else f"about {value} (90% range {low} to {high})"


def _title(name: str) -> str:
    return METRICS[name].title[0].upper() + METRICS[name].title[1:]


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
