"""The sentences that say what was seen, and what the estimate assumes."""

import numpy as np

from leery.errors import listing
from leery.estimation.cells import BINS, LOG_ODDS
from leery.estimation.outputs import Outlook
from leery.estimation.shift import Shift
from leery.stats.arrays import Ints

_FEW_ROWS = 30
_WORTH_SAYING = 0.02
WITHOUT_SCORES = (
    " Without every class's score there is no temperature scaling and no COT; "
    "average confidence, difference of confidences and ATC use confidence as logged."
)


def explain(view: Outlook, departure: float) -> str:
    rows, shift, match = round(view.predicted.sum()), view.shift, view.match
    if view.unseen and departure < 0.5:
        return (
            "The model flags clearly fewer rows than in the reference, so the estimate assumes that positives have "
            "become rarer, and the range allows that they are as common as before and now go unseen."
        )
    if match is not None and match.weight > 0.5:
        if match.kind == "class mix":
            return (
                "The predicted classes have moved, but the outputs are just what the reference would give with "
                "another class mix, so the estimate assumes that only the mix changed."
            )
        if match.level is None:
            return (
                f"{_confidence(shift)}, just as a new temperature would make it, and the predicted classes are as "
                "before. So the estimate takes it for a recalibration that changed no decision, and the range allows "
                "that it is not."
            )
        level = match.level
        return (
            f"{_confidence(shift)}, much as at level {level.level:.2f} of the sweep {level.sweep!r} "
            f"(accuracy {level.shares @ level.accuracy:.2f}), so the estimate assumes a similar shift."
        )
    if view.overall(view.calibrated - view.accuracy) > _WORTH_SAYING:
        return f"{_signs(view)}. So the estimate takes calibration to have broken, and the range is empirical."
    if rows < _FEW_ROWS:
        count = "One row is" if rows == 1 else f"{rows} rows are"
        return f"{count} too few to rule out a shift, so the estimate is calibrated confidence and the range is wide."
    if departure > 0.5:
        return (
            f"{_confidence(shift)}, but within what the reference covers. So the estimate takes the population to "
            "have moved and calibration to hold, and the range allows that it does not."
        )
    if shift.significant:
        return "The outputs differ a little from the reference's, so the estimate is calibrated confidence."
    return "Confidence and predicted classes look like the reference's, so the estimate is calibrated confidence."


def unspoken(without: Ints, spoken: Ints, share: float, classes: tuple[str, ...]) -> str:
    """Which rows no label speaks for, from their cells and those of the rest."""
    which = []
    lacking = np.setdiff1d(without // BINS, spoken // BINS)
    if len(lacking):
        names = [classes[k] if k < len(classes) else "a new class" for k in lacking]
        which.append(f"those predicted as {listing(names)}")
    if len(bins := without[~np.isin(without // BINS, lacking)] % BINS):
        low, high = 1 / (1 + np.exp(-LOG_ODDS[[bins.min(), bins.max()]]))
        every = not ((bins.min() < spoken % BINS) & (spoken % BINS < bins.max())).any()
        which.append(f"{'those' if every else 'some of those'} with a confidence from {low:.0%} to {high:.0%}")
    return f"No label speaks for {share:.0%} of the rows ({', and '.join(which)}), so they are judged by outputs alone."


def _signs(view: Outlook) -> str:
    shift = view.shift
    signs = [_confidence(shift)]
    if shift.uncovered > _WORTH_SAYING:
        signs.append(f"{shift.uncovered:.0%} of the rows have outputs that the reference seldom or never had")
    if shift.crowded > _WORTH_SAYING:
        signs.append(f"{shift.crowded:.0%} of the rows crowd into classes beyond their usual share")
    return "; ".join(signs) + "; and no new class mix explains that"


def _confidence(shift: Shift) -> str:
    change = "lower" if shift.rank < 0.46 else "higher" if shift.rank > 0.54 else "spread differently"
    return f"Confidence within the predicted classes is {change} than in the reference"
