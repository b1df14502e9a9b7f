"""Where a table keeps its scores. A layout is a `Schema` that holds only what names and shapes show."""

import re
from collections.abc import Iterable, Iterator
from os.path import commonprefix

from leery.errors import InputError, listing
from leery.readers import cells
from leery.readers.formats.table import NAMELESS
from leery.readers.keywords import families, names_rows, role_of
from leery.readers.schema import by_column, in_cells
from leery.readers.schema.by_column import lone, per_class
from leery.readers.schema.outputs import bare_decisions
from leery.readers.schema.record import Schema
from leery.readers.schema.view import View
from leery.readers.schema.winners import top_class


def layouts(view: View) -> Iterator[Iterable[Schema | None]]:
    """The candidates, rank by rank. A column that says what it is outranks one that merely has the shape of scores."""
    yield [_saved(view) or _chosen(view)]

    groups, named = by_column.groups(view), [name for name in view.free if role_of(name) == "scores"]
    yield [each for each in groups if each.outputs and each.scores[1:]]  # logit_cat and logit_dog
    yield [in_cells.held_in(view, name) for name in view.free if name in (*named, NAMELESS)]  # a list called logits
    yield [top_class(view)] if view.task == "classification" else []
    yield map(lone, named)  # a binary model's prob
    yield [in_cells.first_token(view)]
    yield in_cells.nested(view)  # response.body.scores

    lists = in_cells.unnamed(view)
    yield in_cells.evident(view, lists)
    likely = [each for each in groups if by_column.is_no_feature(view, each)]
    yield [each for each in likely if each.outputs and not by_column.named_as_classes(view)[1:]]  # fraud_probability
    yield [by_column.classes_as_header(view)]
    fractional = [each for each in lists if in_cells.has_fractions(view, each)]
    yield [each for each in fractional if in_cells.has_the_classes(view, each)]
    yield likely  # score_cat and score_dog, or a fraud_score between 0 and 1
    yield fractional or [each for each in lists if each.shape == "list"]
    yield [by_column.vouched_header(view)]

    hinted = (per_class(classes, says) for says, classes in families(view.free))
    yield [each for each in hinted if cells.is_numeric(view.table[each.scores[0]])]
    yield [by_column.only_numbers(view)]


def find_layout(view: View) -> Schema:
    """Of the first rank with any, the outputs that the user or the reference has, or else the richest."""
    wanted = view.options.outputs or (view.like.kind if view.like is not None else "logits")
    for rank in layouts(view):
        found = list(filter(None, rank))
        for outputs in (wanted, "logits", "logprobs", "probs", None):
            if (alike := [each for each in found if each.outputs == outputs])[1:]:
                names = listing(each.scores[-1] for each in alike)
                raise InputError(f"any of {names} could hold the scores; say which with --column scores=NAME")
            if alike:
                return alike[0]
    decisions = NAMELESS if view.names == [NAMELESS] else view.column("predicted")
    others = [name for name in view.names if name != decisions and not (role_of(name) or names_rows(name))]
    if decisions and not others and cells.is_plain(view.table[decisions]) and cells.first_given(view.table[decisions]):
        raise bare_decisions(decisions)
    raise InputError(
        f"no scores were found among the columns {listing([*view.names, *view.table.paths], most=20) or '(none)'}; "
        "call them logit_<class> or prob_<class>, or name them with --column scores=A,B,... (for a log of winners, "
        "--column confidence=A --column predicted=B). For a regressor, say --task regression"
    )


def _saved(view: View) -> Schema | None:
    """A file from `Predictions.save`."""
    if (header := view.table.header) is None or header.kind == "top":
        return None
    prefix = "logit_" if header.kind == "logits" else "prob_"
    names = tuple(name for name in view.names if name.startswith(prefix))
    classes = None if header.classes is None else tuple(name.removeprefix(prefix) for name in names)
    return Schema(shape="columns", scores=names, classes=classes) if names else None


def _chosen(view: View) -> Schema | None:
    """The columns that the user named."""
    if view.chosen("confidence"):
        if layout := top_class(view):
            return layout
        raise InputError("a confidence needs the class that it is in; name that column with --column predicted=NAME")
    if not (names := view.chosen("scores")):
        return None
    if len(names) == 1:
        return in_cells.held_in(view, names[0], bare=True) or lone(names[0])
    for says, classes in families(names):
        if len(classes) == len(names):
            return per_class(classes, says)
    shared = re.sub(r"[^\W_]*$", "", commonprefix(names))  # noqa: RUF071 ("out_" of out_cat and out_cow)
    return per_class({name: name.removeprefix(shared) for name in names}, None, titled=view.table.titled)
