"""A comparison for the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from leery.comparing import Comparison
from leery.report.compare.sentences import between, name_of, signed
from leery.report.compare.tables import breakdowns
from leery.report.terminal import badge, plain

_MOST_PARTS = 12


def print_comparison(match: Comparison, console: Console) -> None:
    """Where each model wins, and then the summary, where it stays in sight."""
    for heading, parts, metric, measure in breakdowns(match):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        table.add_column(plain(heading), overflow="fold")
        for column in ("rows" if match.task == "regression" else "disagreements", measure, "90% range"):
            table.add_column(column, justify="right")
        for part in parts[:_MOST_PARTS]:
            found, count = part.difference, part.rows if match.task == "regression" else part.disagreements
            figures = f"{count:,}", signed(metric, found.value), between(metric, found.low, found.high)
            table.add_row(plain(name_of(part)), *figures, style="red" if part.much_worse else "")
        if more := parts[_MOST_PARTS:]:
            table.add_row(f"{len(more):,} more", style="dim")
        console.print(table, "")
    summary = match.summary
    console.print(Text.assemble(badge(match.verdict), ": ", plain(summary.headline, "bold")))
    console.print(*(plain(each, "red") for each in summary.warnings), *map(plain, summary.findings), sep="\n")
    console.print(Text.assemble(("What to do: ", "bold"), plain(summary.advice.replace("`", ""))))
