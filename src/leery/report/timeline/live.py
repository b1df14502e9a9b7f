"""The sidecar's page: the timeline's, with recent metrics and refused posts, keeping itself up to date."""

from dataclasses import dataclass
from datetime import datetime

from leery.estimation import Performance
from leery.monitoring import Timeline
from leery.report.about import About
from leery.report.numbers import figure
from leery.report.page import render
from leery.report.timeline import text
from leery.report.timeline.drawing import charts


@dataclass(frozen=True, kw_only=True)
class Refusal:
    """The latest of the `count` posts to a route that were not taken."""

    route: str
    count: int
    time: datetime
    status: int
    cause: str


@dataclass(frozen=True, kw_only=True)
class Live:
    """What the page shows.

    Attributes:
        performance: of the latest rows, with any labels. `labelled` is of the rows that have the latest labels.
        own_times: whether the timeline's times came with the rows. If not, they are times of arrival.
        refusing: whether any of the `refusals` came lately.
        version: changes whenever the page would.
    """

    timeline: Timeline
    performance: Performance | None
    labelled: Performance | None
    own_times: bool
    refusals: tuple[Refusal, ...]
    refusing: bool
    version: str


def live_page(live: Live, about: About, *, scripts: bool = True) -> str:
    """Without `scripts` it is a twentieth of the size. The page fetches that version of itself as posts arrive."""
    context = {
        "live": live,
        "timeline": live.timeline,
        "charts": charts(live.timeline),
        "text": text,
        "figure_of": figure,
    }
    return render("timeline/live.html", about=about, **context, **({} if scripts else {"chart_scripts": str}))
