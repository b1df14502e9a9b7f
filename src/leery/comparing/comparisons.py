"""`compare`: from two models' predictions for the same rows to a verdict."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from leery import readers
from leery.comparing import parts
from leery.comparing.classes import ClassPair
from leery.comparing.contrasts import Contrast, Side
from leery.comparing.evidence import Evidence, worth_of
from leery.comparing.pairs import MODELS, OUTCOMES, Pair
from leery.comparing.results import Comparison, Example, Verdict
from leery.comparing.tags import TagPair
from leery.comparing.values import ValuePair
from leery.comparing.weights import samples_of
from leery.config import HARM, PERIODS, READING, ModelConfig
from leery.errors import InputError, listing
from leery.estimation.details import Points
from leery.inputs import open_set
from leery.metrics import Figure, Metric, Span
from leery.predictions import Predictions
from leery.stats.arrays import Floats
from leery.stats.intervals import Z90

SURE = 2.42  # standard errors: Pocock's boundary, which equal models cross one time in ten over twenty looks
_PAIRS: dict[str, type[Pair]] = {"classification": ClassPair, "regression": ValuePair, "multilabel": TagPair}
_MARGIN = 0.01
_FEWEST_ASKED = 20
_EXAMPLES = 10  # of each outcome


@ModelConfig.takes(*HARM, "by", *PERIODS, *READING)
def compare(champion: Any, challenger: Any, *, keep: Sequence[str] = (), config: ModelConfig) -> Comparison:
    """Whether the challenger is better than the champion on the rows that both have, joined by id.

    Each may be `Predictions`, a data frame or a path. Labels, for any rows or none, may be beside either or apart.
    By default the metric is accuracy, `mae` or `micro_f1`. A difference of up to 0.01 is the same, or for a loss, such
    as `mae` or `cost`, one of a hundredth of the champion's. For `bias`, the difference is in its size.

    Args:
        keep: columns of inputs to show beside the examples.

    >>> from leery import Predictions
    >>> old = Predictions.from_probs([0.9, 0.6, 0.4, 0.2], [1, 0, 0, 0])
    >>> match = compare(old, Predictions.from_probs([0.8, 0.3, 0.1, 0.2]))
    >>> match.difference, match.verdict
    (0.25, 'better')
    """
    old, new = _opened(champion, challenger, config)
    metric = config.rule.metric_for(old.spec.task.name)
    if metric.scored and not all(rows.spec.complete or len(rows.classes) == 2 for rows in (old, new)):
        raise InputError(f"{metric.title} needs every class's score from both models; choose another metric")
    pair = _PAIRS[old.task.kind].of(old, new)
    contrast = pair.contrast(metric, config.costs)
    worth = worth_of(pair, contrast)
    samples = samples_of(pair, worth)
    evidence = Evidence.of(pair, samples, worth)
    found = evidence.on(contrast)
    usual, sure = found.figure(Z90).span, found.figure(SURE).span
    if usual is None or sure is None:
        raise InputError(f"{metric.title} is undefined for one of the models on these rows; choose another metric")
    champions, challengers = _own_figures(pair, contrast, samples, usual.value)
    margin = _usual_margin(pair, contrast, samples) if config.margin is None else float(config.margin)
    verdict, disagreements = _verdict(sure, metric, margin), pair.disagreements()
    reach = max(abs(sure.value), margin - abs(sure.value))
    needed = _rounded_up(evidence.labels_for(reach / SURE, found)) if verdict == "undecided" else 0
    segments = {column: parts.by_segment(pair, evidence, contrast, column) for column in config.by}
    points, distance = {}, None
    if isinstance(pair, ValuePair):
        segments.setdefault("prediction", parts.by_prediction(pair, evidence, contrast))
        distance, known = float(abs(pair.challenger.predicted - pair.champion.predicted).mean()), pair.labelled
        sides = zip(MODELS, pair.sides, strict=True)
        points = {name: Points.of(side.predicted[known], pair.labels[known]) for name, side in sides if known.any()}
    return Comparison(
        task=old.task.kind,
        distance=distance,
        points=points,
        verdict=verdict,
        metric=metric.name,
        margin=margin,
        difference=usual.value,
        low=usual.low,
        high=usual.high,
        sure_low=sure.low,
        sure_high=sure.high,
        basis=found.basis,
        champion=champions,
        challenger=challengers,
        labels_needed=min(needed, int(np.count_nonzero(worth * ~pair.labelled))),
        rows=len(pair.rows),
        labelled_rows=int(pair.labelled.sum()),
        unspoken=int(evidence.unspoken.sum()),
        disagreements=len(disagreements),
        outcomes={outcome: int((disagreements["outcome"] == outcome).sum()) for outcome in OUTCOMES},
        only_champion=len(old) - len(pair.rows),
        only_challenger=len(new) - len(pair.rows),
        only_champion_classes=pair.own_classes[0],
        only_challenger_classes=pair.own_classes[1],
        classes=parts.by_class(pair, evidence),
        segments=segments,
        periods=parts.by_period(pair, evidence, contrast, config),
        examples=_examples(pair, disagreements, keep),
        pair=pair,
        worth=worth,
    )


def _opened(champion: Any, challenger: Any, config: ModelConfig) -> list[Predictions]:
    """Labels that lie apart are the champion's, and a column that the user names need be in only one of the two."""
    sources, opened, lacking = {"champion": champion, "challenger": challenger}, [], set()
    if strangers := config.sets.keys() - sources:
        raise InputError(f"an option names the set {listing(strangers)}; choose from {listing(sources)}")
    for name, source in sources.items():
        while True:
            columns = {role: each for role, each in (config.columns or {}).items() if (name, role) not in lacking}
            try:
                opened.append(open_set(source, replace(config, columns=columns), like=None, name=name, features=True))
                break
            except readers.MissingColumn as error:
                if error.role not in columns or ("champion", error.role) in lacking:
                    raise
                lacking.add((name, error.role))
        config = replace(config, labels=None, nonrandom_labels=None, task=opened[0].task.kind)
    if opened[0].task.kind != opened[1].task.kind:
        raise InputError(f"the champion is {opened[0].task.noun}, and the challenger {opened[1].task.noun}")
    return opened


def _usual_margin(pair: Pair, contrast: Contrast, samples: list[Floats]) -> float:
    """For a loss it is a share of the champion's, of which outputs alone may say nothing."""
    if not contrast.metric.relative:
        return _MARGIN
    if not (contrast.bounded or pair.labelled.any()):
        return 0.0
    labels = Evidence.of(pair, samples, np.ones(len(pair.rows))).labels
    return float(f"{_MARGIN * contrast.size(labels):.3g}")


def _verdict(sure: Span, metric: Metric, margin: float) -> Verdict:
    if -margin <= sure.low and sure.high <= margin:
        return "same"
    if sure.low <= 0 <= sure.high:
        return "undecided"
    return "better" if (sure.value > 0) == metric.higher_is_better else "worse"


def _own_figures(pair: Pair, contrast: Contrast, samples: list[Floats], difference: float) -> list[Figure | None]:
    """The difference is known far better than either model's own metric, so those two are moved to agree with it."""
    old, new = (_alone(pair, side, contrast, samples) for side in pair.sides)
    if not (old and old.span and new and new.span) or contrast.metric.signed:
        return [old, new]
    spans, gap = (old.span, new.span), (new.span.value - old.span.value - difference) / 2
    moved = (Span(*(end + by for end in span)) for span, by in zip(spans, (gap, -gap), strict=True))
    return [Figure.of(span, old.basis, contrast.metric.scale) for span in moved]


def _alone(pair: Pair, side: Side, contrast: Contrast, samples: list[Floats]) -> Figure | None:
    """One model's own metric, if labels speak for all the rows that bear on it."""
    if not (pair.labelled & ~pair.differ).any() and not pair.differ.all():
        return None
    own = contrast.alone(side)
    evidence = Evidence.of(pair, samples, worth_of(pair, own))
    if evidence.unspoken.any():
        return None
    found = evidence.on(own).figure(Z90)
    return Figure.of(found.span, found.basis, contrast.metric.scale)


def _rounded_up(labels: float) -> int:
    """To two digits."""
    unit = 10 ** max(1, len(str(int(labels))) - 2)
    return max(_FEWEST_ASKED, int(math.ceil(labels / unit) * unit))


def _examples(pair: Pair, disagreements: pl.DataFrame, keep: Sequence[str]) -> tuple[Example, ...]:
    first = disagreements.group_by("outcome", maintain_order=True).head(_EXAMPLES)
    inputs = pair.inputs(keep, first["row"]).cast(pl.String).to_dicts() or [{}] * len(first)
    return tuple(Example(**row, inputs=own) for row, own in zip(first.drop("row").to_dicts(), inputs, strict=True))
