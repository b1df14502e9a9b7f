"""The causes of a regressor's or a multi-label model's fall, as `causes` has them for a classifier.

The reference is first given the new rows' inputs. Then it is given the one change that shows in all rows alike: a bias,
or a new mix of tags. What is left of the fall is on the same inputs.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from leery.explaining.causes import completed
from leery.explaining.comparison import Comparison, Side
from leery.explaining.fall import main_metric, terms_of
from leery.explaining.records import Cause
from leery.metrics.terms import Errors, Tags
from leery.stats.arrays import Floats

_STEPS = 10  # of reweighting, by which least squares becomes least absolute errors


def causes(both: Comparison) -> tuple[Cause, ...]:
    """The largest first; none unless labels speak for most rows."""
    if not both.fall.measured or not both.now.weights.any():
        return ()
    then, now, metric = both.then, both.now, main_metric(both.now.rows)
    usual, moved = then.weights / then.weights.sum(), both.reweighted(then.weights)
    weights, terms = now.weights / now.weights.sum(), terms_of(then.rows)
    before, after = (metric.of(each @ terms) or 0.0 for each in (usual, moved))
    input_mix = metric.fall(before, after) * float(np.average(~both.spoilt, weights=now.stands))
    if now.rows.task.kind == "regression":
        left = _unbiased(now, weights * ~both.spoilt)
        losses = np.nan_to_num(both.fall.estimator.loss(now.rows))
        gain = weights * ~both.spoilt @ (losses - left) - (after - moved @ _unbiased(then, moved))
        strangers = both.cost_of_strangers(weights, np.where(both.spoilt, losses, left) - after)
        found = completed(both.fall, {"input_mix": input_mix + strangers, "bias": max(float(gain), 0.0)})
        bias = Errors(*weights @ terms_of(now.rows)).signed
        # None where an offset is little of the gain
        side: Literal["high", "low"] | None = None if abs(bias) < gain / 2 else "high" if bias > 0 else "low"
        return tuple(replace(each, side=side) if each.name == "bias" else each for each in found)
    lost = terms_of(now.rows) @ -metric.slopes(moved @ terms)
    strangers = both.cost_of_strangers(weights, lost)
    class_mix = after - (metric.of(_remixed(both, moved)) or 0.0)
    return completed(both.fall, {"input_mix": input_mix + strangers, "class_mix": class_mix})


def _unbiased(side: Side, weights: Floats) -> Floats:
    """Each row's absolute error, once the predictions have the offset and the scale that suit these labels best."""
    labels, predicted = np.nan_to_num(side.rows.label_values), side.rows.predicted_values
    design = np.column_stack([np.ones(len(labels)), (predicted - predicted.mean()) / (predicted.std() or 1)])
    errors: Floats = abs(labels - predicted)
    least = float(weights @ errors) / 100 or 1.0
    for _ in range(_STEPS):
        weighted = design.T * (weights / np.maximum(errors, least))
        errors = abs(labels - design @ np.linalg.lstsq(weighted @ design, weighted @ labels)[0])
    return errors


def _remixed(both: Comparison, moved: Floats) -> Floats:
    """The totals of the reference, with each tag as common as both the outputs and the labels now show it to be."""
    then, now = both.then.rows, both.now.rows
    hits, flagged, present = (
        moved @ each for each in (then.predicted_values & then.label_values, then.predicted_values, then.label_values)
    )
    recall, false = hits / np.maximum(present, 1e-12), (flagged - hits) / np.maximum(1 - present, 1e-12)
    more_flags = np.average(now.predicted_values, axis=0, weights=both.now.stands) - flagged
    by_outputs = present + more_flags / np.maximum(recall - false, 1e-12)
    by_labels = np.average(now.label_values, axis=0, weights=both.now.weights)
    mix = np.median([present, by_outputs, by_labels], axis=0)
    return np.array(Tags(1.0, mix @ recall, (1 - mix) @ false, mix @ (1 - recall)))
