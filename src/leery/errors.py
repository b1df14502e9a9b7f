"""The one error and the one warning that leery raises on purpose."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class InputError(ValueError):
    """Input that leery cannot use. The message names the place, the cause and the remedy."""


class LeeryWarning(UserWarning):
    """Input that leery can use, but that makes its answer less trustworthy."""


def warn(message: str) -> None:
    """Give a `LeeryWarning`."""
    warnings.warn(message, LeeryWarning, stacklevel=3)


@contextmanager
def located(place: object) -> Iterator[None]:
    """Begin the message of any `InputError` raised inside with the place where it was found, if it has a name."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",) if place != "" else error.args
        raise


def require(*packages: str, extra: str, purpose: str) -> None:
    """Refuse, with the command that mends it, if an optional package is missing."""
    for package in packages:
        if find_spec(package) is None:
            raise InputError(f"{purpose} needs {package}, which is not installed; run: pip install 'leery[{extra}]'")


def listing(names: Iterable[object], *, most: int = 5) -> str:
    """Quote a few names for a message.

    >>> listing("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    quoted = [repr(str(name)[:60]) for name in names]
    shown = ", ".join(quoted[:most])
    return shown if len(quoted) <= most else f"{shown} and {len(quoted) - most:,} more"
