"""The reference, with all that is worked out from it once and used for every other set."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from leery.auditing.results import Absorber, ClassRecall, ConfidentErrors, Labelling, ReferenceResult
from leery.auditing.separating import ranked_scores
from leery.auditing.tally import Tally, ends
from leery.auditing.verdicts import Damage, damage
from leery.config import ModelConfig
from leery.estimation import ClassEstimator, Estimator, HarmRule, Performance
from leery.predictions import Predictions, Sweep
from leery.stats.calibration import reliability
from leery.stats.intervals import wilson
from leery.stats.softmax import confidence_at
from leery.stats.temperature import TemperatureFit, fit_temperature

_CONFIDENT = 0.9
_ABSORBERS = 5


class Reference:
    """Its `estimator` is None without labels. Given `sweeps`, that is also fit to estimate real sets without theirs."""

    def __init__(self, rows: Predictions, config: ModelConfig, sweeps: Mapping[str, Sweep] | None) -> None:
        rule = config.rule
        self.rows, self.scores, self.fit, self._rule = rows, ranked_scores(rows), best_fit(rows), rule
        telling = {name: sweep for name, sweep in (sweeps or {}).items() if any(at.labelled.any() for _, at in sweep)}
        fitted = None
        if rows.labelled.any():
            fitted = Estimator.fit(
                rows, sweeps=telling, seed=config.seed, methods=sweeps is not None, costs=config.costs
            )
        self.estimator, self.tally = fitted, Tally.of(rows, fitted.reference if fitted else None, sampled=True)
        # A set's figures must not depend on the other sets.
        self._assessor = replace(fitted, levels=()) if isinstance(fitted, ClassEstimator) else None
        self._limits = rule.limits(fitted, strict=rule != HarmRule()) if fitted else ()
        self.labelling = None if rows.labelled.all() else labelling(self._performance(rows))

    def tally_of(self, rows: Predictions) -> Tally:
        return Tally.of(rows, self._performance(rows))

    def damage(self, tally: Tally, *, baseline: Tally | None = None, looks: int = 1) -> Damage:
        return damage(baseline or self.tally, tally, self._rule, self._limits, self.rows.classes, looks=looks)

    def result(self) -> ReferenceResult:
        figures: dict[str, Any] = self.figures(self.rows, self.tally) | {"labelling": self.labelling}
        return ReferenceResult(
            **figures,
            kind=self.rows.kind,
            classes=self.rows.classes,
            threshold=self.rows.threshold,
            positive=self.rows.positive,
            temperature=self.fit.temperature if self.fit else None,
            temperature_range=self.fit.temperature_range if self.fit else None,
            temperature_at_bound=self.fit is not None and self.fit.at_bound,
            commonest=self.estimator.commonest if self.estimator else None,
        )

    def figures(self, rows: Predictions, tally: Tally) -> dict[str, Any]:
        """The fields of `Figures` for any set."""
        figures = {
            "rows": len(rows),
            "labelled": tally.labelled,
            "confidence": tally.confidence.value,
            "confidence_range": ends(tally.confidence.ordered()),
            "metrics": tally.metrics,
        }
        if not tally.labelled:
            return figures
        labelled, labels = rows.labelled, rows.label_index
        correct, counts = rows.correct[labelled], np.bincount(labels[labels >= 0], minlength=len(rows.classes))
        unscaled, scaled = reliability(rows.confidence[labelled], correct), None
        if self.fit and rows.scalable is not None:
            confidence = confidence_at(rows.scalable, rows.predicted_index, self.fit.temperature)
            scaled = reliability(confidence[labelled], correct)
        by_class = zip(rows.classes, counts.tolist(), tally.recall.tolist(), tally.recall_rows.tolist(), strict=True)
        return figures | {
            "labelling": labelling(tally.performance),
            "accuracy": tally.value("accuracy"),
            "accuracy_range": tally.range("accuracy"),
            "balanced_accuracy": tally.value("balanced_accuracy"),
            "balanced_accuracy_range": tally.range("balanced_accuracy"),
            "ece": unscaled.ece,
            "ece_range": unscaled.ece_range,
            "recall": {
                name: ClassRecall(rows=count, recall=recall, recall_range=wilson(recall, worth))
                for name, count, recall, worth in by_class
                if worth
            },
            "reliability": unscaled,
            "scaled": scaled,
        }

    def confident_errors(self, rows: Predictions) -> ConfidentErrors | None:
        """Among the labelled rows. Confident means 90%, or the reference's median if that is lower."""
        if not rows.labelled.any():
            return None
        cut = min(_CONFIDENT, float(np.median(self.rows.confidence)))
        wrong = rows.labelled & ~rows.correct & (rows.confidence >= cut)
        errors = np.bincount(rows.predicted_index[wrong], minlength=len(rows.classes))
        usual = np.bincount(self.rows.predicted_index, minlength=len(rows.classes)) / len(self.rows)
        total = int(errors.sum())
        takers = sorted(np.flatnonzero(errors), key=lambda i: (-errors[i], rows.classes[i]))[:_ABSORBERS]
        absorbers = tuple(
            Absorber(
                name=rows.classes[i], errors=int(errors[i]), share=int(errors[i]) / total, home_share=float(usual[i])
            )
            for i in takers
        )
        return ConfidentErrors(
            cut=cut, errors=total, share_of_rows=total / int(rows.labelled.sum()), absorbers=absorbers
        )

    def _performance(self, rows: Predictions) -> Performance | None:
        """If the reference has no labels, the set's own take their place."""
        estimator: Estimator | None = self._assessor
        if estimator is None and (known := rows.label_index >= 0).any():
            estimator = Estimator.fit(rows[known], methods=False)
        return estimator.assess([estimator.count(rows)])[0] if estimator else None


def labelling(found: Performance | None) -> Labelling | None:
    """None for a set with every row labelled, or none."""
    if found is None or found.labelled_rows in (0, found.rows):
        return None
    return Labelling(basis=found.drawn, uncovered=found.unspoken_share, gaps=found.gaps, unspoken=found.unspoken)


def best_fit(rows: Predictions) -> TemperatureFit | None:
    """The temperature that suits the rows whose label is a class, if it can be known."""
    known = rows.label_index >= 0
    if rows.scalable is None or not known.any():
        return None
    return fit_temperature(rows.scalable if known.all() else rows.scalable[known], rows.label_index[known])
