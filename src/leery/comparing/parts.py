"""Where the challenger wins and loses: by class or tag, by prediction, by segment and by period."""

import math
from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl

from leery.comparing.contrasts import Contrast, Side
from leery.comparing.evidence import Evidence, Finding
from leery.comparing.pairs import Pair, fifths
from leery.comparing.results import Part
from leery.comparing.tags import TagContrast
from leery.comparing.values import ValuePair
from leery.comparing.weights import STRETCHES
from leery.config import ModelConfig
from leery.estimation.harm import WORSE_BY
from leery.estimation.states import MARGIN
from leery.metrics import Metric
from leery.metrics.terms import Tags
from leery.periods import Periods
from leery.periods.columns import as_text, column_of, groups
from leery.stats.arrays import Bools, Ints
from leery.stats.intervals import Z90

_MOST_SEGMENTS = 200  # of a column, largest first
_FALSE_WARNINGS = 0.05  # among the parts of one kind
_RIGHT_OF_CLASS = Metric.summed("right", "its rows that are found", lambda totals: Tags.of(totals).tp[0])
_RIGHT_OF_TAG = Metric.summed("right", "rows that it is right on", lambda totals: -totals[2] - totals[3])


class _Found(NamedTuple):
    """`scale` turns the finding into a share, with better upwards. To lose the `margin` of that is much."""

    name: str | None
    rows: int
    disagreements: int
    finding: Finding
    scale: float
    margin: float


def by_class(pair: Pair, evidence: Evidence) -> tuple[Part, ...]:
    """The rows of a class or a tag that are gained or lost lie among the disagreements, so no other label is needed."""
    found, differ = [], np.flatnonzero(pair.differ)
    for k, (name, size) in enumerate(zip(pair.classes, evidence.labels.sum(axis=0), strict=False)):
        old, new = (said[differ, k] if said.ndim == 2 else said[differ] == k for _, said, _ in pair.sides)
        if len(rows := differ[old != new]):
            finding = _rows_right(pair, evidence.among(rows), k, new[old != new])
            found.append(_Found(name, round(size), len(rows), finding, 1 / max(1, size), MARGIN))
    return _judged(sorted(found, key=lambda each: each.finding.value))


def _rows_right(pair: Pair, evidence: Evidence, k: int, given: Bools) -> Finding:
    """On rows where just one model gives this class or tag, which is the challenger where it is `given`."""
    sides = tuple(Side(sign, said[:, None], evidence.labels) for sign, said in ((-1, ~given), (1, given)))
    metric = _RIGHT_OF_TAG if pair.rows.task.kind == "multilabel" else _RIGHT_OF_CLASS
    return evidence.read_as(lambda labels: labels[:, k, None]).on(TagContrast(metric, sides))


def by_prediction(pair: ValuePair, evidence: Evidence, contrast: Contrast) -> tuple[Part, ...]:
    """Fifths of the rows, by the mean of the two predictions."""
    middle = pair.middle
    members = (rows for _, rows in sorted(groups(pl.Series(fifths(middle)))))
    named = [(" to ".join(_plain(float(end(middle[rows]))) for end in (np.min, np.max)), rows) for rows in members]
    return _judged(list(_within(pair, evidence, contrast, named)))


def _plain(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def by_segment(pair: Pair, evidence: Evidence, contrast: Contrast, column: str) -> tuple[Part, ...]:
    segments = sorted(groups(as_text(column_of(pair.rows, column, "by"))), key=lambda each: -len(each[1]))
    return _judged(list(_within(pair, evidence, contrast, segments[:_MOST_SEGMENTS])))


def by_period(pair: Pair, evidence: Evidence, contrast: Contrast, config: ModelConfig) -> tuple[Part, ...]:
    """Without `every`, the periods are tenths of the rows: a few hundred labels can tell no more apart."""
    every = math.ceil(len(pair.rows) / STRETCHES) if config.every is None else config.every
    periods = Periods([pair.rows], pair.rows, replace(config, every=every))
    ((_, numbers, places),) = periods.walk()
    members, named = dict(groups(pl.Series(numbers))), []
    for slot in periods.in_order():
        start = slot.start.astimezone(periods.zone) if config.every is None and slot.start else None
        if slot.number >= 0:
            name = f"from {start:%Y-%m-%d %H:%M}".removesuffix(" 00:00") if start else slot.name
            named.append((name, places[members[slot.number]]))
    return _judged(list(_within(pair, evidence, contrast, named))) if named[1:] else ()


def _within(pair: Pair, evidence: Evidence, contrast: Contrast, named: list[tuple[str, Ints]]) -> Iterator[_Found]:
    differ, upwards = pair.differ, 1 if contrast.metric.higher_is_better else -1
    for name, rows in named:
        own, known = contrast.among(rows), evidence.among(rows)
        size = own.size(known.labels)
        margin = WORSE_BY if contrast.metric.relative and upwards < 0 else MARGIN
        yield _Found(name, len(rows), int(differ[rows].sum()), known.on(own), upwards / (size or 1), margin)


def _judged(found: list[_Found]) -> tuple[Part, ...]:
    """Even with every label, a loss must be more than tossing a coin for each disagreement would give (McNemar)."""
    errors, parts = NormalDist().inv_cdf(1 - _FALSE_WARNINGS / max(1, len(found))), []
    for name, rows, disagreements, finding, scale, margin in found:
        sure, by_chance = finding.figure(errors).span, errors * math.sqrt(disagreements) / max(1, rows)
        much = (
            sure is not None and max(scale * end for end in sure) < 0 and -scale * sure.value > max(margin, by_chance)
        )
        parts.append(Part(name, rows, disagreements, finding.figure(Z90), bool(much)))
    return tuple(parts)
