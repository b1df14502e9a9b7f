"""The estimate for the terminal."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from leery.estimation import Estimate
from leery.report.numbers import percent, percent_range, title_of


def estimate_text(guess: Estimate) -> Group:
    """The figure and its reason, then a table with the truth, where known, and the published methods."""
    headline = f"Accuracy is about {percent(guess.accuracy)} (90% range {percent(guess.low)} to {percent(guess.high)})."
    context = f"The reference's is {percent(guess.reference_accuracy)}. The target has {_rows(guess.rows)}."

    figures = [("Accuracy", guess.accuracy, (guess.low, guess.high), guess.true_accuracy)]
    binary = [
        ("Precision", guess.precision, guess.precision_range, guess.true_precision),
        ("Recall", guess.recall, guess.recall_range, guess.true_recall),
    ]
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    headings = ["estimate", "90% range"] + [f"true, on {_rows(guess.labelled_rows)}"] * bool(guess.labelled_rows)
    for heading in headings:
        table.add_column(heading, justify="right", no_wrap=True)
    for name, value, interval, truth in figures + (binary if guess.recall is not None else []):
        table.add_row(name, *[percent(value), percent_range(interval), percent(truth)][: len(headings)])
    table.add_section()
    for method, value in guess.methods.items():
        table.add_row(title_of(method), percent(value), style="dim")
    return Group(Text.assemble((headline, "bold"), " ", context), Text(guess.reason), table)


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
