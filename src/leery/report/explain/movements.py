"""How a feature's movement is put into words."""

from leery.explaining.differences import Difference

_WORTH_SAYING = 0.1  # share of rows outside the reference's range


def detail(difference: Difference) -> str:
    """Such as "mean rose from 45.1 to 78.3" or "missing in 20% of rows, against 1.0%"."""
    before, now, outside = difference.before, difference.now, difference.outside
    example = None if difference.example is None else repr(difference.example[:60])
    match difference.kind:
        case "mean" | "spread":
            words = _went("mean" if difference.kind == "mean" else "standard deviation", before, now)
            return words + (f", {share(outside)} out of range" if outside >= _WORTH_SAYING else "")
        case "stuck":
            return f"stuck at {number(now)}"
        case "unstuck":
            return f"was always {number(before)}, and differs in {share(outside)} of rows"
        case "category":
            return _in_rows(example or "rare and new values", before, now)
        case "text":
            return _in_rows(f"text such as {example}" if example else "text", before, now)
        case fault:
            return _in_rows(fault, before, now)


def _in_rows(what: str, before: float, now: float) -> str:
    against = f"against {share(before)}" if before else "and in none of the reference's"
    return f"{what} in {share(now)} of rows, {against}" if now or before else "as in the reference"


def _went(what: str, before: float, now: float) -> str:
    """With enough digits to tell the two apart.

    >>> _went("mean", 2015, 2016.5), _went("mean", 0.51234, 0.0421)
    ('mean rose from 2015 to 2016', 'mean fell from 0.512 to 0.0421')
    """
    for digits in (3, 4, 5):
        if (old := number(before, digits)) != (new := number(now, digits)):
            return f"{what} {'rose' if now > before else 'fell'} from {old} to {new}"
    return f"{what} stayed at {number(now)}"


def number(value: float, digits: int = 3) -> str:
    if 1e4 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.{max(digits, 4) if abs(value) >= 999 else digits}g}"


def share(value: float) -> str:
    if 0 < value < 0.0005:
        return "under 0.1%"
    return f"{value:.1%}" if 0 < value < 0.095 else f"{value:.0%}"
