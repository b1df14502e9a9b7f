"""How a feature's movement is put into words."""


def in_rows(what: str, before: float, now: float) -> str:
    against = f"against {percent(before)}" if before else "and in none of the reference's"
    return f"{what} in {percent(now)} of rows, {against}" if now or before else "as in the reference"


def quoted(value: str) -> str:
    return repr(value[:60])


def went(what: str, before: float, now: float) -> str:
    """With enough digits to tell the two apart.

    >>> went("mean", 2015, 2016.5), went("mean", 0.51234, 0.0421)
    ('mean rose from 2015 to 2016', 'mean fell from 0.512 to 0.0421')
    """
    for digits in (3, 4, 5):
        if number(before, digits) != number(now, digits):
            return f"{what} {'rose' if now > before else 'fell'} from {number(before, digits)} to {number(now, digits)}"
    return f"{what} stayed at {number(now)}"


def number(value: float, digits: int = 3) -> str:
    if 1e4 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.{max(digits, 4) if abs(value) >= 999 else digits}g}"


def percent(share: float) -> str:
    if 0 < share < 0.0005:
        return "under 0.1%"
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"
