"""The audit for the terminal."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from leery.auditing import Audit
from leery.report.numbers import decimal, percent

_TONES = {"harmless": "green", "tracks": "blue", "understates": "yellow", "blind": "red", "unknown": "dim"}


def audit_text(result: Audit) -> Group:
    """The verdict, a row for each part, and what to do."""
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    table.columns[0].overflow = "fold"
    for heading in ("rows", "confidence", "accuracy", "AUROC"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("verdict", no_wrap=True)

    home = result.reference
    table.add_row("reference", f"{home.rows:,}", percent(home.confidence), percent(home.accuracy))
    for name, real in result.shifted.items():
        figures = f"{real.rows:,}", percent(real.confidence), percent(real.accuracy), decimal(real.auroc)
        table.add_row(_plain(name), *figures, _verdict(real.verdict))
    for name, sweep in result.sweeps.items():
        at = sweep.worst_index
        figures = (
            f"{sweep.rows[at]:,}",
            percent(sweep.confidence[at]),
            percent(sweep.accuracy[at]),
            decimal(sweep.auroc[at]),
        )
        table.add_row(_plain(f"{name} at level {sweep.levels[at]:.2f}"), *figures, _verdict(sweep.verdict))

    headline = Text.assemble(_verdict(result.verdict), ": ", (result.headline, "bold"))
    return Group(headline, table, *map(_plain, result.findings), Text(), Text(result.advice))


def _verdict(verdict: str) -> Text:
    return Text(verdict, style=f"bold {_TONES[verdict]}")


def _plain(words: str) -> Text:
    """Users' names, with no markup or terminal codes taking effect."""
    return Text("".join(letter if letter.isprintable() else " " for letter in words))
