"""Which class each score belongs to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leery.errors import InputError, listing
from leery.labels import Labels
from leery.labels.classes import (
    NEGATIVE_POSITIVE,
    checked_names,
    name_of,
    obvious_positive,
    positions_as_names,
    sort_names,
)
from leery.labels.names import is_no_answer
from leery.predictions import Predictions
from leery.predictions.combining import in_order_of
from leery.readers import cells
from leery.readers.formats.table import Table
from leery.readers.schema.view import View
from leery.stats.arrays import Floats

Names = tuple[str, ...]


def lists_every_class(rows: Predictions | None) -> bool:
    return rows is not None and rows.spec.complete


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
    digits, answers = ("0", "1"), {name for name in names if not is_no_answer(name)}
    names = answers if len(answers) > 1 or answers <= set(digits) else names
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


def shown_by_winners(view: View, scores: Floats) -> Names | None:
    """vLLM names only each row's winner, which names every class once each has won."""
    if view.like is not None or view.options.classes is not None or not {"num_classes", "predicted"} <= {*view.names}:
        return None
    winners, best = cells.names(view.table["predicted"]), np.nan_to_num(scores).argmax(axis=1)
    seen = sorted({*zip(best.tolist(), winners.codes.tolist(), strict=True)})
    names = tuple(winners.names[code] for _, code in seen if winners.names[code])
    return names if len({*names}) == len(names) == len({*best.tolist()}) == scores.shape[1] else None


def rule(view: View, classes: Names | None, usual: str | None = None) -> dict[str, Any]:
    """The threshold and the class that it applies to, which the order of the columns never decides.

    `usual` is the class that the layout makes positive, should the user not name one.
    """
    like, (threshold, saved) = view.like, saved_rule(view, classes)
    positive = next((name_of(name) for name in (view.options.positive, saved, usual) if name is not None), None)
    if classes is not None and len(classes) == 2:
        if positive is not None:
            positive = spelt_like([positive], classes)[0]
        elif like is not None and like.threshold is not None and like.positive in classes:
            positive = like.positive
        elif threshold is not None and obvious_positive(classes) is None:
            raise InputError(
                f"a threshold needs to know which of {listing(classes)} is positive; say so with --positive"
            )
    return {"threshold": None if threshold is None else float(threshold), "positive": positive}


def saved_rule(view: View, classes: Names | None) -> tuple[float | None, str | None]:
    """The threshold in force, and the positive class of a saved file, by whatever name it has now."""
    header, threshold = view.table.header, view.options.threshold
    if header is None or header.positive is None or (threshold is not None and header.threshold is None):
        return threshold, None
    own, positive = header.classes or ["0", "1"], header.positive
    if classes is not None and len(classes) == 2 and set(classes) != set(own) and positive in own:
        positive = classes[own.index(positive)]
    return header.threshold if threshold is None else threshold, positive
