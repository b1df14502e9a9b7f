"""`audit`: check the sets against the reference, judge each, and take the worst."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from leery.auditing.guard_trial import try_guard
from leery.auditing.overall import Audit, deciding, parts_of
from leery.auditing.reference import Reference
from leery.auditing.shifted import audit_shifted
from leery.auditing.steering import Steering
from leery.auditing.sweeps import audit_sweep, matches
from leery.auditing.views import Views
from leery.config import HARM, READING, ModelConfig
from leery.errors import InputError, located
from leery.inputs import open_reference, open_set, open_sweep
from leery.predictions import Predictions, Sweep
from leery.predictions.doubts import warn_about_labels
from leery.progress import progress

Rows = TypeVar("Rows", Predictions, Sweep)


@ModelConfig.takes(*HARM, "seed", *READING)
def audit(
    reference: Any,
    *,
    shifted: Mapping[str, Any] | None = None,
    sweeps: Mapping[str, Any] | None = None,
    config: ModelConfig,
) -> Audit:
    """Judge whether a model's confidence falls with its accuracy when its input shifts.

    A verdict speaks only for the shifts that were given: a model that tracks on these may be blind on another.
    No verdict depends on the seed. Each set may be a path, a data frame or `Predictions`.

    Args:
        reference: predictions on labelled, in-domain rows that the model was not trained on.
        shifted: predictions on real sets from outside the domain, by name.
        sweeps: predictions on degraded inputs, by name: each a `Sweep`, or a path or a frame with levels.

    >>> day = Predictions.from_top([0.9] * 100, ["cat", "dog"] * 50, ["cat", "dog"] * 45 + ["dog", "cat"] * 5)
    >>> night = Predictions.from_top([0.9] * 100, ["cat"] * 100, ["cat", "dog"] * 50)
    >>> audit(day, shifted={"night": night}).verdict
    'blind'
    """
    shifted, sweeps, seed = _named(shifted, "shifted set"), _named(sweeps, "sweep"), config.seed
    reference = open_reference(reference, config, beside=shifted | sweeps, embeddings=True)
    reference.task.require("classification", by="an audit")
    with located("the reference"):
        _check(reference, reference=True)
    doubt = warn_about_labels(reference)
    shifted = _opened(shifted, open_set, "shifted set", reference, config)
    sweeps = _opened(sweeps, open_sweep, "sweep", reference, config)

    with progress("Auditing", 2 + len(shifted) + len(sweeps)) as advance:
        in_domain = Reference(reference, config, sweeps if shifted else None)
        steering = Steering.fitted_on(sweeps.values()) if shifted else None
        advance(1)
        real, degraded = {}, {}
        for name, rows in shifted.items():
            real[name] = audit_shifted(in_domain, rows, steering, seed)
            advance(1)
        for name, sweep in sweeps.items():
            degraded[name] = audit_sweep(in_domain, sweep)
            advance(1)
        parts = parts_of(real, degraded)
        guard = try_guard(in_domain, list(zip(parts, [*shifted.values(), *sweeps.values()], strict=True)), seed)
        advance(1)

    worst, usual = deciding(parts), in_domain.result()
    return Audit(
        verdict=worst.damage.verdict if worst else "unknown",
        proven=worst is None or worst.damage.rows_needed is None,
        decided_by=worst.name if worst else None,
        decided_by_kind=worst.kind if worst else None,
        rule=config.rule,
        doubt=doubt,
        reference=usual,
        shifted=real,
        sweeps=degraded,
        matched=matches(real, degraded),
        guard=guard,
        views={name: Views.of(usual.as_drawn(reference), real[name].as_drawn(shifted[name]), seed) for name in real},
    )


def _named(parts: Mapping[str, Any] | None, role: str) -> dict[str, Any]:
    if parts is not None and not isinstance(parts, Mapping):
        raise InputError(f"each {role} needs a name; give a dict, such as {{'name': ...}}")
    return {str(name): part for name, part in (parts or {}).items()}


def _opened(
    sources: Mapping[str, Any], opener: Callable[..., Rows], role: str, reference: Predictions, config: ModelConfig
) -> dict[str, Rows]:
    """Each on the reference's classes."""
    opened = {}
    for name, source in sources.items():
        with located(f"the {role} {name!r}"):
            part = opener(source, config, like=reference, name=name, embeddings=reference.embeddings is not None)
            aligned = opened[name] = part.aligned_to(reference)
            for rows in aligned.predictions if isinstance(aligned, Sweep) else [aligned]:
                _check(rows)
    return opened


def _check(rows: Predictions, *, reference: bool = False) -> None:
    if len(rows) == 0:
        raise InputError("there are no rows")
    rows.check_labels(reference=reference)
