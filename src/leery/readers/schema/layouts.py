"""The layouts that leery knows, in order. Each is one function, and the first that recognises a table wins.

A column that says what it is comes before one that merely has the shape of scores.
"""

import re
from collections.abc import Callable
from os.path import commonprefix

from leery.errors import InputError, listing
from leery.readers import cells
from leery.readers.formats.table import NAMELESS
from leery.readers.keywords import families, names_rows, role_of
from leery.readers.schema import by_column, in_cells, winners
from leery.readers.schema.layout import Layout, lone, per_class
from leery.readers.schema.outputs import bare_decisions
from leery.readers.schema.view import View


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
        if layout := winners.top_class(view):
            return layout
        raise InputError("a confidence needs the class that it is in; name that column with --column predicted=NAME")
    columns = view.chosen("scores")
    if not columns:
        return None
    if len(columns) == 1:
        return in_cells.in_cells(view, columns[0], bare=True) or lone(columns[0])
    for says, classes in families(columns):
        if len(classes) == len(columns):
            return per_class(classes, says)
    shared = re.sub(r"[^\W_]*$", "", commonprefix(columns))  # noqa: RUF071 ("out_" of out_cat and out_cow)
    return per_class({name: name.removeprefix(shared) for name in columns}, None, titled=view.table.titled)


LAYOUTS: tuple[Callable[[View], Layout | None], ...] = (
    saved,
    chosen,
    by_column.column_per_class,
    in_cells.named_list,
    winners.top_class,
    by_column.one_score,
    in_cells.first_token,
    in_cells.nested,
    in_cells.evident_list,
    by_column.named_probability,
    by_column.classes_as_header,
    in_cells.list_of_classes,
    by_column.named_scores,
    in_cells.any_list,
    by_column.vouched_header,
    by_column.only_numbers,
)


def find_layout(view: View) -> Layout:
    for recognise in LAYOUTS:
        if layout := recognise(view):
            return layout
    decisions = NAMELESS if view.names == [NAMELESS] else view.column("predicted")
    others = [name for name in view.names if name != decisions and not (role_of(name) or names_rows(name))]
    if decisions and not others and cells.is_plain(view.table[decisions]) and cells.first_given(view.table[decisions]):
        raise bare_decisions(decisions)
    raise InputError(
        f"no scores were found among the columns {listing([*view.names, *view.table.paths], most=20) or '(none)'}; "
        "call them logit_<class> or prob_<class>, or name them with --column scores=A,B,... (for a log of winners, "
        "--column confidence=A --column predicted=B)"
    )
