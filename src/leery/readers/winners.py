"""One score beside one class: is it that class's own, or always a binary model's positive class's?"""

import numpy as np

from leery.predictions.classes import obvious_positive
from leery.readers import cells
from leery.readers.keywords import keyword, role_of
from leery.readers.view import View
from leery.stats.arrays import Floats


def scores_positive_class(view: View, column: str, score: str) -> bool:
    """The winner of two classes mostly has over a half, and the positive class's score decides who wins."""
    like, options = view.like, view.options
    if like is not None and (like.kind == "top" or len(like.classes) != 2):
        return False
    groups = _by_class(view, column, score)
    if len(groups) not in (1, 2):
        return False
    mostly_low = {name: bool(np.median(values) < 0.5) for name, values in groups.items()}

    if keyword(column) == "label":  # the truth beside a binary score, or else what a pipeline calls its winner
        if options.labels is not None or view.column("label", besides=(column,)) or role_of(score) == "confidence":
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
