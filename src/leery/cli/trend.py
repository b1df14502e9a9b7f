"""`leery trend`: how the model has done, period by period."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leery.cli.common import GATE_FAILED, Json, Output, print_json, protect, tell
from leery.cli.logs import Every, Log, Reference, Zone, inputs_of, open_log
from leery.cli.reading import Reading, with_reading
from leery.cli.watch import Margin, MetricName
from leery.errors import InputError

if TYPE_CHECKING:
    from leery.trending import Trend


@with_reading
def trend(
    reference: Reference,
    log: Log,
    every: Every = None,
    zone: Zone = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Judge each value of this column apart. Repeatable.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column whose movement means nothing. Repeatable.")
    ] = None,
    metric: MetricName = "accuracy",
    margin: Margin = 0.05,
    output: Output = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row for each period here, as CSV or Parquet.")
    ] = None,
    as_json: Json = False,
    fail_on_harm: Annotated[
        bool, typer.Option("--fail-on-harm", help="Exit with 3 if the last period is at risk or hurt.")
    ] = False,
    last: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Let --fail-on-harm look at the last N periods.")
    ] = None,
    *,
    reading: Reading,
) -> None:
    """How has the model done, period by period? Where is the damage, and what moved?

    A bare `--labels` is the log's. Every other column that both files have is a feature.
    """
    from leery import trending
    from leery.report import check_report_path
    from leery.report.tables import check_table_path

    if last and not fail_on_harm:
        raise InputError("--last says how many periods --fail-on-harm looks at; give both, or neither")
    check_report_path(output)
    if table:
        check_table_path(table)
    reading = reading.labels_for("log")
    files = inputs_of(reference, log, reading)
    for path in (output, table):
        protect(files.values(), path)

    baseline = reading.reference(reference, beside=["log"], features=True, labelled=True)
    rows = open_log(log, baseline, reading, every=every, by=by or [])
    result = trending.trend(baseline, rows, every=every, by=by, metric=metric, margin=margin, zone=zone, ignore=ignore)
    show(result, files, output=output, table=table, as_json=as_json, reading=reading)
    if fail_on_harm:
        _gate(result, last or 1)


def show(
    result: "Trend",
    files: dict[str, str],
    *,
    output: Path | None,
    as_json: bool,
    table: Path | None = None,
    reading: Reading | None = None,
) -> None:
    """Print a trend, then write its files, so that a bad path does not cost the result."""
    from rich.console import Console

    from leery.report import save_report
    from leery.report.tables import save_table
    from leery.report.trend.text import print_trend

    advised = _naming(files, reading or Reading(), result)
    if as_json:
        print_json(result.to_dict(), indent=2)
    else:
        print_trend(advised, Console())
    if output:
        save_report(advised, output, files=files)
        tell(f"Wrote {output}")
    if table:
        save_table(result.to_frame(), table)
        tell(f"Wrote {table}")


def _naming(files: dict[str, str], reading: Reading, result: "Trend") -> "Trend":
    """With a command in the advice that reads these files as they were read here, and overwrites none."""
    from leery.trending.summary import FILES, TODO

    names = chain([TODO], (f"todo-{number}.csv" for number in count(2)))
    unused = next(name for name in names if not Path(name).exists())
    words = shlex.join([files["reference"], files["log"], *_as_typed(reading)])
    advice = result.summary.advice.replace(f"-o {TODO}`", f"-o {unused}`").replace(FILES, words)
    return replace(result, summary=replace(result.summary, advice=advice))


def _as_typed(reading: Reading) -> Iterator[str]:
    """The reading flags that were given, with the log's labels bare."""
    for name, given in asdict(reading).items():
        flag = f"--{name.replace('_', '-')}"
        if given is True:
            yield flag
        elif given is not None and given is not False:
            for value in given if isinstance(given, list) else [given]:
                yield from (flag, value.removeprefix("log=") if name == "labels" else str(value))


def _gate(result: "Trend", last: int) -> None:
    if result.harmed(last):
        raise typer.Exit(GATE_FAILED)
    if all(period.state == "unknown" for period in result.periods[-last:]):
        tell("warning: --fail-on-harm saw no period that could be judged; --last makes it look further back")
