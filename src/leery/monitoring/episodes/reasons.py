"""A sentence for each of the monitor's states."""

from leery.estimation import NAMES, Performance
from leery.monitoring.episodes.events import State
from leery.monitoring.fitted.yardstick import Yardstick

STEADY = "The outputs are like the reference's."
REBASELINED = "The stream was accepted as the new normal."
_UNMEASURED = "The outputs have changed. The reference has no labels, so whether that does harm is not known."


def for_state(state: State, yardstick: Yardstick | None, performance: Performance | None) -> str:
    """`performance` is that of the rows on which the state was judged, if it has been."""
    if yardstick is None:
        return STEADY if state == "steady" else _UNMEASURED
    if performance is None:
        return STEADY if state == "steady" else "The outputs have changed, with no sign of harm so far."
    figure = _figure(yardstick, performance)
    if labels := performance.labelled_rows:
        return (
            f"{labels:,} label{'s show' if labels > 1 else ' shows'} {'' if state == 'hurt' else 'no '}harm: {figure}."
        )
    if state == "at_risk":
        slight = yardstick.fall(performance) <= yardstick.rule.margin
        return f"The outputs point to harm: {figure}." + slight * " Outputs tend to show only part of a fall."
    return f"The outputs {'show' if state == 'steady' else 'have changed, with'} no sign of harm: {figure}."


def ended(reason: str, detail: str) -> str:
    """For the end of an episode: why it is over, and what it was."""
    return f"{reason} While it lasted: {detail}"


def _figure(yardstick: Yardstick, performance: Performance) -> str:
    name, now = NAMES[yardstick.rule.metric], performance.metrics[yardstick.rule.metric]
    if now.value is None or yardstick.usual is None:
        return f"{name} is undefined on {'these rows' if now.value is None else 'the reference'}"
    figure = f"{now.value:.1%}" if now.low == now.high else f"about {now.value:.1%} ({now.low:.1%} to {now.high:.1%})"
    return f"{name} is {figure} over {performance.rows:,} rows, against {yardstick.usual:.1%} in the reference"
