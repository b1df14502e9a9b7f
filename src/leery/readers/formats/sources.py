"""Moved to `leery.readers.sources`."""

from leery.readers.sources import Empty, lies_on_disk, tables

__all__ = ["Empty", "lies_on_disk", "tables"]
