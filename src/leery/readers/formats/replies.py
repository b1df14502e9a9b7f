"""The replies of model servers that answer several inputs at once, as one record per input."""

import math
from typing import Any

import numpy as np

from leery.readers.keywords import CLASS_LISTS, NAMES, keyword, last_key

Record = dict[Any, Any]
_WINNERS = ("label", "output_label", "predict")
_WRAPPINGS = 2  # a batch job writes its replies as response.body


def rows_in(value: Any, depth: int = _WRAPPINGS) -> list[Record] | None:
    """The records in a reply, or in a record around one, each with the keys that stood beside it. None if no reply.

    >>> rows_in({"time": 5, "outputs": [{"name": "probs", "shape": [2, 2], "data": [0.1, 0.9, 0.8, 0.2]}]})
    [{'time': 5, 'probs': [0.1, 0.9]}, {'time': 5, 'probs': [0.8, 0.2]}]
    """
    for key, item in value.items() if isinstance(value, dict) else ():
        try:
            rows = _records(key, item) or (rows_in(item, depth - 1) if depth and isinstance(item, dict) else None)
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
            rows = [{}]  # a bad row, and never one long list of scores
        if rows and len(rows) == 1:
            return [value | {name: each for name, each in rows[0].items() if name not in value}]
        if rows:
            beside = {name: shared_out(str(name), each, len(rows)) for name, each in value.items() if name != key}
            given = {name: column for name, column in beside.items() if any(each is not None for each in column)}
            return [{name: column[at] for name, column in given.items()} | row for at, row in enumerate(rows)]
    return None


def shared_out(name: str, value: Any, rows: int) -> list[Any]:
    """What each row gets of a value beside their scores: its item of a list, or the whole, but never a common id."""
    key = keyword(last_key(name))
    if isinstance(value, list) and len(value) == rows and key not in CLASS_LISTS:
        return value
    return [None if rows > 1 and key in (*NAMES["id"], "customid") else value] * rows


def _records(key: Any, reply: Any) -> list[Record] | None:
    """Where a server says `label`, it means the winner."""
    match key, reply:
        case "data", [{"probs": _, "num_classes": count}, *_]:  # vLLM's /classify
            return [{"probs": row.get("probs"), "predicted": row.get("label"), "num_classes": count} for row in reply]
        case "predictions", [{"classes": _, "scores": _}, *_]:  # TF Serving's :predict
            return list(map(dict, reply))
        case "outputs", dict() if _are_columns(list(reply.values())):  # the same, asked in columns
            return _by_row(reply)
        case "result" | "results", [[[str(), _], *_] as first, *_]:  # its :classify, whose classes may be blank
            columns = {"scores": [[score for _, score in row] for row in reply]}
            named = {"classes": [[name for name, _ in row] for row in reply]}
            return _by_row(columns | named if any(name for name, _ in first) else columns)
        case "outputs", [{"shape": _, "data": _}, *_]:  # KServe v2 and Triton
            tensors = dict(map(_tensor, reply))
            rows = max(map(len, tensors.values()))
            return _by_row({name: column for name, column in tensors.items() if len(column) == rows})
    return None


def _are_columns(values: list[Any]) -> bool:
    even = all(isinstance(each, list) and each and len(each) == len(values[0]) for each in values)
    return even and any(isinstance(each[0], list) for each in values)


def _tensor(tensor: Record) -> tuple[str, list[Any]]:
    """Its name and its rows. It may be flat or nested."""
    name, (rows, *others) = str(tensor.get("name", "output")), map(int, tensor["shape"] or [1])
    array = np.array(tensor["data"], dtype=object).reshape(rows, math.prod(others))
    return "predicted" if name in _WINNERS else name, (array[:, 0] if array.shape[1] == 1 else array).tolist()


def _by_row(columns: dict[str, list[Any]]) -> list[Record]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
