"""A model's performance from its outputs and whatever labels there are, and the rule that calls a fall harm."""

from leery.estimation.counts import Counts
from leery.estimation.estimating import aligned, estimate
from leery.estimation.estimator import Estimator
from leery.estimation.harm import FEWEST_ROWS, NAMES, STATES, HarmRule, Judgement, State
from leery.estimation.metrics import METRICS
from leery.estimation.result import Estimate, Measured, Performance

__all__ = [
    "FEWEST_ROWS",
    "METRICS",
    "NAMES",
    "STATES",
    "Counts",
    "Estimate",
    "Estimator",
    "HarmRule",
    "Judgement",
    "Measured",
    "Performance",
    "State",
    "aligned",
    "estimate",
]
