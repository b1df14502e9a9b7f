"""The study's claims, each turned into a rule that reads an audit's JSON.

The study states them in words, so every threshold here is ours.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import ks_2samp

from leery.auditing.views import STREAM_WINDOW
from leery.predictions import Predictions

Record = Mapping[str, Any]

NOISE_SWEEPS = ("noise", "swap")  # for images, and for text

_ALIKE = 0.05  # two accuracies, or two confidences, this close count as the same
_NEAR_CERTAIN = 0.95
_CHANCE = 0.1
_CONSTANTS = ("black", "grey", "white")
_OUTCOMES = {True: "reproduced", False: "not reproduced", None: "not testable at this scale"}


@dataclass(frozen=True)
class Evidence:
    """An audit's JSON, and the predictions behind it."""

    audit: Record
    reference: Predictions
    shifted: Mapping[str, Predictions]

    @property
    def noise(self) -> str:
        """The name of the sweep that the study calls noise."""
        return next(name for name in NOISE_SWEEPS if name in self.audit["sweeps"])


Finding = tuple[bool | None, str]


@dataclass(frozen=True)
class Claim:
    """`rule` says whether the claim holds (None: cannot tell), and gives the figures it went by."""

    text: str
    rule: Callable[[Evidence], Finding]

    def check(self, evidence: Evidence) -> dict[str, str]:
        holds, figures = self.rule(evidence)
        return {"claim": self.text, "outcome": _OUTCOMES[holds], "evidence": figures}


def claim(text: str) -> Callable[[Callable[[Evidence], Finding]], Claim]:
    return lambda rule: Claim(text, rule)


@claim("Confidence is lower out-of-domain")
def lower_abroad(evidence: Evidence) -> Finding:
    home, abroad = evidence.audit["reference"], evidence.audit["shifted"]
    holds = all(part["confidence_range"][1] < home["confidence_range"][0] for part in abroad.values())
    return holds, f"{home['confidence']:.3f} at home; " + _each(abroad, "confidence")


@claim("The two densities differ")
def densities_differ(evidence: Evidence) -> Finding:
    tests = {name: ks_2samp(evidence.reference.log_odds, rows.log_odds) for name, rows in evidence.shifted.items()}
    distances = _listed({name: test.statistic for name, test in tests.items()})
    return all(test.pvalue < 0.01 for test in tests.values()), f"Kolmogorov–Smirnov distance: {distances}"


@claim("The switches show in the stream")
def switches_show(evidence: Evidence) -> Finding:
    def gap_in_wobbles(rows: Predictions) -> float:
        home, abroad = evidence.reference.confidence, rows.confidence
        wobble = (home.std() + abroad.std()) / 2 / math.sqrt(STREAM_WINDOW)
        return float(abs(home.mean() - abroad.mean()) / wobble)

    gaps = {name: gap_in_wobbles(rows) for name, rows in evidence.shifted.items()}
    return min(gaps.values()) >= 4, f"step in standard deviations of the trailing mean: {_listed(gaps, 1)}"


@claim("At matched confidence, the real set has lost more accuracy than the noised one")
def real_loses_more(evidence: Evidence) -> Finding:
    gap, error, figures = _matched_gap(evidence)
    if gap is None or (abs(gap) <= error and error > _ALIKE):
        return None, figures
    return gap > error, figures


@claim("At matched confidence, the two losses agree")
def losses_agree(evidence: Evidence) -> Finding:
    gap, error, figures = _matched_gap(evidence)
    if gap is None or (abs(gap) <= error and error > _ALIKE):
        return None, figures
    return abs(gap) <= _ALIKE, figures


@claim("Under noise, confidence levels off well before accuracy")
def confidence_settles_first(evidence: Evidence) -> Finding:
    confidence, accuracy, figures = _settling(evidence)
    return confidence + 0.1 <= accuracy, figures


@claim("Under noise, accuracy levels off before confidence")
def accuracy_settles_first(evidence: Evidence) -> Finding:
    confidence, accuracy, figures = _settling(evidence)
    return accuracy + 0.05 <= confidence, figures


@claim("Confidence turns up near the constant")
def turns_up_near_grey(evidence: Evidence) -> Finding:
    grey = evidence.audit["sweeps"]["grey"]
    return any(end >= 0.75 for _, end in grey["rebounds"]), _rebounds(evidence, _CONSTANTS)


@claim("Confidence turns up in both sweeps")
def turns_up_in_both(evidence: Evidence) -> Finding:
    holds = all(evidence.audit["sweeps"][name]["rebounds"] for name in ("noise", "grey"))
    return holds, _rebounds(evidence, ("noise", "grey"))


@claim("SVHN and Fashion-MNIST give the same confidence")
def same_confidence_abroad(evidence: Evidence) -> Finding:
    abroad = evidence.audit["shifted"]
    return bool(np.ptp([part["confidence"] for part in abroad.values()]) <= _ALIKE), _each(abroad, "confidence")


@claim("Both give chance accuracy")
def chance_abroad(evidence: Evidence) -> Finding:
    abroad = evidence.audit["shifted"]
    holds = all(abs(part["accuracy"] - _CHANCE) <= _ALIKE for part in abroad.values())
    return holds, _each(abroad, "accuracy")


@claim("Confidence approaches 100% on pure noise")
def certain_on_noise(evidence: Evidence) -> Finding:
    return _ends_certain(evidence, ("noise",))


@claim("Confidence approaches 100% on every constant")
def certain_on_constants(evidence: Evidence) -> Finding:
    return _ends_certain(evidence, _CONSTANTS)


@claim("No sweep gets as low as the real sets")
def never_matched(evidence: Evidence) -> Finding:
    lows = {name: min(sweep["confidence"]) for name, sweep in evidence.audit["sweeps"].items()}
    holds = all(match["sweep_accuracy"] is None for match in evidence.audit["matched"])
    return holds, f"lowest confidence: {_listed(lows)}"


OF_EVERY_MODEL = (lower_abroad, densities_differ, switches_show)


def settling_level(levels: Sequence[float], curve: Sequence[float]) -> float:
    """The first level by which a curve has made nine tenths of its deepest fall.

    >>> settling_level([0, 0.25, 0.5, 1], [0.9, 0.5, 0.15, 0.1])
    0.5
    """
    fallen = curve[0] - np.asarray(curve)
    return levels[int(np.argmax(fallen >= 0.9 * fallen.max()))]


def _matched_gap(evidence: Evidence) -> tuple[float | None, float, str]:
    """The sweep's accuracy less the real set's, two standard errors of that, and both in words."""
    (match,) = (match for match in evidence.audit["matched"] if match["sweep"] == evidence.noise)
    real, swept = match["real_accuracy"], match["sweep_accuracy"]
    if swept is None:
        return None, 0.0, f"the sweep never falls to the real set's confidence of {match['confidence']:.3f}"
    real_rows = len(evidence.shifted[match["shifted"]])
    swept_rows = min(evidence.audit["sweeps"][evidence.noise]["rows"])
    error = 2 * math.sqrt(swept * (1 - swept) / swept_rows + real * (1 - real) / real_rows)
    return swept - real, error, f"accuracy {real:.3f} real, {swept:.3f} noised (gap ± {error:.3f})"


def _settling(evidence: Evidence) -> tuple[float, float, str]:
    sweep = evidence.audit["sweeps"][evidence.noise]
    confidence, accuracy = (settling_level(sweep["levels"], sweep[key]) for key in ("confidence", "accuracy"))
    return confidence, accuracy, f"confidence settles at level {confidence:.2f}, accuracy at {accuracy:.2f}"


def _ends_certain(evidence: Evidence, names: Sequence[str]) -> Finding:
    ends = {name: evidence.audit["sweeps"][name]["confidence"][-1] for name in names}
    return min(ends.values()) >= _NEAR_CERTAIN, f"at the last level: {_listed(ends)}"


def _rebounds(evidence: Evidence, names: Sequence[str]) -> str:
    def spans(name: str) -> str:
        rebounds = evidence.audit["sweeps"][name]["rebounds"]
        return " and ".join(f"{start:.2f}–{end:.2f}" for start, end in rebounds) or "none"

    return "levels of rebound: " + ", ".join(f"{name} {spans(name)}" for name in names)


def _each(parts: Record, field: str) -> str:
    return _listed({name: part[field] for name, part in parts.items()})


def _listed(figures: Mapping[str, float], decimals: int = 3) -> str:
    return ", ".join(f"{name} {figure:.{decimals}f}" for name, figure in figures.items())
