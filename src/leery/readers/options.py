"""Moved to `leery.options`."""

from leery.options import Options

__all__ = ["Options"]
