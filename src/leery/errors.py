"""The one error and the one warning that leery raises on purpose, and how secrets are kept out of them."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from urllib.parse import quote, unquote

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PASSWORD = re.compile(
    r"://[^\s:/@?]{0,200}:([^\s/?]{1,2000})@"
    r"|[?&][\w-]{0,30}(?:password|pwd|token|secret|key|credential|sig|signature)=([^\s&'\"]+)",
    re.IGNORECASE,
)
_KEYS = re.compile(r"(AWS|AZURE|GOOGLE)_.*(KEY|KEY_ID|SECRET|TOKEN)|PGPASSWORD")
_SHORTEST_SECRET = 4  # or a variable that is 1 would be found in every number
_secrets: dict[str, str] = {}  # and what is shown for each


class InputError(ValueError):
    """Input that leery cannot use. The message names the place, the cause and the remedy."""

    def __init__(self, message: str = "") -> None:
        super().__init__(hidden(message))


class LeeryWarning(UserWarning):
    """Input that leery can use, but that makes its answer less trustworthy."""


def warn(message: str) -> None:
    """Give a `LeeryWarning`."""
    warnings.warn(hidden(message), LeeryWarning, stacklevel=3)


@contextmanager
def located(place: object) -> Iterator[None]:
    """Begin the message of any `InputError` raised inside with the place where it was found, if it has a name."""
    try:
        yield
    except InputError as error:
        error.args = (hidden(f"{place}: {error}"),) if place != "" else error.args
        if error.__suppress_context__:  # `from None` only keeps a driver's own words from being printed
            error.__context__ = None
        raise


def expanded(text: str) -> str:
    """With each ${NAME} filled in from the environment. The values are secrets from then on."""

    def value_of(found: re.Match[str]) -> str:
        if not (value := os.environ.get(found[1])):
            raise InputError(f"the environment has no variable {found[1]}, or it is empty; set it")
        keep_secret(value, found[0])
        is_password = re.search(r"://[^:/@]*:$", text[: found.start()]) and text[found.end() :].startswith("@")
        return quote(unquote(value), safe="") if is_password else value

    filled = _VARIABLE.sub(value_of, text)
    for password in _PASSWORD.finditer(filled):
        keep_secret(password[password.lastindex or 0])
    return filled


def keep_secret(value: str, shown: str = "***") -> None:
    """Have `hidden` replace a value, however a URL would spell it."""
    for spelling in (value, unquote(value), quote(unquote(value), safe="")):
        if len(spelling) >= _SHORTEST_SECRET:
            _secrets.setdefault(spelling, shown)


def hidden(text: str) -> str:
    """Without the values that were `expanded`, the environment's cloud keys, and the passwords in URIs.

    >>> hidden("postgresql://kim:hunter2@db/logs and postgresql://kim:${PASSWORD}@db/logs")
    'postgresql://kim:***@db/logs and postgresql://kim:${PASSWORD}@db/logs'
    """

    def starred(found: re.Match[str]) -> str:
        start, end = found.span(found.lastindex or 0)
        shown = text[start:end] if _VARIABLE.fullmatch(text, start, end) else "***"
        return text[found.start() : start] + shown + text[end : found.end()]

    for name in filter(_KEYS.fullmatch, os.environ):
        keep_secret(os.environ[name])
    if found := sorted((value for value in list(_secrets) if value in text), key=len, reverse=True):
        words = (
            rf"(?<![^\W_]){re.escape(value)}(?![^\W_])" if len(value) < 12 else re.escape(value) for value in found
        )
        text = re.sub("|".join([_VARIABLE.pattern, *words]), lambda each: _secrets.get(each[0], each[0]), text)
    return _PASSWORD.sub(starred, text)


def brief(cause: object) -> str:
    """What a library says went wrong, on one line. Secrets go first, since half of one could not be found."""
    return " ".join(hidden(str(cause)).split())[:400]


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
