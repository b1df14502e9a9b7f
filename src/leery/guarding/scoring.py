"""`Scorer`: one score for each row, from its confidence and its familiarity."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from leery.errors import InputError
from leery.guarding.familiarity import FEWEST_ROWS, Familiarity
from leery.guarding.ranks import LogRank
from leery.predictions import Predictions
from leery.stats.arrays import Bools, Floats, row_blocks
from leery.stats.scores import compute_scores
from leery.stats.softmax import odds_against
from leery.stats.temperature import fit_temperature

Source: TypeAlias = Literal["embeddings", "features"]

# benchmarks/fitting/guard.py shows what other values do.
POWER = 2
"""The other signals' ranks are raised to this, so that confidence alone orders the rows that are nothing unusual."""
ERRORS_KEPT = 0.85
"""The other signals count for as much as they can while this share of confidence's catch is still rejected."""
_MOST_HALVINGS = 8


@dataclass(frozen=True)
class Calibrated:
    """Some rows' outputs at one temperature. `gen` is their generalised entropy, where it adds to confidence."""

    log_odds: Floats
    gen: Floats | None = None

    @classmethod
    def of(cls, rows: Predictions, temperature: float | None) -> Self:
        if rows.scalable is None:
            return cls(rows.log_odds)
        odds = odds_against(rows.scalable, rows.predicted_index, temperature or 1.0)
        gen = _gen(rows.scalable, temperature or 1.0) if len(rows.classes) > 2 else None
        return cls(-np.log(odds.clip(1e-300, 1e300)), gen)

    @cached_property
    def confidence(self) -> Floats:
        return np.exp(-np.logaddexp(0, -self.log_odds))


@dataclass(frozen=True)
class Scores:
    """`unfamiliar` marks the rows whose score is due to their distance from the reference."""

    score: Floats
    unfamiliar: Bools
    confidence: Floats


@dataclass(frozen=True, eq=False)
class Scorer:
    """Each signal becomes a rank among the reference's, and a row is judged by its worst.

    The score is the log of the least of confidence's rank and, for each other signal, rank² / `parity`. So `parity`
    is the rank at which another signal counts as much as confidence.
    """

    temperature: float | None
    confidence_rank: LogRank
    gen_rank: LogRank | None
    familiarities: dict[Source, Familiarity]
    parity: float

    @classmethod
    def fit(cls, reference: Predictions, *, reject: float, seed: int) -> tuple[Self, Scores]:
        """A scorer that suits rejecting about this share, and the held-out scores of the reference's own rows."""
        temperature = _temperature(reference)
        calibrated = Calibrated.of(reference, temperature)
        familiarities, held_out = {}, []
        for source in _sources(reference):
            values = _values(source, reference)
            familiarities[source], own = Familiarity.fit(values, reference.predicted_index, seed=seed)
            held_out.append(own)
        ranks = LogRank.fit(calibrated.log_odds), None if calibrated.gen is None else LogRank.fit(calibrated.gen)

        enough = ERRORS_KEPT * _errors_caught(calibrated.log_odds, calibrated, reject)
        for halvings in range(_MOST_HALVINGS + 1):
            scorer = cls(temperature, *ranks, familiarities, parity=reject / 2**halvings)
            scores = scorer._joined(calibrated, held_out)
            if _errors_caught(scores.score, calibrated, reject) >= enough:
                break
        return scorer, scores

    def __call__(self, rows: Predictions) -> Scores:
        familiar = [familiarity.score(_values(source, rows)) for source, familiarity in self.familiarities.items()]
        return self._joined(Calibrated.of(rows, self.temperature), familiar)

    def _joined(self, calibrated: Calibrated, familiar: list[Floats]) -> Scores:
        sure = self.confidence_rank(calibrated.log_odds)
        if self.gen_rank is not None and calibrated.gen is not None:
            sure = np.minimum(sure, self._beside_confidence(self.gen_rank(calibrated.gen)))
        score = np.min([sure, *map(self._beside_confidence, familiar)], axis=0)
        return Scores(score, score < sure, calibrated.confidence)

    def _beside_confidence(self, log_ranks: Floats) -> Floats:
        scaled: Floats = POWER * log_ranks - (POWER - 1) * np.log(self.parity)
        return scaled


def _gen(logits: Floats, temperature: float) -> Floats:
    gen = np.empty(len(logits))
    for block in row_blocks(logits):
        gen[block] = compute_scores(logits[block] / np.float64(temperature), ["gen"], logits=True)["gen"]
    return gen


def _sources(reference: Predictions) -> list[Source]:
    sources: list[Source] = []
    if reference.embeddings is not None:
        sources.append("embeddings")
    if reference.features is not None and reference.features.width:
        sources.append("features")
    return sources


def _values(source: Source, rows: Predictions) -> Any:
    if (values := getattr(rows, source)) is None:
        raise InputError(
            f"the guard was fitted on {source}, and these rows have none; give them too ({source}=...), "
            "or fit a guard without"
        )
    return values


def _errors_caught(score: Floats, calibrated: Calibrated, reject: float) -> float:
    """The errors that confidence expects among the lowest scores. That is steadier than labels, and needs none."""
    lowest = np.argsort(score)[: round(reject * len(score))]
    return float(np.sum(1 - calibrated.confidence[lowest]))


def _temperature(reference: Predictions) -> float | None:
    """None if it cannot be known, as when the reference has no labels or no errors."""
    labelled = reference.labelled
    if reference.scalable is None or np.count_nonzero(labelled) < FEWEST_ROWS:
        return None
    known = slice(None) if labelled.all() else labelled  # a slice copies nothing
    fit = fit_temperature(reference.scalable[known], reference.label_index[known])
    return None if fit.at_bound else fit.temperature
