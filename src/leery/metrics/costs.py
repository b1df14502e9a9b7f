"""What each decision costs, given the truth."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from leery.errors import InputError, listing
from leery.labels.classes import name_of
from leery.stats.arrays import Floats

_FORMS = "give {'fn': 50, 'fp': 1}, {true class: {predicted class: cost}}, or a matrix with a row for each true class"


def cost_matrix(costs: Any, classes: tuple[str, ...], positive: int | None) -> Floats:
    """A row for each true class and a column for each decision. Unless stated, an error costs 1 and the rest 0.

    >>> cost_matrix({"fn": 50}, ("no", "yes"), positive=1).tolist()
    [[0.0, 1.0], [50.0, 0.0]]
    """
    if costs is None:
        raise InputError("say what errors cost, as in --cost fn=50,fp=1 (costs=)")
    matrix = 1 - np.eye(len(classes))
    try:
        if not isinstance(costs, Mapping):
            matrix = np.array(costs, dtype=float)
        elif all(isinstance(row, Mapping) for row in costs.values()):
            for truth, row in costs.items():
                matrix[_place(truth, classes), [_place(name, classes) for name in row]] = list(map(float, row.values()))
        else:
            for outcome, cost in costs.items():
                matrix[_cell(outcome, positive)] = float(cost)
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(f"costs has something that is no number; {_FORMS}") from None
    if matrix.shape != (len(classes),) * 2:
        raise InputError(f"costs has shape {matrix.shape}, and there are {len(classes)} classes; {_FORMS}")
    if not np.isfinite(matrix).all() or (matrix < 0).any() or (matrix == matrix[:, :1]).all():
        raise InputError("costs must be finite and from 0 up, and some decision must cost more than another")
    return matrix


def _place(name: Any, classes: tuple[str, ...]) -> int:
    if name_of(name) not in classes:
        raise InputError(f"costs names {name!r}, which is no class; choose from {listing(classes)}")
    return classes.index(name_of(name))


def _cell(outcome: Any, positive: int | None) -> tuple[int, int]:
    if positive is None or outcome not in ("fn", "fp", "tn", "tp"):
        raise InputError(f"costs has {outcome!r}, and only a binary model has fn, fp, tn and tp; {_FORMS}")
    predicted = positive if outcome[1] == "p" else 1 - positive
    return predicted if outcome[0] == "t" else 1 - predicted, predicted
