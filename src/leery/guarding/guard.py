"""`Guard`: fitted on the reference, it accepts or rejects each prediction."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from leery.errors import InputError, located, warn
from leery.guarding.decisions import Decisions
from leery.guarding.familiarity import FEWEST_ROWS
from leery.guarding.outcome import Outcome, Summary
from leery.guarding.scoring import Scorer, Scores
from leery.guarding.thresholds import threshold_for_accuracy, threshold_for_share
from leery.options import Reading
from leery.predictions import Predictions
from leery.predictions.ordering import is_a_clock, order_of
from leery.stats.arrays import Floats
from leery.stats.softmax import softmax
from leery.storage import Format, archive, codec, replacing

FORMAT = Format("the guard", 2, migrations={1: lambda record: record})  # 2 only writes fields that have defaults
USUAL_REJECT = 0.05


@dataclass(frozen=True)
class _Saved:
    reject: float | None
    accuracy: float | None
    threshold: float
    reference: Outcome
    example: np.ndarray
    scorer: Scorer


class Guard:
    """Rejects the predictions that the model is unsure of, and those on rows unlike the reference.

    It uses the embeddings and the features that the reference has, and then needs them on every row that it checks.

    >>> rng = np.random.default_rng(0)
    >>> reference = Predictions.from_logits(rng.normal(size=(500, 3)), embeddings=rng.normal(3, size=(500, 4)))
    >>> guard = Guard(reference, reject=0.05)
    >>> logits = [[5, 0, 0], [0.1, 0.1, 0.1], [5, 0, 0]]
    >>> rows = Predictions.from_logits(logits, embeddings=[[3, 3, 3, 3], [3, 3, 3, 3], [3, -3, 3, -3]])
    >>> guard.check(rows).reason.tolist()
    ['', 'unsure', 'unfamiliar']

    Args:
        reference: in-domain predictions on rows that the model was not trained on, as `Predictions`, a frame or a
            path. Labels calibrate the probabilities.
        reject: the share of in-domain rows to reject. It is 0.05 unless `accuracy` is given.
        accuracy: what the accepted in-domain rows must reach, with 90% assurance. It is an error if no threshold does.
        seed: picks the rows that are kept from a large reference.
        options: those of `read`, for a frame or a path. `features` is True unless you say otherwise.

    Attributes:
        threshold: the lowest score that is accepted.
        reference: the guard's `Outcome` on the reference, each row held out.
        held_out: the `Decisions` behind that, without `probs`. A loaded guard has None.
    """

    def __init__(
        self,
        reference: Any,
        *,
        reject: float | None = None,
        accuracy: float | None = None,
        seed: int = 0,
        **options: Any,
    ) -> None:
        self.reject, self.accuracy = _checked_aim(reject, accuracy)
        if _needs_reading(reference, options):
            from leery.inputs import open_reference

            options.setdefault("features", True)
            config = Reading(**options)
            reference = open_reference(
                reference, config, features=config.features, embeddings=True, labelled=accuracy is not None
            )
        reference.task.require("classification", by="a guard")
        _check_reference(reference, for_accuracy=accuracy is not None)
        self._example, reference = example_of(reference), _without_clocks(reference)
        share = self.reject or USUAL_REJECT
        self._scorer, scores = Scorer.fit(reference, reject=share, seed=seed)
        if self.accuracy is None:
            self.threshold = threshold_for_share(scores.score, share)
        else:
            known = reference.labelled
            self.threshold = threshold_for_accuracy(scores.score[known], reference.correct[known], self.accuracy)
        decisions = self._decide(reference, scores, probs=None)
        self.held_out: Decisions | None = decisions
        self.reference = Outcome.of(decisions, reference)
        _warn_if_tied(self.reference, self.reject)

    def __repr__(self) -> str:
        aim = f"reject={self.reject}" if self.accuracy is None else f"accuracy={self.accuracy}"
        return f"<Guard: {aim}, by {' and '.join(self.signals)}>"

    @property
    def classes(self) -> tuple[str, ...]:
        return self._example.classes

    @property
    def signals(self) -> tuple[str, ...]:
        """What the score is made of: `confidence`, and `embeddings` and `features` if the reference had them."""
        return ("confidence", *self._scorer.familiarities)

    @property
    def temperature(self) -> float | None:
        """What the logits are divided by. None if the reference could not show it: then nothing is calibrated."""
        return self._scorer.temperature

    @property
    def features(self) -> list[str]:
        """The names of the features that a row must have."""
        return [] if self.like.features is None else self.like.features.columns

    @cached_property
    def like(self) -> Predictions:
        """Stands for the reference when rows are read: `leery.read(path, like=guard.like)`."""
        by_features = self._scorer.familiarities.get("features")
        return self._example.with_columns(features=by_features and by_features.encoder.blank_row())

    def check(self, rows: Any, **options: Any) -> Decisions:
        """Decide on each row by itself. Labels play no part, and the guard does not change.

        `rows` are `Predictions`, or a frame or a path with the `options` of `read`.
        """
        if _needs_reading(rows, options):
            from leery.inputs import open_set

            uses: dict[str, Any] = {"features": self.features or False, "embeddings": "embeddings" in self.signals}
            rows = open_set(rows, Reading(**options), like=self.like, name="target", repeats=True, **uses)
        if rows.spec.complete != self._example.spec.complete:
            raise InputError(
                f"the rows hold {_KINDS[rows.kind]}, and the guard was fitted on {_KINDS[self._example.kind]}; "
                "give it the same, or fit it on a reference that is logged as these rows are"
            )
        rows = rows.aligned_to(self._example)
        probs = None if rows.scalable is None else softmax(rows.scalable, temperature=self.temperature or 1.0)
        return self._decide(rows, self._scorer(rows), probs)

    def _decide(self, rows: Predictions, scores: Scores, probs: Floats | None) -> Decisions:
        accepted = scores.score >= self.threshold
        return Decisions(
            accepted=accepted,
            score=scores.score,
            reason=np.where(accepted, "", np.where(scores.unfamiliar, "unfamiliar", "unsure")),
            predicted=rows.predicted,
            confidence=scores.confidence,
            probs=probs,
            classes=rows.classes,
            ids=rows.ids,
        )

    def summary(self, target: Outcome | None = None) -> Summary:
        """What the guard was asked for, what it uses, and how it does on the reference and on any target."""
        return Summary(
            reject=self.reject,
            accuracy=self.accuracy,
            threshold=self.threshold,
            temperature=self.temperature,
            classes=self.classes,
            signals=self.signals,
            features=self.features,
            reference=self.reference,
            target=target,
        )

    def to_dict(self) -> dict[str, Any]:
        """The `summary`, as schemas/guard.json describes it."""
        plain: dict[str, Any] = codec.to_plain(self.summary())
        return plain

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, at exactly this path. It holds some of the reference's embeddings or features."""
        example = np.frombuffer(self._example.to_bytes(), np.uint8)
        record = _Saved(self.reject, self.accuracy, self.threshold, self.reference, example, self._scorer)
        with replacing(path) as file:
            file.write(archive.pack(record, FORMAT))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Open a saved guard. That runs no code from the file, and needs neither the model nor the reference."""
        try:
            packed = Path(path).read_bytes()
        except OSError as error:
            raise InputError(f"cannot read the guard {path}: {error.strerror}") from error
        guard = cls.__new__(cls)
        with located(path):
            saved = archive.unpack(_Saved, packed, FORMAT, remedy="fit and save it again")
            guard._example, guard._scorer = Predictions.from_bytes(saved.example.tobytes()), saved.scorer
        guard.reject, guard.accuracy, guard.threshold = saved.reject, saved.accuracy, saved.threshold
        guard.reference, guard.held_out = saved.reference, None
        return guard


_KINDS = {
    "logits": "logits",
    "probs": "every class's probability",
    "top_k": "the top few classes",
    "top": "only the winning class",
}


def _checked_aim(reject: float | None, accuracy: float | None) -> tuple[float | None, float | None]:
    if reject is not None and accuracy is not None:
        raise InputError("reject and accuracy each set the threshold; give one of them")
    for name, share, example in (("reject", reject, 0.05), ("accuracy", accuracy, 0.99)):
        if share is not None and not 0 < share < 1:
            raise InputError(f"{name} is {share}; give a share above 0 and below 1, such as {example}")
    if accuracy is not None:
        return None, float(accuracy)
    return USUAL_REJECT if reject is None else float(reject), None


def _needs_reading(rows: object, options: dict[str, Any]) -> bool:
    """Only then are the readers loaded, so a guard that serves needs no Polars."""
    if isinstance(rows, Predictions) and options:
        raise InputError(f"{next(iter(options))} is for a file or a frame, and these are Predictions; leave it out")
    return not isinstance(rows, Predictions)


def _check_reference(reference: Predictions, *, for_accuracy: bool) -> None:
    if len(reference) < FEWEST_ROWS:
        raise InputError(f"the reference has {len(reference)} rows; give at least {FEWEST_ROWS}, and better a thousand")
    if reference.spec.foreign:
        raise InputError("the reference is declared foreign; fit the guard on in-domain rows")
    reference.check_labels(reference=True)
    if for_accuracy and not reference.labelled.any():
        raise InputError("an accuracy can be set only on a reference with labels; give them, or set reject instead")
    if for_accuracy and reference.chance is not None and len(np.unique(reference.chance[reference.labelled])) > 1:
        raise InputError(
            "the reference's labelled rows were picked with unequal chances, so their accuracy is not the model's; "
            "label a plain random sample, or set reject instead"
        )


def _without_clocks(reference: Predictions) -> Predictions:
    """A year or a counter would make every later row unfamiliar."""
    if reference.features is None:
        return reference
    order = order_of(reference)
    kept = [column.name for column in reference.features if not is_a_clock(column, order)]
    return reference.with_columns(features=reference.features[kept] if kept else None)


def example_of(reference: Predictions) -> Predictions:
    """One row that shows the classes, the kind of output and the embeddings' width."""
    first = reference[[0]].without_labels()
    blank = None if first.embeddings is None else np.zeros_like(first.embeddings)
    return first.with_columns(time=None, ids=None, features=None, embeddings=blank)


def _warn_if_tied(outcome: Outcome, reject: float | None) -> None:
    if (
        reject is not None
        and abs(outcome.unsure + outcome.unfamiliar - reject * outcome.rows) > 1 + reject * outcome.rows / 4
    ):
        warn(
            f"many of the reference's rows have equal scores, so the guard rejects {outcome.rejected:.1%} of them, "
            f"and not {reject:.1%}; log the outputs with more digits, or add embeddings or features"
        )
