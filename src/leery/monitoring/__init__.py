"""Watching a stream: has it left the domain, since when, and in what way?

    Predictions ── reference, ranks ──> readings ── bets, detector ──> alarms ── explaining ──> Event

`monitor` drives that line and `history` keeps what the timeline needs. docs/watch.md gives the method.
"""

from leery.monitoring.events import Episode, Event
from leery.monitoring.history import Timeline
from leery.monitoring.monitor import Monitor
from leery.monitoring.settings import SIGNALS

__all__ = ["SIGNALS", "Episode", "Event", "Monitor", "Timeline"]
