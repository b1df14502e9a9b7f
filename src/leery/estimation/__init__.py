"""Accuracy without labels, with a range that widens as the rows leave the reference's domain."""

from leery.estimation.estimator import Estimator, estimate
from leery.estimation.result import Estimate

__all__ = ["Estimate", "Estimator", "estimate"]
