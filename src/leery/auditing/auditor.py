"""`audit`: check the sets against the reference, judge each, and take the worst."""

from collections.abc import Mapping
from typing import Any, TypeVar

from leery.auditing.guard_trial import try_guard
from leery.auditing.reference import Reference
from leery.auditing.results import Audit
from leery.auditing.shifted import audit_shifted
from leery.auditing.steering import Steering
from leery.auditing.summary import Summary
from leery.auditing.sweeps import audit_sweep, matches
from leery.errors import InputError, located
from leery.estimation import Estimator
from leery.predictions import Predictions, Sweep
from leery.predictions.doubts import warn_about_labels
from leery.progress import progress

Part = TypeVar("Part", Predictions, Sweep)


def audit(
    reference: Predictions,
    *,
    shifted: Mapping[str, Predictions] | None = None,
    sweeps: Mapping[str, Sweep] | None = None,
    seed: int = 0,
) -> Audit:
    """Judge whether a model's confidence falls with its accuracy when its input shifts.

    A verdict speaks only for the shifts that were given: a model that tracks on these may be
    blind on another.

    Args:
        reference: predictions on labelled, in-domain rows that the model was not trained on.
        shifted: predictions on real sets from outside the domain, by name.
        sweeps: predictions on degraded inputs, by name.
        seed: for the samples behind the charts, the searches and the trial of a guard. No verdict depends on it.

    >>> day = Predictions.from_top([0.9] * 100, ["cat", "dog"] * 50, ["cat", "dog"] * 45 + ["dog", "cat"] * 5)
    >>> night = Predictions.from_top([0.9] * 100, ["cat"] * 100, ["cat", "dog"] * 50)
    >>> audit(day, shifted={"night": night}).verdict
    'blind'
    """
    with located("the reference"):
        _require(reference, Predictions)
        reference.check_labels(reference=True)
    doubt = warn_about_labels(reference)
    shifted = _checked(shifted, Predictions, "shifted set", reference)
    sweeps = _checked(sweeps, Sweep, "sweep", reference)

    with progress("Auditing", 2 + len(shifted) + len(sweeps)) as advance:
        in_domain = Reference.of(reference)
        steering = Steering.fitted_on(sweeps.values()) if shifted else None
        telling = {name: sweep for name, sweep in sweeps.items() if any(rows.labelled.any() for _, rows in sweep)}
        estimator = (
            Estimator.fit(reference, sweeps=telling, seed=seed) if shifted and in_domain.tally.labelled else None
        )
        advance(1)
        real, degraded = {}, {}
        for name, rows in shifted.items():
            real[name] = audit_shifted(in_domain, rows, steering, estimator, seed)
            advance(1)
        for name, sweep in sweeps.items():
            degraded[name] = audit_sweep(in_domain, sweep)
            advance(1)
        guard = try_guard(
            in_domain,
            {name: (rows, real[name]) for name, rows in shifted.items()},
            {name: (sweep, degraded[name]) for name, sweep in sweeps.items()},
            seed,
        )
        advance(1)

    overall = Summary(in_domain.result(), real, degraded, guard)
    deciding = overall.deciding
    return Audit(
        verdict=overall.verdict,
        proven=overall.proven,
        decided_by=deciding.name if deciding else None,
        decided_by_kind=deciding.kind if deciding else None,
        headline=overall.headline(),
        findings=overall.findings(doubt),
        advice=overall.advice(),
        reference=overall.reference,
        shifted=real,
        sweeps=degraded,
        matched=matches(real, degraded),
        guard=guard,
    )


def _require(part: Any, kind: type[Predictions] | type[Sweep]) -> None:
    if not isinstance(part, kind):
        makers = "leery.read_sweep or leery.sweep" if kind is Sweep else "leery.read or Predictions.from_logits"
        raise InputError(f"this is a {type(part).__name__}, not a {kind.__name__}; make one with {makers}")
    if len(part) == 0:
        raise InputError("there are no rows")


def _checked(parts: Mapping[str, Part] | None, kind: type[Part], role: str, reference: Predictions) -> dict[str, Part]:
    """The parts on the reference's classes."""
    if parts is not None and not isinstance(parts, Mapping):
        raise InputError(f"each {role} needs a name; give a dict, such as {{'name': ...}}")
    checked = {}
    for name, part in (parts or {}).items():
        with located(f"the {role} {name!r}"):
            _require(part, kind)
            aligned = checked[str(name)] = part.aligned_to(reference)
            for rows in aligned.predictions if isinstance(aligned, Sweep) else [aligned]:
                rows.check_labels()
    return checked
