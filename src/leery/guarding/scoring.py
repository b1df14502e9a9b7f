"""`Scorer`: one score for each row, from its confidence and its familiarity."""

from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from leery.errors import InputError
from leery.guarding.familiarity import FEWEST_ROWS, Familiarity, Limits
from leery.guarding.ranks import LogRank
from leery.predictions import Predictions
from leery.stats.arrays import Bools, Floats
from leery.stats.softmax import as_logits, odds_against, softmax
from leery.stats.temperature import fit_temperature

Source: TypeAlias = Literal["embeddings", "features", "outputs"]

# benchmarks/guard_tuning.py shows what other values do.
UNFAMILIAR = 0.25
"""Only this share of the reference counts as at all unfamiliar. The other rows are ranked by confidence alone."""
WEIGHTS = (4.0, 3.0, 2.0, 1.5, 1.0, 0.75, 0.5)
"""What familiarity may weigh, beside confidence's 1."""
ERRORS_KEPT = 0.8
"""The weight is the highest at which the lowest scores hold this share of the errors that the least confident do."""

_LOWEST = 0.05


@dataclass(frozen=True)
class Scores:
    """`unfamiliar` marks the rows whose distance from the reference is rarer than their lack of confidence."""

    score: Floats
    unfamiliar: Bools
    confidence: Floats
    probs: Floats | None


@dataclass(frozen=True, eq=False)
class Scorer:
    """The log rank of calibrated confidence, less a penalty for each source in which the row is unfamiliar."""

    temperature: float | None
    confidence_rank: LogRank
    familiarities: dict[Source, Familiarity]
    weight: float

    @classmethod
    def fit(cls, reference: Predictions, *, seed: int, limits: Limits | None = None) -> tuple[Self, Scores]:
        """Also returns the held-out scores of the reference's own rows."""
        temperature = _temperature(reference)
        log_odds, probs = _calibrated(reference, temperature)
        familiarities, held_out = {}, {}
        for source in _sources(reference):
            familiarities[source], held_out[source] = Familiarity.fit(
                _values(source, reference, probs), reference.predicted_index, seed=seed, limits=limits
            )
        rank = LogRank.fit(log_odds)
        weight = _weight(rank(log_odds), _penalty(held_out), doubt=_expit(-log_odds))
        scorer = cls(temperature, rank, familiarities, weight)
        return scorer, scorer._joined(log_odds, probs, held_out)

    def __call__(self, rows: Predictions) -> Scores:
        log_odds, probs = _calibrated(rows, self.temperature)
        familiar = {source: each.score(_values(source, rows, probs)) for source, each in self.familiarities.items()}
        return self._joined(log_odds, probs, familiar)

    def _joined(self, log_odds: Floats, probs: Floats | None, familiar: dict[Source, Floats]) -> Scores:
        sure = self.confidence_rank(log_odds)
        unfamiliar = np.zeros(len(sure), bool)
        for source in familiar.keys() - {"outputs"}:
            unfamiliar |= familiar[source] < sure
        return Scores(sure + self.weight * _penalty(familiar), unfamiliar, _expit(log_odds), probs)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        familiarities = {source: Familiarity.from_record(each) for source, each in record["familiarities"].items()}
        return cls(record["temperature"], LogRank(**record["confidence_rank"]), familiarities, record["weight"])


def _sources(reference: Predictions) -> list[Source]:
    """With nothing else, the way that the outputs spread over three or more classes serves as an embedding."""
    sources: list[Source] = []
    if reference.embeddings is not None:
        sources.append("embeddings")
    if reference.features is not None and reference.features.width:
        sources.append("features")
    if not sources and reference.spec.complete and len(reference.classes) > 2:
        sources.append("outputs")
    return sources


def _values(source: Source, rows: Predictions, probs: Floats | None) -> Any:
    if source == "outputs" and probs is not None:
        logits = as_logits(probs)
        return logits - logits.mean(axis=1, keepdims=True)
    if (values := getattr(rows, source)) is None:
        raise InputError(
            f"the guard was fitted on {source}, and these rows have none; give theirs too, or fit a guard without"
        )
    return values


def _penalty(familiar: dict[Source, Floats]) -> Any:
    return sum(np.minimum(each - np.log(UNFAMILIAR), 0) for each in familiar.values())


def _weight(sure: Floats, penalty: Floats, *, doubt: Floats) -> float:
    """Errors are counted as calibrated confidence expects them. That is steadier than labels, and needs none."""

    def errors_caught(weight: float) -> float:
        return float(doubt[np.argsort(sure + weight * penalty)[: round(_LOWEST * len(sure))]].sum())

    enough = ERRORS_KEPT * errors_caught(0)
    return next((weight for weight in WEIGHTS if errors_caught(weight) >= enough), WEIGHTS[-1])


def _temperature(reference: Predictions) -> float | None:
    """None if it cannot be known, as when the reference has no labels or no errors."""
    labelled = reference.labelled
    if reference.scalable is None or np.count_nonzero(labelled) < FEWEST_ROWS:
        return None
    fit = fit_temperature(reference.scalable[labelled], reference.label_index[labelled])
    return None if fit.at_bound else fit.temperature


def _calibrated(rows: Predictions, temperature: float | None) -> tuple[Floats, Floats | None]:
    """The log-odds that each prediction is right, and every class's probability if the model gave them all."""
    if rows.scalable is None:
        return rows.log_odds, None
    odds = odds_against(rows.scalable, rows.predicted_index, temperature or 1.0)
    return -np.log(odds.clip(1e-300, 1e300)), softmax(rows.scalable, temperature=temperature or 1.0)


def _expit(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))
