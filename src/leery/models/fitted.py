"""What a fitted estimator records of the frame that it was fitted on. Each library keeps that in its own way."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Any

from leery.models.frames import ANY_TEXT, Categorical, Layout

Columns = dict[str, Categorical]


def frame_layout(estimator: Any) -> Layout:
    columns = _names(estimator) or _names(_outermost(estimator))
    if not columns:
        return Layout()
    categorical: Columns = {}
    polars = False
    for part, names in _parts(estimator, columns):
        found = _of_encoder(part, names) or _of_lightgbm(part, names) or _of_xgboost(part, names) or _of_catboost(part)
        categorical = found | categorical  # the first step to see a column sees it as it was given
        # Missing text is None in Polars, and NaN in pandas.
        polars |= getattr(part, "missing_values", "") is None
        polars |= any(category is None for kind in found.values() for category in kind.known)
    return Layout(columns, categorical, polars)


def _names(estimator: Any) -> list[str]:
    names = getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names_", None))
    names = [] if names is None else list(names)
    made_up = all(name in (str(i), f"Column_{i}") for i, name in enumerate(names))  # for the columns of an array
    return [] if made_up else names


def _outermost(estimator: Any) -> Any:
    """What is given the inputs, inside any pipelines and searches."""
    if hasattr(estimator, "steps"):
        return _outermost(estimator.steps[0][1])
    return _outermost(estimator.best_estimator_) if hasattr(estimator, "best_estimator_") else estimator


def _parts(estimator: Any, given: Sequence[str]) -> Iterator[tuple[Any, Sequence[str]]]:
    """The estimator and all those inside it, each with the columns that it gets, where those are known."""
    names = _names(estimator) or given
    yield estimator, names
    if hasattr(estimator, "steps"):
        for _, step in estimator.steps:
            yield from _parts(step, names)
            names = () if hasattr(step, "transformers_") else names  # it rearranges them
    else:
        for inner in _estimators_in(list(getattr(estimator, "__dict__", {}).values())):
            yield from _parts(inner, ())


def _estimators_in(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from _estimators_in(value)
        elif hasattr(value, "fit") or hasattr(value, "predict_proba"):
            yield value


def _of_encoder(part: Any, names: Sequence[str]) -> Columns:
    categories = getattr(part, "categories_", ())
    if len(categories) != len(names):
        return {}
    return {name: Categorical(list(known)) for name, known in zip(names, categories, strict=True)}


def _of_lightgbm(part: Any, names: Sequence[str]) -> Columns:
    booster: Any = getattr(part, "booster_", None)
    categories = getattr(booster, "pandas_categorical", None) or []
    if not (names and categories):
        return {}
    positions = booster.params.get("categorical_column", booster.params.get("categorical_feature", []))
    if len(positions) == len(categories):
        return {names[i]: Categorical(known, typed=True) for i, known in zip(positions, categories, strict=True)}
    # It does not record which columns were ordered categories, but it recodes any column that has the type.
    columns = [names[i] for i in positions] if len(positions) < len(categories) else []
    return dict.fromkeys([*columns, ANY_TEXT], Categorical([each for known in categories for each in known], True))


def _of_xgboost(part: Any, names: Sequence[str]) -> Columns:
    if not (hasattr(part, "get_booster") and part.__sklearn_is_fitted__()):
        return {}
    booster = part.get_booster()
    columns = [name for name, kind in zip(names, booster.feature_types or (), strict=False) if kind == "c"]
    stored = {}
    if columns and hasattr(booster, "get_categories") and find_spec("pyarrow"):
        stored = dict(booster.get_categories(export_to_arrow=True).to_arrow())
    return {name: Categorical(stored[name].to_pylist() if stored.get(name) else (), typed=True) for name in columns}


def _of_catboost(part: Any) -> Columns:
    """It keeps hashes of its categories, so all that is known is that they are text or whole numbers."""
    if not (hasattr(part, "get_cat_feature_indices") and _names(part)):
        return {}
    return {part.feature_names_[i]: Categorical() for i in part.get_cat_feature_indices()}
