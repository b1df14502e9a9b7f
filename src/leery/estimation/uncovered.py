"""A figure from labels, widened for the rows that those labels do not cover."""

from leery.estimation.selection import Selection
from leery.metrics import SHARE, Scale, Span
from leery.metrics.figures import spanning
from leery.stats.intervals import Z90

# How far a share in a stretch without labels may drift from one with. With less, the range holds under nine times in
# ten on the development streams: see benchmarks/fitting/drift.py.
_DRIFT = 0.02


def allowing_for_the_rest(selection: Selection, figure: Span, outputs: Span, scale: Scale = SHARE) -> Span:
    """Two doubts are added: whether the labels' correction holds for those rows, and the outputs' own doubt of them."""
    share, value = selection.uncovered, figure.value
    if not share:
        return figure
    uncorrected = value + share * (outputs.value - value)
    if selection.too_few:
        # Labels that are too few for their chances may be those of the errors alone, with none left among the rest.
        perfect = scale.most if scale == SHARE else scale.clip(0)
        faultless = value + selection.short * (perfect - value)
        uncorrected = sorted([uncorrected, outputs.value, faultless])[1]
    unit = 1 if scale == SHARE else 2 * scale.variance(value) ** 0.5  # a share's row has a spread of a half at most
    drift = Z90 * _DRIFT * unit * selection.out_of_time
    if_it_holds = Span(min(uncorrected, value) - drift, value, max(uncorrected, value) + drift)
    farther = outputs.high if value < outputs.value else outputs.low
    by_outputs = spanning(value, value + share * (farther - outputs.value)) or figure
    return figure.widened(if_it_holds, scale).widened(by_outputs, scale)
