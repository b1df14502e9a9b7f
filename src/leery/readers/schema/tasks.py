"""Where a regressor's and a multi-label model's tables keep things, and which task a table looks like."""

import re
from dataclasses import replace

import numpy as np

from leery.errors import InputError, listing
from leery.labels import tags
from leery.labels.classes import Names
from leery.options import TaskKind
from leery.predictions.checks import in_unit_range, sound_probs
from leery.predictions.task import NOUNS
from leery.readers import answers, cells
from leery.readers.formats.table import NAMELESS
from leery.readers.keywords import NAMES, keyword, last_key, names_rows, outputs_named, role_of
from leery.readers.schema import by_column
from leery.readers.schema.record import Schema
from leery.readers.schema.view import View
from leery.stats.arrays import Floats

_OF_THE_MODEL = r"(y?(pred(icted|ictions?)?|hat)|forecast|estimate)"
_PREDICTED = (
    re.compile(r"forecast|estimate|outputs?|(predicted|prediction)value", re.I),
    re.compile(rf"{_OF_THE_MODEL}[_ .].+|.+[_ .]{_OF_THE_MODEL}", re.I),  # predicted_price
)
_MODELS_AFFIX = re.compile(rf"^{_OF_THE_MODEL}[_ .]|[_ .]{_OF_THE_MODEL}$", re.I)
_BOUND = rf"({_OF_THE_MODEL}|y|ci|pi|interval)?(%s)(bound)?(\d\d)?"
_BOUNDS = {"low": re.compile(_BOUND % "lo|low|lower|lwr"), "high": re.compile(_BOUND % "hi|high|upper|upr")}
_TRUE = "(true|actual|observed)"
_MANY_VALUES = 10  # among labels beside one score a row, which a binary model's cannot have
_LARGEST_LOGIT = 50
_FEWEST_SUMMED = 10  # rows; among fewer, the last may be the sum of the others by chance


class OtherTask(InputError):
    task: TaskKind


def refuse_other_task(view: View) -> None:
    """Name the `--task` for a first file that is plainly another kind of model's, unless the user names its outputs."""
    options = view.options
    named = view.chosen("scores") or (view.chosen("predicted") if view.task == "regression" else options.outputs)
    if view.like is not None or view.table.header or named or not (found := _looks_like(view)):
        return
    task, why = found
    if task != view.task:
        remedy = "leave --task out" if task == "classification" else f"say --task {task} (task={task!r})"
        role = "predicted" if view.task == "regression" else "scores"
        error = OtherTask(
            f"it looks like the log of {NOUNS[task]}, since {why}; {remedy}. If it is {NOUNS[view.task]}'s, name all "
            f"of its outputs with --column {role}=NAME"
        )
        error.task = task
        raise error


def regression_layout(view: View) -> Schema:
    """The prediction, and after it the bounds of its interval, if it has one."""
    if (predicted := _prediction(view)) is None:
        others = [name for name in view.free if role_of(name) not in ("label", "time") and not names_rows(name)]
        if len(others) != 1 or (view.names != others if view.like is not None else not _is_numeric(view, others[0])):
            raise InputError(
                f"no predictions were found among the columns {listing([*view.names, *view.table.paths], most=20)}; "
                "call a regressor's prediction, or name them with --column predicted=NAME"
            )
        (predicted,) = others
    values = answers.quantities(view.table, predicted)
    if (
        not view.table.typed
        and len(values) > _FEWEST_SUMMED
        and np.isclose(values[:-1].sum(), values[-1] or 1, 1e-6, 0)
    ):
        raise InputError(f"{view.table.place(len(values) - 1)} has the total of {predicted!r}; delete that row")
    return Schema(shape="columns", kind="values", scores=(predicted, *_interval(view, predicted)))


def with_named_label(schema: Schema, view: View) -> Schema:
    """With labels that are named after what is predicted, as actual_price or price is beside predicted_price."""
    if schema.labels or view.chosen("label") is not None:
        return schema
    outputs = last_key(schema.scores[0])
    own = re.escape(keyword(_MODELS_AFFIX.sub("", outputs))) if _MODELS_AFFIX.search(outputs) else "y"
    what = "tags" if schema.kind == "tags" else f"({own}|y|values?|)"
    for pattern in (f"{_TRUE}{what}|{what}{_TRUE}", *([own] if schema.kind == "values" else [])):
        for name in _besides(view, schema):
            if re.fullmatch(pattern, keyword(name)):
                return replace(schema, label=name)
    return schema


def tags_named(classes: Names | None) -> Names | None:
    """Without what says that columns such as pred_oil and pred_gold are the model's."""
    if classes and all(map(_MODELS_AFFIX.search, classes)):
        return tuple(_MODELS_AFFIX.sub("", name) for name in classes)
    return classes


def with_marks(schema: Schema, view: View) -> Schema:
    """With the columns of 0 and 1 that hold a multi-label model's labels, if no one column does."""
    if (chosen := view.chosen("label")) is not None:
        return replace(schema, label=None, marks=tuple(chosen)) if chosen[1:] else schema
    known = {tag.casefold() for tag in schema.classes or ()}
    if schema.label and schema.label.casefold() not in known:  # a tag may be called gold
        return schema
    free = _besides(view, schema)
    for names in ([name for name in free if tags.AFFIX.search(name)], [n for n in free if not tags.AFFIX.search(n)]):
        if (marks := [name for name in names if tags.AFFIX.sub("", name).casefold() in known])[1:]:
            return (
                replace(schema, label=None, marks=tuple(marks)) if answers.holds_marks(view.table[marks[0]]) else schema
            )
    return schema


def _besides(view: View, schema: Schema) -> list[str]:
    scores = {*schema.scores}
    return [name for name in view.free if name not in scores]


def _looks_like(view: View) -> tuple[TaskKind, str] | None:
    groups = [each for each in by_column.groups(view) if each.outputs]
    named = [name for name in view.free if outputs_named(name) or role_of(name) == "confidence"]
    scored = bool(named) or any(each.scores[1:] for each in groups)
    predicted = None if scored and view.task != "regression" else _prediction(view)
    if predicted and (why := _why_quantities(view, predicted)):
        return "regression", why

    lists = [name for name in named if cells.holds_lists(view.table[name])]
    samples = [by_column.sample_of(view, each.scores) for each in groups if each.outputs == "probs" and each.scores[1:]]
    samples += [cells.lists(view.table[name].head(cells.SAMPLE_ROWS), None)[0] for name in lists]
    for sample in samples:
        sample = np.ascontiguousarray(sample[~np.isnan(sample).any(axis=1)])
        if len(sample) >= cells.FIRST_ROWS and sample.shape[1] > 1 and in_unit_range(sample).all():
            if (share := sound_probs(sample).mean()) < 0.5:
                return "multilabel", "most rows' probabilities do not sum to 1 (and if a class's are missing, add them)"
            if share == 1:
                return "classification", "every row's probabilities sum to 1"
    return (
        ("classification", f"it has one score a row, in {named[0]!r}") if named and not lists and not groups else None
    )


def _why_quantities(view: View, predicted: str) -> str | None:
    """What shows that a column of predictions holds no binary model's scores, and no classes."""
    values = _first_numbers(view, predicted)
    if not (values % 1).any():
        return None
    labels = next((name for name in view.chosen("label") or view.named("label") if _is_numeric(view, name)), None)
    if labels is not None:
        truth = np.unique(_first_numbers(view, labels))
        many = len(truth) > _MANY_VALUES or (len(truth) > 2 and (truth % 1).any())
        return f"{predicted!r} and {labels!r} both hold quantities" if many else None
    if np.abs(values).max() > _LARGEST_LOGIT or (values.min() >= 0 and np.median(values) > 1):
        return f"{predicted!r} runs from {values.min():.4g} to {values.max():.4g}"
    return None


def _prediction(view: View) -> str | None:
    if chosen := view.chosen("predicted") or view.chosen("scores"):
        if chosen[1:] and view.task == "regression":
            raise InputError(
                f"a regressor has one column of predictions, not {listing(chosen)}; give each target a run"
            )
        return chosen[0]
    keys = {name: last_key(name) for name in (*view.free, *view.table.paths)}
    keys = {
        name: key for name, key in keys.items() if not any(each.fullmatch(keyword(key)) for each in _BOUNDS.values())
    }
    ranks = [[name for name, key in keys.items() if keyword(key) == word] for word in (*NAMES["predicted"], NAMELESS)]
    ranks += [[name for name, key in keys.items() if pattern.fullmatch(key)] for pattern in _PREDICTED]
    if view.task == "regression":  # these do not suggest one
        ranks.append([name for name, key in keys.items() if keyword(key) in ("score", "fitted")])
    for rank in ranks:
        if (found := [name for name in rank if _is_numeric(view, name)])[1:] and view.task == "regression":
            raise InputError(
                f"any of {listing(found)} could be the predictions; say which with --column predicted=NAME"
            )
        if found:
            return found[0]
    return None


def _interval(view: View, predicted: str) -> tuple[str, ...]:
    """Columns that are only called low and high may be a day's prices, so they must lie around the predictions."""
    chosen, around = [view.chosen(role) for role in _BOUNDS], keyword(last_key(predicted))
    words = {name: keyword(last_key(name)).removeprefix(around) for name in (*view.free, *view.table.paths)}
    bounds = tuple(
        name
        for own, pattern in zip(chosen, _BOUNDS.values(), strict=True)
        for name in (own if own is not None else [name for name, word in words.items() if pattern.fullmatch(word)])[:1]
    )
    if any(chosen) and len(bounds) < 2:
        raise InputError("an interval needs two columns; name them with --column low=NAME --column high=NAME")
    if len(bounds) < 2 or any(chosen) or keyword(bounds[0]) != "low":
        return bounds if bounds[1:] else ()
    if view.like is not None:
        return bounds if view.like.task.interval else ()
    top = view.table.part(0, cells.SAMPLE_ROWS)
    values, low, high = (answers.quantities(top, name) for name in (predicted, *bounds))
    return bounds if ((low <= values) & (values <= high)).mean() > 0.9 else ()


def _is_numeric(view: View, name: str) -> bool:
    column = view.table[name].head(cells.FIRST_ROWS)
    return 2 * len(_first_numbers(view, name, len(column))) > column.count() or column.dtype.is_numeric()


def _first_numbers(view: View, name: str, rows: int = cells.SAMPLE_ROWS) -> Floats:
    top = replace(view.table, columns={name: view.table[name].head(rows)}, typed=False, doubtful_mark="")
    values = answers.quantities(top, name)
    return values[np.isfinite(values)]
