"""The models of a run, for the terminal."""

from collections.abc import Iterable

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from leery.report.project.sentences import MARKS, count_of
from leery.report.project.standing import Standing, worst_first
from leery.report.terminal import badge, plain


def print_standings(standings: Iterable[Standing], console: Console) -> None:
    ranked = worst_first(standings)
    for each in ranked:
        first, *others = (Text(MARKS[mark], badge(mark).style) for mark in each.marks if mark != "silent")
        marks = Text("; ").join([first + plain(each.since and f" since {each.since}"), *others])
        console.print(Text.assemble(plain(each.name, "bold"), ": ", marks))
        for words in filter(None, (each.silence, each.headline, f"What to do: {each.advice}")):
            console.print(Padding.indent(plain(words), 2))
        if each.command:
            console.print(plain(f"    {each.command}"), soft_wrap=True)  # unbroken, so that it can be copied
    console.print(plain(count_of(ranked), "bold"))
