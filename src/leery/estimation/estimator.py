"""`ClassEstimator`: the estimator for a classifier."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from leery.errors import InputError, located
from leery.estimation import assessing, landmarks, outputs, temperatures
from leery.estimation.base import Estimator
from leery.estimation.cells import BINS, bins_of
from leery.estimation.counts import Counts, Labelled, chances_of, times_of
from leery.estimation.harm import HarmRule
from leery.estimation.landmarks import Level
from leery.estimation.methods import Baseline, Published, temperature_of
from leery.estimation.outputs import Outlook
from leery.estimation.performance import Performance
from leery.estimation.profile import Profile
from leery.estimation.result import Commonest, Estimate
from leery.estimation.rounds import worth_of
from leery.estimation.scored import Scored
from leery.estimation.scoring import Scoring, terms_of
from leery.estimation.selection import Selection
from leery.estimation.shift import Comparer
from leery.labels import UNLABELLED
from leery.metrics import METRICS, Confusion, Sums
from leery.metrics.costs import cost_matrix
from leery.metrics.sums import rankings
from leery.metrics.table import values
from leery.predictions import Predictions, Sweep
from leery.predictions.task import Task
from leery.stats.arrays import Floats, Ints
from leery.stats.intervals import wilson
from leery.stats.softmax import softmax


@dataclass(frozen=True, eq=False)
class ClassEstimator(Estimator):
    """What a labelled reference, and perhaps some sweeps, say about performance. It keeps none of their rows.

    Attributes:
        ranked: the reference's values of the metrics that rank rows.
        unscaled: with `scaled`, what the published methods need.
        tempered: quantiles of the reference's log-odds at higher temperatures.
    """

    tasks = ("binary", "multiclass")

    profile: Profile
    task: Task
    ranked: dict[str, float]
    levels: tuple[Level, ...]
    unscaled: Baseline
    scaled: Baseline | None
    seed: int
    unspoken_share: float = 0.0
    tempered: Floats | None = None

    @classmethod
    def _fit(cls, reference: Predictions, sweeps: Mapping[str, Sweep], seed: int, methods: bool, costs: Any) -> Self:
        reference = reference.with_columns(ids=None, features=None, embeddings=None)
        rows = reference if reference.labelled.all() else reference[reference.labelled]
        if (rows.label_index < 0).any():
            raise InputError("the reference is declared foreign; give in-domain rows with their labels")
        task, cells = rows.spec.task, rows.predicted_index.astype(np.int64) * BINS + bins_of(rows.log_odds)
        bare = cls(
            profile=Profile.of(cells, rows.label_index, len(task.classes), task.positive),
            task=task,
            ranked={},
            levels=(),
            unscaled=Baseline.of(rows, None),
            scaled=Baseline.of(rows, temperature_of(rows, seed)) if methods and rows.spec.complete else None,
            seed=seed,
            tempered=temperatures.tempered(reference),
        )
        levels = tuple(bare._levels(reference, sweeps))
        counts, matrix = (
            bare.count(reference),
            None if costs is None else cost_matrix(costs, task.classes, task.positive),
        )
        return replace(bare, ranked=bare._ranked(counts), levels=levels)._weighted(Selection(counts), matrix)

    @cached_property
    def reference(self) -> Performance:
        return assessing.of_reference(self.profile, self.ranked)

    @cached_property
    def commonest(self) -> Commonest | None:
        """The commonest class, unless the model is clearly more accurate on the reference than always answering it."""
        profile, at = self.profile, int(self.profile.class_mix.argmax())
        share = float(profile.class_mix[at])
        if wilson(profile.accuracy, profile.rows)[0] > share:
            return None
        return Commonest(name=self.task.classes[at], share=share, accuracy=profile.accuracy)

    def cells_of(self, log_odds: Floats, predicted_index: Ints) -> Ints:
        """Each row's cell, which is all that the estimator needs of its outputs."""
        return self.profile.cells_of(log_odds, predicted_index)

    def expected_accuracy(self, cells: Ints) -> Floats:
        """Calibrated confidence."""
        return self.profile.calibrated[cells]

    def loss(self, rows: Predictions) -> Floats:
        return np.where(rows.labelled, ~rows.correct, np.nan)

    def expected_loss(self, rows: Predictions) -> Floats:
        return 1 - self.expected_accuracy(self.cells(rows))

    def cells(self, rows: Predictions) -> Ints:
        return self.cells_of(rows.log_odds, rows.predicted_index)

    def count(self, rows: Predictions, when: Any = None) -> Counts:
        log_odds, known, times = rows.log_odds, rows.labelled, times_of(rows.time if when is None else when, len(rows))
        cells = self.cells_of(log_odds, rows.predicted_index)
        if not known.any():
            return Counts.of(cells, times)
        labels = self._labels(rows.label_index[known], rows.predicted_index[known])
        chance, scores = chances_of(rows.chance, known), self._scores(rows, log_odds, known)
        labelled = Labelled(cells[known], labels, chance, times[known], scores, terms_of(rows, known))
        return Counts.of(cells, times, labelled)

    def count_cells(
        self, cells: Ints, label_index: Ints | None = None, chance: Floats | None = None, when: Any = None
    ) -> Counts:
        """The same from cells alone, for a stream. Rankings then go by bins, and for many classes by the outputs."""
        if label_index is None or not (known := label_index != UNLABELLED).any():
            return Counts.of(cells)
        labels, times = self._labels(label_index[known], cells[known] // BINS), times_of(when, len(cells))
        return Counts.of(cells, times, Labelled(cells[known], labels, chances_of(chance, known), times[known]))

    def assess(self, periods: Sequence[Counts], *, ordered: bool = True) -> list[Performance]:
        used = [counts for counts in periods if counts.rows]
        views = [self.outlook(counts) for counts in used]
        found = [assessing.from_outputs(self.profile, *each) for each in zip(used, views, strict=True)]
        if any(counts.labelled_rows for counts in used):
            corrections = [Scored(self.profile, *each) for each in zip(used, views, strict=True)]
            found = assessing.with_labels(corrections, found, self.task.classes, ordered=ordered)
        in_turn = iter(found)
        return [next(in_turn) if counts.rows else self.no_rows for counts in periods]

    def outlook(self, counts: Counts) -> Outlook:
        """What the outputs alone suggest, in the detail that `assess` sums up."""
        shift = self._comparer.compare(counts)
        match = landmarks.nearest(self.profile, self.ranked, self.levels, self._warmer, counts, shift)
        return outputs.outlook(self.profile, counts, shift, match, self.ranked)

    def estimate(
        self, target: Predictions | Iterable[Predictions], *, rule: HarmRule | None = None, methods: bool = True
    ) -> Estimate:
        published = Published(self.unscaled, self.scaled, self.seed)
        guess = self.estimate_of(self._counted(target, published.add if methods else None), rule)
        if not methods:
            return guess
        found = published.estimates(self.profile.class_mix)
        return replace(guess, methods=found, temperature=published.baseline.temperature)

    def _worth(self, cells: Ints) -> Floats:
        return worth_of(self.profile, cells)

    def _weighted(self, selection: Selection, costs: Floats | None) -> Self:
        """If the reference's labels are no random sample of it, each is weighted by the rows it speaks for."""
        rows, profile, unspoken = selection.counts.labelled, self.profile, 0.0
        weights = np.ones(len(rows))
        if selection.unlabelled.any() and selection.basis != "random":
            weights += selection.weights
            weights *= weights.sum() / (weights @ weights)  # so that they add up to what they are worth
            profile = Profile.of(rows.cells, rows.labels, profile.classes, profile.positive, weights)
            unspoken = float(selection.unlabelled @ ~selection.spoken / selection.counts.rows)
        return replace(
            self, profile=replace(profile, scoring=Scoring.of(rows, weights, costs)), unspoken_share=unspoken
        )

    def estimate_of(self, counts: Counts, rule: HarmRule | None = None, found: Performance | None = None) -> Estimate:
        plain = values(Sums(self._confusion(counts.labelled), self.task.positive)) if counts.labelled_rows else {}
        binary = self.task.positive is not None
        return replace(
            super().estimate_of(counts, rule, found),
            true_accuracy=plain.get("accuracy"),
            true_precision=plain.get("precision") if binary else None,
            true_recall=plain.get("recall") if binary else None,
        )

    def _confusion(self, rows: Labelled) -> Confusion:
        return Confusion.of(rows.cells // BINS, rows.labels, self.profile.size)

    def _ranked(self, counts: Counts) -> dict[str, float]:
        """Of the labelled rows."""
        rows, positive = counts.scored, self.task.positive
        ranked = () if rows.scores is None else rankings(rows.scores, rows.labels, np.ones(len(rows)), positive)
        found = values(Sums(self._confusion(rows), positive, ranked))
        return {name: value for name, value in found.items() if value is not None and METRICS[name].ranks}

    def _labels(self, labels: Ints, predicted: Ints) -> Ints:
        """As positions in the profile's tables, where a label that is no class of the reference comes last."""
        classes = self.profile.classes
        strange = (labels < 0) | (labels >= classes)
        return np.where(strange, classes + (labels != predicted), labels).astype(np.int32)

    def _scores(self, rows: Predictions, log_odds: Floats, known: Any) -> Floats | None:
        """What ranks the labelled rows: the positive class's log-odds, or every class's probability."""
        positive, scores = self.profile.positive, rows.scores
        if positive is not None and (scores is None or rows.kind != "probs"):
            return np.where(rows.predicted_index == positive, log_odds, -log_odds)[known, None]
        if scores is None:
            return None
        if positive is not None:
            return scores[known, positive, None]
        return softmax(scores[known]) if rows.kind == "logits" else scores[known, : self.profile.classes]

    def _levels(self, reference: Predictions, sweeps: Mapping[str, Sweep]) -> Iterator[Level]:
        for name, sweep in sweeps.items():
            with located(f"the sweep {name!r}"):
                levels = [(at, rows[rows.labelled]) for at, rows in sweep.aligned_to(reference) if rows.labelled.any()]
                if not levels:
                    raise InputError("it has no labels, so it says nothing about accuracy; add labels, or leave it out")
                for level, rows in levels:
                    rows.check_labels()
                    counts = self.count(rows)
                    yield Level.of(str(name), level, counts, self._confusion(counts.labelled), self._ranked(counts))

    @cached_property
    def _warmer(self) -> Floats | None:
        return None if self.tempered is None else temperatures.at_temperatures(self.tempered)

    @cached_property
    def _comparer(self) -> Comparer:
        return Comparer.of(self.profile)
