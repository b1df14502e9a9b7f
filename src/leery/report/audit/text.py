"""The audit for the terminal."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from leery.auditing import Audit
from leery.report.numbers import decimal, percent
from leery.report.terminal import badge, plain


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
        table.add_row(plain(name), *figures, badge(real.verdict))
    for name, sweep in result.sweeps.items():
        at = sweep.worst_index
        figures = (
            f"{sweep.rows[at]:,}",
            percent(sweep.confidence[at]),
            percent(sweep.accuracy[at]),
            decimal(sweep.auroc[at]),
        )
        table.add_row(plain(f"{name} at level {sweep.levels[at]:.2f}"), *figures, badge(sweep.verdict))

    headline = Text.assemble(badge(result.verdict), ": ", (result.headline, "bold"))
    return Group(headline, table, *map(plain, result.findings), Text(), Text(result.advice))
