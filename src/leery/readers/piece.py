"""One table on its way to `Predictions`, and the last step of that way."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError
from leery.predictions import Kind, Predictions
from leery.predictions.classes import checked_names, sort_names
from leery.predictions.labels import Labels
from leery.readers import cells, naming
from leery.readers.layouts import Layout
from leery.readers.naming import Names
from leery.readers.options import Outputs
from leery.readers.view import View
from leery.stats.arrays import Floats


@dataclass
class Decisions:
    """What a source's first rows settle for all the rest. `width` is the length of its lists."""

    outputs: Outputs | None = None
    kind: Kind | None = None
    width: int | None = None


@dataclass
class Piece:
    """A table with its layout, labels and times.

    Attributes:
        by_reference: take scores that do not say what they are for what the reference's are.
        faults: what was found wrong with rows while taking their scores out.
    """

    view: View
    layout: Layout
    decided: Decisions
    labels: Labels | None
    time: NDArray[np.datetime64] | None
    by_reference: bool
    faults: dict[int, str] = field(default_factory=dict)

    @property
    def given_classes(self) -> Names | None:
        """The classes that the user listed, or that came beside the scores."""
        given = self.view.table.classes if self.view.options.classes is None else self.view.options.classes
        return None if given is None else checked_names(given, None)

    def labels_among(self, classes: Names) -> Labels | None:
        return None if self.labels is None else cells.without_missing(self.labels, classes)

    def from_scores(self, scores: Floats, kind: Any, classes: Names | None, positive: Any = None) -> Predictions:
        """`positive` is the class that the layout makes positive, should the user not name one."""
        options = self.view.options
        threshold, saved_positive = self._saved_rule(classes)
        positive = next((name for name in (options.positive, saved_positive, positive) if name is not None), None)
        rows = Predictions.from_scores(
            scores,
            self.labels_among(classes or ()),
            kind=kind,
            classes=classes,
            threshold=threshold,
            positive=naming.positive_class(classes, threshold, positive, self.view.like),
            time=self.time,
            skip_bad=options.skip_bad,
        )
        return self._finished(rows)

    def from_top(self, confidence: Floats, winners: Labels) -> Predictions:
        options, like = self.view.options, self.view.like
        if options.threshold is not None and like is None:
            raise InputError("a threshold needs the positive class's score, and this is a log of winners; leave it out")
        classes = self._classes_of_winners(winners)
        winners = cells.without_missing(winners, classes) if classes else winners
        if classes and options.skip_bad:  # a row without a winner is skipped, and so is one with a stranger
            winners = winners.spelt_as(classes, positions=True).renamed(lambda name: name if name in classes else "")
        labels = self.labels_among(classes or winners.names)
        rows = Predictions.from_top(
            confidence, winners, labels, classes=classes, time=self.time, skip_bad=options.skip_bad
        )
        positive = self._saved_rule(classes)[1] if options.positive is None else options.positive
        return self._finished(rows if positive is None or like is not None else rows.with_positive(positive))

    def _classes_of_winners(self, winners: Labels) -> Names | None:
        """None if they are just the names that occur."""
        like, header = self.view.like, self.view.table.header
        if self.given_classes is not None:
            return self.given_classes
        if header is not None and header.classes is not None:
            return tuple(header.classes)
        if like is not None and naming.lists_every_class(like):
            return like.classes
        if self.labels is not None and any(name.isdecimal() for name in self.labels.names):
            return naming.natural_order(
                sort_names(filter(None, winners.names + (() if like is None else like.classes)))
            )
        return None

    def _saved_rule(self, classes: Names | None) -> tuple[float | None, str | None]:
        """The threshold in force, and the positive class of a saved file, by whatever name it has now."""
        header, threshold = self.view.table.header, self.view.options.threshold
        if header is None or header.positive is None or (threshold is not None and header.threshold is None):
            return threshold, None
        own, positive = header.classes or ["0", "1"], header.positive
        if classes is not None and len(classes) == 2 and set(classes) != set(own) and positive in own:
            positive = classes[own.index(positive)]
        return header.threshold if threshold is None else threshold, positive

    def _finished(self, rows: Predictions) -> Predictions:
        header, options = self.view.table.header, self.view.options
        self.decided.kind = self.decided.kind or rows.kind
        if header is not None and not header.ordered and options.classes is None:
            rows = rows.with_spec(naming="unordered")
        if header is not None and header.lone and rows.spec.naming == "counted":
            rows = rows.with_spec(naming="lone")
        as_saved = header is not None and options.labels is None
        if options.foreign or (as_saved and header is not None and header.foreign):
            return rows.as_foreign()
        same_names = header is not None and header.classes == list(rows.classes) and not options.label_map
        if as_saved and same_names and self.labels is not None:  # saved labels are names, whatever they look like
            return rows.with_columns(labels=Labels(np.delete(self.labels.codes, rows.skipped), self.labels.names))
        return rows
