"""The audit as a page."""

from leery.auditing import Audit
from leery.metrics import METRICS
from leery.report.about import About
from leery.report.audit import drawing, risk
from leery.report.audit.overview import overview
from leery.report.page import render
from leery.report.style import Chart


def charts(result: Audit) -> dict[str, Chart]:
    """Every chart that this audit has the data for, by the name that the template uses."""
    found = {}
    if result.reference.reliability:
        found["overview"] = overview(result)
        found["reference reliability"] = drawing.reliability("the reference", result.reference)
    for name, shifted in result.shifted.items():
        found[f"density {name}"] = drawing.density(name, result.reference, shifted, result.views[name])
        found[f"stream {name}"] = drawing.stream(name, result.views[name].stream)
        if shifted.weakest:
            found[f"recall {name}"] = drawing.recall(name, result.reference, shifted)
        if shifted.reliability:
            found[f"reliability {name}"] = drawing.reliability(name, shifted)
    for name, sweep in result.sweeps.items():
        found[f"sweep {name}"] = drawing.sweep(name, sweep)
    if result.guard and result.guard.mixed:
        found["risk mixed"] = risk.mixed(result.guard.mixed)
    if result.guard and result.guard.in_domain:
        found["risk in domain"] = risk.in_domain(result.guard.in_domain)
    return found


def html(result: Audit, about: About | None = None) -> str:
    return render("audit/page.html", about=about, audit=result, charts=charts(result), metrics=METRICS)
