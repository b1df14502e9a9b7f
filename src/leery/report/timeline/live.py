"""The sidecar's page: the timeline's, with recent metrics and refused posts, keeping itself up to date."""

from dataclasses import dataclass
from datetime import datetime

from leery.estimation import Counts, Estimator, Performance
from leery.explaining import Cause, ClassChange, causes_of, classes_of
from leery.monitoring import Timeline
from leery.report.about import About
from leery.report.numbers import figure
from leery.report.page import render
from leery.report.timeline import text
from leery.report.timeline.drawing import charts
from leery.report.trend.episodes import reasons

_CLASSES = 5  # those that lost most


@dataclass(frozen=True, kw_only=True)
class Refusal:
    """The latest of the `count` posts to a route that were not taken."""

    path: str
    count: int
    time: datetime
    status: int
    cause: str


@dataclass(frozen=True, kw_only=True)
class Live:
    """What the page shows.

    Attributes:
        name: the model's, if it is one of a project's.
        performance: of the latest rows, with any labels. `labelled` is of the rows that have the latest labels.
        episode: the estimator, and the counts of the open episode of harm with the labels that have come for it.
        own_times: whether the timeline's times came with the rows. If not, they are times of arrival.
        refusing: whether any of the `refusals` came lately.
        version: changes whenever the page would.
    """

    name: str = ""
    timeline: Timeline
    performance: Performance | None
    labelled: Performance | None
    episode: tuple[Estimator, Counts] | None = None
    own_times: bool
    refusals: tuple[Refusal, ...]
    refusing: bool
    version: str


@dataclass(frozen=True)
class _Why:
    """As much of an `Explanation` as counts alone give."""

    counts: Counts
    classes: tuple[ClassChange, ...]
    causes: tuple[Cause, ...]
    task = "classification"

    @property
    def measured(self) -> bool:
        return bool(self.causes)

    @property
    def fell(self) -> bool:
        return any(cause.part is not None for cause in self.causes)


def live_page(live: Live, about: About, *, scripts: bool = True) -> str:
    """Without `scripts` it is a twentieth of the size. The page fetches that version of itself as posts arrive."""
    found, new = live.episode if live.timeline.task.kind == "classification" else None, live.timeline.intake.new_classes
    context = {
        "why": found and _Why(found[1], classes_of(*found, new)[:_CLASSES], causes_of(*found)),
        "reasons": reasons,
        "live": live,
        "timeline": live.timeline,
        "charts": charts(live.timeline),
        "text": text,
        "figure_of": figure,
    }
    return render("timeline/live.html", about=about, **context, **({} if scripts else {"chart_scripts": str}))
