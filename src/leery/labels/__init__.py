"""What a label is, and which row it belongs to."""

from leery.labels.classes import is_integer, name_of
from leery.labels.delivery import Delivery
from leery.labels.keys import NO_ID
from leery.labels.ledger import LabelCounts, LabelLedger, LedgerState, News, Outcome, merged_chance
from leery.labels.names import FOREIGN, UNLABELLED, Labels
from leery.labels.numbers import Numbers
from leery.labels.samples import SampleCheck
from leery.labels.strays import Strays, refuse_doubtful

__all__ = [
    "FOREIGN",
    "NO_ID",
    "UNLABELLED",
    "Delivery",
    "LabelCounts",
    "LabelLedger",
    "Labels",
    "LedgerState",
    "News",
    "Numbers",
    "Outcome",
    "SampleCheck",
    "Strays",
    "is_integer",
    "merged_chance",
    "name_of",
    "refuse_doubtful",
]
