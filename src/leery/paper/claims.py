"""The study's claims, each turned into a rule that reads an audit's JSON.

The study states them in words, so every threshold here is ours.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import ks_2samp

from leery.auditing.views import STREAM_WINDOW
from leery.paper.findings import Checked
from leery.predictions import Predictions

Record = Mapping[str, Any]

NOISE_SWEEPS = ("noise", "swap")  # for images, and for text

_ALIKE = 0.05  # two accuracies, or two confidences, this close count as the same
_NEAR_CERTAIN = 0.95
_CHANCE = 0.1
_CONSTANTS = ("black", "grey", "white")
OUTCOMES = {True: "reproduced", False: "not reproduced", None: "not testable at this scale"}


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


Figures = Mapping[str, float | None]


class Finding(NamedTuple):
    """Whether a claim holds (None: cannot tell), what was measured to decide that, and the figures."""

    holds: bool | None
    measure: str
    figures: Figures


@dataclass(frozen=True)
class Claim:
    text: str
    rule: Callable[[Evidence], Finding]

    def check(self, evidence: Evidence) -> Checked:
        holds, measure, figures = self.rule(evidence)
        return Checked(self.text, OUTCOMES[holds], in_words(measure, [figures]), measure, dict(figures))


def claim(text: str) -> Callable[[Callable[[Evidence], Finding]], Claim]:
    return lambda rule: Claim(text, rule)


def in_words(measure: str, runs: Sequence[Figures]) -> str:
    """Each figure, or its range over several runs.

    >>> in_words("confidence", [{"noise": 0.656, "grey": 0.9}, {"noise": 0.5, "grey": None}])
    'confidence: noise 0.500–0.656, grey 0.900 (none in 1)'
    """
    return f"{measure}: " + ", ".join(f"{name} {spread([run[name] for run in runs])}" for name in runs[0])


def spread(values: Sequence[float | None]) -> str:
    """The lowest and the highest value, and how many are missing."""
    known = [value for value in values if value is not None]
    if not known:
        return "none"
    ends = dict.fromkeys(f"{end:.3f}" if end <= 1 else f"{end:.1f}" for end in (min(known), max(known)))
    return "–".join(ends) + (f" (none in {len(values) - len(known)})" if len(known) < len(values) else "")


@claim("Confidence is lower out-of-domain")
def lower_when_shifted(evidence: Evidence) -> Finding:
    reference, shifted = evidence.audit["reference"], evidence.audit["shifted"]
    holds = all(part["confidence_range"][1] < reference["confidence_range"][0] for part in shifted.values())
    return Finding(holds, "confidence", _each({"in-domain": reference, **shifted}, "confidence"))


@claim("The two densities differ")
def densities_differ(evidence: Evidence) -> Finding:
    tests = {name: ks_2samp(evidence.reference.log_odds, rows.log_odds) for name, rows in evidence.shifted.items()}
    distances = {name: float(test.statistic) for name, test in tests.items()}
    return Finding(all(test.pvalue < 0.01 for test in tests.values()), "Kolmogorov–Smirnov distance", distances)


@claim("The switches show in the stream")
def switches_show(evidence: Evidence) -> Finding:
    def step(rows: Predictions) -> float:
        in_domain, shifted = evidence.reference.confidence, rows.confidence
        deviation = (in_domain.std() + shifted.std()) / 2 / math.sqrt(STREAM_WINDOW)
        return float(abs(in_domain.mean() - shifted.mean()) / max(deviation, 1e-12))  # both may be constant

    steps = {name: step(rows) for name, rows in evidence.shifted.items()}
    return Finding(min(steps.values()) >= 4, "step in standard deviations of the trailing mean", steps)


@claim("At matched confidence, the real set has lost more accuracy than the noised one")
def real_loses_more(evidence: Evidence) -> Finding:
    return _matched(evidence, lambda gap, error: gap > error)


@claim("At matched confidence, the two losses agree")
def losses_agree(evidence: Evidence) -> Finding:
    return _matched(evidence, lambda gap, _: abs(gap) <= _ALIKE)


@claim("Under noise, confidence levels off well before accuracy")
def confidence_settles_first(evidence: Evidence) -> Finding:
    return _settling(evidence, lambda confidence, accuracy: confidence + 0.1 <= accuracy)


@claim("Under noise, accuracy levels off before confidence")
def accuracy_settles_first(evidence: Evidence) -> Finding:
    return _settling(evidence, lambda confidence, accuracy: accuracy + 0.05 <= confidence)


@claim("Confidence turns up near the constant")
def turns_up_near_grey(evidence: Evidence) -> Finding:
    grey = evidence.audit["sweeps"]["grey"]
    return _rebounds(any(end >= 0.75 for _, end in grey["rebounds"]), evidence, _CONSTANTS)


@claim("Confidence turns up in both sweeps")
def turns_up_in_both(evidence: Evidence) -> Finding:
    both = ("noise", "grey")
    return _rebounds(all(evidence.audit["sweeps"][name]["rebounds"] for name in both), evidence, both)


@claim("SVHN and Fashion-MNIST give the same confidence")
def same_confidence_when_shifted(evidence: Evidence) -> Finding:
    confidence = _each(evidence.audit["shifted"], "confidence")
    return Finding(bool(np.ptp(list(confidence.values())) <= _ALIKE), "confidence", confidence)


@claim("Both give chance accuracy")
def chance_when_shifted(evidence: Evidence) -> Finding:
    accuracy = _each(evidence.audit["shifted"], "accuracy")
    return Finding(all(abs(value - _CHANCE) <= _ALIKE for value in accuracy.values()), "accuracy", accuracy)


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
    return Finding(holds, "lowest confidence", lows)


OF_EVERY_MODEL = (lower_when_shifted, densities_differ, switches_show)


def settling_level(levels: Sequence[float], curve: Sequence[float]) -> float:
    """The first level by which a curve has made nine tenths of its deepest fall.

    >>> settling_level([0, 0.25, 0.5, 1], [0.9, 0.5, 0.15, 0.1])
    0.5
    """
    fallen = curve[0] - np.asarray(curve)
    return levels[int(np.argmax(fallen >= 0.9 * fallen.max()))]


def _matched(evidence: Evidence, rule: Callable[[float, float], bool]) -> Finding:
    """`rule` judges the sweep's accuracy less the real set's, given two standard errors of that gap."""
    (match,) = (match for match in evidence.audit["matched"] if match["sweep"] == evidence.noise)
    real, swept = match["real_accuracy"], match["sweep_accuracy"]
    holds = error = None
    if swept is not None:
        real_rows = len(evidence.shifted[match["shifted"]])
        swept_rows = min(evidence.audit["sweeps"][evidence.noise]["rows"])
        error = 2 * math.sqrt(swept * (1 - swept) / swept_rows + real * (1 - real) / real_rows)
        too_rough = error > _ALIKE and abs(swept - real) <= error
        holds = None if too_rough else rule(swept - real, error)
    return Finding(holds, "accuracy at that confidence", {"real": real, "noised": swept, "margin of error": error})


def _settling(evidence: Evidence, rule: Callable[[float, float], bool]) -> Finding:
    sweep = evidence.audit["sweeps"][evidence.noise]
    levels = {key: settling_level(sweep["levels"], sweep[key]) for key in ("confidence", "accuracy")}
    return Finding(rule(levels["confidence"], levels["accuracy"]), "level at which it settles", levels)


def _ends_certain(evidence: Evidence, names: Sequence[str]) -> Finding:
    ends = {name: evidence.audit["sweeps"][name]["confidence"][-1] for name in names}
    return Finding(min(ends.values()) >= _NEAR_CERTAIN, "confidence at the last level", ends)


def _rebounds(holds: bool, evidence: Evidence, names: Sequence[str]) -> Finding:
    sweeps = evidence.audit["sweeps"]
    ends = {name: max((end for _, end in sweeps[name]["rebounds"]), default=None) for name in names}
    return Finding(holds, "level at which the last rise ends", ends)


def _each(parts: Record, field: str) -> dict[str, float]:
    return {name: part[field] for name, part in parts.items()}
