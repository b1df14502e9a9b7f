"""Cutting a log into periods, and counting its rows into them one piece at a time."""

from leery.periods.cuts import Slot, columns_named
from leery.periods.tallies import LabelNotes, Periods, Tally, bare

__all__ = ["LabelNotes", "Periods", "Slot", "Tally", "bare", "columns_named"]
