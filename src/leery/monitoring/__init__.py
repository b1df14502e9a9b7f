"""Watching a stream: has it changed, since when, and is it hurting?

    fitted/     what is worked out from the reference: ranks and bets, and the yardstick for harm
    detector/   what runs on every row and label, and stops when there is something to look at
    episodes/   what is made of those stops: episodes, events, and the history behind the timeline

`tracking` drives the three, and `monitor` is the public face. docs/watch-method.md explains the statistics.
"""

from leery.monitoring.episodes.events import Episode, Event, LabelReceipt
from leery.monitoring.episodes.history import WINDOW
from leery.monitoring.episodes.timeline import Measured, Timeline
from leery.monitoring.monitor import Monitor
from leery.monitoring.records import RECENT_ROWS
from leery.monitoring.settings import LABEL_WINDOW, SIGNALS

__all__ = [
    "LABEL_WINDOW",
    "RECENT_ROWS",
    "SIGNALS",
    "WINDOW",
    "Episode",
    "Event",
    "LabelReceipt",
    "Measured",
    "Monitor",
    "Timeline",
]
