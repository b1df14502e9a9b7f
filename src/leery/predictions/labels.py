"""Moved to `leery.labels`."""

from leery.labels import FOREIGN, UNLABELLED, Labels

__all__ = ["FOREIGN", "UNLABELLED", "Labels"]
