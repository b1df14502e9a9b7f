"""Markdown tables of the results in a folder, beside the published figures."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from leery.errors import InputError
from leery.paper.claims import OUTCOMES, in_words, spread
from leery.paper.experiments import EXPERIMENTS
from leery.paper.findings import Caught, Figures, Findings, Seed
from leery.paper.results import Results, as_seed
from leery.storage import replacing

Row = dict[str, object]

_FIGURES = {
    "Conf.": "confidence",
    "Acc.": "accuracy",
    "Shifted conf.": "shifted_confidence",
    "Shifted acc.": "shifted_accuracy",
    "Noise acc.": "noise_accuracy",
    "Grey acc.": "grey_accuracy",
}


class Result(NamedTuple):
    """The first seed's audit and findings, and every seed's figures and findings."""

    audit: Mapping[str, Any]
    first: Findings
    seeds: Sequence[Seed]


def tables(out: Path) -> dict[str, str]:
    """Each table by its title, for the experiments that have a result in `out`."""
    finished = {}
    for files in (Results(name, out) for name in EXPERIMENTS):
        if files.exist():
            audit, first = files.audit(), files.findings()
            finished[files.name] = Result(audit, first, files.seeds() or [as_seed(audit, first)])

    rows_by_title: dict[str, Callable[[Result], Iterator[Row]]] = {
        "Beside the study": _figures,
        "Claims": _claims,
        "How soon the monitor notices": _alarms,
        "What the guard catches with embeddings": _guarding_with_embeddings,
        "What the guard catches": _guarding,
        "ECE under each temperature": _temperatures,
        "Runs": _runs,
    }
    rows = {
        title: [{"Experiment": name} | row for name, result in finished.items() for row in rows_of(result)]
        for title, rows_of in rows_by_title.items()
    }
    return {title: markdown(each) for title, each in rows.items() if each}


def write(out: Path) -> str:
    """Save every table as summary.md, and return the first with a pointer to the rest."""
    titled, path = tables(out), out / "summary.md"
    with replacing(path) as file:
        file.write("\n".join(f"## {title}\n\n{table}" for title, table in titled.items()).encode())
    return f"{next(iter(titled.values()))}\nClaims and more are in {path}, and the reports are beside it."


def fill_in(page: Path, titled: Mapping[str, str]) -> None:
    """In a Markdown page, replace the table under each line `<!-- table: TITLE -->`."""
    try:
        text = page.read_text(encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot read {page} ({error.strerror}); give a Markdown page") from error
    marked = re.compile(rf"(<!-- table: ({'|'.join(map(re.escape, titled))}) -->\n)(?:\n(?:\|.*\n)+)?")
    if not marked.search(text):
        raise InputError(f"{page} has no place for a table; add a line such as <!-- table: {next(iter(titled))} -->")
    with replacing(page) as file:
        file.write(marked.sub(lambda found: f"{found[1]}\n{titled[found[2]]}", text).encode())


def _figures(result: Result) -> Iterator[Row]:
    for name in result.seeds[0].figures:
        runs = [seed.figures[name] for seed in result.seeds]
        figures = {column: _spread_of(runs, key) for column, key in _FIGURES.items()}
        verdicts = ", ".join(dict.fromkeys(str(run.verdict) for run in runs))
        yield {"Source": f"ours, {name}", "Seeds": len(runs), **figures, "Verdict": verdicts}
    if published := EXPERIMENTS[result.first.run.experiment].published:
        figures = {column: _spread_of([published], key) for column, key in _FIGURES.items()}
        yield {"Source": "published", "Seeds": None, **figures, "Verdict": None}


def _claims(result: Result) -> Iterator[Row]:
    for runs in zip(*(seed.claims for seed in result.seeds), strict=True):
        first, outcomes = runs[0], [run.outcome for run in runs]
        untested = outcomes.count(OUTCOMES[None])
        count = f"{outcomes.count(OUTCOMES[True])} of {len(runs)}" + f" ({untested} not testable)" * bool(untested)
        evidence = in_words(first.measure, [run.figures for run in runs]) if runs[1:] else first.evidence
        yield {"Claim": first.claim, "Reproduced": count, "Evidence": evidence}


def _guarding(result: Result) -> Iterator[Row]:
    return _caught("Set or sweep", [seed.guarding for seed in result.seeds])


def _guarding_with_embeddings(result: Result) -> Iterator[Row]:
    return _caught("Set", [seed.run.guarding_with_embeddings for seed in result.seeds])


def _caught(heading: str, seeds: Sequence[Mapping[str, Caught]]) -> Iterator[Row]:
    for name in dict.fromkeys(chain(*seeds)):
        runs = [seed[name] for seed in seeds if name in seed]
        yield {
            heading: name,
            "Seeds": len(runs),
            "Rejected": _spread_of(runs, "rejected"),
            "Errors caught": _spread_of(runs, "errors_caught"),
            "By confidence alone": _spread_of(runs, "errors_caught_by_confidence"),
        }


def _spread_of(runs: Sequence[Figures | Caught], key: str) -> str | None:
    values = [getattr(run, key) for run in runs]
    return None if set(values) == {None} else spread(values)


def _alarms(result: Result) -> Iterator[Row]:
    for name, watch in result.first.watch.items():
        yield {
            "Shifted set": name,
            "Median rows": watch.median_rows,
            "Most rows": watch.most_rows,
            "Usual signal": watch.signal,
            "Missed": f"{watch.missed} of {watch.trials}",
            "Early": watch.early,
        }


def _temperatures(result: Result) -> Iterator[Row]:
    for name, part in result.audit["shifted"].items():
        ece = part["recalibration"]
        yield {
            "Shifted set": name,
            "None": ece["unscaled"],
            "In-domain": ece["in_domain"],
            "Steered": ece["steered"],
            "Best": ece["best"],
            "Steering works": {True: "yes", False: "no", None: None}[ece["steering_works"]],
        }


def _runs(result: Result) -> Iterator[Row]:
    run = result.first.run
    stages = run.stages.values()
    yield {
        "Scale": run.scale,
        "Seeds": ", ".join(str(seed.seed) for seed in result.seeds),
        "Training rows": run.rows["train"],
        "Test rows": run.rows["test"],
        "Rows per level": next(iter(result.audit["sweeps"].values()))["rows"][0],
        "Teacher's acc.": run.teacher_test_rows and f"{run.teacher_accuracy:.3f} on {run.teacher_test_rows:,} rows",
        "Hardware": "; ".join(sorted({hardware for stage in stages for hardware in stage.hardware})),
        "Wall min.": round(sum(stage.seconds for stage in stages) / 60),
        "CPU min.": round(sum(stage.cpu_seconds for stage in stages) / 60),
    }


def markdown(rows: list[Row]) -> str:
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
