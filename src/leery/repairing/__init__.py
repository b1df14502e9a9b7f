"""Winning back lost accuracy from a few labels, without retraining."""

from leery.repairing.aims import Effect, Gain
from leery.repairing.records import RepairRecord
from leery.repairing.remedies import Remedies, remedies
from leery.repairing.repairer import Repair
from leery.repairing.replay import Replay, repair

__all__ = ["Effect", "Gain", "Remedies", "Repair", "RepairRecord", "Replay", "remedies", "repair"]
