"""Label Studio's exports, as JSON, JSON-MIN, CSV or TSV: each becomes a plain table with a line for each annotation."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from leery.errors import InputError
from leery.labels import Labels, Numbers
from leery.labels.names import is_no_answer
from leery.readers import cells, values
from leery.readers.formats.table import Table
from leery.readers.keywords import keyword
from leery.readers.times import Times
from leery.stats.arrays import Bools

VOTER = "label studio annotator"
"""The column that tells who gave each label. Only an export has it."""
_ITS_OWN = ("annotation_id", "annotator", "created_at", "lead_time", "agreement", "history")
_TEMPLATES = ("choice", "sentiment")  # what its own templates call their choices
_SPELT = {keyword(name): name for name in (*_ITS_OWN, *_TEMPLATES, "id", "row_id", "chance", "label")}


def as_labels(table: Table, task: str | None) -> Table:
    """Any other table is returned as it is."""
    if {"annotations", "data"} <= set(table.names):
        tasks = zip(*(map(values.decoded, table[name].to_list()) for name in ("data", "annotations")), strict=True)
        try:
            lines = [line for data, annotations in tasks for line in _lines(data, annotations or [], task)]
        except (AttributeError, TypeError, KeyError):
            raise InputError(
                "its `data` and `annotations` are not as Label Studio's; export it again as JSON"
            ) from None
        names = dict.fromkeys(name for line in lines for name in line)
        columns = {name: values.column_of([line.get(name) for line in lines]) for name in names}
        table = replace(table, rows=len(lines), lines=None)
    elif {"annotationid", "annotator", "leadtime"} <= set(map(keyword, table.names)):
        columns = {_SPELT.get(keyword(name), name): column for name, column in table.columns.items()}
        if table.typed and "id" in columns:  # JSON-MIN writes the task's number over any id in its data
            del columns["id"]
    else:
        return table

    if "row_id" in columns and "chance" in columns:  # the tasks are those of `leery sample`
        columns["id"] = columns.pop("row_id")
    elif template := next((name for name in _TEMPLATES if name in columns), None):
        columns["label"] = columns[template]
    columns[VOTER] = cells.as_text(columns["annotator"])
    return replace(table, columns={name: column for name, column in columns.items() if name not in _ITS_OWN})


def _lines(data: dict[str, Any], annotations: list[dict[str, Any]], task: str | None) -> list[dict[str, Any]]:
    """A task's annotations, each beside its data. One that is marked as the ground truth stands alone."""
    done = [each for each in annotations if not each.get("was_cancelled") and not each.get("skipped")]
    lines, kind = [], "number" if task == "regression" else "choices"
    for annotation in [each for each in done if each.get("ground_truth")] or done:
        results = [each for each in annotation.get("result") or [] if each.get("type") == kind]
        chosen = {each["from_name"]: _answer(each["value"][kind], task) for each in results}
        label: dict[str, Any] = (
            {"label": next(iter(chosen.values()), [] if task == "multilabel" else None)} if len(chosen) < 2 else {}
        )
        who, when = annotation.get("completed_by"), annotation.get("updated_at") or annotation.get("created_at")
        lines.append(data | chosen | label | {"annotator": str(who), "updated_at": when})
    return lines or [data | {"label": "no answer" if annotations else None, "annotator": None, "updated_at": None}]


def _answer(choices: Any, task: str | None) -> Any:
    if task in ("regression", "multilabel"):
        return choices
    if choices[1:]:
        raise InputError(f"an annotation has the choices {choices}; give each row one class, or say --task multilabel")
    return next(iter(choices), None)


def refuse_several(labels: Labels) -> None:
    """A table has several choices as a record."""
    if lists := [name for name in labels.used() if name.startswith(("{", "["))]:
        raise InputError(f"an annotation is {lists[0][:60]}; give each row one class, with a single choice")


def outvoted(ids: pl.Series, labels: Labels, voters: pl.Series, when: Times) -> Bools:
    """The annotations that lose. Each annotator's latest is a vote, the most votes win, and then the latest does."""
    lines = pl.DataFrame({"id": ids, "label": labels.codes, "voter": voters, "when": when}).with_row_index("line")
    answered = labels.given if isinstance(labels, Numbers) else labels.given & ~labels.named(is_no_answer)
    lines = lines.filter(answered).drop_nulls("voter")
    votes = lines.sort("when", "line").unique(["id", "voter"], keep="last", maintain_order=True)
    winners = votes.sort(pl.len().over("id", "label"), maintain_order=True).unique("id", keep="last")
    return np.isin(np.arange(len(ids)), lines.join(winners, on="line", how="anti")["line"])
