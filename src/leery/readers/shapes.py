"""Taking the scores out of a table: one function for each shape of layout."""

from collections.abc import Callable

import numpy as np

from leery.errors import listing
from leery.predictions import Kind, Predictions
from leery.predictions.checks import refuse_probs_as_logits, sound_probs
from leery.predictions.classes import obvious_positive
from leery.predictions.labels import Labels
from leery.readers import cells, naming, rankings
from leery.readers.layouts import Shape
from leery.readers.naming import Names
from leery.readers.options import Outputs
from leery.readers.outputs import outputs_like, outputs_of, outputs_of_listed, probabilities
from leery.readers.piece import Piece
from leery.stats.arrays import Floats


def from_columns(piece: Piece) -> Predictions:
    return _from_matrix(piece, cells.side_by_side([piece.view.table[name] for name in piece.layout.columns]))


def from_list(piece: Piece) -> Predictions:
    like, width = piece.view.like, piece.decided.width
    if width is None and like is not None and naming.lists_every_class(like) and len(like.classes) > 2:
        width = len(like.classes)
    scores, piece.faults = cells.lists(piece.view.table[piece.layout.columns[0]], width)
    piece.decided.width = scores.shape[1]
    return _from_matrix(piece, scores)


def from_ranking(piece: Piece) -> Predictions:
    columns = [cells.as_list(piece.view.table[name]) for name in piece.layout.columns]
    listed = rankings.Listed(map(rankings.ranking if len(columns) == 1 else rankings.paired, *columns))
    piece.faults = dict.fromkeys(listed.empty_rows(), "lists no class with its score; mend or drop that row")
    decided, like = piece.decided, piece.view.like
    outputs = decided.outputs = _stated(piece) or outputs_of_listed(listed.scores)
    scores = probabilities(listed.scores, outputs)

    winners_only = listed.lengths.max() == 1 and (like is None or like.kind != "top_k")
    if decided.kind == "top" or (decided.kind is None and winners_only):
        return piece.from_top(*listed.winners(scores))
    classes = _classes_listed(piece, listed)
    matrix = listed.spread(scores, classes, absent=np.nan if outputs == "logits" else 0.0)
    return piece.from_scores(matrix, decided.kind or _kind_listed(listed, matrix, outputs, like), classes)


def from_winners(piece: Piece) -> Predictions:
    predicted, confidence = (piece.view.table[name] for name in piece.layout.columns)
    return piece.from_top(cells.numbers(confidence), cells.names(predicted, "predicted"))


SHAPES: dict[Shape, Callable[[Piece], Predictions]] = {
    "columns": from_columns,
    "list": from_list,
    "ranking": from_ranking,
    "top": from_winners,
}


def _stated(piece: Piece) -> Outputs | None:
    """What the scores are, if that is known without looking at them."""
    if piece.view.table.header is not None:
        return piece.layout.says
    return piece.decided.outputs or piece.view.options.outputs or piece.layout.says


def _from_matrix(piece: Piece, scores: Floats) -> Predictions:
    table, like = piece.view.table, piece.view.like
    outputs = _stated(piece)
    if outputs is None and piece.by_reference and like is not None and like.kind != "top":
        outputs = outputs_like(scores, like)
    outputs = piece.decided.outputs = outputs or outputs_of(scores, like)
    scores = probabilities(scores, outputs)
    kind = "logits" if outputs == "logits" else "probs"
    if table.header is not None:
        kind = table.header.kind
    elif scores.shape[1] == 1:
        return _from_lone_column(piece, scores, kind)
    elif kind == "logits" and table.start == 0:
        refuse_probs_as_logits(np.ascontiguousarray(scores[: cells.SAMPLE_ROWS]))
    elif kind == "probs" and like is not None and like.kind == "top_k":
        kind = "top_k"

    classes = naming.column_classes(piece.layout.classes, scores.shape[1], piece.view.options.classes, table, like)
    order = piece.given_classes
    if classes is not None and order is not None and order != classes and set(order) == set(classes):
        column = {name: position for position, name in enumerate(classes)}  # integer labels count in the given order
        scores, classes = scores[:, [column[name] for name in order]], order
    return piece.from_scores(scores, kind, classes)


def _from_lone_column(piece: Piece, scores: Floats, kind: str) -> Predictions:
    view, own = piece.view, piece.layout.classes
    pair = naming.binary_classes(
        own[0] if own else None, _names_seen(piece), piece.given_classes, view.options.positive, view.like
    )
    undecided = view.like is None or view.like.threshold is None
    return piece.from_scores(scores, kind, pair, pair[1] if undecided and not obvious_positive(pair) else None)


def _names_seen(piece: Piece) -> list[str]:
    """The class names among the labels, or else among the logged predictions."""
    labels: Labels | None = piece.labels_among(())
    if labels is None and (predicted := piece.view.column("predicted", besides=piece.layout.columns)):
        labels = cells.names(piece.view.table[predicted], "predicted")
    return [] if labels is None else labels.used()


def _classes_listed(piece: Piece, listed: rankings.Listed) -> Names:
    """The classes that are known, then any more that are listed; unless the reference has them all."""
    like, given = piece.view.like, piece.given_classes
    known = given or (() if like is None else like.classes)
    if given or naming.lists_every_class(like):
        listed.names = naming.spelt_like(listed.names, known)
    if naming.lists_every_class(like):
        classes = known
        for row, name in listed.strangers(known):
            piece.faults[row] = f"lists {name[:60]!r}, which is not one of {listing(known)}; mend or drop that row"
    else:
        classes = tuple(dict.fromkeys(known + (naming.natural_order(listed.classes) or listed.classes)))
    if not given and naming.natural_order(classes) != classes:
        naming.refuse_positions(piece.labels, classes)
    return classes or ("?",)  # no row lists anything, so none will be kept


def _kind_listed(listed: rankings.Listed, matrix: Floats, outputs: Outputs, like: Predictions | None) -> Kind:
    """Lists of every class are probabilities. Shorter ones keep the mass that they lack."""
    if outputs == "logits":
        return "logits"
    usable = ~np.isnan(matrix).any(axis=1)
    complete = matrix.shape[1] > 1 and (listed.lengths[usable] == matrix.shape[1]).all()
    summing = 2 * np.count_nonzero(sound_probs(matrix)) > np.count_nonzero(usable)
    return "probs" if complete and summing and (like is None or like.kind != "top_k") else "top_k"
