"""How figures and their names are written, in the terminal and on the page."""

from leery.stats.arrays import Range

MISSING = "–"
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
