"""Finds the function that writes a record's sentences: see `leery.words`."""

from functools import singledispatch
from importlib import import_module
from typing import Any

_FOLDERS = {
    "auditing": "audit",
    "comparing": "compare",
    "estimation": "estimate",
    "explaining": "explain",
    "guarding": "guard",
    "monitoring": "timeline",
    "repairing": "repair",
    "trending": "trend",
}


@singledispatch
def words_of(record: object) -> dict[str, Any]:
    """A record's sentences, by field. Each folder's sentences.py registers its records here, when first needed."""
    import_module(f"leery.report.{_FOLDERS[type(record).__module__.split('.')[1]]}.sentences")
    if words_of.dispatch(type(record)) is words_of.dispatch(object):
        raise NotImplementedError(f"no sentences are registered for {type(record).__name__}")
    return words_of(record)
