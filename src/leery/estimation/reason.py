"""The sentence that says what was seen, and what the estimate assumes."""

from leery.estimation.evidence import Evidence
from leery.estimation.headline import departure, home_share, suspicion
from leery.estimation.landmarks import Landmark

_FEW_ROWS = 30
WITHOUT_SCORES = (
    " Without every class's score there is no temperature scaling and no COT; "
    "average confidence, difference of confidences and ATC use confidence as logged."
)


def explain(seen: Evidence, nearest: Landmark | None, *, fewer_flagged: bool) -> str:
    if fewer_flagged and departure(seen) < 0.5:
        return (
            "The model flags clearly fewer rows than in the reference, so the estimate assumes that positives have "
            "become rarer, and the range allows that they are as common as before and now go unseen."
        )
    if suspicion(seen) < 0.05 or seen.rows == 1:
        return _at_home(seen)
    if departure(seen) < 0.5:
        return (
            "Confidence differs from the reference's by slightly more than chance or a new class mix would explain, "
            "so the estimate leans on the reference, and the range allows for a shift."
        )
    if nearest is not None:
        return (
            f"{_observation(seen)}, much as at level {nearest.level:.2f} of the sweep {nearest.sweep!r} "
            f"(accuracy {nearest.accuracy:.2f}), so the estimate assumes a similar shift."
        )
    if home_share(seen) >= 0.3:
        return (
            f"{_observation(seen)}; up to {seen.home:.0%} of the rows could still be from the reference's domain, "
            "so the estimate takes the rest as shifted, with the class mix unchanged, and the range is empirical."
        )
    return (
        f"{_observation(seen)}, and few rows look like the reference's, so the estimate takes all as shifted, "
        "with the class mix unchanged, and the range is empirical."
    )


def _at_home(seen: Evidence) -> str:
    if seen.rows < _FEW_ROWS:
        rows = "One row is" if seen.rows == 1 else f"{seen.rows} rows are"
        return f"{rows} too few to rule out a shift, so the estimate leans on the reference and the range is wide."
    if seen.mix_moved > 0.1:
        return (
            f"The class mix has moved by {seen.mix_moved:.0%}, but confidence within each predicted class looks like "
            "the reference's, so the estimate assumes that only the mix changed, and the range is sampling error."
        )
    return (
        "Confidence and predicted classes look like the reference's, so the estimate assumes that accuracy holds, "
        "and the range is sampling error."
    )


def _observation(seen: Evidence) -> str:
    change = "lower" if seen.rank < 0.46 else "higher" if seen.rank > 0.54 else "spread differently"
    text = f"Confidence within the predicted classes is {change} than in the reference"
    if seen.crowded >= 0.1:
        text += f" and {seen.crowded:.0%} of the rows crowd into classes beyond their usual share"
    return text
