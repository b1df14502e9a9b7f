"""All that a trend keeps of a log's rows. The sums of any stretches of it add up to those of the whole."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from leery.config import ModelConfig
from leery.errors import warn
from leery.estimation import Counts, Estimator
from leery.explaining import Excerpt
from leery.explaining.excerpts import Offered
from leery.explaining.movements import Histograms, Movements
from leery.periods import Tally, bare, columns_named
from leery.periods.columns import column_of, shared_features
from leery.predictions import Predictions
from leery.predictions.ordering import order_of
from leery.stats.arrays import Ints
from leery.trending.segments import LABEL, PREDICTED, Segments, SegmentSums, predicted


@dataclass(frozen=True)
class Sums:
    """Of a `Counted`, for the codec. The excerpt's own rows are not among them."""

    whole: dict[int, Counts]
    columns: list[Histograms]
    segments: list[SegmentSums]
    offered: Offered


class Counted:
    """Counts for the metrics, the movements and the segments, and an excerpt. `first` are some rows of the log.

    Attributes:
        names: of the features that the reference and the log both have.
        embedded: whether both have embeddings.
    """

    def __init__(self, reference: Predictions, first: Predictions, config: ModelConfig) -> None:
        self.reference, self.config = reference, config
        self.names = [name for name in shared_features(reference, first, config.ignore) if name != config.every]
        shared = bare(reference, np.arange(len(reference)), self.names)
        estimator = Estimator.fit(shared, methods=False, costs=config.costs)
        self.limits = config.rule.limits(estimator)
        if LABEL in config.by:
            reference.task.require("classification", "multilabel", by="a segment by label")
        for column in columns_for(config):
            column_of(first, column, "by")  # refuses a column that the log lacks, before any work is done
        self.embedded = reference.embeddings is not None and first.embeddings is not None
        if reference.embeddings is not None and not self.embedded:
            warn("the reference has embeddings and the log has none, so unfamiliar rows are not looked for")

        order, theirs = order_of(reference), pl.DataFrame(reference.features)
        self.whole, self.excerpt = Tally(estimator), Excerpt()
        self.outputs = Movements(_outputs(reference), order)
        self.features = Movements(theirs.select(pl.selectors.by_name(self.names)), order)
        self.segments = [
            Segments(column, reference, estimator, config.costs) for column in config.by if column != LABEL
        ]
        self._columns = [*self.outputs.features, *self.features.features]

    def add(self, rows: Predictions, period: Ints, places: Ints) -> None:
        """Count more rows, with the numbers of their periods and their places in the log."""
        outputs = bare(rows, places, self.whole.estimator.features)
        self.whole.add(outputs, period)
        self.outputs.add(_outputs(rows), period)
        self.features.add(rows.features, period)
        self.excerpt.add(rows, period, places)
        for segments in self.segments:
            segments.add(outputs, segments.values_of(rows), period)

    @property
    def sums(self) -> Sums:
        columns, segments = [each.sums for each in self._columns], [each.sums for each in self.segments]
        return Sums(self.whole.counts, columns, segments, self.excerpt.offered)

    def include(self, later: Sums, numbers: Ints) -> None:
        """Add the sums of the next stretch. `numbers` has what each of its periods is called here."""
        self.whole.include(later.whole, numbers)
        self.excerpt.offered += later.offered
        for column, histograms in zip(self._columns, later.columns, strict=True):
            column.sums.include(histograms, numbers)
        for segments, sums in zip(self.segments, later.segments, strict=True):
            segments.include(sums, numbers)

    def clear(self, excerpt: Excerpt) -> None:
        """Forget the log's rows, and keep what was fitted on the reference."""
        self.whole, self.excerpt = Tally(self.whole.estimator), excerpt
        for column in self._columns:
            column.clear()
        for segments in self.segments:
            segments.clear()


def columns_for(config: ModelConfig) -> dict[str, str]:
    """Those that the periods and the segments go by. See `columns_named`."""
    return columns_named(config.every, [column for column in config.by if column not in (LABEL, PREDICTED)])


def _outputs(rows: Predictions) -> pl.DataFrame:
    if rows.task.kind == "regression":
        return pl.DataFrame({"prediction": rows.predicted_values})
    if rows.task.kind == "multilabel":
        return pl.DataFrame({"number of tags": rows.predicted_values.sum(axis=1), "likeliest tag": predicted(rows)})
    return pl.DataFrame({"confidence": rows.confidence, "predicted class": predicted(rows)})
