"""A trend's periods, features and segments as tables."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from leery.metrics import Figure
from leery.trending.records import Period, Segment

_PARTS = {"": "value", "_low": "low", "_high": "high", "_basis": "basis"}


def _periods(periods: Sequence[Period], zone: str) -> pl.DataFrame:
    rows = [
        vars(period)
        | _place(period)
        | _figures(period.metrics)
        | {
            "moved_features": "; ".join(feature.name for feature in period.features if feature.moved) or None,
            "harmed_segments": "; ".join(segment.name for segment in period.segments if segment.harmed) or None,
        }
        for period in periods
    ]
    counts = {"start_row": int, "rows": int, "labelled_rows": int, "state": str}
    words = {"reason": str, "moved_features": str, "harmed_segments": str}
    return _frame(rows, zone, counts | _figure_types(periods) | words)


def _features(periods: Sequence[Period], zone: str) -> pl.DataFrame:
    rows = [_place(period) | vars(feature) for period in periods for feature in period.features]
    return _frame(rows, zone, {"name": str, "size": float, "distance": float, "moved": bool, "detail": str})


def _segments(periods: Sequence[Period], zone: str) -> pl.DataFrame:
    rows = [
        _place(period) | vars(segment) | _figures(segment.metrics) | {"reference": segment.reference.value}
        for period in periods
        for segment in period.segments
    ]
    segments = (segment for period in periods for segment in period.segments)
    columns = {"column": str, "value": str, "rows": int, "labelled_rows": int, "state": str, "reference": float}
    return _frame(rows, zone, columns | _figure_types(periods, segments) | {"reason": str})


def _place(period: Period) -> dict[str, Any]:
    return {"period": period.name, "start": period.start, "end": period.end}


def _figures(metrics: dict[str, Figure]) -> dict[str, Any]:
    return {name + suffix: getattr(metric, part) for name, metric in metrics.items() for suffix, part in _PARTS.items()}


def _figure_types(periods: Sequence[Period], more: Iterable[Segment] = ()) -> dict[str, type]:
    names = dict.fromkeys([*(periods[0].metrics if periods else ()), *(each.metric for each in more)])
    return {name + suffix: str if part == "basis" else float for name in names for suffix, part in _PARTS.items()}


def _frame(rows: list[dict[str, Any]], zone: str, columns: dict[str, Any]) -> pl.DataFrame:
    time = pl.Datetime("us", zone)
    schema: dict[str, Any] = {"period": str, "start": time, "end": time, **columns}
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in schema}, schema=schema).fill_nan(None)


FRAMES = {"periods": _periods, "features": _features, "segments": _segments}
