"""Which class each score belongs to, and which of two is the positive one: a function for each shape of layout."""

from dataclasses import replace

import numpy as np

from leery.errors import InputError, listing, warn
from leery.labels import Labels
from leery.labels.classes import (
    NEGATIVE_POSITIVE,
    Names,
    checked_names,
    is_integer,
    name_of,
    obvious_positive,
    positions_as_names,
    sort_names,
)
from leery.labels.names import is_blank, is_no_answer
from leery.predictions import Kind
from leery.predictions.checks import sound_probs
from leery.predictions.combining import in_order_of
from leery.predictions.spec import checked_rule, checked_thresholds
from leery.readers import cells
from leery.readers.rankings import Listed, natural_order, spelt_like
from leery.readers.schema.outputs import outputs_of, outputs_of_listed
from leery.readers.schema.record import Schema
from leery.readers.schema.tasks import tags_named
from leery.readers.schema.view import View
from leery.stats.arrays import Floats


def with_classes(schema: Schema, view: View) -> Schema:
    """A layout, with all that is about its scores: what they are, their classes, and the rule that decides."""
    if view.task == "multilabel":
        return _of_tags(schema, view)
    if schema.shape in ("top", "ranking"):
        return _of_winners(schema, view) if schema.shape == "top" else _of_ranking(schema, view)
    header, columns, every = view.table.header, [view.table[name] for name in schema.scores], view.every_class
    width = len(every) if every[2:] else None
    scores = cells.lists(columns[0], width)[0] if schema.shape == "list" else cells.side_by_side(columns)
    said = ("logits" if header.kind == "logits" else "probs") if header else outputs_of(schema, view, scores)
    schema = replace(schema, outputs=said, kind="logits" if said == "logits" else "probs", width=scores.shape[1])
    if schema.width == 1 and header is None:
        return _of_lone_score(schema, view)

    own = schema.classes or _shown_by_winners(view, scores)
    schema = _in_order(schema, view, _column_classes(own, scores.shape[1], view))
    if header is not None:
        kept = (header.naming == "unordered" and view.options.classes is None) or (header.lone and not schema.classes)
        decided = header.decided and view.options.threshold in (None, header.threshold)
        schema = replace(schema, kind=header.kind, naming=header.naming if kept else schema.naming, decided=decided)
    elif schema.kind == "probs" and view.like is not None and view.like.kind == "top_k":
        schema = replace(schema, kind="top_k")
    return _with_rule(schema, view)


def _shown_by_winners(view: View, scores: Floats) -> Names | None:
    """vLLM names only each row's winner, which names every class once each has won."""
    if view.like is not None or view.options.classes is not None or not {"num_classes", "predicted"} <= {*view.names}:
        return None
    winners, best = cells.names(view.table["predicted"]).to_list(), np.nan_to_num(scores).argmax(axis=1).tolist()
    found = tuple(name for _, name in sorted({*zip(best, winners, strict=True)}) if name)
    return found if len({*found}) == len(found) == len({*best}) == scores.shape[1] else None


def _column_classes(own: Names | None, width: int, view: View) -> Names | None:
    """The classes of several columns, in column order. None if nothing names them.

    Names in the file bind by name. Columns numbered 0, 1, 2 take the names given, or the reference's, in order.
    """
    like, header = view.like, view.table.header
    if own is None and view.table.classes is not None:
        own = checked_names(view.table.classes, width)
    named = own if own and own != positions_as_names(width) else ()
    if view.options.classes is not None:
        given = checked_names(view.options.classes, width)
        if (spelt := spelt_like(named, given)) and {*spelt} != {*given} and {*spelt} & {*given}:
            raise InputError(
                f"its columns are named {listing(spelt)}, which only partly agree with the classes given "
                f"({listing(given)}); give the same names, or leave the classes out"
            )
        return spelt if {*spelt} == {*given} else given
    if like is not None and own and (named or {*own} == {*like.classes}):
        return spelt_like(own, like.classes)
    if like is not None and len(view.every_class) == width:
        return in_order_of(like.spec, lone=header is not None and header.lone)
    return own


def _in_order(schema: Schema, view: View, classes: Names | None) -> Schema:
    """With the columns' classes in the order that integer labels count in: the one given, or else the reference's."""
    if classes is None:
        return replace(schema, classes=None, naming="counted")
    like, order = view.like, view.given_classes
    shuffled = like is not None and classes != like.classes and {*classes} == {*like.classes}
    if like is not None and shuffled and not (order or view.table.header or any(map(is_integer, classes))):
        labels = view.labels(schema.label)
        if labels is not None and any(name.strip("[]").split(",")[0].isdecimal() for name in labels.used()):
            warn(
                "the columns are in another order than the reference's, and integer labels are taken to count in the "
                "reference's; if they do not, give a --label-map"
            )
            order = in_order_of(like.spec)
        elif like.spec.naming != "unordered":
            order = like.classes
    if order is None or order == classes or {*order} != {*classes}:
        return replace(schema, classes=classes)
    place = {name: position for position, name in enumerate(classes)}
    return replace(schema, classes=order, order=tuple(place[name] for name in order))


def _of_lone_score(schema: Schema, view: View) -> Schema:
    """The class that it scores goes last: the one in its name, or that the user names, or that is plainly positive."""
    like, own = view.like, schema.classes[0] if schema.classes else ""
    wanted, ruled = name_of(view.options.positive), like is not None and like.threshold is not None
    if view.given_classes is not None:
        pair = checked_names(view.given_classes, 2)
        usual = obvious_positive(pair) or pair[1]
    elif like is not None and like.positive is None:
        raise InputError(
            f"it has one score per row, as a binary model gives, but the reference has {len(like.classes)} "
            "classes; give outputs of the same model"
        )
    else:
        pair = _pair_among(schema, view, wanted or own) if like is None else like.classes
        usual = (like.positive if like is not None and ruled else obvious_positive(pair)) or ""
    if own not in pair and usual and own.casefold() in dict(NEGATIVE_POSITIVE):
        own = pair[1 - pair.index(usual)]
    if not (scored := next((name for name in spelt_like((own, wanted, usual), pair) if name in pair), None)):
        raise InputError(
            f"it does not say which of {listing(pair)} its one score is for; name that class with --positive"
        )
    pair = (pair[1 - pair.index(scored)], scored)
    ordered = view.given_classes or pair == sort_names(pair)
    schema = replace(schema, classes=pair, naming="named" if ordered else "unordered")
    return _with_rule(schema, view, None if ruled or obvious_positive(pair) else scored)


def _pair_among(schema: Schema, view: View, scored: str) -> Names:
    """A binary model's classes, as its labels or else its decisions show them."""
    if (labels := view.labels(schema.label)) is None:
        labels = cells.names(view.table[schema.predicted], "predicted") if schema.predicted else Labels.missing(0)
    if (seen := {*cells.without_missing(labels, ()).used()} - {"", "-100"}) == {"-1", "1"}:
        raise InputError(
            "its labels are -1 and 1, and -1 may be a class or mean unlabelled; say which with --classes=-1,1 "
            "or --classes=0,1"
        )
    digits, seen = ("0", "1"), {name for name in seen if not is_blank(name)}
    answers = {name for name in seen if not is_no_answer(name)}
    seen = answers if len(answers) > 1 or answers <= {*digits} else seen
    if {*spelt_like(tuple(seen), digits)} <= {*digits}:
        return digits
    spellings = {name.casefold(): name for name in sorted(seen)}.values()
    if len(pair := sort_names([*seen, scored] if scored and len(seen) == 1 else spellings)) == 2:
        return pair
    raise InputError(
        f"it has one score per row, as a binary model gives, but its labels are {listing(sort_names(seen))}; name "
        "the two classes with --classes NEGATIVE,POSITIVE or, if the score is the winner's, --column predicted=NAME. "
        "For a regressor, say --task regression"
    )


def _of_ranking(schema: Schema, view: View) -> Schema:
    """Lists of every class are probabilities. Shorter ones keep the mass that they lack."""
    like, given, listed = view.like, view.given_classes, Listed([view.table[name] for name in schema.scores])
    said = view.options.outputs or schema.outputs or outputs_of_listed(listed.scores)
    partial = like is not None and like.kind == "top_k"
    if listed.lengths.max() == 1 and not partial:
        return _of_winners(replace(schema, outputs=said), view)
    known = given or (() if like is None else like.classes)
    scores, own = listed.spelt_like(known, said), listed.model_order() if schema.scores[1:] else None
    classes = known if view.every_class else (not known and own) or listed.after(known)
    kind: Kind = "logits" if said == "logits" else "top_k"
    if kind == "top_k" and not partial and classes[1:] and (full := listed.lengths == len(classes)).any():
        matrix = listed.spread(scores, classes, absent=0.0)
        usable = ~np.isnan(matrix).any(axis=1)
        kind = "probs" if full[usable].all() and 2 * sound_probs(matrix).sum() > usable.sum() else kind
    ordered = given or classes in (own, natural_order(classes), positions_as_names(len(classes)))
    schema = replace(schema, outputs=said, kind=kind, classes=classes, naming="named" if ordered else "unordered")
    closed = view.every_class or kind != "top_k"
    return _with_rule(replace(schema, more_classes="none" if closed else "listed" if given else "labelled"), view)


def _of_tags(schema: Schema, view: View) -> Schema:
    """They are probabilities unless they are said to be something else. A tag that a ranking leaves out has none."""
    header, columns = view.table.header, [view.table[name] for name in schema.scores]
    schema = replace(schema, kind="tags", outputs=view.options.outputs or schema.outputs or "probs")
    if schema.shape == "top":
        raise InputError("a multi-label model needs a probability for each tag; name them with --column scores=A,B,...")
    if schema.shape == "ranking":
        schema = replace(schema, classes=view.given_classes or view.every_class or Listed(columns).classes)
    else:
        width = len(columns) if schema.shape == "columns" else len(view.every_class) or cells.usual_length(columns[0])
        schema = _in_order(replace(schema, width=width), view, _column_classes(tags_named(schema.classes), width, view))
    threshold = header.thresholds if header and view.options.threshold is None else view.options.threshold
    thresholds = checked_thresholds(schema.classes or positions_as_names(schema.width or 0), threshold)
    return replace(
        schema, thresholds=thresholds, decided=bool(header and header.decided and view.options.threshold is None)
    )


def _of_winners(schema: Schema, view: View) -> Schema:
    like, header, options = view.like, view.table.header, view.options
    if options.threshold is not None and like is None:
        raise InputError("a threshold needs the positive class's score, and this is a log of winners; leave it out")
    classes = view.given_classes or tuple((header and header.classes) or ()) or view.every_class or None
    return replace(
        schema,
        outputs=schema.outputs or "probs",
        classes=classes or (None if like is None else like.classes),
        more_classes="none" if classes else "labelled",
        naming="unordered" if header and not header.ordered and options.classes is None else "named",
        positive=(name_of(options.positive) or _saved_positive(view, classes)) if like is None else None,
    )


def _with_rule(schema: Schema, view: View, usual: str | None = None) -> Schema:
    """With the threshold and the class that it applies to, which the order of the columns never decides.

    `usual` is the class that the layout makes positive, should the user not name one.
    """
    like, header, classes, threshold = view.like, view.table.header, schema.classes, view.options.threshold
    threshold = header.threshold if header and threshold is None else threshold
    positive = name_of(view.options.positive) or _saved_positive(view, classes) or usual
    if classes is not None and len(classes) == 2:
        if positive is not None:
            (positive,) = spelt_like((positive,), classes)
        elif like is not None and like.threshold is not None and like.positive in classes:
            positive = like.positive
        elif threshold is not None and obvious_positive(classes) is None:
            raise InputError(
                f"a threshold needs to know which of {listing(classes)} is positive; say so with --positive"
            )
    return replace(schema, threshold=checked_rule(("0", "1"), threshold, None)[0], positive=positive)


def _saved_positive(view: View, classes: Names | None) -> str | None:
    """A saved file's, by whatever name it has now. One that only the order chose does not hold for a new threshold."""
    if (header := view.table.header) is None or (view.options.threshold is not None and header.threshold is None):
        return None
    own = header.classes or ["0", "1"]
    renamed = classes is not None and len(classes) == 2 and {*classes} != {*own} and header.positive in own
    return classes[own.index(header.positive)] if classes and header.positive and renamed else header.positive
