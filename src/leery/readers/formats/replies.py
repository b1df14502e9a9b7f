"""The replies of model servers that answer several inputs at once, as one record per input."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Record = dict[Any, Any]
_WINNERS = ("label", "output_label", "predict")
_WRAPPINGS = 2  # a batch job writes its replies as response.body


def rows_in(value: Any, depth: int = _WRAPPINGS) -> list[Record] | None:
    """The records in a reply, or in a record around one, each with the keys that stood beside it. None if no reply.

    >>> rows_in({"time": 5, "outputs": [{"name": "probs", "shape": [2, 2], "data": [0.1, 0.9, 0.8, 0.2]}]})
    [{'time': 5, 'probs': [0.1, 0.9]}, {'time': 5, 'probs': [0.8, 0.2]}]
    """
    for key, item in value.items() if isinstance(value, dict) else ():
        rows = _REPLIES[key](item) if key in _REPLIES and isinstance(item, list | dict) and item else None
        if rows is None and depth and isinstance(item, dict):
            rows = rows_in(item, depth - 1)
        if rows and len(rows) == 1:
            return [value | {name: each for name, each in rows[0].items() if name not in value}]
        if rows:
            shared = {name: each for name, each in value.items() if name not in (key, "id", "custom_id")}
            return [shared | row | _shared_out(shared, at, len(rows)) for at, row in enumerate(rows)]
    return None


def _shared_out(shared: Record, at: int, rows: int) -> Record:
    """One row's item of each list, such as its labels, that has one for every row."""
    lists = {name: each for name, each in shared.items() if isinstance(each, list) and len(each) == rows}
    return {name: each[at] for name, each in lists.items() if name != "classes"}


def _all_have(items: list[Any], *keys: str) -> bool:
    return all(isinstance(item, dict) and item.keys() >= set(keys) for item in items)


def _vllm(data: list[Any]) -> list[Record] | None:
    """vLLM's /classify, whose `label` is the winner."""
    if not _all_have(data, "probs", "num_classes"):
        return None
    return [{"probs": row["probs"], "predicted": row.get("label"), "num_classes": row["num_classes"]} for row in data]


def _tf_columns(outputs: Any) -> list[Record] | None:
    """TF Serving's :predict, when it was asked in columns."""
    columns: list[Any] = list(outputs.values()) if isinstance(outputs, dict) else [None]
    if not all(isinstance(column, list) and column for column in columns):
        return None
    return _by_row(outputs) if any(isinstance(column[0], list) for column in columns) else None


def _open_inference(outputs: Any) -> list[Record] | None:
    """KServe v2 and Triton: named tensors, flat or nested, with the rows first. Here too `label` is the winner."""
    if not _all_have(outputs, "shape", "data"):
        return None
    columns = {}
    for tensor in outputs:
        try:
            rows, *others = map(int, tensor["shape"] or [1])
            array = np.array(tensor["data"], dtype=object).reshape(rows, math.prod(others))
        except (ValueError, TypeError, OverflowError):
            return [{}]  # a bad row, and never one long list of scores
        name = str(tensor.get("name", "output"))
        columns["predicted" if name in _WINNERS else name] = (array[:, 0] if array.shape[1] == 1 else array).tolist()
    rows = max(map(len, columns.values()))
    return _by_row({name: column for name, column in columns.items() if len(column) == rows})


def _by_row(columns: dict[str, list[Any]]) -> list[Record] | None:
    if len(set(map(len, columns.values()))) > 1:
        return None
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _tf_predict(predictions: list[Any]) -> list[Record] | None:
    """TF Serving's :predict, for a model whose outputs are `classes` and `scores`."""
    return predictions if _all_have(predictions, "classes", "scores") else None


def _tf_classify(results: list[Any]) -> list[Record] | None:
    """TF Serving's :classify: for each input, pairs of a class and its score. The class may be blank."""

    def is_pair(item: Any) -> bool:
        return isinstance(item, list) and len(item) == 2 and isinstance(item[0], str)

    if not all(isinstance(row, list) and row and all(map(is_pair, row)) for row in results):
        return None
    named = any(name for name, _ in results[0])
    return [
        {"scores": [score for _, score in row]} | ({"classes": [name for name, _ in row]} if named else {})
        for row in results
    ]


_REPLIES: Mapping[str, Callable[[Any], list[Record] | None]] = {
    "data": _vllm,
    "outputs": lambda outputs: _open_inference(outputs) or _tf_columns(outputs),
    "predictions": _tf_predict,
    "result": _tf_classify,
    "results": _tf_classify,
}
