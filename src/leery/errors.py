"""The one error and the one warning that leery raises on purpose."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that leery cannot use. The message names the place, the cause and the remedy."""


class LeeryWarning(UserWarning):
    """Input that leery can use, but that makes its answer less trustworthy."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Begin the message of any `InputError` raised inside with the place where it was found."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise


def listing(names: Iterable[object], *, most: int = 5) -> str:
    """Quote a few names for a message.

    >>> listing("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    quoted = [repr(str(name)[:60]) for name in names]
    shown = ", ".join(quoted[:most])
    return shown if len(quoted) <= most else f"{shown} and {len(quoted) - most:,} more"
