"""The trend for the terminal."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from leery.estimation import Limit
from leery.metrics import METRICS
from leery.report.estimate.sentences import subject
from leery.report.estimate.text import tag_table
from leery.report.numbers import figure, figure_range
from leery.report.terminal import badge, plain
from leery.report.trend.summary import limit_told_of
from leery.report.trend.wording import PeriodNames
from leery.trending import Period, Trend
from leery.trending.results import Summary

_MOST_PERIODS = 60


def print_trend(result: Trend, console: Console) -> None:
    """A row for each period, and then the summary, where it stays in sight after a long table."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    table.add_column(result.unit, overflow="fold", min_width=10)
    main, told = result.limits[0], limit_told_of(result)
    classes = [limit for limit in result.limits[1:] if limit == told] or result.limits[1:2]  # there is room for one
    for heading in ("rows", "labelled", subject(main), "90% range"):
        table.add_column(heading, justify="right", no_wrap=True)
    for limit in classes:
        table.add_column(plain(subject(limit).removeprefix("the ")), justify="right", overflow="fold")
    table.add_column("state", no_wrap=True)
    table.add_column("moved most", overflow="fold")
    for name, rows, level in (("reference", f"{result.reference.rows:,}", "usual"), ("limit", "", "floor")):
        first, *others = (figure(limit.metric, getattr(limit, level)) for limit in (main, *classes))
        table.add_row(name, rows, "", first, "", *others, style="dim")
    if earlier := result.periods[:-_MOST_PERIODS]:
        table.add_row(f"{len(earlier):,} earlier", style="dim")
    for period in result.periods[-_MOST_PERIODS:]:
        table.add_row(*_row(period, main, classes))
    tables: list[RenderableType] = [table]

    if (detail := result.detail) and detail.tags:
        when = PeriodNames(result).span(result.periods[detail.first : detail.last + 1])
        tables += ["", _headed("By tag", when), tag_table(detail.tags)]

    summary = result.summary
    advice, _, command = summary.advice.partition(": `")
    console.print(*tables, "", *_story(summary), _headed("What to do", advice + ":" * bool(command)), sep="\n")
    if command:
        console.print(plain(f"    {command.removesuffix('`')}"), soft_wrap=True)  # unbroken, so that it can be copied


def _story(summary: Summary) -> Iterator[RenderableType]:
    yield Text.assemble(badge(summary.state), ": ", plain(summary.headline, "bold"))
    for each in summary.episodes:
        yield Text.assemble(plain(each.when, "bold"), ", ", badge(each.state), ": ", plain(each.what))
        parts = {"Where": each.where, "Why": each.why}
        yield from (Padding.indent(plain(f"{topic}: {words}."), 2) for topic, words in parts.items() if words)
    yield from (_headed(topic, words) for topic, words in summary.findings.items())


def _headed(topic: str, words: str) -> Text:
    return Text.assemble((f"{topic}: ", "bold"), plain(words))


def _row(period: Period, main: Limit, classes: Sequence[Limit]) -> list[RenderableType]:
    found, metric = period.figure(main), main.metric
    ends = "" if found.low == found.high else figure_range(metric, found) + "%" * METRICS[metric].percent
    moved = next((each.name for each in period.features + period.outputs if each.moved and not period.too_small), "")
    figures = f"{period.rows:,}", f"{period.labelled_rows:,}", figure(metric, found.value), ends
    recalls = (figure(limit.metric, period.figure(limit).value) for limit in classes)
    return [plain(period.name.removeprefix("rows ")), *figures, *recalls, badge(period.state), plain(moved)]
