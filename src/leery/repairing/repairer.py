"""`Repair`: learns from labels as they come, and corrects the rows that follow."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from leery.config import DECISIONS, READING, ModelConfig
from leery.errors import InputError, located, warn
from leery.estimation import FEWEST_ROWS
from leery.estimation.cells import BINS, bins_of
from leery.estimation.counts import Counts, Labelled
from leery.estimation.selection import Selection
from leery.guarding.guard import example_of
from leery.inputs import open_reference, open_set
from leery.predictions import Predictions
from leery.repairing.aims import Aim, Effect
from leery.repairing.correction import Correction, inputs_of
from leery.repairing.memory import AT_ONCE, Memory, decided, labels_of, spaced
from leery.repairing.rules import Rule
from leery.repairing.screen import Screen
from leery.repairing.vectors import Vectors
from leery.stats.arrays import Floats, Ints
from leery.storage import Format, archive, replacing

MOST_CLASSES = 2000  # the layer has a weight for each pair of classes
_REFERENCE_LESSONS = 400  # they show where the model was right, and give way to later labels in time
_REFERENCE_ROWS, _REFERENCE_SCORES = 2000, 100_000  # are plenty to scale the vectors, and to choose a rule
FORMAT = Format("the repair", 2, migrations={1: dict})  # version 2 may be a regressor's or a multi-label model's


@dataclass(eq=False)
class _State:
    """All that is saved. `example` is one packed row, which shows the classes and the kind of output."""

    example: np.ndarray
    aim: Aim
    reference: float | None
    vectors: Vectors | None
    resting: Rule | None
    correction: Correction
    memory: Memory
    screen: Screen | None = None


class Repair:
    """Wins back lost accuracy from a few labels, by correcting the model's outputs.

    It changes no probability until labels that it had not seen show that it should, and stops when they no longer do.
    A regressor's predictions are corrected likewise, and get an interval (`low`, `high`) from their recent errors.

    >>> rng = np.random.default_rng(0)
    >>> p = rng.random(2000)
    >>> repair = Repair(Predictions.from_probs(p, rng.random(2000) < p))
    >>> repair.update(Predictions.from_probs(p[:200], rng.random(200) > p[:200]))  # the model is now back to front
    >>> repair.apply(Predictions.from_probs([[0.1], [0.9]])).predicted.tolist()
    [1, 0]

    Args:
        reference: in-domain predictions, best with labels, as `Predictions`, a frame or a path. If it has features or
            embeddings, then every later row needs them. Given `costs` or a `metric`, its labels choose a threshold.
    """

    @ModelConfig.takes(*DECISIONS, *READING)
    def __init__(self, reference: Any, *, config: ModelConfig) -> None:
        rows = open_reference(reference, config, features=True, embeddings=True)
        _check_reference(rows)
        aim = Aim.of(rows.spec.task, config.metric, config.costs, config.coverage)
        if aim.stated and aim.is_one_sided:
            warn(f"a threshold of 0 or 1 would make {aim.metric} perfect, so it is not moved; give costs to move it")
        vectors = Vectors.fit(rows[spaced(len(rows), _REFERENCE_ROWS)])
        known, weights = labelled_among(rows)
        usual = aim.value(labels_of(known), aim.answers(known), weights) if len(known) else np.nan
        some = spaced(len(known), _REFERENCE_SCORES // max(len(rows.classes), 1))
        resting = _rule_for(aim, known[some], weights[some])
        some = spaced(len(known), _REFERENCE_LESSONS)
        self._state = _State(
            example=np.frombuffer(example_of(rows).to_bytes(), np.uint8),
            aim=aim,
            reference=None if np.isnan(usual) else usual,
            vectors=vectors,
            resting=resting,
            correction=Correction(rule=resting),
            memory=Memory.of(known[some], inputs_of(known[some], vectors), weights[some], aim),
        )
        if rows.kind == "values":  # for its first interval
            self.refit()

    def __repr__(self) -> str:
        return f"<Repair: {'active' if self.active else 'idle'}, for {self.aim.metric}, from {self.labels:,} labels>"

    @property
    def aim(self) -> Aim:
        return self._state.aim

    @property
    def reference(self) -> float | None:
        """The raw model's metric on the reference, or its mean cost."""
        return self._state.reference

    @property
    def active(self) -> bool:
        """Whether it changes the probabilities now, or a regressor's predictions."""
        return self._state.correction.active

    @property
    def tags(self) -> tuple[str, ...]:
        """Those that it corrects now, of a multi-label model."""
        layer = self._state.correction.layer
        return () if layer is None or layer.tags is None else tuple(compress(self.like.classes, layer.tags))

    @property
    def threshold(self) -> float | None:
        """The repaired probability above which a binary model decides on its positive class, if the repair chose it."""
        rule, positive = self._state.correction.rule, self.aim.task.positive
        return None if rule is None or positive is None else rule.threshold(positive)

    @property
    def labels(self) -> int:
        """How many rows it knows the label of. It remembers the latest 100,000."""
        return len(self._state.memory.scores)

    @property
    def effect(self) -> Effect | None:
        """What it has won on those rows. Each was decided by the repair that stood before its label came."""
        scores = self._state.memory.scores
        return self.aim.effect(decided(scores), idle=bool(scores["idle"].all()))

    @property
    def signals(self) -> tuple[str, ...]:
        """What it reads of a row: `outputs`, and `features` and `embeddings` if the reference had them."""
        return ("outputs", *(name for name in ("features", "embeddings") if getattr(self.like, name) is not None))

    @cached_property
    def like(self) -> Predictions:
        """Stands for the reference when rows are read: `leery.read(path, like=repair.like, features=True)`."""
        features = self._state.vectors and self._state.vectors.features
        return Predictions.from_bytes(self._state.example.tobytes()).with_columns(
            features=features and features.blank_row()
        )

    def update(self, rows: Any, **options: Any) -> None:
        """Learn from the next stretch of the model's own, raw outputs, with labels for any of its rows.

        Rows with ids may come again, with late labels or with corrections, and each counts once. Labels are weighted by
        their `chance`. `rows` are `Predictions`, or a frame or a path with the `options` of `read`.
        """
        if self.remember(self._opened(rows, options).distinct()):
            self.refit()

    def apply(self, rows: Any, **options: Any) -> Predictions:
        """The same rows, with better probabilities and decisions. Labels play no part, and nothing is learnt."""
        return self._state.correction(self._opened(rows, options), self._state.vectors)

    def screened(self, known: Predictions, weights: Floats) -> tuple[Predictions, Floats]:
        """The next labelled rows and their weights. None of them, if a regressor's labels are in other units."""
        state, lessons = self._state, self._state.memory.lessons
        if known.kind != "values" or not len(known) or len(lessons) < FEWEST_ROWS:
            return known, weights
        state.screen, units = (state.screen or Screen.fit(lessons)).after(lessons, known)
        if units is None:
            return known, weights
        warn(f"a repair passes over labels that {units.text}; give them again in the reference's units")
        return known[:0], weights[:0]

    def remember(self, rows: Predictions, weights: Floats | None = None) -> bool:
        """The quick half of `update`, for distinct rows that are aligned to `like`. Gives whether they had any news.

        Labelled rows that have been taken out of their stretch come with the `weights` that `screened` gave.
        """
        state = self._state
        known, weights = self.screened(*labelled_among(rows)) if weights is None else (rows, weights)
        if not len(known):
            return False
        memory, new = state.memory.corrected(known, weights)
        if len(new):
            now = state.correction
            idle, interval = not (now.active or now.rule), now.interval.number if now.interval else -1
            memory = memory.scored(
                known[new], now(known[new], state.vectors), weights[new], state.aim, idle=idle, interval=interval
            )
            some = new[spaced(len(new), AT_ONCE)]
            memory = memory.taught(known[some], inputs_of(known[some], state.vectors), weights[some])
        before, state.memory = state.memory, memory
        return not np.array_equal(memory.lessons, before.lessons)

    def refit(self) -> None:
        """The slow half of `update`. It may run in another thread than `remember` and `apply`."""
        state = self._state
        state.correction = state.correction.refitted(state.memory, self.like.spec, state.aim, state.resting)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, at exactly this path. It holds the outputs, vectors and labels of up to 1,500 rows."""
        with replacing(path) as file:
            file.write(self.to_bytes())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Open a saved repair, to apply it or to carry on. That runs no code from the file."""
        try:
            packed = Path(path).read_bytes()
        except OSError as error:
            raise InputError(f"cannot read the repair {path}: {error.strerror}") from error
        with located(path):
            return cls.from_bytes(packed)

    def to_bytes(self) -> bytes:
        return archive.pack(self._state, FORMAT)

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        repair = cls.__new__(cls)
        repair._state = archive.unpack(_State, packed, FORMAT, remedy="fit and save it again")
        return repair

    def _opened(self, rows: Any, options: dict[str, Any]) -> Predictions:
        if options or not isinstance(rows, Predictions):
            features = self.like.features is not None and self.like.features.columns
            uses: dict[str, Any] = {"features": features, "embeddings": "embeddings" in self.signals}
            rows = open_set(rows, ModelConfig(**options), like=self.like, name="log", repeats=True, **uses)
        if not _has_all_scores(rows):
            raise InputError(_INCOMPLETE)
        opened: Predictions = rows.aligned_to(self.like)
        return opened


_INCOMPLETE = "a repair needs every class's score, and these rows have only the top ones; log logits or probabilities"


def can_be_repaired(rows: Predictions) -> bool:
    return _has_all_scores(rows) and len(rows.classes) <= MOST_CLASSES


def labelled_among(rows: Predictions) -> tuple[Predictions, Floats]:
    """The labelled rows, and how many rows each stands for. None of them, if they would misrepresent the rest."""
    if not rows.labelled.any():
        return rows[:0], np.empty(0)
    known, cells = rows.labelled, _cells_of(rows)
    chance = np.full(len(rows), np.nan) if rows.chance is None else rows.chance
    places = np.arange(len(rows)) if rows.time is None else rows.time.argsort(kind="stable").argsort()
    labelled = Labelled(cells[known], cells[known] // BINS, chance[known], places[known])
    selection = Selection(Counts.of(cells, places, labelled))
    if not selection.representative:
        warn(
            "a repair passes over labels that were not drawn at random from all kinds of row, such as complaints or "
            "two models' disagreements, since they would mislead it; label all the rows that `leery sample` picks"
        )
        return rows[:0], np.empty(0)
    return rows[known], 1 + selection.weights


def _cells_of(rows: Predictions) -> Ints:
    """The kinds of row over which labels must be spread: by class and confidence, or by a rank among these rows."""
    if rows.task.kind == "classification":
        return rows.predicted_index.astype(np.int64) * BINS + bins_of(rows.log_odds)
    values = rows.predicted_values if rows.scores is None else (rows.scores * (1 - rows.scores)).sum(axis=1)
    return np.sort(values).searchsorted(values) * BINS // len(values)


def _has_all_scores(rows: Predictions) -> bool:
    return rows.spec.complete or rows.kind == "values"


def _rule_for(aim: Aim, rows: Predictions, weights: Floats) -> Rule | None:
    if not aim.stated or aim.is_one_sided or aim.task.kind != "classification":
        return None
    return Rule.fit(aim, inputs_of(rows, None), rows.label_index, rows.predicted_index, weights)


def _check_reference(reference: Predictions) -> None:
    if not _has_all_scores(reference):
        raise InputError(_INCOMPLETE)
    if not len(reference) or reference.spec.foreign:
        raise InputError("the reference has no in-domain rows; give some, and best a thousand with labels")
    if len(reference.classes) > MOST_CLASSES:
        raise InputError(
            f"the model has {len(reference.classes):,} classes, and a repair takes {MOST_CLASSES:,} at most"
        )
    with located("the reference"):
        reference.check_labels(reference=True)
