"""`Predictions`: a model's outputs on some rows, with their labels if there are any."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError, listing
from leery.predictions import building, combining, doubts, storage
from leery.predictions.checks import refuse_probs_as_logits
from leery.predictions.classes import is_integer, name_of
from leery.predictions.labels import FOREIGN, UNLABELLED, Labels
from leery.stats.arrays import Bools, Floats, Ints
from leery.stats.softmax import as_logits, log_odds_from_logits, log_odds_from_probs, softmax

Kind: TypeAlias = Literal["logits", "probs", "top_k", "top"]
_NO_ROWS = np.empty(0, dtype=np.int64)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Predictions:
    """A classifier's outputs, one row per prediction. Build one with a `from_` method or `leery.read`.

    >>> p = Predictions.from_probs([[0.9, 0.1], [0.3, 0.7]], ["cat", "cat"], classes=["cat", "dog"])
    >>> p.predicted.tolist(), p.confidence.tolist(), p.correct.tolist()
    (['cat', 'dog'], [0.9, 0.7], [True, False])

    Attributes:
        kind: what the model gave: `logits`, `probs`, `top_k` (probabilities of only the best
            classes, which may sum to less than 1) or `top` (the winner alone).
        scores: the logits or probabilities, rows × classes; None for `top`.
        classes: the name of each column.
        confidence: the probability of the class decided on.
        predicted_index: that class, as a position in `classes`.
        threshold: the probability from which a binary model decides on its `positive` class.
        time: when each prediction was made, in UTC.
        skipped: where in the input the rows were that `skip_bad` dropped.
    """

    kind: Kind
    scores: Floats | None
    classes: tuple[str, ...]
    confidence: Floats
    predicted_index: Ints
    threshold: float | None
    positive: str | None
    time: NDArray[np.datetime64] | None
    skipped: Ints = field(default_factory=lambda: _NO_ROWS)
    _labels: Labels | None
    _odds_against: Floats | None
    _naming: building.Naming
    _foreign: bool = False

    @classmethod
    def from_logits(
        cls, logits: Any, labels: Any = None, *, classes: Iterable[Any] | None = None, **options: Any
    ) -> Self:
        """From raw scores, rows × classes. Takes the options of `from_scores`.

        Refuses "logits" that look like probabilities, since their softmax would be nonsense.
        """
        made = cls.from_scores(logits, labels, kind="logits", classes=classes, **options)
        assert made.scores is not None
        refuse_probs_as_logits(made.scores)
        return made

    @classmethod
    def from_probs(
        cls, probs: Any, labels: Any = None, *, classes: Iterable[Any] | None = None, **options: Any
    ) -> Self:
        """From probabilities, rows × classes. Takes the options of `from_scores`."""
        return cls.from_scores(probs, labels, kind="probs", classes=classes, **options)

    @classmethod
    def from_scores(
        cls,
        scores: Any,
        labels: Any = None,
        *,
        kind: Literal["logits", "probs", "top_k"],
        classes: Iterable[Any] | None = None,
        threshold: float | None = None,
        positive: Any = None,
        time: Any = None,
        skip_bad: bool = False,
    ) -> Self:
        """From scores of a stated kind, taken at your word.

        Args:
            scores: rows × classes. A single column is a binary model's score for its `positive` class.
            labels: a class name per row. Integers are positions if no class has an integer name.
                Empty means unlabelled, and so do −1 and −100 unless they are classes.
            classes: the columns' names. By default a data frame's own, or else 0, 1, 2, ...
            threshold: a binary model decides on its positive class from this probability up.
            positive: that class. By default the one named 1, true, yes or positive, or else the second.
            time: datetimes, ISO 8601 text or seconds since 1970.
            skip_bad: drop rows with NaN or other faults, noting them in `skipped`, instead of raising.
        """
        if kind not in ("logits", "probs", "top_k"):
            raise InputError(f"kind is {kind!r}; choose 'logits', 'probs' or 'top_k'")
        fields, sound = building.from_scores(kind, scores, classes, threshold, positive)
        if labels is not None:
            labels = Labels.of(labels).spelt_as(fields["classes"], positions=True)
        made = cls(**building.finish(fields, sound, labels, time, skip_bad))
        if threshold is not None and positive is None:
            doubts.warn_if_threshold_misplaced(made)
        if made._naming == "lone" and labels is None and np.shape(scores) == (2,):
            doubts.warn_if_one_row(made)
        return made

    @classmethod
    def from_top(
        cls,
        confidence: Any,
        predicted: Any,
        labels: Any = None,
        *,
        classes: Iterable[Any] | None = None,
        time: Any = None,
        skip_bad: bool = False,
    ) -> Self:
        """From a log that kept the winner alone. By default `classes` are the names that occur in it."""
        labels = None if labels is None else Labels.of(labels)
        fields, sound = building.from_top(confidence, predicted, labels, classes)
        if labels is not None:
            labels = labels.spelt_as(fields["classes"], positions=classes is not None)
        return cls(**building.finish(fields, sound, labels, time, skip_bad))

    @classmethod
    def concat(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """The rows of all the parts, in order, with classes bound by name."""
        return combining.concat(parts)

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, rows: int | slice | Ints | Bools | list[int]) -> Self:
        """Some of the rows, chosen as in NumPy."""
        chosen = [rows] if isinstance(rows, int | np.integer) else rows
        columns = {name: getattr(self, name) for name in building.PER_ROW}
        taken = {name: column[chosen] for name, column in columns.items() if column is not None}
        if self.scores is not None:
            taken["scores"] = np.ascontiguousarray(taken["scores"])
        return replace(self, **taken, skipped=_NO_ROWS)

    def __repr__(self) -> str:
        labelled = np.count_nonzero(self.labelled)
        return f"<Predictions: {len(self):,} rows ({labelled:,} labelled), {len(self.classes):,} classes, {self.kind}>"

    @property
    def logits(self) -> Floats | None:
        """The model's raw scores, if it gave them."""
        return self.scores if self.kind == "logits" else None

    @property
    def probs(self) -> Floats | None:
        """Every class's probability, computed anew on each call; None for a log of winners."""
        return self.scores if self.logits is None else softmax(self.logits)

    @cached_property
    def scalable(self) -> Floats | None:
        """What a temperature divides: logits, or log-probabilities. None if some classes' are missing."""
        return as_logits(self.scores) if self.kind == "probs" and self.scores is not None else self.logits

    @property
    def log_odds(self) -> Floats:
        """log(confidence / (1 − confidence)), always finite. It still orders confidences that round to 1."""
        if self.logits is not None and self._odds_against is not None:
            return log_odds_from_logits(self.logits, self.predicted_index, self._odds_against)
        return log_odds_from_probs(self.confidence, self.scores if self.kind == "probs" else None)

    @property
    def predicted(self) -> NDArray[Any]:
        """The name of the class decided on: integers if all classes have integer names."""
        return _as_values(self.classes)[self.predicted_index]

    @property
    def labels(self) -> NDArray[Any] | None:
        """Each row's label, spelt as `predicted` is, with None where it is missing."""
        if self._labels is None:
            return None
        known = self._labels[self.labelled]
        names = _as_values((*self.classes, *(name or self.classes[0] for name in known.names)))
        if len(known) == len(self):
            return names[len(self.classes) + known.codes]
        labels = np.full(len(self), None)
        labels[self.labelled] = names[len(self.classes) + known.codes]
        return labels

    @cached_property
    def label_index(self) -> Ints:
        """Each label as a position in `classes`: −1 where it is missing, −2 where it is no class."""
        if self._foreign or self._labels is None:
            return np.full(len(self), FOREIGN if self._foreign else UNLABELLED, dtype=np.int32)
        return self._labels.index_in(self.classes)

    @property
    def labelled(self) -> Bools:
        """Which rows have a label."""
        labelled: Bools = self.label_index != UNLABELLED
        return labelled

    @property
    def correct(self) -> Bools:
        """Which rows were predicted rightly. False where there is no label: see `labelled`."""
        correct: Bools = self.label_index == self.predicted_index
        return correct

    def relabelled(self, label_map: Mapping[Any, Any]) -> Self:
        """With labels renamed. Those that the map leaves out stay as they are."""
        if self._labels is None:
            raise InputError("a label map was given, but there are no labels to apply it to")
        return replace(self, _labels=self._labels.mapped(label_map).spelt_as(self.classes, positions=False))

    def as_foreign(self) -> Self:
        """Declared wholly foreign: no row belongs to any class, so every prediction is an error."""
        return replace(self, _labels=None, _foreign=True)

    def without_labels(self) -> Self:
        return replace(self, _labels=None, _foreign=False)

    def with_positive(self, positive: Any) -> Self:
        """A binary model's predictions, with another class counted as the positive one."""
        if self.threshold is not None and name_of(positive) != self.positive:
            raise InputError(f"the threshold was set on {self.positive!r}; name the positive class along with it")
        return replace(self, **building.decision_rule(self.classes, self.threshold, positive))

    def aligned_to(self, reference: "Predictions") -> "Predictions":
        """With the reference's classes, in its order, and its threshold.

        Columns that came without names are taken to be in the reference's order. A log of winners
        or of the top few may bring classes that the reference never saw; they go last.
        """
        return combining.align(self, reference)

    def check_labels(self, *, reference: bool = False) -> None:
        """Refuse labels that would make accuracy meaningless.

        In a reference, every label must be a class. Elsewhere at least one must, unless the set is
        declared foreign.
        """
        outside = self.label_index == FOREIGN
        if self._labels is None or not outside.any():
            return
        strangers, classes = listing(self._labels[outside].used()), listing(self.classes)
        if reference:
            raise InputError(
                f"{np.count_nonzero(outside):,} labels ({strangers}; first in row {np.argmax(outside)}) are not "
                f"among the classes ({classes}); name the classes, or give a label map (--label-map, or relabelled())"
            )
        if not (self.label_index >= 0).any():
            raise InputError(
                f"no label ({strangers}) is one of the classes ({classes}); give a label map (--label-map, or "
                "relabelled()), or declare the set wholly foreign (--foreign, or as_foreign())"
            )

    def save(self, path: str | PathLike[str]) -> None:
        """Write a Parquet file that `leery.read` opens, at exactly this path."""
        storage.save(self, path)


def _as_values(names: tuple[str, ...]) -> NDArray[Any]:
    return np.array([int(name) for name in names] if all(map(is_integer, names)) else names)
