"""Gives a trend's records their sentences."""

from typing import Any

from leery.report.sentences import words_of
from leery.report.trend.movements import detail
from leery.report.trend.summary import summarise
from leery.trending import Movement, Trend


@words_of.register
def _(movement: Movement) -> dict[str, Any]:
    return {"detail": detail(movement.difference)}


@words_of.register
def _(trend: Trend) -> dict[str, Any]:
    return {"summary": summarise(trend)}
