"""A guard, and what it made of some rows, for the terminal."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from leery.errors import listing
from leery.guarding import Summary
from leery.guarding.thresholds import ASSURANCE
from leery.report.numbers import percent


def guard_text(guard: Summary) -> Group:
    """What is rejected, what the guard goes by, and a table of the reference beside the target."""
    outcomes = {"reference": guard.reference} | ({} if guard.target is None else {"target": guard.target})
    lines = {
        "Rows": [f"{each.rows:,}" for each in outcomes.values()],
        "Rejected": [percent(each.rejected) for each in outcomes.values()],
        "  unsure": [percent(each.unsure / each.rows) for each in outcomes.values()],
        "  unfamiliar": [percent(each.unfamiliar / each.rows) for each in outcomes.values()],
    }
    if any(each.labelled_rows for each in outcomes.values()):
        lines |= {
            "Labelled rows": [f"{each.labelled_rows:,}" for each in outcomes.values()],
            "Accuracy": [percent(each.accuracy) for each in outcomes.values()],
            "  when accepted": [percent(each.accepted_accuracy) for each in outcomes.values()],
            "Errors caught": [percent(each.errors_caught) for each in outcomes.values()],
        }
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for name in outcomes:
        table.add_column(name, justify="right", no_wrap=True)
    for name, cells in lines.items():
        table.add_row(name, *cells)
    return Group(Text(_headline(guard), "bold"), Text(f"{_signals(guard)} {_calibration(guard)}"), table)


def _headline(guard: Summary) -> str:
    usual, target = f"{percent(guard.reference.rejected)} of in-domain rows", guard.target
    found = usual if target is None else f"{percent(target.rejected)} of the target's rows, against {usual}"
    if guard.accuracy is None:
        return f"The guard rejects {found}."
    promise = f"In-domain rows that it accepts are at least {100 * guard.accuracy:g}% right"
    return f"The guard rejects {found}. {promise}, with {ASSURANCE:.0%} assurance."


def _signals(guard: Summary) -> str:
    others = ["the embeddings"] * ("embeddings" in guard.signals)
    others += [f"the features {listing(guard.features)}"] * bool(guard.features)
    if others:
        return f"It goes by confidence, and by distance from the reference in {' and in '.join(others)}."
    return (
        "It goes by the outputs alone, so it accepts a model that is sure and wrong. To catch those rows, "
        "give it embeddings (--column embedding=NAME) or features (--feature NAME)."
    )


def _calibration(guard: Summary) -> str:
    if guard.temperature is not None:
        return f"Probabilities are calibrated at a temperature of {guard.temperature:.2f}."
    return "Probabilities are not calibrated: that takes every class's score, and labels that show some errors."
