"""Where the challenger wins and loses: by class, by segment and by period."""

import math
from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl

from leery.comparing.contrasts import Contrast, Side
from leery.comparing.evidence import Evidence, Finding
from leery.comparing.pairs import Pair
from leery.comparing.results import Part
from leery.comparing.weights import STRETCHES
from leery.config import ModelConfig
from leery.estimation.states import MARGIN
from leery.metrics import Metric
from leery.periods import Periods
from leery.periods.columns import as_text, column_of, groups
from leery.stats.arrays import Ints
from leery.stats.intervals import Z90

_MOST_SEGMENTS = 200  # of a column, largest first
_FALSE_WARNINGS = 0.05  # among the parts of one kind
_RIGHT_ROWS = Metric("right", "rows predicted rightly", lambda sums: float(sums.confusion.right[1]))


class _Found(NamedTuple):
    """`scale` turns the finding into a share of the rows, with better upwards."""

    name: str | None
    rows: int
    disagreements: int
    finding: Finding
    scale: float


def by_class(pair: Pair, evidence: Evidence) -> tuple[Part, ...]:
    """The rows of a class that are gained or lost lie among the disagreements, so no other label is needed."""
    found, differ = [], np.flatnonzero(pair.differ)
    for k, (name, size) in enumerate(zip(pair.classes, evidence.labels.sum(axis=0), strict=True)):
        rows = differ[(pair.champion.predicted[differ] == k) | (pair.challenger.predicted[differ] == k)]
        if len(rows):
            sides = (Side(sign, (said[rows] == k) * 1, probs[:0]) for sign, said, probs in pair.sides)
            finding = evidence.among(rows).of_class(k).on(Contrast(_RIGHT_ROWS, tuple(sides)))
            found.append(_Found(name, round(size), len(rows), finding, 1 / max(1, size)))
    return _judged(sorted(found, key=lambda each: each.finding.value))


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
    differ, upwards = pair.differ, contrast.metric.fall(1, 0)
    for name, rows in named:
        yield _Found(name, len(rows), int(differ[rows].sum()), evidence.among(rows).on(contrast.among(rows)), upwards)


def _judged(found: list[_Found]) -> tuple[Part, ...]:
    """Even with every label, a loss must be more than tossing a coin for each disagreement would give (McNemar)."""
    errors, parts = NormalDist().inv_cdf(1 - _FALSE_WARNINGS / max(1, len(found))), []
    for name, rows, disagreements, finding, scale in found:
        sure, by_chance = finding.figure(errors).span, errors * math.sqrt(disagreements) / max(1, rows)
        lost = sure is not None and max(scale * end for end in sure) < 0
        much = bool(lost and -scale * finding.value > max(MARGIN, by_chance))
        parts.append(Part(name, rows, disagreements, finding.figure(Z90), much))
    return tuple(parts)
