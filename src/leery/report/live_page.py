"""The sidecar's page: the timeline's, with the estimate for recent rows, keeping itself up to date."""

from leery.estimation import Estimate
from leery.monitoring import Timeline
from leery.report import timeline_page, timeline_text
from leery.report.page import render


def live_page(timeline: Timeline, guess: Estimate | None, *, scripts: bool = True) -> str:
    """Without `scripts` it is a twentieth of the size. The page fetches that version of itself as rows arrive."""
    overrides = {} if scripts else {"chart_scripts": str}
    charts = timeline_page.charts(timeline)
    return render("live.html", timeline=timeline, guess=guess, charts=charts, text=timeline_text, **overrides)
