"""An experiment's two JSON files: NAME.json is its audit, and NAME/findings.json holds the rest."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from leery.errors import InputError
from leery.storage import replacing

FORMAT = 1


def exists(name: str, out: Path) -> bool:
    return (out / f"{name}.json").exists()


def write(name: str, out: Path, *, audit: Mapping[str, Any], findings: Mapping[str, Any]) -> None:
    with replacing(out / name / "findings.json") as file:
        file.write(json.dumps({"format": FORMAT, **findings}, indent=2).encode() + b"\n")
    with replacing(out / f"{name}.json") as file:
        file.write(json.dumps(audit, allow_nan=False).encode() + b"\n")


def read(name: str, out: Path) -> dict[str, Any]:
    """The fields of both files together."""
    return _read(f"{name}.json", name, out) | read_findings(name, out)


def read_findings(name: str, out: Path) -> dict[str, Any]:
    """`run` (settings, versions, hardware, times), `watch` and `claims`."""
    findings = _read(f"{name}/findings.json", name, out)
    if findings["format"] > FORMAT:
        raise InputError(f"{out / name} has format {findings['format']}, and this leery reads {FORMAT}; upgrade leery")
    return findings


def _read(file: str, name: str, out: Path) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads((out / file).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {out / file} ({error}); run `leery paper {name} --out {out}` first") from error
    return fields
