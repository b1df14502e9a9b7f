"""What a layout's numbers are, and which class each belongs to: one function for each shape of layout."""

from typing import Any

import numpy as np

from leery.errors import InputError, warn
from leery.labels import Labels
from leery.labels.classes import is_integer, name_of, obvious_positive, positions_as_names, sort_names
from leery.predictions import Kind
from leery.predictions.checks import sound_probs
from leery.predictions.combining import in_order_of
from leery.readers import cells, rankings
from leery.readers.rankings import Listed, natural_order
from leery.readers.schema import naming, outputs
from leery.readers.schema.layout import Layout
from leery.readers.schema.naming import Names, lists_every_class
from leery.readers.schema.view import View
from leery.stats.arrays import Floats

Fields = dict[str, Any]


def meaning_of(view: View, layout: Layout, labels: Labels | None, *, by_reference: bool) -> Fields:
    """The fields of a `Schema` that are about the scores."""
    if layout.shape == "top":
        return _of_winners(view)
    if layout.shape == "ranking":
        return _of_ranking(view, layout)
    like, header, columns = view.like, view.table.header, [view.table[name] for name in layout.columns]
    width = len(like.classes) if like is not None and lists_every_class(like) and len(like.classes) > 2 else None
    scores = cells.lists(columns[0], width)[0] if layout.shape == "list" else cells.side_by_side(columns)
    said = layout.says if header else view.options.outputs or layout.says
    if said is None and scores.shape[1] == 1 and not view.chosen("scores"):
        outputs.refuse_decisions(columns[0], scores, layout.columns[0], like)
    if said is None and by_reference and like is not None and like.kind != "top":
        said = outputs.outputs_like(scores, like)
    said = said or outputs.outputs_of(scores, like)
    kind: Kind = header.kind if header else "logits" if said == "logits" else "probs"
    fields = {"outputs": said, "kind": kind, "width": scores.shape[1]}
    if scores.shape[1] == 1 and header is None:
        if kind == "probs" and like is None and layout.classes is None and not view.chosen("scores"):
            outputs.refuse_winners_scores(rankings.probabilities(scores, said), layout.columns[0])
        return fields | _of_lone_score(view, layout, labels)
    if kind == "probs" and header is None and like is not None and like.kind == "top_k":
        fields["kind"] = "top_k"
    return fields | _of_several_scores(view, layout, labels, scores)


def _of_several_scores(view: View, layout: Layout, labels: Labels | None, scores: Floats) -> Fields:
    like, header = view.like, view.table.header
    own = layout.classes or naming.shown_by_winners(view, scores)
    classes = naming.column_classes(own, scores.shape[1], view.options.classes, view.table, like)
    order = view.given_classes or _order_that_labels_count_in(view, labels, classes)
    fields: Fields = {"classes": classes, "naming": "counted" if classes is None else "named"}
    if classes is not None and order is not None and order != classes and set(order) == set(classes):
        place = {name: position for position, name in enumerate(classes)}  # integer labels count in the given order
        fields |= {"classes": order, "order": tuple(place[name] for name in order)}
    if header is not None:
        kept = header.naming == "unordered" and view.options.classes is None
        fields |= {"naming": header.naming} if kept or (header.lone and classes is None) else {}
        fields["decided"] = header.decided and view.options.threshold in (None, header.threshold)
    return fields | naming.rule(view, fields["classes"])


def _order_that_labels_count_in(view: View, labels: Labels | None, classes: Names | None) -> Names | None:
    """The reference's, if this file has the same classes in another order."""
    like = view.like
    if like is None or classes is None or view.table.header is not None or classes == like.classes:
        return None
    if set(classes) != set(like.classes) or any(map(is_integer, classes)):
        return None
    if labels is None or not any(name.isdecimal() for name in labels.used()):
        return None if like.spec.naming == "unordered" else like.classes
    warn(
        "the columns are in another order than the reference's, and integer labels are taken to count in the "
        "reference's; if they do not, give a --label-map"
    )
    return in_order_of(like.spec)


def _of_lone_score(view: View, layout: Layout, labels: Labels | None) -> Fields:
    like, own = view.like, layout.classes
    if labels is None and (predicted := view.column("predicted", besides=layout.columns)):
        labels = cells.names(view.table[predicted], "predicted")
    seen = [] if labels is None else cells.without_missing(labels, ()).used()
    pair = naming.binary_classes(own[0] if own else None, seen, view.given_classes, view.options.positive, like)
    undecided = (like is None or like.threshold is None) and not obvious_positive(pair)
    ordered = view.given_classes or pair == sort_names(pair)
    fields = {"classes": pair, "naming": "named" if ordered else "unordered"}
    return fields | naming.rule(view, pair, pair[1] if undecided else None)


def _of_ranking(view: View, layout: Layout) -> Fields:
    like, given = view.like, view.given_classes
    listed = Listed.of([view.table[name] for name in layout.columns])
    said = view.options.outputs or layout.says or outputs.outputs_of_listed(listed.scores)
    if listed.lengths.max() == 1 and (like is None or like.kind != "top_k"):
        return _of_winners(view) | {"outputs": said}
    known = given or (() if like is None else like.classes)
    scores = listed.spelt_like(known, said)
    own = listed.model_order() if layout.columns[1:] else None
    classes = known if lists_every_class(like) else (not known and own) or listed.after(known)
    kind: Kind = "logits" if said == "logits" else "top_k"
    if kind == "top_k" and (like is None or like.kind != "top_k") and _lists_all(listed, scores, classes):
        kind = "probs"
    more = "none" if lists_every_class(like) or kind != "top_k" else "listed" if given else "labelled"
    ordered = given or classes in (own, natural_order(classes), positions_as_names(len(classes)))
    fields = {"outputs": said, "kind": kind, "classes": classes, "more_classes": more}
    return fields | {"naming": "named" if ordered else "unordered"} | naming.rule(view, classes)


def _lists_all(listed: Listed, scores: Floats, classes: Names) -> bool:
    """Lists of every class are probabilities. Shorter ones keep the mass that they lack."""
    if len(classes) < 2 or not (listed.lengths == len(classes)).any():
        return False
    matrix = listed.spread(scores, classes, absent=0.0)
    usable = ~np.isnan(matrix).any(axis=1)
    summing = 2 * np.count_nonzero(sound_probs(matrix)) > np.count_nonzero(usable)
    return bool((listed.lengths[usable] == len(classes)).all() and summing)


def _of_winners(view: View) -> Fields:
    like, header, options = view.like, view.table.header, view.options
    if options.threshold is not None and like is None:
        raise InputError("a threshold needs the positive class's score, and this is a log of winners; leave it out")
    saved = None if header is None or header.classes is None else tuple(header.classes)
    classes = view.given_classes or saved or (like.classes if like is not None and lists_every_class(like) else None)
    unordered = header is not None and not header.ordered and options.classes is None
    positive = naming.saved_rule(view, classes)[1] if options.positive is None else name_of(options.positive)
    return {
        "kind": "top",
        "classes": classes or (None if like is None else like.classes),
        "more_classes": "none" if classes else "labelled",
        "naming": "unordered" if unordered else "named",
        "positive": positive if like is None else None,
    }
