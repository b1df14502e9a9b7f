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

    reference = result.reference
    table.add_row("reference", f"{reference.rows:,}", percent(reference.confidence), percent(reference.accuracy))
    for name, real in result.shifted.items():
        figures = f"{real.rows:,}", percent(real.confidence), percent(real.accuracy), decimal(real.auroc)
        table.add_row(plain(name), *figures, _verdict(real.verdict, proven=real.rows_needed is None))
    for name, sweep in result.sweeps.items():
        at = sweep.worst_index
        figures = (
            f"{sweep.rows[at]:,}",
            percent(sweep.confidence[at]),
            percent(sweep.accuracy[at]),
            decimal(sweep.auroc[at]),
        )
        table.add_row(plain(f"{name} at level {sweep.levels[at]:.2f}"), *figures, badge(sweep.verdict))

    headline = Text.assemble(_verdict(result.verdict, proven=result.proven), ": ", plain(result.headline, "bold"))
    return Group(headline, table, *map(plain, [*result.findings, *_labelling(result)]), Text(), Text(result.advice))


def _verdict(verdict: str, *, proven: bool) -> Text:
    return badge(verdict if proven else f"{verdict}?")


def _labelling(result: Audit) -> list[str]:
    """A note on each set whose labels are no random sample."""
    sets = [("The reference", result.reference), *result.shifted.items(), *result.sweeps.items()]
    return [
        f"{name}: {part.labelling.note}" for name, part in sets if part.labelling and part.labelling.basis != "random"
    ]
