"""Which class each score belongs to."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from leery.errors import InputError, listing
from leery.predictions import Predictions
from leery.predictions.classes import (
    NEGATIVE_POSITIVE,
    checked_names,
    is_integer,
    name_of,
    obvious_positive,
    positions_as_names,
    sort_names,
)
from leery.predictions.combining import in_order_of
from leery.predictions.labels import Labels
from leery.readers.table import Table

Names = tuple[str, ...]
_NUMBERED_LABEL = re.compile(r"LABEL_(0|[1-9][0-9]{0,4})")  # what transformers calls classes that nobody named


def lists_every_class(rows: Predictions | None) -> bool:
    return rows is not None and rows.kind in ("logits", "probs")


def spelt_like(names: Sequence[str], known: Names) -> Names:
    """With letter case, and true for 1, as the known classes have them."""
    return Labels(np.empty(0, np.int32), tuple(names)).spelt_as(known, positions=False).names


def column_classes(own: Names | None, width: int, given: Any, table: Table, like: Predictions | None) -> Names | None:
    """The classes of several columns, in column order. None if nothing names them.

    Names in the file bind by name. Columns numbered 0, 1, 2 take the names given, or the reference's, in order.
    """
    if own is None and table.classes is not None:
        own = checked_names(table.classes, width)
    numbered = own is None or own == positions_as_names(width)
    if given is not None:
        names = checked_names(given, width)
        spelt = () if own is None or numbered else spelt_like(own, names)
        if set(spelt) == set(names):
            return spelt
        if set(spelt) & set(names):
            raise InputError(
                f"its columns are named {listing(spelt)}, which only partly agree with the classes given "
                f"({listing(names)}); give the same names, or leave the classes out"
            )
        return names
    if like is None:
        return own
    if own is not None and (not numbered or set(own) == set(like.classes)):
        return spelt_like(own, like.classes)
    lone = table.header is not None and table.header.lone
    return in_order_of(like.spec, lone=lone) if lists_every_class(like) and len(like.classes) == width else own


def binary_classes(
    own: str | None, seen: list[str], given: Sequence[Any] | None, positive: Any, like: Predictions | None
) -> Names:
    """The two classes of a lone column, the one that it scores last.

    `own` is the class in the column's name, and `seen` are the names among labels and predictions.
    """
    wanted = None if positive is None else name_of(positive)
    if given is not None:
        pair = checked_names(given, 2)
        usual = obvious_positive(pair) or pair[1]
    elif like is not None:
        if len(like.classes) != 2 or like.positive is None:
            raise InputError(
                f"it has one score per row, as a binary model gives, but the reference has {len(like.classes)} "
                "classes; give outputs of the same model"
            )
        pair = like.classes
        usual = like.positive if like.threshold is not None else obvious_positive(pair) or ""
    else:
        pair = _pair_among(seen, wanted or own)
        usual = obvious_positive(pair) or ""
    if own and own not in pair and usual and own.casefold() in dict(NEGATIVE_POSITIVE):
        own = pair[1 - pair.index(usual)]
    for name in spelt_like([own or "", wanted or "", usual], pair):
        if name in pair:
            return (pair[1 - pair.index(name)], name)
    raise InputError(f"it does not say which of {listing(pair)} its one score is for; name that class with --positive")


def _pair_among(seen: list[str], scored: str | None) -> Names:
    names = set(seen) - {"", "-100"}
    if names == {"-1", "1"}:
        raise InputError(
            "its labels are -1 and 1, and -1 may be a class or mean unlabelled; say which with --classes=-1,1 "
            "or --classes=0,1"
        )
    names.discard("-1")
    digits = ("0", "1")
    if set(spelt_like(list(names), digits)) <= set(digits):
        return digits
    if len({name.casefold() for name in names}) == 2:
        return sort_names({name.casefold(): name for name in sorted(names)}.values())
    if len(names) == 1 and scored and scored not in names:
        return sort_names([*names, scored])
    raise InputError(
        f"it has one score per row, as a binary model gives, but its labels are {listing(sort_names(names))}; name "
        "the two classes with --classes NEGATIVE,POSITIVE or, if the score is the winner's, --column predicted=NAME"
    )


def positive_class(classes: Names | None, threshold: float | None, positive: Any, like: Predictions | None) -> Any:
    """The class that a threshold applies to. The order of the columns never decides it."""
    if classes is None or len(classes) != 2:
        return positive
    if positive is not None:
        return spelt_like([name_of(positive)], classes)[0]
    if like is not None and like.threshold is not None and like.positive in classes:
        return like.positive
    if threshold is not None and obvious_positive(classes) is None:
        raise InputError(f"a threshold needs to know which of {listing(classes)} is positive; say so with --positive")
    return None


def natural_order(classes: Names) -> Names | None:
    """The model's own order of classes that came sorted by score, if their names show it.

    >>> natural_order(("LABEL_2", "LABEL_0")), natural_order(("yes", "no")), natural_order(("anger", "joy"))
    (('LABEL_0', 'LABEL_1', 'LABEL_2'), ('no', 'yes'), None)
    """
    numbers = [int(match[1]) for name in classes if (match := _NUMBERED_LABEL.fullmatch(name))]
    if classes and len(numbers) == len(classes):
        return tuple(f"LABEL_{number}" for number in range(max(numbers) + 1))
    if len(classes) == 2 and (positive := obvious_positive(classes)):
        return (classes[1 - classes.index(positive)], positive)
    return None


def refuse_positions(labels: Labels | None, classes: Names) -> None:
    """Integer labels count columns, which means nothing when the classes came in no order."""
    if labels is None or any(map(is_integer, classes)):
        return
    if numbers := [name for name in labels.used() if name.isdecimal()]:
        raise InputError(
            f"its labels are numbers ({listing(numbers)}), but its classes ({listing(classes)}) come in no order; "
            "list them in the model's order with --classes, or give a --label-map"
        )
