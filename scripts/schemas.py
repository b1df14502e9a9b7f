"""Writes src/leery/schemas/*.json from the types of the records that they describe. `make reference` runs it."""

import json
from pathlib import Path
from typing import Any

import leery
from leery.auditing import AuditRecord
from leery.comparing import ComparisonRecord
from leery.guarding import Summary
from leery.project.runs import RunRecord
from leery.repairing import RepairRecord
from leery.service.answers import ANSWERS
from leery.storage.codec import schema_of

FOLDER = Path(__file__).parents[1] / "src" / "leery" / "schemas"
OUTPUTS = {
    "audit": (AuditRecord, "leery audit --json"),
    "compare": (ComparisonRecord, "leery compare --json"),
    "estimate": (leery.Estimate, "leery estimate --json"),
    "event": (leery.Event, "One line of leery watch --json"),
    "explain": (leery.Explanation, "leery explain --json"),
    "guard": (Summary, "leery guard --json"),
    "repair": (RepairRecord, "leery repair --json"),
    "run": (RunRecord, "leery run --json"),
    "trend": (leery.Trend, "leery trend --json"),
    **ANSWERS,
}


def texts() -> dict[str, str]:
    """What each file should hold, by its name."""
    return {f"{name}.json": _laid_out(schema_of(*output)) + "\n" for name, output in OUTPUTS.items()}


def _laid_out(value: Any, depth: int = 0) -> str:
    """JSON with a line for each field of a record, which lies four levels down."""
    if not (isinstance(value, dict) and value and depth < 4):
        return json.dumps(value, ensure_ascii=False)
    margin = "  " * depth
    lines = (f"{margin}  {json.dumps(key)}: {_laid_out(each, depth + 1)}" for key, each in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{margin}}}"


if __name__ == "__main__":
    for name, text in texts().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
