"""The sentences that say what the outputs showed, and what the estimate assumes."""

from leery.estimation.signs import WORTH_SAYING, Signs

_ASSUMED = {
    "fewer_flags": "The model flags clearly fewer rows than in the reference, so the estimate assumes that positives "
    "have become rarer, and the range allows that they are as common as before and now go unseen.",
    "class_mix": "The predicted classes have moved, but the outputs are just what the reference would give with "
    "another class mix, so the estimate assumes that only the mix changed.",
    "temperature": "Confidence is lower, just as a new temperature would make it, so the estimate assumes that the "
    "model was only recalibrated. Make a new reference if it was.",
    "sweep": "{confidence}, much as at level {signs.level:.2f} of the sweep {signs.sweep!r} "
    "(accuracy {signs.accuracy:.2f}), so the estimate assumes a similar shift.",
    "broken": "{confidence}{strange}; and no new class mix explains that. So the estimate takes calibration to have "
    "broken, and the range is empirical.",
    "few_rows": "{rows} too few to rule out a shift, so the estimate is calibrated confidence and the range is wide.",
    "moved": "{confidence}, but within what the reference covers. So the estimate takes the population to have moved "
    "and calibration to hold, and the range allows that it does not.",
    "a_little": "The outputs differ a little from the reference's, so the estimate is calibrated confidence.",
    "nothing": "Confidence and predicted classes look like the reference's, so the estimate is calibrated confidence.",
    "errors": "The outputs {alike}. The estimate takes each row to err as the reference's do, {by}.",
    "tags": "The outputs {alike}. The estimate takes each tag's probability to be calibrated as it was there.",
}


def assumed(signs: Signs | None, rows: int) -> str:
    if signs is None:
        return "" if rows else "There are no rows."
    change = "lower" if signs.rank < 0.46 else "higher" if signs.rank > 0.54 else "spread differently"
    strange = {
        "have outputs that the reference seldom or never had": signs.uncovered,
        "crowd into classes beyond their usual share": signs.crowded,
    }
    return _ASSUMED[signs.assumed].format(
        signs=signs,
        confidence=f"Confidence within the predicted classes is {change} than in the reference",
        strange="".join(f"; {share:.0%} of the rows {do}" for do, share in strange.items() if share > WORTH_SAYING),
        alike="have moved from the reference's" if signs.uncovered > WORTH_SAYING else "look like the reference's",
        by="going by its prediction and its features" if signs.trust else "whose errors follow no feature",
        rows="One row is" if rows == 1 else f"{rows} rows are",
    )
