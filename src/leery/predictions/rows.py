"""`Predictions`: a model's outputs on some rows, with their labels if there are any."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError, listing
from leery.labels import FOREIGN, UNLABELLED, Delivery, LabelCounts, Labels, Strays, tags
from leery.labels.classes import is_integer, name_of
from leery.predictions import building, combining, packing, repeats, saving
from leery.predictions.checks import refuse_probs_as_logits
from leery.predictions.columns import Columns
from leery.predictions.joining import LabelJoin
from leery.predictions.spec import TASKS, Kind, Spec
from leery.predictions.task import Task
from leery.stats.arrays import Bools, Floats, Ints
from leery.stats.softmax import as_logits, log_odds_from_logits, log_odds_from_probs, softmax

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """A model's outputs, one row per prediction. Build one with a `from_` method or `leery.read`.

    >>> p = Predictions.from_probs([[0.9, 0.1], [0.3, 0.7]], ["cat", "cat"], classes=["cat", "dog"])
    >>> p.predicted.tolist(), p.confidence.tolist(), p.correct.tolist()
    (['cat', 'dog'], [0.9, 0.7], [True, False])

    Attributes:
        spec: what holds for all the rows.
        columns: what each row has.
        skipped: where in the input the rows were that `skip_bad` dropped.
        duplicates: how many rows were dropped for having been delivered twice.
        label_counts: what became of the labels that were joined by id, if any were.
    """

    spec: Spec
    columns: Columns
    skipped: Ints = field(default_factory=lambda: building.NO_ROWS)
    duplicates: int = 0
    label_counts: LabelCounts | None = None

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
        kind: Kind,
        classes: Iterable[Any] | None = None,
        threshold: float | None = None,
        positive: Any = None,
        predicted: Any = None,
        time: Any = None,
        ids: Any = None,
        features: Any = None,
        embeddings: Any = None,
        chance: Any = None,
        skip_bad: bool = False,
    ) -> Self:
        """From scores of a stated kind, taken at your word.

        Args:
            kind: `logits`, `probs`, or `top_k` for the probabilities of the best few classes.
            scores: rows × classes. A single column is a binary model's score for its `positive` class.
            labels: a class name per row. Integers are positions if no class has an integer name.
                Empty means unlabelled, and so do −1, −100, "unsure" and the like, unless they are classes.
            classes: the columns' names. By default a data frame's own, or else 0, 1, 2, ...
            threshold: a binary model decides on its positive class from this probability up.
            positive: that class. By default the one named 1, true, yes or positive, or else the second.
            predicted: the model's own decisions, spelt as labels are, if they do not always follow from its scores.
            time: datetimes, ISO 8601 text or seconds since 1970.
            ids: an integer or a text per row, by which `with_labels` finds it later.
            features: the model's inputs, as a data frame, a dictionary of columns or an array.
            embeddings: a vector per row, such as the input of the model's last layer.
            chance: the probability that each labelled row had of being picked for labelling.
            skip_bad: drop rows with NaN or other faults, noting them in `skipped`, instead of raising.
        """
        if kind not in ("logits", "probs", "top_k"):
            raise InputError(f"kind is {kind!r}; choose 'logits', 'probs' or 'top_k'")
        extras = {"time": time, "ids": ids, "features": features, "embeddings": embeddings, "chance": chance}
        rule = classes, threshold, positive, predicted
        return cls(*building.from_scores(kind, scores, *rule, labels=labels, skip_bad=skip_bad, **extras))

    @classmethod
    def from_top(
        cls,
        confidence: Any,
        predicted: Any,
        labels: Any = None,
        *,
        classes: Iterable[Any] | None = None,
        time: Any = None,
        ids: Any = None,
        features: Any = None,
        embeddings: Any = None,
        chance: Any = None,
        skip_bad: bool = False,
    ) -> Self:
        """From a log that kept the winner alone. By default `classes` are the names that occur in it."""
        extras = {"time": time, "ids": ids, "features": features, "embeddings": embeddings, "chance": chance}
        return cls(*building.from_top(confidence, predicted, classes, labels=labels, skip_bad=skip_bad, **extras))

    @classmethod
    def from_values(
        cls,
        predicted: Any,
        labels: Any = None,
        low: Any = None,
        high: Any = None,
        *,
        time: Any = None,
        ids: Any = None,
        features: Any = None,
        embeddings: Any = None,
        chance: Any = None,
        skip_bad: bool = False,
    ) -> Self:
        """From a regressor: a number for each row, with the `low` and `high` bounds of its interval if it gives one.

        A label is any finite number. NaN or None means unlabelled. See `from_scores` for the other options.

        >>> Predictions.from_values([2.5, 4.0], [-1, None]).labelled.tolist()
        [True, False]
        """
        extras = {"time": time, "ids": ids, "features": features, "embeddings": embeddings, "chance": chance}
        return cls(*building.from_values(predicted, low, high, labels=labels, skip_bad=skip_bad, **extras))

    @classmethod
    def from_tags(
        cls,
        probs: Any,
        labels: Any = None,
        *,
        classes: Iterable[Any] | None = None,
        threshold: float | Sequence[float] | Mapping[Any, float] = 0.5,
        time: Any = None,
        ids: Any = None,
        features: Any = None,
        embeddings: Any = None,
        chance: Any = None,
        skip_bad: bool = False,
    ) -> Self:
        """From a multi-label model: rows × tags of probabilities. See `from_scores` for the other options.

        >>> rows = Predictions.from_tags([[0.9, 0.6], [0.2, 0.1]], ["gold; oil", None], classes=["oil", "gold"])
        >>> rows.predicted.tolist(), rows.labels.tolist()
        ([['gold', 'oil'], []], [['gold', 'oil'], None])

        Args:
            labels: for each row a list of tags, text with `,` `;` or `|` between them, or a 0 or 1 for every tag. An
                empty list is a label, and so is the text `none`. None means unlabelled, and an empty text is in doubt.
            classes: the tags.
            threshold: the probability from which a tag is given: one for all, one for each, or a mapping for some.
        """
        extras = {"time": time, "ids": ids, "features": features, "embeddings": embeddings, "chance": chance}
        return cls(*building.from_tags(probs, classes, threshold, labels=labels, skip_bad=skip_bad, **extras))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The inverse of `to_bytes`."""
        return cls(*packing.unpack(data))

    @classmethod
    def concat(cls, parts: Sequence["Predictions"]) -> Self:
        """The rows of all the parts, in order, with classes bound by name."""
        spec, columns = combining.concat([(part.spec, part.columns) for part in parts])
        starts = np.cumsum([0] + [len(part) + len(part.skipped) for part in parts[:-1]])
        skipped = np.concatenate([part.skipped + start for part, start in zip(parts, starts, strict=True)])
        return cls(spec, columns, skipped, sum(p.duplicates for p in parts), _total([p.label_counts for p in parts]))

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, rows: int | slice | Ints | Bools | list[int]) -> Self:
        """Some of the rows, chosen as in NumPy."""
        return type(self)(self.spec, self.columns[[rows] if isinstance(rows, int | np.integer) else rows])

    def __repr__(self) -> str:
        labelled = np.count_nonzero(self.labelled)
        what = {"values": "values", "tags": "{:,} tags"}.get(self.kind, "{:,} classes, {}")
        return f"<Predictions: {len(self):,} rows ({labelled:,} labelled), {what.format(len(self.classes), self.kind)}>"

    @property
    def task(self) -> Task:
        """Whether it is a classifier, a regressor or a multi-label model (`task.kind`), and what goes with that."""
        return self.spec.task

    @property
    def kind(self) -> Kind:
        """What the model gave: `logits`, `probs`, `top_k` (the best few), `top` (the winner), `values` or `tags`."""
        return self.spec.kind

    @property
    def classes(self) -> tuple[str, ...]:
        """The name of each column of scores."""
        return self.spec.classes

    @property
    def threshold(self) -> float | None:
        """The probability from which a binary model decides on its `positive` class."""
        return self.spec.threshold

    @property
    def positive(self) -> str | None:
        """The class that a binary model's precision and recall are about."""
        return self.spec.positive

    @property
    def scores(self) -> Floats | None:
        """The logits or probabilities, rows × classes; None for a log of winners."""
        return self.columns.scores

    @property
    def confidence(self) -> Floats:
        """The probability of the class decided on."""
        return self._of_classifier("confidence", self.columns.confidence)

    @property
    def predicted_index(self) -> Ints:
        """The class decided on, as a position in `classes`."""
        return self._of_classifier("predicted_index", self.columns.predicted_index)

    @property
    def predicted_values(self) -> NDArray[Any]:
        """For arithmetic: a regressor's numbers, rows × tags of truths, or a classifier's `predicted_index`."""
        return self.columns.outputs

    @cached_property
    def label_values(self) -> NDArray[Any]:
        """The labels, laid out as `predicted_values` are. An unlabelled row has NaN, no tag, or −1."""
        if self.kind not in TASKS:
            return self.label_index
        return self.task.values_of(self.columns.labels or Labels.missing(len(self)))

    @property
    def low(self) -> Floats | None:
        """The lower bound of a regressor's interval, if it gives one."""
        return self.columns.low

    @property
    def high(self) -> Floats | None:
        """The upper bound."""
        return self.columns.high

    @property
    def time(self) -> NDArray[np.datetime64] | None:
        """When each prediction was made, in UTC."""
        return self.columns.time

    @property
    def features(self) -> "pl.DataFrame | None":
        """The model's inputs, as a Polars frame."""
        return self.columns.features

    @property
    def embeddings(self) -> Floats | None:
        """A vector for each row, in float32."""
        return self.columns.embeddings

    @property
    def chance(self) -> Floats | None:
        """The probability that each labelled row had of being picked; NaN where it is not known."""
        return self.columns.chance

    @cached_property
    def ids(self) -> NDArray[Any] | None:
        """Each row's id: integers or text, with None where it is missing."""
        if (ids := self.columns.ids) is None:
            return None
        return np.array(ids.to_list(), dtype=object) if ids.has_nulls() else ids.to_numpy()

    @property
    def logits(self) -> Floats | None:
        """The model's raw scores, if it gave them."""
        return self.scores if self.kind == "logits" else None

    @property
    def probs(self) -> Floats | None:
        """Every class's or tag's probability, computed anew on each call; None for a log of winners."""
        self.task.require("classification", "multilabel", by="probs")
        return self.scores if self.logits is None else softmax(self.logits)

    @cached_property
    def scalable(self) -> Floats | None:
        """What a temperature divides: logits, or log-probabilities. None if some classes' are missing."""
        self.task.require("classification", by="a temperature")
        return as_logits(self.scores) if self.kind == "probs" and self.scores is not None else self.logits

    @property
    def log_odds(self) -> Floats:
        """log(confidence / (1 − confidence)), always finite. It still orders confidences that round to 1."""
        if self.logits is not None and self.columns.odds_against is not None:
            return log_odds_from_logits(self.logits, self.predicted_index, self.columns.odds_against)
        return log_odds_from_probs(self.confidence, self.scores if self.kind == "probs" else None)

    @property
    def predicted(self) -> NDArray[Any]:
        """The name of the class decided on (an integer if all names are), a regressor's number, or a list of tags."""
        if self.kind == "tags":
            return _as_lists(tags.from_decisions(self.predicted_values, self.classes))
        if self.kind == "values":
            return self.predicted_values
        return _as_values(self.classes)[self.predicted_index]

    @property
    def labels(self) -> NDArray[Any] | None:
        """Each row's label, spelt as `predicted` is, with None where it is missing, or NaN among numbers."""
        if self.columns.labels is None:
            return None
        if self.kind in TASKS:
            return _as_lists(self.columns.labels) if self.kind == "tags" else self.label_values
        known = self.columns.labels[self.labelled]
        names = _as_values((*self.classes, *(name or self.classes[0] for name in known.names)))
        if len(known) == len(self):
            return names[len(self.classes) + known.codes]
        labels = np.full(len(self), None)
        labels[self.labelled] = names[len(self.classes) + known.codes]
        return labels

    @cached_property
    def label_index(self) -> Ints:
        """Each label as a position in `classes`: −1 where it is missing, −2 where it is no class."""
        self.task.require("classification", by="label_index")
        if self.spec.foreign or self.columns.labels is None:
            return np.full(len(self), FOREIGN if self.spec.foreign else UNLABELLED, dtype=np.int32)
        return self.columns.labels.index_in(self.classes)

    @property
    def labelled(self) -> Bools:
        """Which rows have a label."""
        if self.kind in TASKS:
            return self.columns.labels.given if self.columns.labels else np.zeros(len(self), dtype=bool)
        labelled: Bools = self.label_index != UNLABELLED
        return labelled

    @property
    def correct(self) -> Bools:
        """Which rows were predicted rightly. False where there is no label: see `labelled`."""
        self.task.require("classification", by="correct")
        correct: Bools = self.label_index == self.predicted_index
        return correct

    def _of_classifier(self, name: str, column: NDArray[Any] | None) -> NDArray[Any]:
        if column is None:
            self.task.require("classification", by=name)
        assert column is not None
        return column

    def with_labels(
        self, ids: Any, labels: Any = None, chance: Any = None, *, labelled_at: Any = None, random: bool = True
    ) -> Self:
        """With labels joined by id. They may be for any of the rows, in any order, and correct any that those have.

        Ids that no row has are counted in `label_counts`. It is an error if nothing matches.

        >>> rows = Predictions.from_probs([0.9, 0.2, 0.6], ids=["a", "b", "c"])
        >>> rows.with_labels(["c", "a", "c"], [1, 1, 0]).labels.tolist()
        [1, None, 0]

        Args:
            chance: each row's probability of having been picked for labelling, if it is known.
            labelled_at: when each label was given. Of two for one id the later wins, by this or else by their order.
            random: False if the rows were labelled because of how they turned out, as with complaints. Each label then
                speaks for its own row alone.
        """
        if labels is not None:
            labels = tags.written(labels) if self.kind == "tags" else self.task.labels_of(labels)
        join = LabelJoin(Delivery.of(ids, labels, chance, labelled_at=labelled_at, random=random))
        labelled = self.labelled_from(join)
        join.report()
        return labelled

    def labelled_from(self, join: LabelJoin) -> Self:
        """`with_labels` for one piece of a log. Call `join.report()` after the last."""
        columns = join.onto(self.spec, self.columns, self.skipped)
        counts = _total([self.label_counts, join.note(self.spec, columns)])
        return replace(self, spec=replace(self.spec, foreign=False), columns=columns, label_counts=counts)

    def distinct(self) -> Self:
        """Without the rows that were delivered twice: those with the id, the time and the outputs of an earlier one."""
        return self.without_repeats(repeats.repeats_in(self.spec, self.columns))

    def without_repeats(self, again: Bools) -> Self:
        """Without the rows that have come `again`, as if the input had never held them."""
        if not np.count_nonzero(again):
            return self
        kept_before = np.append(0, np.cumsum(~again))[self.skipped - np.arange(len(self.skipped))]
        return replace(
            self,
            columns=repeats.without(again, self.spec, self.columns),
            skipped=kept_before + np.arange(len(self.skipped)),
            duplicates=self.duplicates + int(np.count_nonzero(again)),
        )

    def relabelled(self, label_map: Mapping[Any, Any]) -> Self:
        """With labels renamed. Those that the map leaves out stay as they are."""
        if self.columns.labels is None:
            raise InputError("a label map was given, but there are no labels to apply it to")
        if self.kind == "tags":
            return self.with_columns(labels=self.task.labels_of(tags.mapped(self.columns.labels, label_map)))
        return self.with_columns(labels=self.columns.labels.mapped(label_map).spelt_as(self.classes, positions=False))

    def as_foreign(self) -> Self:
        """Declared wholly foreign: no row belongs to any class, so every prediction is an error."""
        self.task.require("classification", by="a foreign set")
        return self.without_labels().with_spec(foreign=True)

    def without_labels(self) -> Self:
        return replace(self, label_counts=None).with_spec(foreign=False).with_columns(labels=None, chance=None)

    def with_positive(self, positive: Any) -> Self:
        """A binary model's predictions, with another class counted as the positive one."""
        self.task.require("classification", by="a positive class")
        if self.threshold is not None and name_of(positive) != self.positive:
            raise InputError(f"the threshold was set on {self.positive!r}; name the positive class along with it")
        return replace(self, spec=self.spec.with_rule(self.threshold, positive))

    def with_spec(self, **changes: Any) -> Self:
        """With some fields of `spec` replaced, unchecked."""
        return replace(self, spec=replace(self.spec, **changes))

    def with_columns(self, **changes: Any) -> Self:
        """With some of `columns` replaced, unchecked. None drops a column."""
        return replace(self, columns=replace(self.columns, **changes))

    def aligned_to(self, reference: "Predictions") -> Self:
        """With the reference's classes, in its order, and its threshold.

        Columns that came without names are taken to be in the reference's order. A log of winners
        or of the top few may bring classes that the reference never saw; they go last.
        """
        spec, columns = combining.align(self.spec, self.columns, reference.spec)
        return self if spec is self.spec else replace(self, spec=spec, columns=columns)

    def check_labels(self, *, reference: bool = False) -> None:
        """Refuse labels that would make accuracy meaningless.

        In a reference, every label must be a class. Elsewhere at least one must, unless the set is
        declared foreign, and none may be in doubt between a misspelt class, no answer and a new class.
        """
        strays = Strays()
        strays.add(None if self.spec.foreign else self.task.names_in(self.columns.labels), self.classes)
        if reference and self.kind != "tags" and (new := strays.new_classes):
            raise InputError(
                f"{new.total():,} labels ({listing(new)}; first in row {np.argmax(self.label_index == FOREIGN)}) are "
                f"not among the classes ({listing(self.classes)}); name the classes, or give a label map (--label-map, "
                "or relabelled()), in which OLD= means no answer. If they list several tags, say --task multilabel"
            )
        strays.check(self.classes, sound=strays.sound)
        if reference and self.kind == "tags":
            strays.warn_of_tags("the reference")

    def save(self, path: str | PathLike[str]) -> None:
        """Write a Parquet file that `leery.read` opens, at exactly this path."""
        saving.save(self.spec, self.columns, path)

    def to_bytes(self, *, features: bool = False) -> bytes:
        """In a form that is much quicker than `save` for a few rows. The `features` are kept only on request."""
        columns = self.columns if features or self.features is None else replace(self.columns, features=None)
        return packing.pack(self.spec, columns, self.skipped)


def _total(counts: list[LabelCounts | None]) -> LabelCounts | None:
    return sum(filter(None, counts), LabelCounts()) if any(counts) else None


def _as_lists(labels: Labels) -> NDArray[Any]:
    return np.fromiter(tags.as_lists(labels), object, len(labels))


@lru_cache(maxsize=16)
def _as_values(names: tuple[str, ...]) -> NDArray[Any]:
    return np.array([int(name) for name in names] if all(map(is_integer, names)) else names)
