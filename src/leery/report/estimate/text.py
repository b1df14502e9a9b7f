"""The estimate for the terminal."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from leery.estimation import Estimate, Measured
from leery.metrics import METRICS, Figure
from leery.report.numbers import figure, figure_range, percent, title_of
from leery.report.terminal import plain


def estimate_text(guess: Estimate) -> Group:
    """The best figure and what it rests on, then a table of the metrics and the published methods."""
    context = f"The reference's is {percent(guess.reference_accuracy)}. The target has {_rows(guess.rows)}."
    from_outputs = _about(guess.accuracy, guess.low, guess.high)
    state = [plain(f"State: {judged.state}. {judged.reason}")] if (judged := guess.judgement) else []
    state += [plain(guess.commonest.sentence)] if guess.commonest else []
    if guess.measured is None:
        lines = [Text.assemble((f"Accuracy is {from_outputs}.", "bold"), " ", context), plain(guess.reason)]
        return Group(*lines, *state, _table(guess))
    lines = [Text.assemble((_with_labels(guess, guess.measured), "bold"), " ", context)]
    lines += [plain(guess.measured.unspoken)] if guess.measured.unspoken else []
    verdict = ", which the labels contradict" if guess.measured.disagrees else ""
    lines.append(plain(f"The outputs alone suggest {from_outputs}{verdict}. {guess.reason}"))
    return Group(*lines, *state, _table(guess))


def _with_labels(guess: Estimate, measured: Measured) -> str:
    if guess.labelled_rows == guess.rows:
        return f"Accuracy is {percent(measured.accuracy)}, with every row labelled."
    best = _about(measured.accuracy, measured.low, measured.high)
    return f"Accuracy is {best}, by the outputs and the labels of {_rows(guess.labelled_rows)}."


def _table(guess: Estimate) -> Table:
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    complete = guess.labelled_rows == guess.rows
    headings = [f"true, on {_rows(guess.rows)}"] if complete else ["with labels", "90% range"]
    headings = headings if guess.measured else []
    for heading in (*headings, "from outputs", "90% range"):
        table.add_column(heading, justify="right", no_wrap=True)
    for name in guess.metrics:
        metric, found = METRICS[name], [each.metrics[name] for each in (guess.measured, guess) if each]
        if any(each.value is not None for each in found):
            measured = _cells(name, found[0])[: len(headings)]
            table.add_row(metric.title[0].upper() + metric.title[1:], *measured, *_cells(name, found[-1]))
    table.add_section()
    for method, value in guess.methods.items():
        table.add_row(title_of(method), *[""] * len(headings), percent(value), style="dim")
    return table


def _cells(name: str, found: Figure) -> list[str]:
    return [figure(name, found.value), figure_range(name, found)]


def _about(value: float, low: float, high: float) -> str:
    return f"about {percent(value)} (90% range {percent(low)} to {percent(high)})"


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
