"""Saying how a set's labelled rows were picked, and which rows no label speaks for."""

import numpy as np

from leery.auditing.results import Labelling
from leery.auditing.tally import Tally
from leery.errors import listing
from leery.predictions import Predictions
from leery.stats.arrays import Bools

_PICKED = {
    "random": "By the model's outputs they look like a random sample, and are taken as one.",
    "chance": "Each is weighted by its chance of having been picked.",
    "outputs": "They were picked by the model's outputs, so each is weighted to stand for rows like it.",
}


def labelling(rows: Predictions, tally: Tally) -> Labelling | None:
    """None for a set with every row labelled, or none."""
    weighting = tally.weighting
    if weighting.basis == "all":
        return None
    note = f"{tally.labelled:,} of {len(rows):,} rows are labelled. {_PICKED[weighting.basis]}"
    if tally.uncovered:
        chiefly = "" if weighting.largest_gap.sum() == weighting.uncovered.sum() else "chiefly "
        note += (
            f" No label speaks for {share_of_rows(tally.uncovered)}: {chiefly}{_those(rows, weighting.largest_gap)}."
        )
    if stand_ins := tally.stand_ins:
        supposed = "to differ from the reference's by as much" if stand_ins.differ else "to do as the reference's do"
        note += (
            f" On the other rows accuracy is {stand_ins.found.mean.value:.1%}, where the reference has"
            f" {stand_ins.expected.mean.value:.1%} for the same outputs, so these are taken {supposed}."
        )
    return Labelling(basis=weighting.basis, uncovered=tally.uncovered, note=note)


def share_of_rows(share: float) -> str:
    return f"{100 * share:.3g}% of the rows"


def _those(rows: Predictions, chosen: Bools) -> str:
    """A stratum, by the classes and the confidences that set it apart from the other rows."""
    classes = np.unique(rows.predicted_index[chosen])
    low, high = rows.confidence[chosen].min(), rows.confidence[chosen].max()
    in_classes, in_band = np.isin(rows.predicted_index, classes), (rows.confidence >= low) & (rows.confidence <= high)
    words = "those"
    if (in_band & ~in_classes).any() or not (in_classes & ~in_band).any():
        words += f" predicted as {listing(rows.classes[i] for i in classes)}"
    if (in_classes & ~in_band).any():
        words += f" with a confidence from {100 * low:.4g}% to {100 * high:.4g}%"
    return words
