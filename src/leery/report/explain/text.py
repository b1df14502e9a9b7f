"""An explanation for the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from leery.explaining import Change, Explanation
from leery.report.explain.sentences import span
from leery.report.numbers import percent
from leery.report.terminal import plain

_MOST_CLASSES = 12


def print_explanation(why: Explanation, console: Console) -> None:
    """The classes and any example rows, and then the summary, where it stays in sight."""
    if why.classes:
        console.print(_classes(why))
    for number, group in enumerate(why.groups, 1):
        console.print(f"\nRows of unfamiliar group {number}:", style="bold", highlight=False)
        for each in group.examples:
            name = f"row {each.row:,}" if each.id is None else f"id {each.id}"
            label = "" if each.label is None else f", labelled {each.label}"
            console.print(plain(f"  {name}: predicted {each.predicted}{label}  {each.text or ''}".rstrip()))
    rows = f"{why.rows:,} rows {span(why.first, why.last)}, {why.labelled_rows:,} labelled"
    console.print("", plain(rows, "dim"), plain(why.headline, "bold"), sep="\n")
    for topic, words in (why.summary | {"What to do": why.advice}).items():
        console.print(Text.assemble((f"{topic}: ", "bold"), plain(words)))


def _classes(why: Explanation) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    table.add_column("tag" if why.task == "multilabel" else "class", overflow="fold")
    figures = ("share", "recall", "precision") if why.measured else ("predicted",)
    for heading in (*figures, *["of the fall"] * why.fell):
        table.add_column(heading, justify="right", no_wrap=True)
    for each in why.classes[:_MOST_CLASSES]:
        cells = [_went(getattr(each, name)) for name in figures] + [f"{each.part or 0:.0%}"] * why.fell
        table.add_row(plain(each.name), *cells, style="bold" if each.stands_out else None)
    if others := why.classes[_MOST_CLASSES:]:
        table.add_row(f"{len(others):,} more", style="dim")
    return table


def _went(change: Change) -> str:
    return f"{percent(change.then.value)} → {percent(change.now.value):>6}"
