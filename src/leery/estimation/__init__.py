"""A model's performance from its outputs and whatever labels there are, and the rule that calls a fall harm."""

from leery.estimation.base import Estimator
from leery.estimation.counts import Counts
from leery.estimation.estimator import ClassEstimator
from leery.estimation.harm import HarmRule
from leery.estimation.judging import judge
from leery.estimation.losses import LossEstimator
from leery.estimation.performance import Performance
from leery.estimation.result import Commonest, Estimate, Measured
from leery.estimation.states import FEWEST_ROWS, HARMED, MARGIN, STATES, Judgement, Limit, State

__all__ = [
    "FEWEST_ROWS",
    "HARMED",
    "MARGIN",
    "STATES",
    "ClassEstimator",
    "Commonest",
    "Counts",
    "Estimate",
    "Estimator",
    "HarmRule",
    "Judgement",
    "Limit",
    "LossEstimator",
    "Measured",
    "Performance",
    "State",
    "judge",
]
