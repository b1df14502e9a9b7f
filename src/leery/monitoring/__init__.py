"""Watching a stream: has it changed, since when, and is it hurting?

    fitted/     what is worked out from the reference: ranks and bets, and the yardstick for harm
    detector/   what runs on every row and label, and stops when there is something to look at
    episodes/   what is made of those stops: episodes, events, and the history behind the timeline

`tracking` drives the three, `monitor` is the public face, and `job` takes one through a log.
docs/method/watch.md explains the statistics.
"""

from leery.config import SIGNALS
from leery.monitoring.episodes.events import Episode, Event, Intake, LabelReceipt
from leery.monitoring.episodes.history import WINDOW
from leery.monitoring.episodes.timeline import Timeline
from leery.monitoring.monitor import Monitor

__all__ = ["SIGNALS", "WINDOW", "Episode", "Event", "Intake", "LabelReceipt", "Monitor", "Timeline"]
