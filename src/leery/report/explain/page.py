"""An explanation as a page."""

from leery.explaining import Explanation
from leery.report.about import About
from leery.report.estimate.drawing import error_charts
from leery.report.explain import drawing
from leery.report.explain.sentences import classes_word, is_open, span
from leery.report.page import render
from leery.report.style import Chart


def charts(why: Explanation) -> dict[str, Chart]:
    """Every chart that this explanation has the data for."""
    figures = {"share": "Share of the rows", "recall": "Recall"} if why.measured else {"predicted": "Share predicted"}
    found = {
        f"classes {figure}": drawing.classes(why, figure, title) for figure, title in figures.items() if why.classes
    }
    if why.points:
        found |= {f"errors {name}": chart for name, chart in error_charts(why.points, why.reference_points).items()}
    if why.fell:
        found["causes"] = drawing.causes(why)
    if why.groups:
        found["groups"] = drawing.groups(why.groups)
    return found


def html(why: Explanation, about: About | None = None) -> str:
    worse = why.fell or (why.measured and why.slices)
    tone = "hurt" if worse else "unknown" if is_open(why) else "changed" if why.faults or why.groups else "steady"
    when = span(why.first, why.last)
    return render(
        "explain/page.html",
        about=about,
        why=why,
        charts=charts(why),
        span=when,
        tone=tone,
        classes_word=classes_word(why),
    )
