"""Results as terminal text, charts and pages. Nothing here computes a figure."""

from leery.report.saving import notebook_html, save_charts, save_report

__all__ = ["notebook_html", "save_charts", "save_report"]
