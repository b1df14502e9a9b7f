"""The audit as a page."""

from leery.auditing import Audit
from leery.report import audit_charts
from leery.report.page import render
from leery.report.style import Chart


def charts(result: Audit) -> dict[str, Chart]:
    """Every chart that this audit has the data for, by the name that the template uses."""
    found = {}
    if result.reference.reliability:
        found["overview"] = audit_charts.overview(result)
        found["reference reliability"] = audit_charts.reliability("the reference", result.reference)
    for name, shifted in result.shifted.items():
        found[f"density {name}"] = audit_charts.density(name, shifted)
        found[f"stream {name}"] = audit_charts.stream(name, shifted)
        if shifted.weakest:
            found[f"recall {name}"] = audit_charts.recall(name, result.reference, shifted)
        if shifted.reliability:
            found[f"reliability {name}"] = audit_charts.reliability(name, shifted)
    for name, sweep in result.sweeps.items():
        found[f"sweep {name}"] = audit_charts.sweep(name, sweep)
    return found


def html(result: Audit) -> str:
    return render("audit.html", audit=result, charts=charts(result))
