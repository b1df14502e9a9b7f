"""What the study did not test: how soon a `Monitor` notices a shifted set, and which errors a `Guard` catches."""

import copy
from collections import Counter
from collections.abc import Mapping
from statistics import median_high
from typing import Any

import numpy as np

import leery
from leery.auditing import Audit
from leery.paper.findings import Caught, Delays
from leery.predictions import Predictions

TRIALS = 50


def time_to_alarm(reference: Predictions, shifted: Mapping[str, Predictions], *, seed: int) -> dict[str, Delays]:
    """Per shifted set, the median and the longest number of its rows that a monitor of change needed.

    The monitor is built from two thirds of the reference. Each trial feeds it the other third and
    then the shifted set, both freshly shuffled. A trial that alarms before the switch counts as
    `early`, and one that never alarms as `missed`; the delays are those of the rest.
    """
    rng = np.random.default_rng(seed)
    known = 2 * len(reference) // 3
    fresh, in_domain = leery.Monitor(reference[:known], alarm_on="change", seed=seed), reference[known:]

    def first_alarm(target: Predictions) -> Any:
        stream = Predictions.concat([rows[rng.permutation(len(rows))] for rows in (in_domain, target)])
        return next(iter(copy.deepcopy(fresh).update(stream)), None)

    def summarise(target: Predictions) -> Delays:
        alarms = [alarm for _ in range(TRIALS) if (alarm := first_alarm(target))]
        caught = [alarm for alarm in alarms if alarm.row >= len(in_domain)]
        delays = [alarm.row - len(in_domain) + 1 for alarm in caught]
        return Delays(
            trials=TRIALS,
            early=len(alarms) - len(caught),
            missed=TRIALS - len(alarms),
            median_rows=median_high(delays) if caught else None,
            most_rows=max(delays, default=None),
            signal=Counter(alarm.signal for alarm in caught).most_common(1)[0][0] if caught else None,
        )

    return {name: summarise(rows) for name, rows in shifted.items()}


def caught_by_guard(audit: Audit) -> dict[str, Caught]:
    """From an audit's trial of a guard."""
    trial = audit.guard
    parts = {} if trial is None else {"in-domain": trial.reference, **trial.shifted, **trial.sweeps}
    return {
        name: Caught(part.guard.rejected, part.guard.errors_caught, part.confidence.errors_caught)
        for name, part in parts.items()
    }
