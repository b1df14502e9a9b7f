"""Which rows are most worth labelling, and the table that a labeller fills in."""

from leery.sampling.budgets import labels_to_settle
from leery.sampling.drawing import draw
from leery.sampling.samples import sample
from leery.sampling.sheets import for_labelling

__all__ = ["draw", "for_labelling", "labels_to_settle", "sample"]
