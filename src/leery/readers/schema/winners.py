"""Logs of winners. One score beside one class is either that class's own, or a binary model's positive class's."""

import numpy as np

from leery.labels.classes import is_integer, obvious_positive
from leery.readers import cells
from leery.readers.keywords import keyword, outputs_named, role_of
from leery.readers.schema.layout import Layout, lone
from leery.readers.schema.view import View
from leery.stats.arrays import Floats


def top_class(view: View) -> Layout | None:
    """The predicted class and its confidence."""
    confidence, predicted = view.column("confidence"), view.column("predicted")
    if confidence and predicted and (view.chosen("confidence") or view.table.header):
        return Layout("top", (predicted, confidence))
    score = confidence or next((name for name in view.free if role_of(name) == "scores"), None)
    logged = predicted is not None
    if predicted is None and "label" in map(keyword, view.free):  # a pipeline calls its winner "label"
        predicted = next(name for name in view.free if keyword(name) == "label")
        piped = score is not None and keyword(score) in ("score", "confidence") and not _numbered(view, predicted)
        if not (piped or view.column("label", besides=(predicted,)) not in (None, predicted)):
            return None
    if not (score and predicted) or outputs_named(score) not in ("probs", None):
        return None
    positive, settled = _by_reference(view, predicted, score) if logged else (None, True)
    if not (_scores_positive_class(view, predicted, score) if positive is None else positive):
        return Layout("top", (predicted, score), settled=settled)
    if confidence and logged:
        return Layout("columns", (score,), says="probs", settled=settled)
    return None if settled else Layout("columns", (score,), says=lone(score).says, settled=False)


def _by_reference(view: View, column: str, score: str) -> tuple[bool | None, bool]:
    """Whether it is the positive class's score, by a binary reference's threshold, and whether any row shows that.

    Where the negative class won, the positive class's score is under the threshold and the winner's is over one
    minus it. A row that fits both goes by the column's name, so that it is read alone as it is in a batch.
    """
    like = view.like
    if like is None or like.scores is None or like.positive is None:
        return None, True
    winners = cells.names(view.table[column], "predicted").spelt_as(like.classes, positions=True).index_in(like.classes)
    values, threshold = cells.numbers(view.table[score]), like.threshold or 0.5
    if (winners < 0).all() or (values < 0).any():
        return None, True
    negative = values[winners == 1 - like.classes.index(like.positive)]
    lead = np.count_nonzero(negative < 1 - threshold) - np.count_nonzero(negative > threshold)
    return (bool(lead > 0), True) if lead else (role_of(score) != "confidence", False)


def _numbered(view: View, name: str) -> bool:
    used = cells.names(view.table[name].head(cells.SAMPLE_ROWS)).used()
    return all(is_integer(name) or name.casefold() in ("", "true", "false") for name in used)


def _scores_positive_class(view: View, column: str, score: str) -> bool:
    """The winner of two classes mostly has over a half, and the positive class's score decides who wins."""
    like, options = view.like, view.options
    if like is not None and (like.kind == "top" or len(like.classes) != 2):
        return False
    groups = _by_class(view, column, score)
    if len(groups) not in (1, 2):
        return False
    mostly_low = {name: bool(np.median(values) < 0.5) for name, values in groups.items()}

    if keyword(column) == "label":  # the truth beside a binary score, or else what a pipeline calls its winner
        if options.labels_apart or view.column("label", besides=(column,)) or role_of(score) == "confidence":
            return False
        return any(mostly_low.values()) or (like is None and (options.positive, options.threshold) != (None, None))
    if len(groups) == 1:
        (name,) = groups
        return role_of(score) != "confidence" and (mostly_low[name] or (like is not None and name == like.positive))

    lower, upper = sorted(groups, key=lambda name: float(np.median(groups[name])))
    positive = obvious_positive((lower, upper))
    parted = groups[lower].max() <= groups[upper].min() and groups[lower].min() < 0.5 and lower != positive
    if role_of(score) == "confidence":  # its name says otherwise, so ask for more
        return bool(parted and mostly_low[lower] and upper == positive and len(groups[lower]) >= 10)
    return bool(parted or mostly_low[max(groups, key=lambda name: len(groups[name]))])


def _by_class(view: View, column: str, score: str) -> dict[str, Floats]:
    """The scores of each class that occurs, or of the first few."""
    names, values = cells.names(view.table[column], "predicted"), cells.numbers(view.table[score])
    groups = {name: values[(names.codes == code) & ~np.isnan(values)] for code, name in enumerate(names.names[:4])}
    return {name: group for name, group in groups.items() if name and len(group)}
