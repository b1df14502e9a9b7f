"""Gives a trend's records their sentences."""

from typing import Any

from leery.report.sentences import words_of
from leery.report.trend.summary import summarise
from leery.trending import Trend


@words_of.register
def _(trend: Trend) -> dict[str, Any]:
    return {"summary": summarise(trend)}
