"""The commonest request, of one row in the columns of a settled schema, which needs no looking into."""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from leery.errors import InputError
from leery.predictions import Predictions
from leery.readers.extract import extract
from leery.readers.formats.table import Table
from leery.readers.schema import Schema


def lone_row(body: Any, schema: Schema) -> Predictions | None:
    """What `Reader.body` gives, in half the time. None for any other body, and for one with a fault.

    It may be a record, or columns of one value each, with only the outputs, and perhaps an id and a time.
    """
    names = {*schema.scores, schema.id, schema.time} - {None}
    if not isinstance(body, dict) or body.keys() != names or len(schema.columns) > len(names) or schema.listed:
        return None
    is_batch = all(type(value) is list and len(value) == 1 for value in body.values())
    if schema.shape == "list" and schema.width == 2 and not is_batch:  # two scores may be two rows
        return None
    columns = {}
    for name, value in body.items():
        cell = value[0] if is_batch else value
        if name not in schema.scores and (type(cell) is str or (type(cell) is int and abs(cell) < 2**63)):
            columns[name] = pl.Series([cell])
        elif name in schema.scores and _are_scores(cell, schema):
            columns[name] = pl.Series(np.array([cell]))
        else:
            return None
    with suppress(InputError):
        row = extract(Table(columns, 1), schema, None, None, skip_bad=False)
        return None if schema.time and row.time is None else row
    return None


def _are_scores(cell: Any, schema: Schema) -> bool:
    if schema.shape == "list":
        return type(cell) is list and len(cell) == schema.width and all(type(score) is float for score in cell)
    return schema.shape == "columns" and type(cell) is float
