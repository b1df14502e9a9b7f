"""NAME/seeds.json: the figures and claims of every run of an experiment, which outlast the runs' predictions."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from leery.errors import InputError, located
from leery.paper import results
from leery.paper.claims import NOISE_SWEEPS
from leery.storage import Format, replacing

FORMAT = Format("the file of seeds")
_SETTINGS = ("scale", "plan", "rows")  # what runs must share to count as repeats

Record = Mapping[str, Any]


def read(name: str, out: Path) -> list[dict[str, Any]]:
    """An entry for each seed, in their order; none if there is no such file."""
    if not (out / name / "seeds.json").exists():
        return []
    fields = results.read_json(f"{name}/seeds.json", name, out)
    with located(out / name):
        return list(FORMAT.upgraded(fields, fields.get("format"))["seeds"])


def add(name: str, out: Path, runs: Sequence[Record]) -> None:
    """Enter these runs, each an audit with its findings, in place of any with the same seeds."""
    path = out / name / "seeds.json"
    entries = {each["seed"]: each for each in (*read(name, out), *map(entry, runs))}
    first, *others = (entries[seed] for seed in sorted(entries))
    for other in others:
        if differs := [key for key in _SETTINGS if other["run"][key] != first["run"][key]]:
            raise InputError(
                f"seeds {first['seed']} and {other['seed']} of {name} differ in their {differs[0]}, so they are no "
                f"repeats of one experiment; keep them in different folders, or delete {path} to start again"
            )
    with replacing(path) as file:
        fields = {"format": FORMAT.version, "experiment": name, "seeds": [first, *others]}
        file.write(json.dumps(fields, indent=1, allow_nan=False).encode() + b"\n")


def entry(result: Record) -> dict[str, Any]:
    return {
        "seed": result["run"]["seed"],
        "figures": {name: _figures(result, name) for name in result["shifted"]},
        "claims": result["claims"],
        "watch": result["watch"],
        "guarding": result.get("guarding", {}),
        "run": result["run"],
    }


def _figures(result: Record, shifted: str) -> dict[str, Any]:
    """A row of the study's table. The last two are a sweep's accuracy at the shifted set's confidence."""
    reference, target = result["reference"], result["shifted"][shifted]
    matched = {match["sweep"]: match["sweep_accuracy"] for match in result["matched"] if match["shifted"] == shifted}
    return {
        "verdict": target["verdict"],
        "confidence": reference["confidence"],
        "accuracy": reference["accuracy"],
        "shifted_confidence": target["confidence"],
        "shifted_accuracy": target["accuracy"],
        "noise_accuracy": next(matched[sweep] for sweep in NOISE_SWEEPS if sweep in matched),
        "grey_accuracy": matched.get("grey"),
    }
