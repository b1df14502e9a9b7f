"""Markdown tables of the results in a folder, beside the published figures."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Any

from leery.paper import results
from leery.paper.claims import NOISE_SWEEPS
from leery.paper.experiments import EXPERIMENTS
from leery.storage import replacing

Result = Mapping[str, Any]
Row = dict[str, object]


def tables(out: Path) -> dict[str, str]:
    """Each table by its title, for the experiments that have a result in `out`."""
    finished = {name: results.read(name, out) for name in EXPERIMENTS if results.exists(name, out)}

    def table(rows_of: Callable[[Result], Iterator[Row]]) -> str:
        return _markdown([{"Experiment": name} | row for name, result in finished.items() for row in rows_of(result)])

    return {
        "Beside the study": table(_figures),
        "Claims": table(_claims),
        "How soon the monitor notices": table(_alarms),
        "ECE under each temperature": table(_temperatures),
        "Runs": table(_runs),
    }


def write(out: Path) -> str:
    """Save every table as summary.md, and return the first with a pointer to the rest."""
    titled, path = tables(out), out / "summary.md"
    with replacing(path) as file:
        file.write("\n".join(f"## {title}\n\n{table}" for title, table in titled.items()).encode())
    return f"{next(iter(titled.values()))}\nClaims and more are in {path}, and the reports are beside it."


def _figures(result: Result) -> Iterator[Row]:
    columns = ("Conf.", "Acc.", "Shifted conf.", "Shifted acc.", "Noise acc.", "Grey acc.")
    home = result["reference"]
    for name, abroad in result["shifted"].items():
        matched = {match["sweep"]: match["sweep_accuracy"] for match in result["matched"] if match["shifted"] == name}
        noise = next(matched[sweep] for sweep in NOISE_SWEEPS if sweep in matched)
        ours = (home["confidence"], home["accuracy"], abroad["confidence"], abroad["accuracy"])
        figures = dict(zip(columns, (*ours, noise, matched.get("grey")), strict=True))
        yield {"Source": f"ours, {name}", **figures, "Verdict": abroad["verdict"]}
    if published := EXPERIMENTS[result["run"]["experiment"]].published:
        yield {"Source": "published", **dict(zip(columns, astuple(published), strict=True)), "Verdict": None}


def _claims(result: Result) -> Iterator[Row]:
    for claim in result["claims"]:
        yield {column.capitalize(): text for column, text in claim.items()}


def _alarms(result: Result) -> Iterator[Row]:
    for name, watch in result["watch"].items():
        yield {
            "Shifted set": name,
            "Median rows": watch["median_rows"],
            "Most rows": watch["most_rows"],
            "Usual signal": watch["signal"],
            "Missed": f"{watch['missed']} of {watch['trials']}",
            "Early": watch["early"],
        }


def _temperatures(result: Result) -> Iterator[Row]:
    for name, abroad in result["shifted"].items():
        ece = abroad["recalibration"]
        yield {
            "Shifted set": name,
            "None": ece["unscaled"],
            "In-domain": ece["in_domain"],
            "Steered": ece["steered"],
            "Best": ece["best"],
            "Steering works": {True: "yes", False: "no", None: None}[ece["steering_works"]],
        }


def _runs(result: Result) -> Iterator[Row]:
    run = result["run"]
    stages = run["stages"].values()
    taught = "teacher_accuracy" in run
    yield {
        "Scale": run["scale"],
        "Training rows": run["rows"]["train"],
        "Test rows": run["rows"]["test"],
        "Rows per level": next(iter(result["sweeps"].values()))["rows"][0],
        "Teacher's acc.": f"{run['teacher_accuracy']:.3f} on {run['teacher_test_rows']:,} rows" if taught else None,
        "Hardware": "; ".join(sorted({hardware for stage in stages for hardware in stage["hardware"]})),
        "Wall min.": round(sum(stage["seconds"] for stage in stages) / 60),
        "CPU min.": round(sum(stage["cpu_seconds"] for stage in stages) / 60),
    }


def _markdown(rows: list[Row]) -> str:
    """A table whose columns line up, so that it also reads well in a terminal."""
    lines = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "–" if value is None else str(value)
