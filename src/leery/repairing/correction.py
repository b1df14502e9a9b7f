"""`Correction`: what a repair does to a row, and the evidence that it takes to do anything."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from leery.predictions import Predictions
from leery.predictions.deciding import decide, tags_given
from leery.predictions.spec import Kind, Spec
from leery.repairing.aims import Aim, Decided
from leery.repairing.layer import EVIDENCE_HALF_LIVES, Layer, Trial, recent
from leery.repairing.memory import Memory, starts_of
from leery.repairing.rules import Rule
from leery.repairing.values import Interval, Shift
from leery.repairing.vectors import Vectors
from leery.stats.arrays import Floats, Ints

_CELLS = 50_000  # of the largest array at a time, so that it stays in the processor's cache
_FEWEST_AT_A_TIME = 128  # rows


@dataclass(frozen=True, eq=False)
class Correction:
    """New probabilities by a `layer`, and new decisions by a `rule`; or a regressor's `shift` and `interval`.

    With none of them it is the identity.
    """

    layer: Layer | None = None
    rule: Rule | None = None
    shift: Shift | None = None
    interval: Interval | None = None

    def refitted(self, memory: Memory, spec: Spec, aim: Aim, resting: Rule | None) -> Self:
        """The correction that follows this one."""
        lessons = memory.lessons
        if spec.kind == "values":
            shift, predicted = Shift.fit(lessons, median=aim.metric == "mae")
            interval = Interval.fit(lessons, predicted, self.interval, memory.scores, aim.coverage)
            return type(self)(shift=shift, interval=interval)
        return (
            self._of_tags(lessons, spec, aim) if spec.kind == "tags" else self._of_classes(lessons, spec, aim, resting)
        )

    @classmethod
    def _of_classes(cls, lessons: np.ndarray, spec: Spec, aim: Aim, resting: Rule | None) -> Self:
        """A layer must foresee the model's errors, and its decisions must be no worse, on labels that came after it.

        Otherwise the probabilities stay, and so does the `resting` rule, which the reference's labels gave.
        """
        classes = len(spec.classes)
        lessons = lessons[lessons["label"] < classes]  # no change to the probabilities could mend the others
        if not (judged := lessons["block"] >= 0).any():
            return cls(None, resting)
        labels, worth, raw = lessons["label"], lessons["worth"].astype(np.float64), lessons["inputs"][:, :classes]
        weights, tuned = recent(worth, max(EVIDENCE_HALF_LIVES)), aim.stated and not aim.is_one_sided
        if tuned and resting is None:
            resting = Rule.fit(aim, raw, labels, lessons["raw"], weights)
        trial = Trial.of(lessons["inputs"], labels[:, None], worth, starts_of(lessons["block"]), judged, classes)
        if not trial.evident[0]:
            return cls(None, resting)

        probs = trial.held_out[:, 0]
        own = decide(_changed(spec, "probs", False), probs, None)[0]
        rule = Rule.fit(aim, *_with_drawn_labels(probs, labels, own, weights)) if tuned else None
        if rule is None and aim.costs is not None:  # these probabilities are calibrated, so Bayes' rule needs no proof
            rule = Rule(-aim.costs)
        before, after = resting(raw) if resting else lessons["raw"], rule(probs) if rule else own
        if aim.of_probs:
            before, after = raw.astype(np.float64), probs.astype(np.float64)
        gains = (aim.gain(Decided(labels, before, after, judged * recent(worth, each))) for each in trial.evident[0])
        return cls(None, resting) if all(gain < 0 for gain in gains) else cls(trial.layer, rule)

    @classmethod
    def _of_tags(cls, lessons: np.ndarray, spec: Spec, aim: Aim) -> Self:
        """Each tag must pass the same two tests by itself."""
        if not (judged := lessons["block"] >= 0).any():
            return cls()
        labels, raw, worth = lessons["label"], lessons["raw"], lessons["worth"].astype(np.float64)
        trial = Trial.of(lessons["inputs"], (~labels).astype(np.int32), worth, starts_of(lessons["block"]), judged, 2)
        given, tags = tags_given(spec, trial.held_out[:, :, 0]), np.zeros(len(spec.classes), dtype=bool)
        for tag, half_lives in enumerate(trial.evident):
            after = np.where(np.arange(len(tags)) == tag, given, raw) if half_lives else raw
            gains = (aim.gain(Decided(labels, raw, after, judged * recent(worth, each))) for each in half_lives)
            tags[tag] = not all(gain < 0 for gain in gains)
        return cls(replace(trial.layer, tags=tags) if tags.any() else None)

    @property
    def active(self) -> bool:
        return bool(self.layer or self.shift)

    def __call__(self, rows: Predictions, vectors: Vectors | None) -> Predictions:
        spec, scores = rows.spec, rows.columns.scores
        if spec.kind == "values":
            return self._with_interval(rows, vectors)
        if scores is None or not len(scores) or not (self.layer or self.rule):
            return rows
        if self.layer:
            scores = _repaired(self.layer, scores, spec.kind, vectors(rows) if vectors else None)
        if self.layer and (tags := self.layer.tags) is not None:
            given = np.where(tags, tags_given(spec, scores), rows.predicted_values)
            return rows.with_columns(scores=np.where(tags, scores, np.asarray(rows.scores)), predicted_values=given)
        own = self.rule(scores if self.layer else inputs_of(rows, None)) if self.rule else None
        spec = _changed(spec, "probs" if self.layer else spec.kind, own is not None)
        index, confidence, odds = decide(spec, scores, own)
        columns = replace(rows.columns, scores=scores, predicted_index=index, confidence=confidence, odds_against=odds)
        return Predictions(spec, columns, rows.skipped, rows.duplicates, rows.label_counts)

    def _with_interval(self, rows: Predictions, vectors: Vectors | None) -> Predictions:
        """The model's own interval gives way to the repair's, once it has the labels for one."""
        if self.interval is None or not len(rows):
            return rows
        predicted = self.shift(rows.predicted, inputs_of(rows, vectors)) if self.shift else rows.predicted
        low, high = self.interval(predicted)
        return rows.with_columns(predicted_values=predicted, low=low, high=high).with_spec(interval=True)


def inputs_of(rows: Predictions, vectors: Vectors | None) -> Floats:
    """A row for each row: its probabilities, if it has any, and then its vector."""
    if rows.scores is None:
        return vectors(rows) if vectors else np.empty((len(rows), 0))
    return _inputs(rows.scores, rows.kind, vectors(rows) if vectors else None).T


def _inputs(scores: Floats, kind: Kind, vectors: Floats | None) -> Floats:
    """A column for each row, in float32."""
    if kind == "logits":
        columns = np.ascontiguousarray(scores.T)
        probs = np.exp(columns - np.maximum.reduce(columns), dtype=np.float32)
        probs /= np.add.reduce(probs)
    else:
        probs = np.ascontiguousarray(scores.T, np.float32)
    probs = np.vstack([probs, 1 - probs]).clip(0) if kind == "tags" else probs
    return probs if vectors is None else np.vstack([probs, vectors.T])


def _repaired(layer: Layer, scores: Floats, kind: Kind, vectors: Floats | None) -> Floats:
    if len(scores) <= _FEWEST_AT_A_TIME:
        return np.ascontiguousarray(layer(_inputs(scores, kind, vectors)).T)
    probs, step = np.empty(scores.shape, np.float32), max(_FEWEST_AT_A_TIME, _CELLS // max(layer.pulls.shape))
    for start in range(0, len(probs), step):
        some = slice(start, start + step)
        probs[some] = layer(_inputs(scores[some], kind, None if vectors is None else vectors[some])).T
    return probs


@lru_cache(maxsize=16)
def _changed(spec: Spec, kind: Kind, decided: bool) -> Spec:
    return replace(spec, kind=kind, decided=decided)


def _with_drawn_labels(probs: Floats, labels: Ints, own: Ints, weights: Floats) -> tuple[Floats, Ints, Ints, Floats]:
    """The same rows twice more, with labels drawn from their calibrated probabilities. That steadies a rule for a rare
    class. A row's copies fall in the same half, where `Rule.fit` makes halves."""
    rows = np.tile(np.arange(len(labels) % 2, len(labels)), 2)
    drawn = (probs[rows, :-1].cumsum(axis=1) < np.random.default_rng(0).random((len(rows), 1))).sum(axis=1)
    every = np.r_[np.arange(len(labels)), rows]
    return probs[every], np.r_[labels, drawn], own[every], weights[every]
