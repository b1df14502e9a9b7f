"""Cells that name their classes: a pipeline's [{"label": ..., "score": ...}], an LLM's top_logprobs, or a dict."""

import re
from typing import Any

import numpy as np
import polars as pl

from leery.errors import listing
from leery.labels import Labels
from leery.labels.classes import Names, name_of, obvious_positive, sort_names
from leery.options import Outputs
from leery.predictions import Predictions
from leery.predictions.checks import SLACK
from leery.readers import cells, limits
from leery.readers.keywords import outputs_named
from leery.readers.values import decoded
from leery.stats.arrays import Floats

Ranking = list[tuple[Any, Any]]
"""A class and its score, for each class that a row lists."""

_NAME_KEYS = ("label", "token", "class", "name")
_SCORE_KEYS = ("score", "logprob", "prob", "probability", "confidence", "logit")
_NUMBERED_LABEL = re.compile(r"LABEL_(0|[1-9][0-9]{0,4})")  # what transformers calls classes that nobody named


def ranking(cell: Any) -> Ranking:
    """What one cell lists; nothing if it is no ranking.

    >>> ranking([{"token": "Yes", "logprob": -0.1}]), ranking("{'cat': 0.9}"), ranking([0.9, 0.1])
    ([('Yes', -0.1)], [('cat', 0.9)], [])
    """
    entries = _entries(cell)
    if not entries:
        return []
    if keys := _keys(entries[0]):
        return [(entry.get(keys[0]), entry.get(keys[1])) for entry in entries]
    pairs = [(name, score) for name, score in entries[0].items() if score is not None]
    return pairs if len(entries) == 1 and all(isinstance(score, int | float | np.number) for _, score in pairs) else []


def paired(names: Any, scores: Any) -> Ranking:
    """The ranking in a list of names and a list of scores."""
    names, scores = decoded(names), decoded(scores)
    matched = isinstance(names, list) and isinstance(scores, list) and len(names) == len(scores)
    return list(zip(names, scores, strict=True)) if matched else []


def is_entry(cell: Any) -> bool:
    """Whether a cell holds records that each name a class and its score, or one such."""
    return any(map(_keys, _entries(cell)[:1]))


def outputs_listed(cell: Any) -> Outputs | None:
    """What the entries' own key says that their scores are."""
    keys = _keys(entries[0]) if (entries := _entries(cell)) else None
    return outputs_named(keys[1]) if keys else None


def is_ranking(entries: list[Any]) -> bool:
    """Whether a list of records names each class once, and so may be one prediction's."""
    if not entries or not isinstance(entries[0], dict) or not (keys := _keys(entries[0])):
        return False
    names = [name for name, _ in ranking(entries) if isinstance(name, str | int)]
    return keys[0] == "token" or len(set(names)) == len(entries)


def is_one_prediction(entries: Any, like: Predictions | None) -> bool:
    """Whether a flat list is the ranking for one input, and not the winners for several."""
    if not isinstance(entries, list) or not is_ranking(entries):
        return False
    if outputs_listed(entries) == "logprobs":
        return True
    if len(entries) == 1 or (like is not None and like.kind == "top"):
        return False
    total = float(cells.numbers([score for _, score in ranking(entries)]).sum())
    return total <= 1 + SLACK and (like is not None or total >= 1 - SLACK)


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


def spelt_like(names: Names, known: Names) -> Names:
    """With letter case, and true for 1, as the known classes have them."""
    return Labels(np.empty(0, np.int32), names).spelt_as(known, positions=False).names


def probabilities(scores: Floats, outputs: Outputs | None) -> Floats:
    """Log-probabilities become probabilities, since what they have lost of the logits cannot be had back."""
    with np.errstate(over="ignore"):
        return np.exp(scores, dtype=np.float64) if outputs == "logprobs" else scores


class Listed:
    """Many rows' rankings end to end, from a column of those, or from one of lists of names and one of scores."""

    def __init__(self, columns: list[pl.Series]) -> None:
        rows = list(map(paired if columns[1:] else ranking, *(column.to_list() for column in columns)))
        self.lengths = np.array([len(row) for row in rows])
        self.row = np.repeat(np.arange(len(rows)), self.lengths)
        self.scores = cells.numbers([score for row in rows for _, score in row]).astype(np.float64)
        code: dict[Any, int] = {}
        listed = (name if isinstance(name, str | int | float) else None for row in rows for name, _ in row)
        self.codes = np.array([code.setdefault(name, len(code)) for name in listed], dtype=np.intp)
        # A token of spaces alone still needs a name.
        self.names = tuple("" if name is None else name_of(name) or repr(name) for name in code)
        self.scores[np.array([not name for name in self.names], dtype=bool)[self.codes]] = np.nan

    @property
    def classes(self) -> Names:
        return sort_names(name for name in self.names if name)

    def spelt_like(self, known: Names, outputs: Outputs | None) -> Floats:
        """Spell the names as the `known` classes are, and return the scores as logits or probabilities.

        Tokens that differ only in case are one answer, spelt as it mostly is unless it is known.
        """
        scores = probabilities(self.scores, outputs)
        if outputs == "logprobs":
            mass, exact = np.bincount(self.codes, np.nan_to_num(scores), len(self.names)), set(known)
            spelling = {name.casefold(): name for name in (*(self.names[code] for code in mass.argsort()), *known)}
            self.names = tuple(name if name in exact else spelling[name.casefold()] for name in self.names)
        self.names = spelt_like(self.names, known)
        return scores

    def after(self, known: Names) -> Names:
        """The known classes, and then any more that are listed. A placeholder if there are none at all."""
        return tuple(dict.fromkeys(known + (natural_order(self.classes) or self.classes))) or ("?",)

    def model_order(self) -> Names | None:
        """The order that every row lists the classes in, unless that may just be the order of their scores."""
        width = len(self.names)
        if (self.lengths != width).any() or (self.codes.reshape(-1, width) != np.arange(width)).any():
            return None
        unsorted = (np.diff(self.scores.reshape(-1, width)) > 0).any()
        return self.names if unsorted and len({*self.names} - {""}) == width else None

    def faults(self, classes: Names | None) -> dict[int, str]:
        """Of the rows that list nothing, or anything but the `classes`, if those are given."""
        found = dict.fromkeys(np.flatnonzero(self.lengths == 0).tolist(), "lists no class with its score")
        for entry in np.flatnonzero(np.isin(self.names, classes, invert=True)[self.codes]) if classes else ():
            found[self.row[entry]] = (
                f"lists {self.names[self.codes[entry]][:60]!r}, not one of {listing(classes or ())}"
            )
        return {int(row): f"{fault}; mend or drop that row" for row, fault in found.items()}

    def winners(self, scores: Floats) -> tuple[Floats, Labels]:
        """Each row's highest score, and its class."""
        best, codes = np.full(len(self.lengths), np.nan), np.zeros(len(self.lengths), dtype=np.int32)
        rising = np.argsort(scores, kind="stable")  # so that the highest is written last
        best[self.row[rising]], codes[self.row[rising]] = scores[rising], self.codes[rising] + 1
        return best, Labels(codes, ("", *self.names))

    def spread(self, scores: Floats, classes: Names, *, absent: float) -> Floats:
        """rows × classes. Tokens that differ only in spaces add up, and a row that lists a stranger is NaN."""
        limits.check_cells(len(self.lengths), len(classes))
        position = {name: i for i, name in enumerate(classes)}
        columns = np.array([position.get(name, -1) for name in self.names], dtype=np.intp)[self.codes]
        matrix = np.full((len(self.lengths), len(classes)), absent)
        matrix[self.row, columns] = 0
        np.add.at(matrix, (self.row, columns), np.where(columns < 0, np.nan, scores))
        matrix[self.lengths == 0] = np.nan
        return matrix


def _entries(cell: Any) -> list[dict[Any, Any]]:
    cell = decoded(cell)
    if isinstance(cell, list) and len(cell) == 1 and isinstance(cell[0], list):
        cell = cell[0]
    entries = cell if isinstance(cell, list) else [cell]
    return entries if all(isinstance(entry, dict) for entry in entries) else []


def _keys(entry: dict[Any, Any]) -> tuple[str, str] | None:
    """The keys under which an entry has its class and its score."""
    name = next((key for key in _NAME_KEYS if key in entry), None)
    score = next((key for key in _SCORE_KEYS if key in entry), None)
    return (name, score) if name and score else None
