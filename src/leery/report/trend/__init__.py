"""A trend as a page, and as charts. The terminal's version is in `text`."""

from leery.report.trend.page import charts, html

__all__ = ["charts", "html"]
