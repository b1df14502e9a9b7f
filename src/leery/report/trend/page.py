"""The trend as a page."""

from leery.metrics import METRICS
from leery.report.about import About
from leery.report.estimate.drawing import error_charts
from leery.report.estimate.sentences import subject
from leery.report.explain.drawing import groups
from leery.report.numbers import figure
from leery.report.page import render
from leery.report.style import Chart
from leery.report.trend import drawing, strips
from leery.report.trend.episodes import account
from leery.report.trend.summary import NOTES, limit_told_of
from leery.report.trend.wording import PeriodNames
from leery.trending import Trend
from leery.trending.courses import feature_courses, segment_courses

_LIMIT_CHARTS, _FEATURE_CHARTS = 3, 12


def charts(result: Trend) -> dict[str, Chart]:
    """Every chart that this trend has the data for. The template places them by the first word of their names."""
    limits = list(
        dict.fromkeys(
            [limit_told_of(result), *(each.limit for each in result.told if not each.segment), *result.limits]
        )
    )[:_LIMIT_CHARTS]
    found = {f"judged {limit.metric} {limit.of_class or ''}".strip(): drawing.judged(result, limit) for limit in limits}
    if (detail := result.detail) and detail.reference_points:
        sets = (
            (detail.points, detail.reference_points, _when(result))
            if detail.points
            else (detail.reference_points, None, "reference")
        )
        found |= error_charts(*sets)
    for lead in result.leads[:_FEATURE_CHARTS]:
        found[f"feature {lead.feature} {lead.statistic}"] = drawing.feature(result, lead)
    if result.groups:
        found["groups"] = groups(result.groups)
    for metric, usual in result.reference.metrics.items():
        if metric != result.metric and usual.value is not None and any(p.metrics[metric].span for p in result.periods):
            found[f"other {metric}"] = drawing.other_metric(result, metric)
    return found | {"other rows": drawing.volume(result)}


def _when(result: Trend) -> str:
    """The periods that its detail is of."""
    detail = result.detail
    return PeriodNames(result).span(result.periods[detail.first : detail.last + 1]) if detail else ""


def html(result: Trend, about: About | None = None) -> str:
    segments = segment_courses(result.periods)
    columns = dict.fromkeys(segment.column for period in result.periods for segment in period.segments)
    return render(
        "trend/page.html",
        about=about,
        trend=result,
        charts=charts(result),
        features=feature_courses(result.periods),
        outputs=feature_courses(result.periods, outputs=True),
        segments={column: [each for each in segments if each.first.column == column] for column in columns},
        strips=strips,
        account=account,
        notes=NOTES,
        detail_of=_when(result),
        shown=lambda value, metric=result.metric: figure(metric, value),
        metric=METRICS[result.metric].title,
        subject=subject,
        title_of=lambda name: METRICS[name].title,
    )
