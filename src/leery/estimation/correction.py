"""The estimate with labels: prediction-powered inference (Angelopoulos et al. 2023).

Labelled rows count as they are. For the others, the outputs' estimate is corrected by its mean error on the labelled
rows that speak for them. Rows that no label speaks for keep the outputs' estimate and its range.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from leery.estimation.cells import BINS, signed_log_odds, sums
from leery.estimation.counts import Counts
from leery.estimation.metrics import Confusion, roc_auc
from leery.estimation.outputs import Outlook, cell_accuracy, with_mean
from leery.estimation.pooling import Reading
from leery.estimation.profile import Profile
from leery.estimation.selection import Selection, selection
from leery.metrics.figures import Span, spanning
from leery.stats.arrays import Bools, Floats, Ints
from leery.stats.intervals import Z90

Share: TypeAlias = Literal["accuracy", "positives", "negatives", "roc_auc"]
"""What is pooled over periods: accuracy, a binary model's accuracy within each predicted class, and ROC AUC."""

_LEAST_VARIANCE = 0.01  # calibration may have broken, so no row is trusted to be surer than 99%
_MOST_WORTH = 2.0  # and for the same reason no label is worth more than two bare ones
_CLASS_ROWS = 10  # a class needs this many labels before they count as much as what all the classes' labels say


@dataclass(frozen=True, eq=False)
class Correction:
    """One period's rows, its outlook, and its labels. Arrays are by cell, unless they are by label."""

    profile: Profile
    counts: Counts
    view: Outlook

    def readings(self) -> dict[Share, Reading]:
        found: dict[Share, Reading] = {"accuracy": self._reading(self._selection.spoken), "roc_auc": self._area()}
        for share, rows in self._strata().items():
            found[share] = self._reading(rows & self._selection.spoken)
        return found

    def spans(self, shares: Mapping[Share, Span | None]) -> dict[str, Span | None]:
        """Every metric, given what pooling made of the `readings`."""
        overall = self._metrics({"accuracy": np.ones(len(self._classes), dtype=bool)}, shares)
        if self.profile.positive is not None:
            found = self._metrics(self._strata(), shares) | {"accuracy": overall["accuracy"]}
        else:
            found = {name: span and self._with_class_noise(name, span) for name, span in overall.items()}
        return found | {"roc_auc": self._whole_area(shares["roc_auc"])}

    @property
    def unspoken(self) -> float:
        """The share of the rows that have no label, and that no label speaks for."""
        return float(self._unlabelled[~self._selection.spoken].sum() / self.counts.rows)

    def unspoken_cells(self) -> tuple[Ints, Ints]:
        """Those rows' cells, and the cells of the rest."""
        spoken = self._selection.spoken
        return self.counts.cells[~spoken], self.counts.cells[spoken]

    @cached_property
    def known(self) -> Confusion:
        """Of the labelled rows."""
        return Confusion.of(self.counts.labelled.cells // BINS, self.counts.labelled.labels, self.profile.size)

    def _strata(self) -> dict[Share, Bools]:
        if self.profile.positive is None:
            return {}
        flagged = self._classes == self.profile.positive
        return {"positives": flagged, "negatives": ~flagged}

    def _reading(self, cells: Bools) -> Reading:
        """The accuracy of the unlabelled rows in these cells."""
        rows, expected, view = self._unlabelled * cells, self._expected, self.view
        if not rows.any():
            return Reading(0.0, 0.0, 0.0, 0.0)
        rows = rows / rows.sum()
        predicted, doubt = float(rows @ expected), float(rows @ (view.high - view.low)[self._classes]) / (2 * Z90)
        weight, surprise, squares, count = (each * cells for each in self._by_cell)
        if not weight.any():
            return Reading(predicted, doubt, predicted, 0.0)
        measured = min(1.0, max(0.0, predicted + float(surprise.sum() / weight.sum())))
        # The outputs explain part of each label's variance, and so make it worth more than a bare label.
        variance = expected * (1 - expected) + _LEAST_VARIANCE
        noise = float(squares @ variance) / float(weight.sum()) ** 2
        worth = (predicted * (1 - predicted) + _LEAST_VARIANCE) / noise
        return Reading(predicted, doubt, measured, min(worth, _MOST_WORTH * float(count.sum())))

    def _metrics(self, strata: Mapping[Share, Bools], shares: Mapping[Share, Span | None]) -> dict[str, Span | None]:
        """Each stratum, and then the rows that no share covers, is moved to each end of its range in turn."""
        view, classes, open_rows = self.view, self._classes, self._unlabelled > 0
        best, rest, ends = self._expected.copy(), open_rows.copy(), []
        for name, cells in strata.items():
            cells = cells & open_rows & self._selection.spoken
            if (share := shares[name]) is not None and cells.any():
                share = share.with_sampling(float(self._unlabelled[cells].sum()))
                low, best[cells], high = (self._scaled(cells, mean) for mean in share)
                ends.append((cells, low, high))
                rest &= ~cells
        if rest.any():
            span = Span(*(float(self._mean(rest, end[classes[rest]])) for end in (view.low, view.accuracy, view.high)))
            span = span.with_sampling(1 / (1 / self._unlabelled[rest].sum() + 1 / self.profile.rows))
            ends.append((rest, self._scaled(rest, span.low), self._scaled(rest, span.high)))

        values = self._confusion(best).metrics(self.profile.positive)
        found = {name: spanning(value) for name, value in values.items()}
        for cells, *both in ends:
            moved = [self._confusion(_put(best, cells, end)).metrics(self.profile.positive) for end in both]
            for metric, so_far in found.items():
                by_this = spanning(values[metric], *(each[metric] for each in moved))
                found[metric] = so_far and by_this and so_far.widened(by_this)
        return found

    def _confusion(self, accuracy: Floats) -> Confusion:
        """All the rows, if the unlabelled ones in each cell are this accurate."""
        profile, size = self.profile, self.profile.size
        rows = sums(self._classes, self._unlabelled, size)
        right = sums(self._classes, self._unlabelled * accuracy, size)
        if profile.positive is None:
            right = self._shared_out(right, rows)
        return self.known.plus(profile.confusion_at(rows, right / np.maximum(rows, 1)))

    def _shared_out(self, right: Floats, rows: Floats) -> Floats:
        """With many classes: the same number of hits, shared between the classes as their own labels suggest."""
        weight, surprise, _, count = (sums(self._classes, each, len(rows)) for each in self._by_cell)
        if not weight.any() or not rows.any():
            return right
        own = (surprise / np.maximum(weight, 1e-12) - surprise.sum() / weight.sum()) * count / (count + _CLASS_ROWS)
        return rows * with_mean(np.clip(right / np.maximum(rows, 1) + own, 0, 1), rows, right.sum() / rows.sum())

    def _with_class_noise(self, name: str, span: Span) -> Span:
        """A macro average is less sure than accuracy, by as much as its rare classes have fewer labels."""
        if name == "accuracy" or not self._unlabelled.any():
            return span
        labels = self.known.predicted + _CLASS_ROWS * (self.view.predicted > 0)
        rows = Confusion(labels, labels, labels).effective_rows(None)[name]
        return span.with_sampling(rows / (self._unlabelled.sum() / self.counts.rows) ** 2)

    def _scaled(self, cells: Bools, mean: float) -> Floats:
        return with_mean(self._expected[cells], self._unlabelled[cells], mean)

    def _mean(self, cells: Bools, values: Floats) -> float:
        return float(np.average(values, weights=self._unlabelled[cells]))

    def _area(self) -> Reading:
        """ROC AUC is no mean over rows, so the labels measure it directly, where they speak for every row."""
        span = self.view.roc_auc
        predicted, doubt = (0.5, 1.0) if span is None else (span.value, (span.high - span.low) / (2 * Z90))
        if self._measured_area is None or self.unspoken or not self._unlabelled.any():
            return Reading(predicted, doubt, predicted, 0.0)
        weight, _, squares, count = (float(each.sum()) for each in self._by_cell)
        evenness = weight**2 / squares / count if squares else 0.0
        rows = evenness * self.known.effective_rows(self.profile.positive)["roc_auc"]
        return Reading(predicted, doubt, self._measured_area, rows)

    def _whole_area(self, pooled: Span | None) -> Span | None:
        """The measured area and the pooled one, by the shares of the rows with labels and without."""
        share, measured = self.counts.labelled_rows / self.counts.rows, self._measured_area
        if share == 1:
            return spanning(measured)
        rest = pooled or self.view.roc_auc
        rest = rest and rest.with_sampling(self.counts.rows)
        if rest is None or measured is None or pooled is None:
            return rest
        value, scale = share * measured + (1 - share) * rest.value, np.sqrt(1 - share)
        return Span(value - scale * (rest.value - rest.low), value, value + scale * (rest.high - rest.value))

    @cached_property
    def _measured_area(self) -> float | None:
        rows, positive = self.counts.scored, self.profile.positive
        scores = rows.scores
        if scores is None and positive is not None:
            scores = signed_log_odds(rows.cells, positive)[:, None]
        if scores is None or not len(rows):
            return None
        weights = np.ones(len(rows))
        if self._unlabelled.any():
            weights += self._selection.weigh(np.searchsorted(self.counts.cells, rows.cells), rows.chance)
        return roc_auc(scores, rows.labels, weights, positive)

    @cached_property
    def _classes(self) -> Ints:
        return self.counts.cells // BINS

    @cached_property
    def _places(self) -> Ints:
        """By label: its cell's place."""
        return np.searchsorted(self.counts.cells, self.counts.labelled.cells)

    @cached_property
    def _unlabelled(self) -> Floats:
        return self.counts.sizes - sums(self._places, None, len(self.counts.cells))

    @cached_property
    def _expected(self) -> Floats:
        return cell_accuracy(self.profile, self.view, self.counts.cells)

    @cached_property
    def _selection(self) -> Selection:
        return selection(self.counts, self._places, self._unlabelled)

    @cached_property
    def _by_cell(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Sums over the labels: of weights, of weighted errors of the outputs, of squared weights, and their number."""
        labelled, places, size = self.counts.labelled, self._places, len(self.counts.cells)
        weight = self._selection.weigh(places, labelled.chance)
        surprise = (labelled.labels == labelled.cells // BINS) - self._expected[places]
        total, errors, squares = (sums(places, each, size) for each in (weight, weight * surprise, weight**2))
        return total, errors, squares, sums(places[weight > 0], None, size)


def _put(values: Floats, where: Bools, new: Floats) -> Floats:
    values = values.copy()
    values[where] = new
    return values
