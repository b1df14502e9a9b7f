"""A monitor's timeline as a page."""

from leery.monitoring import Timeline
from leery.report.about import About
from leery.report.page import render
from leery.report.timeline import text
from leery.report.timeline.drawing import charts

__all__ = ["charts", "html"]


def html(timeline: Timeline, about: About | None = None) -> str:
    return render("timeline/page.html", about=about, timeline=timeline, charts=charts(timeline), text=text)
