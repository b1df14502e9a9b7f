"""Taking `Predictions` out of a table whose layout is known: one method for each shape of layout."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError, listing
from leery.predictions import Kind, Predictions
from leery.predictions.checks import in_unit_range, refuse_probs_as_logits, sound_probs
from leery.predictions.classes import checked_names
from leery.predictions.labels import Labels
from leery.readers import cells, naming, rankings
from leery.readers.layouts import Layout
from leery.readers.options import Outputs
from leery.readers.outputs import outputs_like, outputs_of, probabilities
from leery.readers.view import View
from leery.stats.arrays import Floats


@dataclass
class Decisions:
    """What a source's first rows settle for all the rest."""

    outputs: Outputs | None = None
    kind: Kind | None = None
    width: int | None = None
    by_reference: bool = False  # take unnamed scores for what the reference's are, without looking


@dataclass
class Taking:
    """One table on its way to `Predictions`. `faults` gathers what is wrong with rows that cannot be used."""

    view: View
    layout: Layout
    decided: Decisions
    labels: Labels | None
    time: NDArray[np.datetime64] | None
    faults: dict[int, str] = field(default_factory=dict)

    def predictions(self) -> Predictions:
        take = {"columns": self._columns, "list": self._list, "ranking": self._ranking, "top": self._top}
        return take[self.layout.shape]()

    def _columns(self) -> Predictions:
        return self._dense(cells.side_by_side([self.view.table[name] for name in self.layout.columns]))

    def _list(self) -> Predictions:
        like, width = self.view.like, self.decided.width
        if width is None and like is not None and naming.lists_every_class(like) and len(like.classes) > 2:
            width = len(like.classes)
        scores, self.faults = cells.lists(self.view.table[self.layout.columns[0]], width)
        self.decided.width = scores.shape[1]
        return self._dense(scores)

    def _dense(self, scores: Floats) -> Predictions:
        options, like, header = self.view.options, self.view.like, self.view.table.header
        outputs = self._outputs(scores)
        partial = header.kind == "top_k" if header else like is not None and like.kind == "top_k"
        kind: Kind = "logits" if outputs == "logits" else "top_k" if partial else "probs"
        own = self.layout.classes
        if scores.shape[1] == 1 and header is None:
            pair = naming.binary_classes(own and own[0] or None, self._seen(), self._given, options.positive, like)
            kind = "probs" if kind == "top_k" else kind
            scored = None if naming.obvious_positive(pair) or like is not None else pair[1]
            return self._from_scores(probabilities(scores, outputs), kind, pair, scored)

        classes = naming.column_classes(own, scores.shape[1], self._given, like)
        if self._given is not None and classes is not None and own is not None:
            ordered = checked_names(self._given, None)  # integer labels count in this order
            if ordered != classes:
                scores, classes = scores[:, np.argsort(classes)[np.argsort(np.argsort(ordered))]], ordered
        if kind == "logits" and self.view.table.start == 0 and header is None:
            refuse_probs_as_logits(np.ascontiguousarray(scores[: cells.SAMPLE_ROWS]))
        return self._from_scores(probabilities(scores, outputs), kind, classes)

    def _ranking(self) -> Predictions:
        columns = [cells.as_list(self.view.table[name]) for name in self.layout.columns]
        listed = rankings.Listed(map(rankings.ranking if len(columns) == 1 else _paired, *columns))
        like, decided = self.view.like, self.decided
        known = like.classes if like is not None else ()
        closed = naming.lists_every_class(like)
        if self._given is not None:
            known = checked_names(self._given, None)
        if closed or self._given is not None:
            listed.names = list(naming.spelt_like(listed.names, known))
        if decided.outputs is None:
            decided.outputs = self.view.options.outputs or self.layout.says or _outputs_listed(listed.scores)
        scores = probabilities(listed.scores, decided.outputs)
        if decided.kind == "top" or (decided.kind is None and listed.lengths.max() == 1 and _may_be_top(like)):
            return self._best_listed(listed, scores)

        natural = naming.natural_order(listed.classes)
        classes = known if closed else tuple(dict.fromkeys([*known, *(natural or listed.classes)])) or ("?",)
        if self._given is None and naming.natural_order(classes) != classes:
            naming.refuse_positions(self.labels, classes)
        matrix = listed.spread(scores, classes, np.nan if decided.outputs == "logits" else 0.0)
        self.faults = dict.fromkeys(np.flatnonzero(listed.lengths == 0).tolist(), "lists no class with its score")
        for code in [code for code, name in enumerate(listed.names) if closed and name not in known]:
            problem = f"lists {listed.names[code][:60]!r}, which is not one of {listing(known)}; mend or drop that row"
            self.faults |= dict.fromkeys(listed.row[listed.codes == code].tolist(), problem)
        kind = decided.kind or _kind_listed(listed, matrix, decided.outputs, like)
        return self._from_scores(matrix, kind, classes)

    def _best_listed(self, listed: rankings.Listed, scores: Floats) -> Predictions:
        confidence, codes = np.full(len(listed.lengths), np.nan), np.zeros(len(listed.lengths), dtype=np.int32)
        rising = np.argsort(scores, kind="stable")  # so that each row's best is written last
        confidence[listed.row[rising]], codes[listed.row[rising]] = scores[rising], listed.codes[rising] + 1
        return self._from_top(confidence, Labels(codes, ("", *listed.names)))

    def _top(self) -> Predictions:
        predicted, confidence = (self.view.table[name] for name in self.layout.columns)
        return self._from_top(cells.numbers(confidence), cells.names(predicted, "predicted"))

    def _from_top(self, confidence: Floats, winners: Labels) -> Predictions:
        options, like, header = self.view.options, self.view.like, self.view.table.header
        if options.threshold is not None and like is None:
            raise InputError("a threshold needs the positive class's score, and this is a log of winners; leave it out")
        classes = self._given if self._given is not None or header is None else header.classes
        if classes is None and like is not None and naming.lists_every_class(like):
            classes = like.classes
        if classes is None and (natural := naming.natural_order(tuple(filter(None, set(winners.names))))):
            classes = natural if like is None and len(natural) == 2 and self._labels_count(natural) else None
        if classes is not None and options.skip_bad:
            names = checked_names(classes, None)
            winners = winners.spelt_as(names, positions=True).renamed(lambda name: name if name in names else "")
        labels = self._labels(winners.names if classes is None else checked_names(classes, None))
        rows = Predictions.from_top(
            confidence, winners, labels, classes=classes, time=self.time, skip_bad=options.skip_bad
        )
        positive = options.positive if options.positive is not None or header is None else header.positive
        return self._finished(rows if positive is None or like is not None else rows.with_positive(positive))

    def _from_scores(self, scores: Floats, kind: Any, classes: naming.Names | None, scored: Any = None) -> Predictions:
        options, header = self.view.options, self.view.table.header
        threshold, positive = options.threshold, scored if options.positive is None else options.positive
        if header is not None and (classes is None or header.positive in classes):
            stated = header.threshold is not None or threshold is None
            threshold = header.threshold if threshold is None else threshold
            positive = header.positive if positive is None and stated else positive
        elif header is not None and header.threshold is not None and classes is not None:  # under new names
            threshold = header.threshold if threshold is None else threshold
            positive = positive or classes[(header.classes or ["0", "1"]).index(str(header.positive))]
        rows = Predictions.from_scores(
            scores,
            self._labels(classes or ()),
            kind=kind,
            classes=classes,
            threshold=threshold,
            positive=naming.positive_class(classes, threshold, positive, self.view.like),
            time=self.time,
            skip_bad=options.skip_bad,
        )
        return self._finished(rows)

    def _finished(self, rows: Predictions) -> Predictions:
        header, options = self.view.table.header, self.view.options
        self.decided.kind = self.decided.kind or rows.kind
        if options.foreign or (header is not None and header.foreign and options.labels is None):
            return rows.as_foreign()
        as_saved = header is not None and header.classes == list(rows.classes) and options.labels is None
        if as_saved and self.labels is not None and not options.label_map:  # saved labels are never positions
            return replace(rows, _labels=Labels(np.delete(self.labels.codes, rows.skipped), self.labels.names))
        return rows

    def _outputs(self, scores: Floats) -> Outputs:
        like, decided, says = self.view.like, self.decided, self.layout.says
        stated = says if says and (like is not None or self.view.table.header) else self.view.options.outputs or says
        if decided.outputs is None:
            by_reference = decided.by_reference and like is not None and like.kind != "top"
            decided.outputs = stated or (
                outputs_like(scores, like) if like is not None and by_reference else outputs_of(scores, like)
            )
        return decided.outputs

    @property
    def _given(self) -> Any:
        given = self.view.options.classes
        return self.view.table.classes if given is None else given

    def _labels(self, classes: naming.Names) -> Labels | None:
        return None if self.labels is None else cells.without_missing(self.labels, classes)

    def _labels_count(self, classes: naming.Names) -> bool:
        """Whether the labels are positions among these classes."""
        return self.labels is not None and set(self.labels.used()) <= {"", "-1", *map(str, range(len(classes)))}

    def _seen(self) -> list[str]:
        """The class names among the labels, or else among the logged predictions."""
        if self.view.like is not None or self._given is not None:
            return []
        if (labels := self._labels(())) is not None:
            return labels.used()
        predicted = self.view.column("predicted", besides=self.layout.columns)
        return cells.names(self.view.table[predicted], "predicted").used() if predicted else []


def _paired(names: Any, scores: Any) -> rankings.Ranking:
    matched = isinstance(names, list) and isinstance(scores, list) and len(names) == len(scores)
    return list(zip(names, scores, strict=True)) if matched else []


def _outputs_listed(scores: Floats) -> Outputs:
    scores = scores[~np.isnan(scores)]
    if len(scores) == 0 or in_unit_range(scores).mean() > 0.9:
        return "probs"
    return "logprobs" if scores.max() <= 1e-3 else "logits"


def _may_be_top(like: Predictions | None) -> bool:
    return like is None or like.kind != "top_k"


def _kind_listed(listed: rankings.Listed, matrix: Floats, outputs: Outputs, like: Predictions | None) -> Kind:
    """Lists of every class are probabilities. Shorter ones keep the mass that they lack."""
    if outputs == "logits":
        return "logits"
    if like is not None and like.kind == "top_k":
        return "top_k"
    usable = ~np.isnan(matrix).any(axis=1)
    complete = (listed.lengths[usable] == matrix.shape[1]).all() and sound_probs(matrix)[usable].all()
    return "probs" if complete and matrix.shape[1] > 1 else "top_k"
