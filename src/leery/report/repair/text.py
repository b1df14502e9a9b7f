"""A replayed repair for the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from leery.repairing import RepairRecord
from leery.repairing.records import RepairedPeriod
from leery.report.numbers import figure
from leery.report.repair.sentences import gained
from leery.report.terminal import plain

HEADINGS = ("rows", "labels", "changed", "raw", "repaired", "gain")
_MOST_PERIODS = 12


def print_replay(record: RepairRecord, console: Console) -> None:
    """The latest periods that have labels, and then the summary, where it stays in sight."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    table.add_column(record.unit, overflow="fold")
    for heading in HEADINGS:
        table.add_column(heading, justify="right", no_wrap=True)
    every, after = range(len(record.periods)), 0
    labelled = [at for at in every if record.periods[at].labelled_rows or len(every) <= _MOST_PERIODS]
    for at in (labelled or every)[-_MOST_PERIODS:]:
        if at > after:
            table.add_row(f"{at - after:,} {'unlabelled' if after else 'earlier'}", style="dim")
        table.add_row(plain(record.periods[at].name), *cells(record.metric, record.periods[at]))
        after = at + 1
    if after < len(every):
        table.add_row(f"{len(every) - after:,} unlabelled", style="dim")
    console.print(table, "", plain(record.headline, "bold"), *map(plain, record.summary), sep="\n")
    console.print(Text.assemble(("What to do: ", "bold"), plain(record.advice)))


def cells(metric: str, period: RepairedPeriod) -> list[str]:
    """Under the `HEADINGS`."""
    counts, effect = [f"{each:,}" for each in (period.rows, period.labelled_rows, period.changed_rows)], period.effect
    if effect is None:
        return [*counts, "", "", ""]
    return [*counts, figure(metric, effect.raw), figure(metric, effect.repaired), gained(metric, effect, unit="")]
