"""What became of the posts since this process started, for the metrics, the live page and the log."""

import logging
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Literal, TypeAlias, get_args

from leery.report.timeline.live import Refusal
from leery.service.answers import LabelsReceipt, RowsReceipt
from leery.service.sidecar import Reply

Outcome: TypeAlias = Literal["accepted", "repeated", "refused", "failed", "denied"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
_LATELY = timedelta(minutes=15)
_SECONDS_BETWEEN_LINES = 60  # in the log, where a line for each request would help to fill the disk
_log = logging.getLogger("leery")


class Tally:
    """Counts posts by route and outcome, and remembers the latest on each route that was not taken.

    `prefix` is the path under which the model's routes lie.
    """

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.counts: Counter[tuple[str, Outcome]] = Counter()
        self.refusals: dict[str, Refusal] = {}
        self._started, self._next_line_at = time.time(), 0.0

    @property
    def refusing(self) -> bool:
        """Whether a post was not taken lately."""
        return any(datetime.now(UTC) - refusal.time < _LATELY for refusal in self.refusals.values())

    @property
    def version(self) -> str:
        """Changes whenever the live page would, so that it knows when to redraw."""
        return f"{self._started}-{self.counts.total()}-{self.refusing}"

    def taken(self, route: str, reply: Reply) -> None:
        self.counts[route, "repeated" if isinstance(reply, dict) else "accepted"] += 1
        if isinstance(reply, RowsReceipt) and reply.accepted + reply.repeated == 0:  # or it would pass for silence
            self._note(route, 200, "--skip-bad dropped every row, as it does when scores are NaN, null or malformed")
        elif isinstance(reply, LabelsReceipt) and reply.conflicting and not reply.matched + reply.corrected:
            self._note(route, 200, "later labels stand; to overrule them, send a new Idempotency-Key, or a later date")

    def not_taken(self, route: str, status: int, cause: str) -> None:
        self.counts[route, "failed" if status >= 500 else "denied" if status in (401, 403) else "refused"] += 1
        self._note(route, status, cause)

    def _note(self, route: str, status: int, cause: str) -> None:
        count = self.refusals[route].count + 1 if route in self.refusals else 1
        path = f"{self.prefix}/{route}"
        self.refusals[route] = Refusal(path=path, count=count, time=datetime.now(UTC), status=status, cause=cause)
        if time.monotonic() >= self._next_line_at:
            self._next_line_at = time.monotonic() + _SECONDS_BETWEEN_LINES
            _log.info(f"a post to {path} got {status}: {cause}")
