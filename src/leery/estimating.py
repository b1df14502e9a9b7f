"""`estimate`: how a model is doing on one target."""

from collections.abc import Mapping
from typing import Any

from leery.config import HARM, READING, ModelConfig
from leery.errors import InputError, warn
from leery.estimation import Estimate, Estimator
from leery.inputs import open_log, open_reference, open_sweep
from leery.metrics import METRICS
from leery.predictions import aligned
from leery.predictions.doubts import warn_about_labels


@ModelConfig.takes(*HARM, "seed", *READING)
def estimate(reference: Any, target: Any, *, sweeps: Mapping[str, Any] | None = None, config: ModelConfig) -> Estimate:
    """Estimate performance on `target` from its outputs, with a range that widens as they leave the reference's.

    A change in the right answers that leaves the outputs as they were shows only in `measured`, which needs labels.
    Each set may be `Predictions`, a data frame or a path.

    Args:
        reference: labelled in-domain rows that the model was not trained on.
        target: the rows in question, whole or as `read_pieces` gives them. Any labels give `measured`.
        sweeps: the model's own labelled sweeps. They sharpen the estimate where the target resembles a level.

    >>> from leery import Predictions
    >>> reference = Predictions.from_top([0.95, 0.9, 0.8, 0.6] * 500, [0, 1, 0, 1] * 500, [0, 1, 0, 0] * 500)
    >>> guess = estimate(reference, reference[:1000].without_labels())
    >>> round(guess.accuracy, 2), round(guess.low, 2), round(guess.high, 2), guess.state
    (0.75, 0.72, 0.78, 'steady')
    """
    if not isinstance(sweeps := {} if sweeps is None else sweeps, Mapping):
        raise InputError(f"sweeps is a {type(sweeps).__name__}; give a dictionary from names to sweeps")
    beside, features = {"target": target, **sweeps}, config.task == "regression"
    reference = open_reference(reference, config, beside=beside, features=features, labelled=True)
    opened = {name: open_sweep(sweep, config, like=reference, name=name) for name, sweep in sweeps.items()}
    estimator = Estimator.fit(reference, sweeps=opened, seed=config.seed, costs=config.costs)
    warn_about_labels(reference)
    pieces = open_log(target, config, like=reference, name="target", features=bool(estimator.features))
    guess = estimator.estimate(aligned(pieces, reference), rule=config.rule)
    for units in guess.units:
        warn(f"{len(units.span):,} of the target's labels {units.text}; the figures take them as they are")
    if (measured := guess.measured) is not None and measured.gaps and measured.gaps.chance_conflict:
        warn(str(measured.unspoken))
    elif measured is not None and measured.disagrees and not guess.units:
        metric, free = METRICS[guess.metric], guess.metrics[guess.metric]
        figures = measured.metrics[metric.name].value, free.value, free.low, free.high
        shown, value, low, high = (format(each, ".1%" if metric.percent else ".4g") for each in figures)
        warn(
            f"the labels show {'an accuracy' if measured.accuracy is not None else metric.title} of {shown}, and the "
            f"outputs alone suggest {value} ({low} to {high}); believe the labels, if they are right and "
            "were drawn at random. Those from complaints are not: give them as --nonrandom-labels"
        )
    return guess
