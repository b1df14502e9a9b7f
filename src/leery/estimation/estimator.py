"""`Estimator`: fitted once on a reference, and asked about many targets, periods or stretches of a stream."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from leery.errors import InputError, located
from leery.estimation import assessing, landmarks, outputs, reason, saving
from leery.estimation.cells import BINS
from leery.estimation.correction import Correction
from leery.estimation.counts import Counts, Labelled
from leery.estimation.landmarks import Landmarks, Level
from leery.estimation.methods import Baseline, Published, temperature_of
from leery.estimation.metrics import METRICS, Confusion, roc_auc
from leery.estimation.outputs import Outlook
from leery.estimation.profile import Profile
from leery.estimation.result import Estimate, Measured, Performance
from leery.estimation.shift import Comparer
from leery.metrics.figures import Figure, spanning
from leery.predictions import Predictions, Sweep
from leery.predictions.labels import UNLABELLED
from leery.stats.arrays import Floats, Ints
from leery.stats.softmax import softmax

_SUREST = 0.1  # `label_value` takes no row to be wrong less often than this, in case calibration has broken


@dataclass(frozen=True, eq=False)
class Estimator:
    """What a labelled reference, and perhaps some sweeps, say about performance. It keeps none of their rows.

    Attributes:
        roc_auc: the reference's.
        tempered: quantiles of the reference's log-odds at other temperatures.
        unscaled: with `scaled`, what the published methods need.
    """

    profile: Profile
    classes: tuple[str, ...]
    roc_auc: float | None
    tempered: Floats | None
    levels: tuple[Level, ...]
    unscaled: Baseline
    scaled: Baseline | None
    seed: int

    @classmethod
    def fit(
        cls, reference: Predictions, *, sweeps: Mapping[str, Sweep] | None = None, seed: int = 0, methods: bool = True
    ) -> Self:
        """See `estimate` for the arguments. Without `methods` it is quicker, and they get no temperature."""
        expect(reference, Predictions, "the reference")
        if not reference.labelled.any():
            raise InputError("the reference has no labels, and an estimate learns accuracy from them; add labels")
        with located("the reference"):
            reference.check_labels(reference=True)
        reference = reference.with_columns(ids=None, features=None, embeddings=None)
        rows = reference if reference.labelled.all() else reference[reference.labelled]
        if (rows.label_index < 0).any():
            raise InputError("the reference is declared foreign; give in-domain rows with their labels")
        positive = None if rows.positive is None else rows.classes.index(rows.positive)
        bare = cls(
            profile=Profile.of(rows.log_odds, rows.predicted_index, rows.label_index, len(rows.classes), positive),
            classes=rows.classes,
            roc_auc=None,
            tempered=landmarks.tempered(rows, seed),
            levels=(),
            unscaled=Baseline.of(rows, None),
            scaled=Baseline.of(rows, temperature_of(rows, seed)) if methods and rows.spec.complete else None,
            seed=seed,
        )
        levels = tuple(bare._levels(reference, {} if sweeps is None else sweeps))
        return replace(bare, roc_auc=bare._exact_auc(bare.count(rows)), levels=levels)

    @classmethod
    def from_bytes(cls, state: bytes) -> Self:
        return cls(**saving.loads(state))

    def to_bytes(self) -> bytes:
        """JSON from which `from_bytes` rebuilds an estimator that gives the same answers."""
        return saving.dumps(self)

    @cached_property
    def reference_metrics(self) -> dict[str, Figure]:
        """With the sampling error of the reference's own rows."""
        confusion, positive = self.profile.confusion, self.profile.positive
        values, rows = confusion.metrics(positive) | {"roc_auc": self.roc_auc}, confusion.effective_rows(positive)
        spans = {name: spanning(values[name]) for name in METRICS}
        return {name: Figure.of(span and span.with_sampling(rows[name]), "labels") for name, span in spans.items()}

    @cached_property
    def cell_classes(self) -> Ints:
        """The predicted class of every cell. The last class stands for any that the reference never named."""
        return np.arange(len(self.profile.calibrated)) // BINS

    def cells_of(self, log_odds: Floats, predicted_index: Ints) -> Ints:
        """Each row's cell, which is all that the estimator needs of its outputs."""
        return self.profile.cells_of(log_odds, predicted_index)

    def expected_accuracy(self, cells: Ints) -> Floats:
        """Calibrated confidence."""
        return self.profile.calibrated[cells]

    def label_value(self, rows: Predictions) -> Floats:
        """How much a label on each row is worth: the standard deviation of its being right (Neyman's allocation)."""
        cells = self.cells_of(rows.log_odds, rows.predicted_index)
        right = np.clip(self.expected_accuracy(cells), _SUREST, 1 - _SUREST)
        value: Floats = np.sqrt(right * (1 - right))
        return value

    def count(self, rows: Predictions) -> Counts:
        """Of rows that are aligned to the reference, with whatever labels they have."""
        log_odds, known = rows.log_odds, rows.labelled
        cells = self.cells_of(log_odds, rows.predicted_index)
        if not known.any():
            return Counts.of(cells)
        labels = self._labels(rows.label_index[known], rows.predicted_index[known])
        chance = _chances(rows.chance, known)
        return Counts.of(cells, Labelled(cells[known], labels, chance, self._scores(rows, log_odds, known)))

    def count_cells(self, cells: Ints, label_index: Ints | None = None, chance: Floats | None = None) -> Counts:
        """The same from cells alone, for a stream. ROC AUC then goes by bins, and for many classes by the outputs."""
        if label_index is None or not (known := label_index != UNLABELLED).any():
            return Counts.of(cells)
        labels = self._labels(label_index[known], cells[known] // BINS)
        return Counts.of(cells, Labelled(cells[known], labels, _chances(chance, known)))

    def assess(self, periods: Sequence[Counts], *, ordered: bool = True) -> list[Performance]:
        """Each period's metrics. Their labels are pooled: among neighbours if they are `ordered` in time."""
        used = [counts for counts in periods if counts.rows]
        views = [self.outlook(counts) for counts in used]
        found = [assessing.from_outputs(self.profile, *each) for each in zip(used, views, strict=True)]
        if any(counts.labelled_rows for counts in used):
            corrections = [Correction(self.profile, *each) for each in zip(used, views, strict=True)]
            found = assessing.with_labels(corrections, found, self.classes, ordered=ordered)
        in_turn = iter(found)
        return [next(in_turn) if counts.rows else assessing.NO_ROWS for counts in periods]

    def outlook(self, counts: Counts) -> Outlook:
        """What the outputs alone suggest, in the detail that `assess` sums up."""
        shift = self._comparer.compare(counts)
        return outputs.outlook(self.profile, counts, shift, self._landmarks.match(counts, shift), self.roc_auc)

    def estimate(self, target: Predictions, *, methods: bool = True) -> Estimate:
        """The estimate for rows that are aligned to the reference. The published `methods` take most of the time."""
        return self.estimate_pieces([target], methods=methods)

    def estimate_pieces(self, pieces: Iterable[Predictions], *, methods: bool = True) -> Estimate:
        """The same for a target that comes piece by piece. Only its labelled rows cost memory."""
        counts, published = Counts.total([]), Published(self.unscaled, self.scaled, self.seed)
        for piece in pieces:
            counts += self.count(piece)
            if methods:
                published.add(piece)
        guess = self._estimate(counts)
        if not methods:
            return guess
        return replace(
            guess,
            methods=published.estimates(self.profile.class_mix),
            temperature=published.baseline.temperature,
            reason=guess.reason + (reason.WITHOUT_SCORES if published.baseline is self.unscaled else ""),
        )

    def estimate_from(self, log_odds: Floats, predicted_index: Ints) -> Estimate:
        """The estimate without labels or published methods, from the only two attributes of a target that it reads."""
        return self._estimate(Counts.of(self.cells_of(log_odds, predicted_index)))

    def _estimate(self, counts: Counts) -> Estimate:
        if counts.rows == 0:
            raise InputError("the target has no rows; give at least one")
        (found,) = self.assess([counts])
        binary = self.profile.positive is not None
        figures: dict[str, Any] = {}
        for name, metric in found.from_outputs.items():
            if name == "accuracy":
                figures |= {"accuracy": metric.value, "low": metric.low, "high": metric.high}
            elif metric.value is not None and (binary or name not in ("precision", "recall")):
                figures |= {name: metric.value, f"{name}_range": (metric.low, metric.high)}
        if counts.labelled_rows:
            figures |= self._truth(counts.labelled) | {"measured": _measured(found)}
        return Estimate(
            **figures,
            reason=found.reason,
            rows=counts.rows,
            reference_accuracy=self.profile.accuracy,
            departure=found.departure,
            labelled_rows=counts.labelled_rows,
        )

    def _truth(self, rows: Labelled) -> dict[str, float | None]:
        plain = self._confusion(rows).metrics(self.profile.positive)
        names = ["accuracy"] if self.profile.positive is None else ["accuracy", "precision", "recall"]
        return {f"true_{name}": plain[name] for name in names}

    def _confusion(self, rows: Labelled) -> Confusion:
        return Confusion.of(rows.cells // BINS, rows.labels, self.profile.size)

    def _exact_auc(self, counts: Counts) -> float | None:
        rows = counts.scored
        if rows.scores is None:
            return None
        return roc_auc(rows.scores, rows.labels, np.ones(len(rows)), self.profile.positive)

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
        if not isinstance(sweeps, Mapping):
            raise InputError(f"sweeps is a {type(sweeps).__name__}; give a dictionary from names to sweeps")
        for name, sweep in sweeps.items():
            expect(sweep, Sweep, f"the sweep {name!r}")
            with located(f"the sweep {name!r}"):
                levels = [(at, rows[rows.labelled]) for at, rows in sweep.aligned_to(reference) if rows.labelled.any()]
                if not levels:
                    raise InputError("it has no labels, so it says nothing about accuracy; add labels, or leave it out")
                for level, rows in levels:
                    rows.check_labels()
                    counts = self.count(rows)
                    yield Level.of(str(name), level, counts, self._confusion(counts.labelled), self._exact_auc(counts))

    @cached_property
    def _comparer(self) -> Comparer:
        return Comparer.of(self.profile)

    @cached_property
    def _landmarks(self) -> Landmarks:
        return Landmarks.of(self.profile, self.tempered, self.levels, self.roc_auc)


def expect(value: object, kind: type, what: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{what} is a {type(value).__name__}; give a leery.{kind.__name__}")


def _chances(chance: Floats | None, known: Any) -> Floats:
    return np.full(np.count_nonzero(known), np.nan, np.float32) if chance is None else chance[known].astype(np.float32)


def _measured(found: Performance) -> Measured:
    now, free = found.metrics["accuracy"], found.from_outputs["accuracy"]
    assert now.value is not None and now.low is not None and now.high is not None
    assert free.low is not None and free.high is not None
    return Measured(
        accuracy=now.value,
        low=now.low,
        high=now.high,
        metrics=found.metrics,
        disagrees=now.high < free.low or now.low > free.high,
        unspoken_share=found.unspoken_share,
        unspoken=found.unspoken,
    )
