"""An audit as a page, as charts and as terminal text."""

from leery.report.audit.page import charts, html

__all__ = ["charts", "html"]
