"""`estimate`, and the `Estimator` behind it, which is fitted once and asked about many targets."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from leery.errors import InputError, located
from leery.estimation import headline, reason
from leery.estimation.binary import positives_unaccounted, precision_and_recall
from leery.estimation.evidence import weigh
from leery.estimation.landmarks import Landmark, sharpen
from leery.estimation.methods import Baseline, can_scale, temperature_of
from leery.estimation.profile import Profile
from leery.estimation.result import Estimate
from leery.predictions import Predictions, Sweep
from leery.predictions.doubts import warn_about_labels
from leery.stats.arrays import Floats, Ints

STATE_FORMAT = 1


def estimate(
    reference: Predictions, target: Predictions, *, sweeps: Mapping[str, Sweep] | None = None, seed: int = 0
) -> Estimate:
    """Estimate accuracy on `target` without its labels, with a range that widens as it leaves the reference's domain.

    Only outputs are seen, so a change in the labels that leaves the outputs as they were goes unnoticed.

    Args:
        reference: labelled in-domain rows that the model was not trained on.
        target: the rows in question. Any labels give `true_accuracy`, and influence nothing else.
        sweeps: the model's own labelled sweeps. They sharpen the estimate where the target resembles a level.
        seed: picks the rows used for the temperature and for COT, when there are more than those need.

    >>> reference = Predictions.from_top([0.95, 0.9, 0.8, 0.6] * 500, [0, 1, 0, 1] * 500, [0, 1, 0, 0] * 500)
    >>> guess = estimate(reference, reference[:1000].without_labels())
    >>> round(guess.accuracy, 2), round(guess.low, 2), round(guess.high, 2)
    (0.75, 0.72, 0.78)
    """
    _expect(target, Predictions, "the target")
    estimator = Estimator.fit(reference, sweeps=sweeps, seed=seed)
    warn_about_labels(reference)
    with located("the target"):
        target = target.aligned_to(reference)
        target.check_labels()
    return estimator.estimate(target)


@dataclass(frozen=True, eq=False)
class Estimator:
    """What a labelled reference, and perhaps some sweeps, say about accuracy. It keeps none of their rows."""

    profile: Profile
    landmarks: tuple[Landmark, ...]
    unscaled: Baseline
    scaled: Baseline | None
    positive: int | None
    seed: int

    @classmethod
    def fit(cls, reference: Predictions, *, sweeps: Mapping[str, Sweep] | None = None, seed: int = 0) -> Self:
        """See `estimate` for the arguments."""
        _expect(reference, Predictions, "the reference")
        if not reference.labelled.any():
            raise InputError("the reference has no labels, and an estimate learns accuracy from them; add labels")
        with located("the reference"):
            reference.check_labels(reference=True)
        rows = reference if reference.labelled.all() else reference[reference.labelled]
        if (rows.label_index < 0).any():
            raise InputError("the reference is declared foreign; give in-domain rows with their labels")
        profile = Profile.of(rows.log_odds, rows.predicted_index, rows.label_index, len(rows.classes))
        return cls(
            profile=profile,
            landmarks=tuple(_landmarks(profile, reference, {} if sweeps is None else sweeps)),
            unscaled=Baseline.of(rows, None),
            scaled=Baseline.of(rows, temperature_of(rows, seed)) if can_scale(rows) else None,
            positive=None if rows.positive is None else rows.classes.index(rows.positive),
            seed=seed,
        )

    def estimate(self, target: Predictions, *, methods: bool = True) -> Estimate:
        """The estimate for rows that are aligned to the reference. The published `methods` take most of the time."""
        guess = replace(self.estimate_from(target.log_odds, target.predicted_index), **self._truth(target))
        if not methods:
            return guess
        baseline = self.scaled if self.scaled is not None and can_scale(target) else self.unscaled
        return replace(
            guess,
            methods=baseline.apply(target, self.profile.mix(self.profile.mass), self.seed),
            temperature=baseline.temperature,
            reason=guess.reason + (reason.WITHOUT_SCORES if baseline is self.unscaled else ""),
        )

    def estimate_from(self, log_odds: Floats, predicted_index: Ints) -> Estimate:
        """The headline, from the only two attributes of a target that it reads."""
        rows = len(log_odds)
        if rows == 0:
            raise InputError("the target has no rows; give at least one")
        observed = self.profile.observe(log_odds, predicted_index)
        mixed = self.profile.reweighted(observed, rows)
        seen = weigh(self.profile, observed, rows, mixed)
        away, nearest = sharpen(headline.abroad(seen), self.landmarks, observed, rows)
        away = headline.with_sampling(away, rows, self.profile.rows)
        low, best, high = headline.allowing_for_few(headline.blend(seen, headline.at_home(seen), away), rows)

        binary: dict[str, Any] = {}
        unaccounted = 0.0
        if self.positive is not None:
            unaccounted = positives_unaccounted(self.profile, self.positive, observed, mixed, rows)
            low = max(0.0, low - unaccounted * (1 - headline.departure(seen)))  # abroad, the range allows for them
            spans = precision_and_recall(self.profile, self.positive, observed, mixed, seen, unaccounted)
            for name, span in zip(("precision", "recall"), spans, strict=True):
                if span is not None:
                    binary |= {name: span.best, f"{name}_range": (span.low, span.high)}
        return Estimate(
            accuracy=best,
            low=low,
            high=high,
            reason=reason.explain(seen, nearest, fewer_flagged=unaccounted > 0),
            rows=rows,
            reference_accuracy=seen.accuracy,
            departure=headline.departure(seen),
            **binary,
        )

    def to_bytes(self) -> bytes:
        """JSON from which `from_bytes` rebuilds an estimator that gives the same answers."""
        return json.dumps({"format": STATE_FORMAT, **asdict(self)}, default=np.ndarray.tolist).encode()

    @classmethod
    def from_bytes(cls, state: bytes) -> Self:
        try:
            fields = json.loads(state)
            version = fields.pop("format")
            if version == STATE_FORMAT:
                fields["profile"] = Profile(**_with_arrays(fields["profile"]))
                fields["landmarks"] = tuple(Landmark(**_with_arrays(landmark)) for landmark in fields["landmarks"])
                fields["unscaled"] = Baseline(**fields["unscaled"])
                fields["scaled"] = fields["scaled"] and Baseline(**fields["scaled"])
                return cls(**fields)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise InputError("the saved estimator is damaged; start again from the reference") from None
        raise InputError(
            f"the saved estimator has format {version}, and this leery reads {STATE_FORMAT}; upgrade leery"
        )

    def _truth(self, target: Predictions) -> dict[str, Any]:
        def share_correct(among: Any) -> float | None:
            return float(target.correct[among].mean()) if among.any() else None

        truth = {"labelled_rows": int(target.labelled.sum()), "true_accuracy": share_correct(target.labelled)}
        if self.positive is not None:
            truth["true_precision"] = share_correct(target.labelled & (target.predicted_index == self.positive))
            truth["true_recall"] = share_correct(target.label_index == self.positive)
        return truth


def _landmarks(profile: Profile, reference: Predictions, sweeps: Mapping[str, Sweep]) -> Iterator[Landmark]:
    if not isinstance(sweeps, Mapping):
        raise InputError(f"sweeps is a {type(sweeps).__name__}; give a dictionary from names to sweeps")
    for name, sweep in sweeps.items():
        _expect(sweep, Sweep, f"the sweep {name!r}")
        with located(f"the sweep {name!r}"):
            levels = [
                (level, rows[rows.labelled]) for level, rows in sweep.aligned_to(reference) if rows.labelled.any()
            ]
            if not levels:
                raise InputError("it has no labels, so it says nothing about accuracy; add labels, or leave it out")
            for level, rows in levels:
                rows.check_labels()
                cells = profile.observe(rows.log_odds, rows.predicted_index)
                yield Landmark.of(str(name), level, len(rows), float(rows.correct.mean()), cells)


def _expect(value: object, kind: type, what: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{what} is a {type(value).__name__}; give a leery.{kind.__name__}")


def _with_arrays(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: np.array(value) if isinstance(value, list) else value for name, value in fields.items()}
