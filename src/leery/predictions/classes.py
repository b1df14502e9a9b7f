"""Moved to `leery.labels.classes`."""

from leery.labels.classes import (
    NEGATIVE_POSITIVE,
    checked_names,
    is_integer,
    name_of,
    name_order,
    obvious_positive,
    positions_as_names,
    sort_names,
)

__all__ = [
    "NEGATIVE_POSITIVE",
    "checked_names",
    "is_integer",
    "name_of",
    "name_order",
    "obvious_positive",
    "positions_as_names",
    "sort_names",
]
