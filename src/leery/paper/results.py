"""A run's two JSON files: NAME.json is its audit, and NAME/findings.json holds the rest."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from leery.errors import InputError, located
from leery.storage import Format, replacing

FORMAT = Format("the file of findings")


def exists(name: str, out: Path) -> bool:
    return (out / f"{name}.json").exists()


def write(name: str, out: Path, *, audit: Mapping[str, Any], findings: Mapping[str, Any]) -> None:
    with replacing(out / name / "findings.json") as file:
        file.write(json.dumps({"format": FORMAT.version, **findings}, indent=2).encode() + b"\n")
    with replacing(out / f"{name}.json") as file:
        file.write(json.dumps(audit, allow_nan=False).encode() + b"\n")


def read(name: str, out: Path) -> dict[str, Any]:
    """The fields of both files together."""
    return read_json(f"{name}.json", name, out) | read_findings(name, out)


def read_findings(name: str, out: Path) -> dict[str, Any]:
    """`run` (settings, versions, hardware, times), `watch`, `claims` and, unless release 0.1 wrote it, `guarding`."""
    findings = read_json(f"{name}/findings.json", name, out)
    with located(out / name):
        return FORMAT.upgraded(findings, findings.get("format"))


def read_json(file: str, name: str, out: Path) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads((out / file).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {out / file} ({error}); run `leery paper {name} --out {out}` first") from error
    return fields
