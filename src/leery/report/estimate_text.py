"""The estimate for the terminal."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from leery.estimation import METRICS, NAMES, Estimate, Measured
from leery.report.numbers import percent, percent_range, title_of
from leery.report.terminal import plain
from leery.stats.arrays import Range


def estimate_text(guess: Estimate) -> Group:
    """The best figure and what it rests on, then a table of the metrics and the published methods."""
    context = f"The reference's is {percent(guess.reference_accuracy)}. The target has {_rows(guess.rows)}."
    from_outputs = _about(guess.accuracy, guess.low, guess.high)
    if guess.measured is None:
        lines = [Text.assemble((f"Accuracy is {from_outputs}.", "bold"), " ", context), plain(guess.reason)]
        return Group(*lines, _table(guess))
    lines = [Text.assemble((_with_labels(guess, guess.measured), "bold"), " ", context)]
    lines += [plain(guess.measured.unspoken)] if guess.measured.unspoken else []
    verdict = ", which the labels contradict" if guess.measured.disagrees else ""
    return Group(*lines, plain(f"The outputs alone suggest {from_outputs}{verdict}. {guess.reason}"), _table(guess))


def _with_labels(guess: Estimate, measured: Measured) -> str:
    if guess.labelled_rows == guess.rows:
        return f"Accuracy is {percent(measured.accuracy)}, with every row labelled."
    figure = _about(measured.accuracy, measured.low, measured.high)
    return f"Accuracy is {figure}, by the outputs and the labels of {_rows(guess.labelled_rows)}."


def _table(guess: Estimate) -> Table:
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    complete = guess.labelled_rows == guess.rows
    headings = [f"true, on {_rows(guess.rows)}"] if complete else ["with labels", "90% range"]
    headings = headings if guess.measured else []
    for heading in (*headings, "from outputs", "90% range"):
        table.add_column(heading, justify="right", no_wrap=True)
    for name in METRICS:
        value, interval = _from_outputs(guess, name)
        measured = guess.measured.metrics[name] if guess.measured else None
        cells = []
        if measured is not None:
            ends = None if measured.low is None or measured.high is None else (measured.low, measured.high)
            cells = [percent(measured.value), percent_range(ends)][: len(headings)]
        if value is not None or (measured is not None and measured.value is not None):
            table.add_row(NAMES[name][0].upper() + NAMES[name][1:], *cells, percent(value), percent_range(interval))
    table.add_section()
    for method, figure in guess.methods.items():
        table.add_row(title_of(method), *[""] * len(headings), percent(figure), style="dim")
    return table


def _from_outputs(guess: Estimate, name: str) -> tuple[float | None, Range | None]:
    return getattr(guess, name), (guess.low, guess.high) if name == "accuracy" else getattr(guess, f"{name}_range")


def _about(value: float, low: float, high: float) -> str:
    return f"about {percent(value)} (90% range {percent(low)} to {percent(high)})"


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
