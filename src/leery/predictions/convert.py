"""Moved to `leery.labels.convert`."""

from leery.labels.convert import counted_times, to_array, to_chances, to_floats, to_ids, to_times

__all__ = ["counted_times", "to_array", "to_chances", "to_floats", "to_ids", "to_times"]
