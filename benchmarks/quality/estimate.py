"""How close the estimate comes, and how often its range holds, against each method and NannyML's CBPE.

    python -m benchmarks.quality.estimate [--data ../shared] [--no-peer] [--misses]

Prints the tables of docs/method/harm.md. The weights were fitted on none of these models.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data.models import Model, load_models
from benchmarks.data.targets import FAMILIES, LEVELS, Case, families, split, with_few_levels
from benchmarks.speed import peers
from leery import Estimate, Predictions, Sweep
from leery.estimation import Estimator

METHODS = {"average_confidence": "AC", "difference_of_confidences": "DoC", "atc": "ATC", "cot": "COT"}
JOB = Path(__file__).parents[1] / "speed" / "estimate_peer.py"


def judge(model: Model, family: str, reference: Predictions, cases: list[Case]) -> Iterator[dict]:
    estimator = Estimator.fit(reference)
    for case in cases:
        guess = estimator.estimate(case.target)
        where = {"model": model.name, "family": family, "kind": case.kind, "name": case.name}
        binary = {
            name: {"accuracy": figure.value, "low": figure.low, "high": figure.high, "truth": truth}
            for name, truth in {"precision": guess.true_precision, "recall": guess.true_recall}.items()
            for figure in [guess.metrics[name]]
        }
        yield where | _headline(guess) | guess.methods | binary


def _headline(guess: Estimate) -> dict[str, float]:
    return {"truth": guess.true_accuracy, "low": guess.low, "accuracy": guess.accuracy, "high": guess.high}


def judge_with_sweeps(model: Model, reference: Predictions, cases: list[Case]) -> Iterator[dict]:
    """Given all sweeps but for the levels under test, and given only the sweeps of other kinds."""

    def between(sweep: Sweep) -> Sweep:
        kept = [(level, rows) for level, rows in sweep if not any(rows is sweep.at(used) for used in LEVELS)]
        return Sweep(*zip(*kept, strict=True))

    sweeps = {name: between(sweep) for name, sweep in model.sweeps.items()}
    plain, informed = Estimator.fit(reference), Estimator.fit(reference, sweeps=sweeps)
    for case in cases:
        if case.kind == "sweep level":
            others = {name: sweep for name, sweep in sweeps.items() if name != case.name.rsplit(" ", 1)[0]}
            trials = {
                "Sweep levels, no sweeps given": plain,
                "Sweep levels, given the other levels": informed,
                "Sweep levels, given only other sweeps": Estimator.fit(reference, sweeps=others),
            }
        elif case.kind == "shifted set":
            trials = {"Shifted sets, no sweeps given": plain, "Shifted sets, given the sweeps": informed}
        else:
            continue
        for trial, estimator in trials.items():
            yield {"trial": trial} | _headline(estimator.estimate(case.target, methods=False))


def save_for_peer(path: Path, reference: Predictions, parts: list[Predictions]) -> Path:
    targets = [part.probs for part in parts]
    sizes = list(map(len, targets))
    np.savez(path, probs=reference.probs, labels=reference.label_index, targets=np.concatenate(targets), sizes=sizes)
    return path


def measure(models: list[Model], *, peer: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each case, and a row for each trial with sweeps. NannyML gets the models of up to ten classes."""
    rows, trials, asked = [], [], {}
    with tempfile.TemporaryDirectory() as folder:
        for whole in models:
            for family, model in families(with_few_levels(whole)):
                reference, cases = split(model)
                judged = list(judge(whole, family, reference, cases))
                rows += judged
                if family == FAMILIES[0]:
                    trials += judge_with_sweeps(whole, reference, cases)
                if peer and len(reference.classes) <= 10:
                    targets = [case.target for case in cases]
                    asked[save_for_peer(Path(folder) / f"{len(asked)}.npz", reference, targets)] = judged
        answers = peers.run("nannyml", JOB, "nannyml", *asked).output if peer else []
    for judged, answer in zip(asked.values(), answers, strict=True):
        for row, (low, value, high) in zip(judged, answer["spans"], strict=True):
            row |= {"nannyml": value, "nannyml_holds": float(low <= row["truth"] <= high)}
    table = pl.DataFrame([{"nannyml": None, "nannyml_holds": None} | row for row in rows], infer_schema_length=None)
    return table, pl.DataFrame(trials)


def scores(rows: pl.DataFrame) -> dict[str, str]:
    return {
        "Cases": str(len(rows)),
        "Error": error(rows, "accuracy"),
        "Range holds": f"{rows['truth'].is_between(rows['low'], rows['high']).mean():.0%}",
        "Width": f"{(rows['high'] - rows['low']).mean():.3f}",
    }


def rivals(rows: pl.DataFrame) -> dict[str, str]:
    holds = rows["nannyml_holds"].mean()
    errors = {label: error(rows, name) for name, label in (METHODS | {"nannyml": "CBPE"}).items()}
    return errors | {"CBPE's band holds": "" if holds is None else f"{holds:.0%}"}


def error(rows: pl.DataFrame, column: str) -> str:
    return "" if rows[column].has_nulls() else f"{(rows[column] - rows['truth']).abs().mean():.3f}"


def print_table(lines: dict[str, dict[str, str]]) -> None:
    columns = list(next(iter(lines.values())))
    print("| | " + " | ".join(columns) + " |\n|---|" + "--:|" * len(columns))
    for name, cells in lines.items():
        print(f"| {name} | " + " | ".join(cells.values()) + " |")
    print()


def report(table: pl.DataFrame, trials: pl.DataFrame) -> None:
    trained = table.filter(family=FAMILIES[0])
    groups = {"**All, as trained**": trained}
    groups |= {kind.capitalize(): rows for (kind,), rows in trained.group_by("kind", maintain_order=True)}
    groups |= {f"`{name}`": rows for (name,), rows in trained.group_by("model", maintain_order=True)}
    groups |= {f"Derived: {family}": table.filter(family=family) for family in FAMILIES[1:]}
    print_table({name: scores(rows) | rivals(rows) for name, rows in groups.items() if len(rows)})
    print_table({name: scores(rows) for (name,), rows in trials.group_by("trial", maintain_order=True)})

    def binary(name: str) -> pl.DataFrame:
        return table.filter(family=FAMILIES[1])[name].struct.unnest().drop_nulls()

    print_table({f"{name.capitalize()}, {FAMILIES[1]}": scores(binary(name)) for name in ("precision", "recall")})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--no-peer", action="store_true", help="leave out NannyML")
    parser.add_argument("--misses", action="store_true", help="also list the cases that the range missed")
    args = parser.parse_args()
    table, trials = measure(load_models(args.data), peer=not args.no_peer)
    report(table, trials)
    if args.misses:
        missed = table.filter(~pl.col("truth").is_between("low", "high"))
        print(
            missed["model", "family", "kind", "name", "truth", "low", "accuracy", "high"].write_csv(float_precision=3)
        )
