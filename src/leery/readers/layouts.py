"""Where a table keeps its scores. Each layout is one function, and the first that recognises the table wins."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from os.path import commonprefix
from typing import Literal, TypeAlias

import numpy as np

from leery.errors import InputError, listing
from leery.predictions.checks import in_unit_range, sound_probs
from leery.predictions.classes import is_integer, name_of
from leery.readers import cells, rankings
from leery.readers.keywords import CLASS_LISTS, SUMMARIES, families, keyword, names_rows, outputs_named, role_of
from leery.readers.options import Outputs
from leery.readers.table import NAMELESS
from leery.readers.view import View
from leery.readers.winners import scores_positive_class
from leery.stats.arrays import Floats

Shape: TypeAlias = Literal["columns", "list", "ranking", "top"]
_RICHEST_FIRST = ("logits", "logprobs", "probs", None)
_ROWS_TO_SHOW_A_CLASS = 30


@dataclass(frozen=True)
class Layout:
    """How to take the scores out of a file's tables.

    Attributes:
        shape: `columns` of numbers, a `list` of numbers per row, a `ranking` that names its classes (in one
            column, or as a list of names and a list of scores), or the `top` class and its confidence.
        columns: where they are; names come before scores.
        classes: the class of each of `columns`, if the names say.
        says: what the names say that the scores are.
    """

    shape: Shape
    columns: tuple[str, ...]
    classes: tuple[str, ...] | None = None
    says: Outputs | None = None


def saved(view: View) -> Layout | None:
    """A file from `Predictions.save`."""
    header = view.table.header
    if header is None or header.kind == "top":
        return None
    prefix = "logit_" if header.kind == "logits" else "prob_"
    columns = tuple(name for name in view.names if name.startswith(prefix))
    classes = None if header.classes is None else tuple(name.removeprefix(prefix) for name in columns)
    return Layout("columns", columns, classes, "logits" if header.kind == "logits" else "probs") if columns else None


def chosen(view: View) -> Layout | None:
    """The columns that the user named."""
    if view.chosen("confidence"):
        if layout := top_class(view):
            return layout
        raise InputError("a confidence needs the class that it is in; name that column with --column predicted=NAME")
    columns = view.chosen("scores")
    if not columns:
        return None
    if len(columns) == 1:
        return _in_cells(view, columns[0]) or _lone(columns[0])
    for says, classes in families(columns):
        if len(classes) == len(columns):
            return _per_class(classes, says)
    shared = re.sub(r"[^\W_]*$", "", commonprefix(columns))  # noqa: RUF071 ("out_" of out_cat and out_cow)
    return _per_class({name: name.removeprefix(shared) for name in columns}, None, titled=view.table.titled)


def column_per_class(view: View) -> Layout | None:
    """logit_cat and logit_dog, or prob_, or NannyML's y_pred_proba_."""

    def is_class(name: str) -> bool:
        return name.casefold() not in SUMMARIES or name.casefold() in view.class_names

    groups = [(says, {c: name for c, name in group.items() if is_class(name)}) for says, group in families(view.free)]
    return _richest([_per_class(classes, says) for says, classes in groups if says and len(classes) > 1], view)


def named_list(view: View) -> Layout | None:
    """A list or a ranking in a column called logits, probs, scores or the like."""
    found = [_in_cells(view, name) for name in view.free if name == NAMELESS or role_of(name) == "scores"]
    return _richest([layout for layout in found if layout], view)


def top_class(view: View) -> Layout | None:
    """The predicted class and its confidence."""
    confidence, predicted = view.column("confidence"), view.column("predicted")
    if confidence and predicted:
        misnamed = not (view.chosen("confidence") or view.table.header) and scores_positive_class(
            view, predicted, confidence
        )
        return Layout("columns", (confidence,), says="probs") if misnamed else Layout("top", (predicted, confidence))
    score = confidence or next(iter(_score_columns(view)), None)
    if predicted is None and "label" in map(keyword, view.free):  # a pipeline calls its winner "label"
        predicted = next(name for name in view.free if keyword(name) == "label")
        piped = score is not None and keyword(score) in ("score", "confidence") and not _numbered(view, predicted)
        if not (piped or view.column("label", besides=(predicted,)) not in (None, predicted)):
            return None
    if not (score and predicted) or outputs_named(score) not in ("probs", None):
        return None
    return None if scores_positive_class(view, predicted, score) else Layout("top", (predicted, score))


def one_score(view: View) -> Layout | None:
    """A binary model's score for its positive class."""
    named = [layout for name in _score_columns(view) if (layout := _lone(name))]
    return _richest(named, view)


def any_list(view: View) -> Layout | None:
    """The one column of lists or rankings, under any name."""
    names = [name for name in view.free if role_of(name) != "label" and keyword(name) not in CLASS_LISTS]
    return _only([layout for name in names if (layout := _in_cells(view, name))])


def classes_as_header(view: View) -> Layout | None:
    """Columns named after the classes or just numbered, as pandas saves predict_proba; or with no header at all."""
    known = view.options.classes if view.options.classes is not None or view.like is None else view.like.classes
    wanted = {name_of(name).casefold() for name in (() if known is None else known)}
    named = [name for name in view.free if name_of(name).casefold() in wanted]
    if view.table.titled and len(named) == len(wanted) > 1 and not all(map(is_integer, wanted)):
        return _per_class({name: name for name in named}, None)

    label = view.column("label")
    numeric = [n for n in view.free if n != label and not names_rows(n) and cells.is_numeric(view.table[n])]
    numbered = [name for name in numeric if is_integer(name_of(name))]
    plain = [name for name in numeric if role_of(name) not in ("time", "level", "predicted")]
    fractional = [name for name in plain if cells.has_fractions(view.table[name])]
    any_fractional = [name for name in view.free if cells.has_fractions(view.table[name])]  # a class may be called id
    if view.table.titled and len(numbered) > 1:
        return _per_class({name: name for name in numbered}, None)
    for columns in (plain, numeric, fractional, any_fractional) if view.table.titled else (numeric,):
        if len(columns) > 1 and _share_of_probs(view, columns) > 0.5:
            return _per_class({name: name for name in columns}, "probs", titled=view.table.titled)
    if not view.table.titled and fractional and fractional != numeric:
        whole = [name for name in numeric if name not in fractional]
        raise InputError(
            f"it has no header, and column {listing(whole)} holds whole numbers, unlike scores; add a header, "
            f"or say what it is, as in --column label={whole[0]}"
        )
    scores = _vouched_for(view, plain, any_fractional) if view.table.titled else plain
    return (
        _per_class({name: name for name in scores}, None, titled=view.table.titled) if scores and scores[1:] else None
    )


def loosely_named(view: View) -> Layout | None:
    """score_cat and score_dog; one column such as fraud_probability; or the only column of numbers."""
    found = [_per_class(classes, says) for says, classes in families(view.free)]
    found = [layout for layout in found if cells.is_numeric(view.table[layout.columns[0]])]
    if found:
        return _richest(found, view)
    others = [name for name in view.free if not names_rows(name) and role_of(name) in (None, "predicted")]
    numeric = [name for name in others if cells.is_numeric(view.table[name])]
    alone = len(view.names) == 1 or (len(numeric) == 1 and cells.has_fractions(view.table[numeric[0]]))
    if alone and numeric and not view.column("confidence"):
        return _lone(numeric[0])
    return None


LAYOUTS: tuple[Callable[[View], Layout | None], ...] = (
    saved,
    chosen,
    column_per_class,
    named_list,
    top_class,
    one_score,
    any_list,
    classes_as_header,
    loosely_named,
)


def find_layout(view: View) -> Layout:
    for recognise in LAYOUTS:
        if layout := recognise(view):
            return layout
    raise InputError(
        f"no scores were found among the columns {listing(view.names, most=12)}; call them logit_<class> or "
        "prob_<class>, or name them with --column scores=A,B,... (for a log of winners, --column confidence=A "
        "--column predicted=B)"
    )


def _per_class(classes: dict[str, str], says: Outputs | None, *, titled: bool = True) -> Layout:
    """Numbered classes go in order, so that logit_10 comes after logit_2 whatever wrote the file."""
    names = {column: name_of(name) for column, name in classes.items()}
    if titled and all(map(is_integer, names.values())):
        names = dict(sorted(names.items(), key=lambda item: int(item[1])))
    return Layout("columns", tuple(names), tuple(names.values()) if titled else None, says)


def _lone(name: str) -> Layout:
    for says, classes in families([name]):
        return _per_class(classes, says)
    return Layout("columns", (name,), says=outputs_named(name))


def _in_cells(view: View, name: str) -> Layout | None:
    column = view.table[name]
    if cells.holds_lists(column):
        listed = next((other for other in view.names if keyword(other) in ("label", "labels")), None)
        first = cells.first_values(view.table[listed], 1) if listed else []
        paired = first and isinstance(first[0], list) and len(first[0]) > 1 and isinstance(first[0][0], str)
        if listed and paired:  # a zero-shot pipeline sorts its labels along with its scores
            return Layout("ranking", (listed, name), says=outputs_named(name))
        return Layout("list", (name,), says=outputs_named(name))
    for cell in cells.first_values(column):
        if rankings.ranking(cell):
            return Layout("ranking", (name,), says=rankings.outputs_listed(cell) or outputs_named(name))
    return None


def _richest(found: list[Layout], view: View) -> Layout | None:
    """Of logits and probabilities side by side, those that the user or the reference has, or else the logits."""
    wanted = view.options.outputs or (None if view.like is None else view.like.kind)
    for says in (*([wanted] if wanted else []), *_RICHEST_FIRST):
        if alike := [layout for layout in found if layout.says == says]:
            return _only(alike)
    return None


def _only(found: list[Layout]) -> Layout | None:
    if len(found) > 1:
        names = listing(layout.columns[-1] for layout in found)
        raise InputError(f"any of {names} could hold the scores; say which with --column scores=NAME")
    return found[0] if found else None


def _score_columns(view: View) -> list[str]:
    return [name for name in view.free if role_of(name) == "scores"]


def _numbered(view: View, name: str) -> bool:
    used = cells.names(view.table[name][: cells.SAMPLE_ROWS]).used()
    return all(is_integer(name) or name.casefold() in ("", "true", "false") for name in used)


def _sample(view: View, columns: list[str]) -> Floats:
    return np.ascontiguousarray(cells.side_by_side([view.table[name][: cells.SAMPLE_ROWS] for name in columns]))


def _share_of_probs(view: View, columns: list[str]) -> float:
    return float(sound_probs(_sample(view, columns)).mean())


def _vouched_for(view: View, plain: list[str], fractional: list[str]) -> list[str] | None:
    """Named columns that do not sum to 1 could be any table's features, so something else must vouch for them."""
    if families(plain) or not set(plain) <= set(fractional):
        return None
    named = [name for name in fractional if name_of(name).casefold() in view.class_names]
    columns = [name for name in fractional if name in plain or name in named]
    others = [name for name in columns if name not in named]
    if named and others and view.table.rows >= _ROWS_TO_SHOW_A_CLASS * len(columns):
        raise InputError(
            f"{listing(named)} are classes, but no label shows whether {listing(others)} is one; name the "
            "classes' columns with --column scores=A,B,..."
        )
    vouched = len(columns) > 1 and (view.options.outputs or named or in_unit_range(_sample(view, columns)).all())
    return columns if vouched else None
