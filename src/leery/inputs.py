"""The door of every verb: each of its sets may be a path, a data frame or `Predictions`."""

import io
import logging
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from leery import readers
from leery.errors import InputError, LeeryWarning, located
from leery.labels.classes import name_of
from leery.locations import Location
from leery.options import LABEL_FILES, NOT_FOR_THE_REFERENCE, Options, Reading
from leery.predictions import Predictions, Sweep
from leery.predictions.spec import checked_thresholds
from leery.readers.formats.stream import LIVE
from leery.readers.schema import View
from leery.readers.sources import lies_on_disk, tables

Features: TypeAlias = bool | Sequence[str]


@dataclass(frozen=True)
class Rereadable:
    """A log that is read anew whenever it is walked.

    `skim()` gives the same rows quietly, and at less cost: without features, and without labels that lie apart.
    `skim(labels=True)` joins those too, unless they can be read only once. `features` are those that it reads.
    """

    read: Callable[[], Iterator[Predictions]]
    skim: Callable[..., Iterator[Predictions]]
    features: Features = False

    def __iter__(self) -> Iterator[Predictions]:
        return self.read()


def open_inputs(
    reference: Any,
    log: Any,
    config: Reading,
    *,
    name: str = "log",
    features: bool = False,
    embeddings: bool = False,
    also: Mapping[str, str] | None = None,
) -> tuple[Predictions, Iterable[Predictions]]:
    """A labelled reference, and the pieces of the log that is judged by it. See `open_log`."""
    rows = open_reference(
        reference, config, beside={name: log}, features=features, embeddings=embeddings, labelled=True
    )
    embeddings = embeddings and rows.embeddings is not None
    return rows, open_log(log, config, like=rows, name=name, features=features, embeddings=embeddings, also=also)


def open_reference(
    source: Any,
    config: Reading,
    *,
    beside: Mapping[str, Any] | None = None,
    features: Features = False,
    embeddings: bool = False,
    labelled: bool = False,
) -> Predictions:
    """The reference, whole. `Predictions` come back as they are, less any row that they have twice.

    Args:
        beside: the verb's other sets, by name. A column that the user names must be in the reference or in one of
            these. A monitor's is called "stream", and is None if it is yet to come. If there are none, the options
            about labels are the reference's.
        labelled: refuse a file or a frame that has no labels, and list the columns that may hold them.
    """
    beside = beside or {}
    config.check_names(list(beside))
    if isinstance(source, Predictions):
        _check_decision_rule(source, config)
        return source.distinct()

    def read(shared_map: bool) -> Predictions:
        asked = keywords_for(config, "reference", features, embeddings, shared_map=shared_map)
        if not beside:
            asked |= {option: value for option in NOT_FOR_THE_REFERENCE if _given(value := getattr(config, option))}
        while True:
            try:
                return (readers.read_labelled if labelled else readers.read)(source, **asked).distinct()
            except readers.MissingColumn as error:
                if _comes_once(source) or not _may_lack(error.role, asked, beside, config):
                    raise
                asked["columns"] = {role: name for role, name in asked["columns"].items() if role != error.role}
                if error.role == "id" and not _of_the_labels(config, beside):  # so its own `id` is no id either
                    asked["columns"]["id"] = None

    # A stream's labels are spelt as its reference's are. Other sets' may be spelt in their own way.
    if config.label_map and beside.keys() - {"stream"} and not _has_strangers(rows := read(shared_map=False)):
        return rows
    return read(shared_map=True)


def open_log(
    source: Any,
    config: Reading,
    *,
    like: Predictions,
    name: str = "log",
    features: Features = False,
    embeddings: bool = False,
    also: Mapping[str, str] | None = None,
) -> Iterable[Predictions]:
    """A finished log or target in pieces, which can be walked again unless they come from a pipe or an iterator.

    Args:
        like: the reference.
        features: their names, or True for those that the reference has too.
        also: more columns to keep as features, each with the words that begin the error if it is missing.
    """
    if isinstance(source, Rereadable):
        return source
    if isinstance(source, Predictions) or _is_pieces(source):
        _refuse_labels(config, name)
        pieces = _checked([source] if isinstance(source, Predictions) else source, name)
        return pieces if isinstance(source, Iterator) else list(pieces)

    def read(features: Features, **changes: Any) -> Iterator[Predictions]:
        asked = keywords_for(config, name, features, embeddings) | changes
        return readers.Reader(like=like, **asked).pieces(source, live=False)

    if _comes_once(source):
        return read(bool(also) or features)
    bare: dict[str, Any] = dict.fromkeys((*LABEL_FILES, "label_map"))
    if features is True or also:
        spare = readers.spare_columns(source, like=like, **keywords_for(config, name, False, embeddings) | bare)
        theirs = [] if like.features is None else like.features.columns
        wanted = [column for column in theirs if column in spare] if features is True else features or []
        for column, place in (also or {}).items():
            if column not in spare:  # it may still have a role, such as the time
                with located(place):
                    next(_quietly(read([column], **bare)), None)
        features = list(dict.fromkeys([*wanted, *(also or {})]))
    if not lies_on_disk(source):
        return list(read(features))
    asked = config.keywords(name)
    joined = bare if any(_comes_once(asked[option]) for option in LABEL_FILES) else {}
    return Rereadable(
        lambda: read(features), lambda labels=False: _quietly(read(False, **joined if labels else bare)), features
    )


def open_set(
    source: Any,
    config: Reading,
    *,
    like: Predictions | None,
    name: str,
    features: Features = False,
    embeddings: bool = False,
    repeats: bool = False,
) -> Predictions:
    """A shifted set, whole. A verb that answers for each row, and counts none, keeps the `repeats`."""
    if isinstance(source, Predictions):
        _refuse_labels(config, name)
    else:
        source = readers.read(source, like=like, **keywords_for(config, name, features, embeddings))
    rows: Predictions = source if repeats else source.distinct()
    return rows


def open_sweep(source: Any, config: Reading, *, like: Predictions, name: str, embeddings: bool = False) -> Sweep:
    """A sweep. Like the reference, it is spared a label map that does not name it, if it has no need of one."""
    if isinstance(source, Sweep):
        return source
    if isinstance(source, Predictions):
        raise InputError(f"the sweep {name!r} is Predictions, which have no levels; give a leery.Sweep")
    if config.label_map:
        sweep = readers.read_sweep(source, like=like, **keywords_for(config, name, False, embeddings, shared_map=False))
        if not any(map(_has_strangers, sweep.predictions)):
            return sweep
    return readers.read_sweep(source, like=like, **keywords_for(config, name, False, embeddings))


def keywords_for(
    config: Reading, name: str, features: Features, embeddings: bool, *, shared_map: bool = True
) -> dict[str, Any]:
    """Those of `read`, for a verb that has no use for what it does not ask for."""
    keywords = config.keywords(name, shared_map=shared_map)
    columns = ({} if embeddings else {"embedding": None}) | dict(keywords["columns"] or {})
    return keywords | {"columns": columns, "features": features}


def _may_lack(role: str, asked: dict[str, Any], beside: Mapping[str, Any], config: Reading) -> bool:
    """Whether the column that the user named for a role, and that the reference lacks, is meant for another file."""
    if not (column := asked["columns"].get(role)) or role == "embedding":  # those are of no use in one set alone
        return False
    if role == "id":  # ids are for joining labels
        return all(asked[option] is None for option in LABEL_FILES)
    files = [config.keywords(name)[option] for name in beside for option in LABEL_FILES] if role == "label" else []
    labels = [each for given in files if given is not None for each in readers.label_sources(given)]
    return any(_has_column(source, role, column) for source in [*beside.values(), *labels])


def _of_the_labels(config: Reading, beside: Mapping[str, Any]) -> bool:
    """Whether the sets lack the column that the user named for ids, so that each goes by its own."""
    column = (config.columns or {})["id"]
    return not any(each is None or _comes_once(each) or _has_column(each, "id", column) for each in beside.values())


def _has_column(source: Any, role: str, column: Any) -> bool:
    """A stream cannot be looked into. A path into nested records is taken to be its, and a plain name to be a slip."""
    if source is None or _comes_once(source):
        return "." in str(column) or "[" in str(column)
    if isinstance(source, Predictions | Sweep) or _is_pieces(source):
        return False
    with warnings.catch_warnings(action="ignore", category=LeeryWarning):
        first = next(tables(source, LIVE), None)
    return first is not None and bool(View(first, Options(columns={role: column}), None, lenient=True).chosen(role))


def _is_pieces(source: Any) -> bool:
    if isinstance(source, list | tuple):
        return not source or isinstance(source[0], Predictions)
    return isinstance(source, Iterator | Rereadable) and not isinstance(source, io.IOBase)


def _comes_once(source: Any) -> bool:
    return isinstance(source, io.IOBase) or (Location.of(source) is not None and not lies_on_disk(source))


def _checked(pieces: Iterable[Any], name: str) -> Iterator[Predictions]:
    for piece in pieces:
        if not isinstance(piece, Predictions):
            raise InputError(f"a piece of the {name} is a {type(piece).__name__}; give pieces as read_pieces does")
        yield piece


def _refuse_labels(config: Reading, name: str) -> None:
    """Options that would be of no effect on rows that are read already."""
    methods = dict.fromkeys(LABEL_FILES, "with_labels") | {"label_map": "relabelled", "foreign": "as_foreign"}
    methods |= dict.fromkeys(("since", "until"), "time to choose among them")
    for option, method in methods.items():
        if _given(getattr(config, option)):
            raise InputError(f"{option} is for a file or a frame, and the {name} is Predictions; use their {method}")


def _check_decision_rule(reference: Predictions, config: Reading) -> None:
    if config.task not in (None, reference.task.kind):
        raise InputError(f"task is {config.task!r}, but the reference's Predictions are {reference.task.noun}'s")
    if (
        reference.kind == "tags"
        and checked_thresholds(reference.classes, config.threshold) == reference.task.thresholds
    ):
        return
    for option in ("threshold", "positive"):
        if (value := getattr(config, option)) is not None and name_of(value) != name_of(getattr(reference, option)):
            raise InputError(f"{option} is for a file or a frame; give it when you make the reference's Predictions")


def _given(value: object) -> bool:
    return value is not None and value is not False


def _has_strangers(rows: Predictions) -> bool:
    return rows.task.kind != "classification" or bool((rows.labelled & (rows.label_index < 0)).any())


def _quietly(pieces: Iterator[Predictions]) -> Iterator[Predictions]:
    """Without the notes and warnings, which the reading that counts will give."""
    notes = logging.getLogger("leery")
    level = notes.level
    notes.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=LeeryWarning):
            yield from pieces
    finally:
        notes.setLevel(level)
