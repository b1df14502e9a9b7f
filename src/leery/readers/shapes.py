"""Taking the scores out of a table: one function for each shape of layout."""

import warnings
from collections.abc import Callable

import numpy as np

from leery.errors import InputError, LeeryWarning, listing
from leery.predictions import Kind, Predictions
from leery.predictions.checks import refuse_probs_as_logits, sound_probs
from leery.predictions.classes import is_integer, obvious_positive, positions_as_names, sort_names
from leery.predictions.combining import in_order_of, refuse_labels_in_doubt
from leery.predictions.deciding import two_columns
from leery.predictions.labels import FOREIGN, Labels
from leery.readers import cells, naming, rankings
from leery.readers.layouts import Shape
from leery.readers.naming import Names
from leery.readers.options import Outputs
from leery.readers.outputs import outputs_like, outputs_of, outputs_of_listed, probabilities
from leery.readers.piece import Piece
from leery.stats.arrays import Floats

_ROWS_TO_SHOW_DOUBT = 30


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
    if outputs == "logprobs":
        listed.ignore_case(scores, piece.given_classes or (() if like is None else like.classes))

    winners_only = listed.lengths.max() == 1 and (like is None or like.kind != "top_k")
    if decided.kind == "top" or (decided.kind is None and winners_only):
        return piece.from_top(*listed.winners(scores))
    classes = _classes_listed(piece, listed)
    matrix = listed.spread(scores, classes, absent=np.nan if outputs == "logits" else 0.0)
    kind = decided.kind or _kind_listed(listed, matrix, outputs, like)
    if kind == "top_k" and not piece.given_classes and not naming.lists_every_class(like):
        classes += _only_among_labels(piece, classes)
        matrix = np.pad(matrix, [(0, 0), (0, len(classes) - matrix.shape[1])])
    rows = piece.from_scores(matrix, kind, classes)
    in_order = piece.given_classes or classes in (naming.natural_order(classes), positions_as_names(len(classes)))
    return rows if in_order else _unordered(rows)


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
    if like is not None and classes is not None and table.header is not None and table.header.lone:
        refuse_labels_in_doubt(piece.labels, classes, like.spec)
    order = piece.given_classes or _order_that_labels_count_in(piece, classes)
    if classes is not None and order is not None and order != classes and set(order) == set(classes):
        column = {name: position for position, name in enumerate(classes)}  # integer labels count in the given order
        scores, classes = scores[:, [column[name] for name in order]], order
    return piece.from_scores(scores, kind, classes)


def _order_that_labels_count_in(piece: Piece, classes: Names | None) -> Names | None:
    """The reference's, if this file has the same classes in another order and labels that are positions."""
    like = piece.view.like
    if like is None or classes is None or piece.labels is None or piece.view.table.header is not None:
        return None
    reordered = classes != like.classes and set(classes) == set(like.classes) and not any(map(is_integer, classes))
    if not (reordered and any(name.isdecimal() for name in piece.labels.used())):
        return None
    message = (
        "the columns are in another order than the reference's, and integer labels are taken to count in the "
        "reference's; if they do not, give a --label-map"
    )
    warnings.warn(message, LeeryWarning, stacklevel=2)
    return in_order_of(like.spec)


def _from_lone_column(piece: Piece, scores: Floats, kind: str) -> Predictions:
    view, own = piece.view, piece.layout.classes
    unvouched = view.like is None and own is None and not view.chosen("scores")
    if unvouched and kind == "probs" and len(scores) >= _ROWS_TO_SHOW_DOUBT and not (scores < 0.5).any():
        name = piece.layout.columns[0]
        raise InputError(
            "its one score is never below 0.5, as if it were the winner's; name the winners' column with --column "
            f"predicted=NAME or, if it is the positive class's score, say --column scores={name}"
        )
    pair = naming.binary_classes(
        own[0] if own else None, _names_seen(piece), piece.given_classes, view.options.positive, view.like
    )
    if view.like is not None:
        refuse_labels_in_doubt(piece.labels, pair, view.like.spec)
    undecided = view.like is None or view.like.threshold is None
    positive = pair[1] if undecided and not obvious_positive(pair) else None
    rows = piece.from_scores(two_columns(scores.ravel(), kind), kind, pair, positive)
    return rows if piece.given_classes or pair == sort_names(pair) else _unordered(rows)


def _unordered(rows: Predictions) -> Predictions:
    """Marked so that no nameless columns are ever bound to this order of classes, which is not the model's."""
    return rows.with_spec(naming="unordered")


def _only_among_labels(piece: Piece, classes: Names) -> Names:
    """Classes that are in no row's top few. Labels in some other vocabulary add none."""
    labels = piece.labels_among(classes)
    if labels is None:
        return ()
    labels = labels.spelt_as(classes, positions=True)
    index = labels.index_in(classes)
    return sort_names(labels[index == FOREIGN].used()) if (index >= 0).any() else ()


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
