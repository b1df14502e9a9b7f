"""How figures and their names are written, in the terminal and on the page."""

import math
from collections.abc import Callable

from leery.metrics import METRICS, Figure
from leery.stats.arrays import Range

MISSING = "–"
_OF_OUTPUTS = {"confidence": "mean confidence", "prediction": "mean prediction", "predicted": "predicted as"}
_ACRONYMS = ("atc", "cot", "gen")


def percent(share: float | None) -> str:
    """A share, never rounded up to a certainty that it lacks.

    >>> percent(0.1234), percent(0.99998), percent(1.0), percent(None)
    ('12.3%', '>99.9%', '100.0%', '–')
    """
    if share is None:
        return MISSING
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def decimal(value: float | None, places: int = 3) -> str:
    return MISSING if value is None else f"{value:.{places}f}"


def amount(value: float | None) -> str:
    """In units of any size: three digits, or all those before the point.

    >>> amount(12345.6), amount(-41.27), amount(0.5), amount(0.000012345), amount(0)
    ('12,346', '-41.3', '0.500', '1.23e-05', '0')
    """
    if not value or not 1e-4 <= abs(value) < 1e12:
        return MISSING if value is None else f"{value + 0.0:.3g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def figure(metric: str, value: float | None) -> str:
    """A metric's value as people write it.

    >>> figure("accuracy", 0.8123), figure("roc_auc", 0.8123), figure("recall", None)
    ('81.2%', '0.812', '–')
    """
    return (percent if METRICS[metric].percent else amount if METRICS[metric].relative else decimal)(value)


def measure_title(measure: str) -> str:
    """Of a metric, or of one of the figures that outputs have without labels."""
    return _OF_OUTPUTS.get(measure) or METRICS[measure].title


def measured(value: float | None, measure: str, as_share: Callable[[float], str] = percent) -> str:
    """The value of either."""
    if measure in METRICS and not METRICS[measure].percent:
        return figure(measure, value)
    return amount(value) if value is None or measure == "prediction" else as_share(value)


def figure_range(metric: str, found: Figure) -> str:
    """For a table's cell.

    >>> figure_range("accuracy", Figure(0.8, 0.75, 0.84, "both")), figure_range("bias", Figure(0, -2, 3, "both"))
    ('75.0–84.0', '-2.00 to 3.00')
    """
    if found.low is None or found.high is None:
        return ""
    if METRICS[metric].percent:
        return percent_range((found.low, found.high))
    return (" to " if found.low < 0 else "–").join(figure(metric, end) for end in (found.low, found.high))


def about(metric: str, found: Figure) -> str:
    """With its range, unless it is exact.

    >>> about("accuracy", Figure(0.8, 0.75, 0.84, "both"))
    'about 80.0% (75.0% to 84.0%)'
    """
    value, low, high = (figure(metric, each) for each in (found.value, found.low, found.high))
    return value if found.low == found.high else f"about {value} ({low} to {high})"


def percent_range(interval: Range | None) -> str:
    return "" if interval is None else f"{100 * interval[0]:.1f}–{100 * interval[1]:.1f}"


def decimal_range(interval: Range | None, places: int = 3) -> str:
    return "" if interval is None else f"{interval[0]:.{places}f}–{interval[1]:.{places}f}"


def title_of(key: str) -> str:
    """A score's or a method's key, for people.

    >>> title_of("max_logit"), title_of("atc")
    ('Max logit', 'ATC')
    """
    return key.upper() if key in _ACRONYMS else key.replace("_", " ").capitalize()
