"""Can this one prediction be trusted?"""

from leery.guarding.decisions import Decisions
from leery.guarding.familiarity import Familiarity, Limits
from leery.guarding.guard import Guard
from leery.guarding.outcome import Outcome, Summary

__all__ = ["Decisions", "Familiarity", "Guard", "Limits", "Outcome", "Summary"]
