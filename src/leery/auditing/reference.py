"""The reference, with all that is worked out from it once and used for every other set."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leery.auditing.labelling import labelling
from leery.auditing.results import Absorber, ClassRecall, ConfidentErrors, ReferenceResult
from leery.auditing.separating import ranked_scores
from leery.auditing.tally import Tally
from leery.predictions import Predictions
from leery.stats.arrays import Floats
from leery.stats.calibration import reliability
from leery.stats.softmax import confidence_at
from leery.stats.temperature import COLDEST, HOTTEST, TemperatureFit, fit_temperature

_CONFIDENT = 0.9
_ABSORBERS = 5


@dataclass(frozen=True)
class Reference:
    rows: Predictions
    tally: Tally
    scores: dict[str, Floats]
    fit: TemperatureFit | None

    @classmethod
    def of(cls, reference: Predictions) -> Self:
        return cls(reference, Tally.of(reference), ranked_scores(reference), best_fit(reference))

    def result(self) -> ReferenceResult:
        return ReferenceResult(
            **self.figures(self.rows, self.tally),
            kind=self.rows.kind,
            classes=self.rows.classes,
            threshold=self.rows.threshold,
            positive=self.rows.positive,
            temperature=self.fit.temperature if self.fit else None,
            temperature_range=self.fit.temperature_range if self.fit else None,
            temperature_at_bound=self.fit is not None and self.fit.at_bound,
            temperature_note=self._temperature_note(),
        )

    def figures(self, rows: Predictions, tally: Tally) -> dict[str, Any]:
        """The fields of `Figures` for any set."""
        figures = {
            "rows": len(rows),
            "labelled": tally.labelled,
            "confidence": tally.confidence.value,
            "confidence_range": tally.confidence.range,
        }
        if not tally.labelled:
            return figures
        labelled, balanced = rows.labelled, tally.balanced_accuracy()
        correct = rows.correct[labelled]
        unscaled, scaled = reliability(rows.confidence[labelled], correct), None
        if self.fit and rows.scalable is not None:
            confidence = confidence_at(rows.scalable, rows.predicted_index, self.fit.temperature)
            scaled = reliability(confidence[labelled], correct)
        return figures | {
            "labelling": labelling(rows, tally),
            "accuracy": tally.accuracy.value,
            "accuracy_range": tally.accuracy_range,
            "balanced_accuracy": balanced.value,
            "balanced_accuracy_range": balanced.range,
            "ece": unscaled.ece,
            "ece_range": unscaled.ece_range,
            "recall": {
                rows.classes[i]: _class_recall(tally, i)
                for i in np.flatnonzero(tally.seen[: len(rows.classes)]).tolist()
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

    def _temperature_note(self) -> str | None:
        if self.rows.scalable is None:
            return "No temperature can be fitted without every class's score."
        if self.fit is None:
            return "No temperature can be fitted without labels on the reference."
        if not self.fit.at_bound:
            return None
        if self.fit.temperature < 1:
            return f"The fit hit its lower bound of {COLDEST:g}: the reference has too few errors to calibrate on."
        return f"The fit hit its upper bound of {HOTTEST:g}: the scores say next to nothing about the labels."


def _class_recall(tally: Tally, index: int) -> ClassRecall:
    recall = tally.recall[[index]]
    return ClassRecall(rows=int(tally.labels[index]), recall=recall.mean.value, recall_range=recall.range)


def best_fit(rows: Predictions) -> TemperatureFit | None:
    """The temperature that suits the rows whose label is a class, if it can be known."""
    known = rows.label_index >= 0
    if rows.scalable is None or not known.any():
        return None
    return fit_temperature(rows.scalable if known.all() else rows.scalable[known], rows.label_index[known])
