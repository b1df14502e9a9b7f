"""The audit for the terminal."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from leery.auditing import Audit
from leery.auditing.guard_results import GuardResult
from leery.report.numbers import decimal, percent
from leery.report.terminal import badge, plain


def audit_text(result: Audit) -> Group:
    """The verdict, a row for each part, the findings, what a guard would catch, and what to do."""
    headline = Text.assemble(_verdict(result.verdict, proven=result.proven), ": ", plain(result.headline, "bold"))
    findings = map(plain, [*result.findings, *_labelling(result)])
    guard = _guard(result.guard) if result.guard and (result.shifted or result.sweeps) else [Text()]
    return Group(headline, _parts(result), *findings, *guard, Text(result.advice))


def _parts(result: Audit) -> Table:
    table = _table("rows", "confidence", "accuracy", "AUROC", last="verdict")
    reference = result.reference
    table.add_row("reference", f"{reference.rows:,}", percent(reference.confidence), percent(reference.accuracy))
    for name, real in result.shifted.items():
        figures = f"{real.rows:,}", percent(real.confidence), percent(real.accuracy), decimal(real.auroc)
        table.add_row(plain(name), *figures, _verdict(real.verdict, proven=real.rows_needed is None))
    for name, sweep in result.sweeps.items():
        at = sweep.worst_index
        shares = percent(sweep.confidence[at]), percent(sweep.accuracy[at])
        figures = f"{sweep.rows[at]:,}", *shares, decimal(sweep.auroc[at])
        verdict = _verdict(sweep.verdict, proven=sweep.rows_needed is None)
        table.add_row(plain(f"{name} at level {sweep.levels[at]:.2f}"), *figures, verdict)
    return table


def _guard(guard: GuardResult) -> list[RenderableType]:
    table = _table("rows rejected\nby a guard", "errors caught\nby it", "by confidence\nalone", last="blind spot")
    sweeps = [(f"{name} sweep", tried) for name, tried in guard.sweeps.items()]
    for name, tried in [("reference", guard.reference), *guard.shifted.items(), *sweeps]:
        shares = tried.guard.rejected, tried.guard.errors_caught, tried.confidence.errors_caught
        table.add_row(plain(name), *map(percent, shares), tried.blind_spot)
    return [table, *(plain(note).append("\n") for note in guard.notes)]


def _table(*figures: str, last: str) -> Table:
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    table.columns[0].overflow = "fold"
    for heading in figures:
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column(last, no_wrap=True)
    return table


def _verdict(verdict: str, *, proven: bool) -> Text:
    return badge(verdict if proven else f"{verdict}?")


def _labelling(result: Audit) -> list[str]:
    """A note on each set whose labels are no random sample."""
    sets = [("The reference", result.reference.labelling)]
    sets += [(name, part.labelling) for parts in (result.shifted, result.sweeps) for name, part in parts.items()]
    return [f"{name}: {how.note}" for name, how in sets if how and (how.basis != "random" or how.gaps)]
