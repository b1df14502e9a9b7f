"""Logs of winners. One score beside one class is either that class's own, or a binary model's positive class's."""

import numpy as np

from leery.labels import Labels
from leery.labels.classes import is_integer, obvious_positive
from leery.readers import cells
from leery.readers.keywords import keyword, outputs_named, role_of
from leery.readers.schema.record import Schema
from leery.readers.schema.view import View
from leery.stats.arrays import Floats


def top_class(view: View) -> Schema | None:
    """The predicted class and its confidence, or else the positive class's score if only this can tell that."""
    confidence, logged = view.column("confidence"), view.column("predicted")
    if confidence and logged and (view.chosen("confidence") or view.table.header):
        return Schema(shape="top", scores=(logged, confidence))
    score = confidence or next((name for name in view.free if role_of(name) == "scores"), None)
    column = logged or next((name for name in view.free if keyword(name) == "label"), None)  # a pipeline's winner
    if not (score and column) or outputs_named(score) not in ("probs", None):
        return None
    truth = view.column("label", besides=(column,)) not in (None, column)
    if not (logged or truth) and (keyword(score) not in ("score", "confidence") or _numbered(view, column)):
        return None

    winners, values = cells.names(view.table[column], "predicted"), cells.numbers(view.table[score])
    positive, settled = _by_reference(view, winners, values, bool(confidence)) if logged else (None, True)
    if positive is None:
        positive = _by_values(view, column, winners, values, bool(confidence))
    if not positive:
        return Schema(shape="top", scores=(column, score), settled=settled)
    says = "probs" if confidence else outputs_named(score)
    return (
        Schema(shape="columns", scores=(score,), outputs=says, settled=settled) if confidence or not settled else None
    )


def _numbered(view: View, name: str) -> bool:
    used = cells.names(view.table[name].head(cells.SAMPLE_ROWS)).used()
    return all(is_integer(name) or name.casefold() in ("", "true", "false") for name in used)


def _by_reference(view: View, winners: Labels, values: Floats, called_confidence: bool) -> tuple[bool | None, bool]:
    """Whether it is the positive class's score, by a binary reference's threshold, and whether any row shows that.

    Where the negative class won, the positive class's score is under the threshold and the winner's is over one
    minus it. A row that fits both goes by the column's name, so that it is read alone as it is in a batch.
    """
    if (like := view.like) is None or like.scores is None or like.positive is None:
        return None, True
    index, threshold = winners.spelt_as(like.classes, positions=True).index_in(like.classes), like.threshold or 0.5
    if (index < 0).all() or (values < 0).any():
        return None, True
    negative = values[index == 1 - like.classes.index(like.positive)]
    lead = np.count_nonzero(negative < 1 - threshold) - np.count_nonzero(negative > threshold)
    return (bool(lead > 0), True) if lead else (not called_confidence, False)


def _by_values(view: View, column: str, winners: Labels, values: Floats, called_confidence: bool) -> bool:
    """The same by the rows alone: the winner of two mostly has over a half, and the positive class's score decides."""
    like, options = view.like, view.options
    found = {name: values[(winners.codes == code) & ~np.isnan(values)] for code, name in enumerate(winners.names[:4])}
    groups = {name: group for name, group in found.items() if name and len(group)}
    if len(groups) not in (1, 2) or (like is not None and (like.kind == "top" or len(like.classes) != 2)):
        return False
    mostly_low = {name: bool(np.median(group) < 0.5) for name, group in groups.items()}

    if keyword(column) == "label":  # the truth beside a binary score, or else what a pipeline calls its winner
        if options.labels_apart or view.column("label", besides=(column,)) or called_confidence:
            return False
        return any(mostly_low.values()) or (like is None and (options.positive, options.threshold) != (None, None))
    if len(groups) == 1:
        (name,) = groups
        return not called_confidence and (mostly_low[name] or (like is not None and name == like.positive))

    lower, upper = sorted(groups, key=lambda name: float(np.median(groups[name])))
    positive = obvious_positive((lower, upper))
    parted = groups[lower].max() <= groups[upper].min() and groups[lower].min() < 0.5 and lower != positive
    if called_confidence:  # its name says otherwise, so ask for more
        return bool(parted and mostly_low[lower] and upper == positive and len(groups[lower]) >= 10)
    return bool(parted or mostly_low[max(groups, key=lambda name: len(groups[name]))])
