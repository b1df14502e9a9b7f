"""The trend for the terminal."""

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from leery.report.terminal import badge, plain
from leery.trending import Period, Trend
from leery.trending.wording import figure, metric_name

_MOST_PERIODS = 60


def print_trend(result: Trend, console: Console) -> None:
    """A row for each period, and then the summary, where it stays in sight after a long table."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    table.add_column(result.unit, overflow="fold")
    for heading in ("rows", "labelled", metric_name(result.metric), "90% range"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("state", no_wrap=True)
    table.add_column("moved most", overflow="fold")
    usual = figure(result.metric, result.reference.metrics[result.metric].value)
    table.add_row("reference", f"{result.reference.rows:,}", "", usual, style="dim")
    if earlier := result.periods[:-_MOST_PERIODS]:
        table.add_row(f"{len(earlier):,} earlier", style="dim")
    for period in result.periods[-_MOST_PERIODS:]:
        table.add_row(*_row(period, result.metric))

    summary = result.summary
    headline = Text.assemble(badge(summary.state), ": ", plain(summary.headline, "bold"))
    findings = [Text.assemble((f"{topic}: ", "bold"), plain(words)) for topic, words in summary.findings.items()]
    advice, _, command = summary.advice.partition(" `")
    console.print(table, "", headline, *findings, Text.assemble(("What to do: ", "bold"), plain(advice)), sep="\n")
    if command:
        console.print(plain(f"    {command.replace('`', '')}"), soft_wrap=True)  # unbroken, so that it can be copied


def _row(period: Period, metric: str) -> list[RenderableType]:
    found = period.metrics[metric]
    ends = "" if found.low == found.high else f"{figure(metric, found.low).rstrip('%')}–{figure(metric, found.high)}"
    moved = next((each.name for each in period.features + period.outputs if each.moved and not period.too_small), "")
    figures = f"{period.rows:,}", f"{period.labelled_rows:,}", figure(metric, found.value), ends
    return [plain(period.name.removeprefix("rows ")), *figures, badge(period.state), plain(moved)]
