"""The estimate with labels: prediction-powered inference (Angelopoulos et al. 2023).

Labelled rows count as they are. For the others, the outputs' estimate is corrected by its mean error on the labelled
rows that speak for them. Rows of a kind that no label speaks for keep the outputs' estimate, and its range allows
that they have fallen by as large a factor as the others may have. Where the labels cover only a stretch of the time,
the range reaches back towards the outputs' estimate, and allows for a drift in the rest.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leery.estimation.cells import BINS
from leery.estimation.counts import Counts
from leery.estimation.outputs import Outlook, cell_accuracy, scaled, with_mean
from leery.estimation.performance import Gaps
from leery.estimation.pooling import Reading
from leery.estimation.profile import Profile
from leery.estimation.rounds import as_one_round, worth_of
from leery.estimation.selection import Selection
from leery.estimation.states import MARGIN
from leery.estimation.uncovered import allowing_for_the_rest
from leery.metrics import METRICS, Confusion, Sums
from leery.metrics.figures import Span, spanning
from leery.metrics.table import values
from leery.stats.arrays import Bools, Floats, Ints, sums
from leery.stats.intervals import Z90

LEAST_VARIANCE = 0.01  # calibration may have broken, so no row is trusted to be surer than 99%
_MOST_WORTH = 2.0  # and for the same reason no label is worth more than two bare ones
_CLASS_ROWS = 10  # a class needs this many labels before they count as much as what all the classes' labels say


@dataclass(frozen=True, eq=False)
class Correction:
    """One period's rows, its outlook, and its labels. Arrays are by cell, unless they are by label."""

    profile: Profile
    counts: Counts
    view: Outlook

    def readings(self) -> dict[str, Reading]:
        """What is pooled over periods: accuracy, and a binary model's within each predicted class."""
        found = {"accuracy": self._reading(self.selection.spoken)}
        for share, rows in self._strata().items():
            found[share] = self._reading(rows & self.selection.spoken)
        return found

    def spans(self, shares: Mapping[str, Span | None]) -> dict[str, Span | None]:
        """Each metric of the confusion, given what pooling made of the `readings`."""
        overall = self._metrics({"accuracy": np.ones(len(self._classes), dtype=bool)}, shares)
        if self.profile.positive is not None:
            return self._metrics(self._strata(), shares) | {"accuracy": overall["accuracy"]}
        return {name: span and self._with_class_noise(name, span) for name, span in overall.items()}

    def recalls(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Each class's recall by the weighted labels, and how many random labels of that class those are worth."""
        labels, weights, size = self.counts.labelled.labels, self.weights, self.profile.size
        worth = sums(labels, weights, size) ** 2 / np.maximum(sums(labels, weights**2, size), 1e-12)
        return self.profile.by_class(self.confusion, worth * (1 - self.selection.short))

    @cached_property
    def weights(self) -> Floats:
        """By label: the rows that it stands for, itself among them."""
        return 1 + self.selection.weights * (1 - self.selection.uncovered)

    @cached_property
    def confusion(self) -> Confusion:
        """Of all the rows: by the weighted labels, and by the outputs where none of those speaks."""
        profile, labelled, rest = self.profile, self.counts.labelled, self.selection.unspoken_by_cell
        rows, right = (sums(self._classes, each, profile.size) for each in (rest, rest * self._expected))
        drawn = Confusion.of(labelled.cells // BINS, labelled.labels, profile.size, self.weights)
        return drawn.plus(profile.confusion_at(rows, right / np.maximum(rows, 1)))

    @cached_property
    def known(self) -> Confusion:
        """Of the labelled rows."""
        return Confusion.of(self.counts.labelled.cells // BINS, self.counts.labelled.labels, self.profile.size)

    def gaps(self, classes: tuple[str, ...]) -> Gaps | None:
        gaps = self.selection.gaps(classes)
        return gaps and replace(gaps, contradicted=self._carried.high < 1 - MARGIN)

    @cached_property
    def _carried(self) -> Span:
        """Where some kind of row has no label: the accuracy of the labelled rows, over what their outputs suggest."""
        drawn = ~self._reported
        if self.selection.spoken.all() or not drawn.any():
            return Span(1, 1, 1)
        right = float(self._right[drawn].mean())
        expected = max(float(self._expected[self.selection.places[drawn]].mean()), 1e-12)
        return Span(*(end / expected for end in Span(right, right, right).with_sampling(int(drawn.sum()))))

    def _strata(self) -> dict[str, Bools]:
        if self.profile.positive is None:
            return {}
        flagged = self._classes == self.profile.positive
        return {"positives": flagged, "negatives": ~flagged}

    def _reading(self, cells: Bools) -> Reading:
        """The accuracy of the unlabelled rows in these cells. If no row is unlabelled, of all, for other periods."""
        expected, view = self._expected, self.view
        if not (size := float((rows := self._in_question * cells).sum())):
            return Reading(0.0, 0.0, 0.0, 0.0)
        rows = rows / size
        predicted, doubt = float(rows @ expected), float(rows @ (view.high - view.low)[self._classes]) / (2 * Z90)
        if not self._unlabelled.any():
            right = self._right & cells[self.selection.places]
            return Reading(predicted, doubt, np.count_nonzero(right) / size, size)
        weight, surprise, squares, count = (each * cells for each in self._by_cell)
        if not weight.any():
            return Reading(predicted, doubt, predicted, 0.0)
        measured = min(1.0, max(0.0, predicted + float(surprise.sum() / weight.sum())))
        # The outputs explain part of each label's variance, and so make it worth more than a bare label.
        variance = expected * (1 - expected) + LEAST_VARIANCE
        noise = float(squares @ variance) / float(weight.sum()) ** 2
        worth = (predicted * (1 - predicted) + LEAST_VARIANCE) / noise
        return Reading(predicted, doubt, measured, min(worth, _MOST_WORTH * float(count.sum())))

    def _metrics(self, strata: Mapping[str, Bools], shares: Mapping[str, Span | None]) -> dict[str, Span | None]:
        """Each stratum, and then the rows that no share covers, is moved to each end of its range in turn."""
        view, classes, open_rows = self.view, self._classes, self._unlabelled > 0
        best, rest, ends = self._expected.copy(), open_rows.copy(), []
        for name, cells in strata.items():
            cells = cells & open_rows & self.selection.spoken
            if (share := shares[name]) is not None and cells.any():
                outputs = (view.low[classes[cells]], self._expected[cells], view.high[classes[cells]])
                share = allowing_for_the_rest(
                    self.selection, share, Span(*(self._mean(cells, each) for each in outputs))
                )
                share = share.with_sampling(float(self._unlabelled[cells].sum()))
                low, best[cells], high = (self._scaled(cells, mean) for mean in share)
                ends.append((cells, low, high))
                rest &= ~cells
        if rest.any():
            least, plain, most = (self._mean(rest, end[classes[rest]]) for end in (view.low, view.accuracy, view.high))
            moved = self._mean(rest, best[rest]) - plain if self._reported.any() else 0.0
            span = Span(min(least + min(moved, 0), plain * self._carried.low), plain + moved, most + max(moved, 0))
            span = span.with_sampling(1 / (1 / self._unlabelled[rest].sum() + 1 / self.profile.rows))
            ends.append((rest, self._scaled(rest, span.low), self._scaled(rest, span.high)))

        at_best = self._values(best)
        found = {name: spanning(value) for name, value in at_best.items()}
        for cells, *both in ends:
            at_ends = [self._values(_put(best, cells, end)) for end in both]
            for metric, so_far in found.items():
                by_this = spanning(at_best[metric], *(each[metric] for each in at_ends))
                found[metric] = so_far and by_this and so_far.widened(by_this)
        return found

    def _values(self, accuracy: Floats) -> dict[str, float | None]:
        """Of all the rows, if the unlabelled ones in each cell are this accurate."""
        profile, size = self.profile, self.profile.size
        rows = sums(self._classes, self._unlabelled, size)
        right = sums(self._classes, self._unlabelled * accuracy, size)
        if profile.positive is None:
            right = self._shared_out(right, rows)
        return values(Sums(self.known.plus(profile.confusion_at(rows, right / np.maximum(rows, 1))), profile.positive))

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
        rows = METRICS[name].rows(Sums(Confusion(labels, labels, labels), None))
        return span.with_sampling(rows / (self._unlabelled.sum() / self.counts.rows) ** 2)

    def _scaled(self, cells: Bools, mean: float) -> Floats:
        return with_mean(self._expected[cells], self._unlabelled[cells], mean)

    def _mean(self, cells: Bools, shares: Floats) -> float:
        return float(np.average(shares, weights=self._unlabelled[cells]))

    @cached_property
    def _classes(self) -> Ints:
        return self.counts.cells // BINS

    @cached_property
    def selection(self) -> Selection:
        return Selection(as_one_round(self.counts, worth_of(self.profile, self.counts.labelled.cells)))

    @property
    def _unlabelled(self) -> Floats:
        return self.selection.unlabelled

    @property
    def _in_question(self) -> Floats:
        """The rows that a reading is of."""
        return self._unlabelled if self._unlabelled.any() else 1.0 * self.counts.sizes

    @cached_property
    def _right(self) -> Bools:
        """By label: whether the model gave it."""
        right: Bools = self.counts.labelled.labels == self.counts.labelled.cells // BINS
        return right

    @cached_property
    def _reported(self) -> Bools:
        """By label: whether it was not drawn at random, as a complaint's is not."""
        reported: Bools = self.counts.labelled.chance == 1
        return reported

    @cached_property
    def _expected(self) -> Floats:
        """By the outputs. Errors that were reported are among those expected, and so leave fewer for the other rows."""
        expected, labelled = cell_accuracy(self.profile, self.view, self.counts.cells), self.counts.labelled
        if not (self._reported.any() and self._unlabelled.any()):
            return expected
        predicted, size = labelled.cells // BINS, self.profile.size
        surplus = self._reported * (expected[self.selection.places] - self._right)
        rows, right = (sums(self._classes, each, size) for each in (self._unlabelled, self._unlabelled * expected))
        mean, wanted = (each / np.maximum(rows, 1) for each in (right, right + sums(predicted, surplus, size)))
        return scaled(expected, mean[self._classes], wanted.clip(0, 1)[self._classes])

    @cached_property
    def _by_cell(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Sums over the labels: of weights, of weighted errors of the outputs, of squared weights, and their number."""
        places, size = self.selection.places, len(self.counts.cells)
        weight = self.selection.weights
        surprise = self._right - self._expected[places]
        total, errors, squares = (sums(places, each, size) for each in (weight, weight * surprise, weight**2))
        return total, errors, squares, sums(places[weight > 0], None, size)


def _put(shares: Floats, where: Bools, new: Floats) -> Floats:
    shares = shares.copy()
    shares[where] = new
    return shares
