"""Moved to `leery.running.datasets`."""

from leery.running.datasets import Dataset, read_dataset

__all__ = ["Dataset", "read_dataset"]
