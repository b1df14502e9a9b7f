"""Class names: how they are spelt, how they sort, and which of two is the positive one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from leery.errors import InputError, listing
from leery.stats.arrays import Ints

Names = tuple[str, ...]
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_WHOLE_FLOAT = re.compile(r"(-?[0-9]+)\.0*")
NEGATIVE_POSITIVE = [("false", "true"), ("no", "yes"), ("neg", "pos"), ("negative", "positive")]


def name_of(value: Any) -> str:
    """The class name that a value stands for; the empty string if it is missing.

    Names that look the same are the same, however their accents and spaces are encoded.

    >>> [name_of(value) for value in (3, 3.0, "3.0", " cat ", "007", None, float("nan"))]
    ['3', '3', '3', 'cat', '007', '', '']
    """
    if isinstance(value, bytes):
        value = value.decode()
    elif hasattr(value, "item"):  # a scalar of NumPy or torch
        value = value.item()
    text = unicodedata.normalize("NFC", str(value)).replace("\N{NO-BREAK SPACE}", " ").strip()
    if not isinstance(value, str) and text in ("None", "nan", "<NA>"):
        return ""
    whole = _WHOLE_FLOAT.fullmatch(text)
    return whole[1] if whole else text


def is_integer(name: str) -> bool:
    return _INTEGER.fullmatch(name) is not None


def sort_names(names: Iterable[str]) -> tuple[str, ...]:
    """By value if all are integers, so that 2 comes before 10; otherwise as text."""
    unique = set(names)
    return tuple(sorted(unique, key=int) if all(map(is_integer, unique)) else sorted(unique))


def checked_names(classes: Iterable[Any], count: int | None) -> tuple[str, ...]:
    """Names for `count` columns."""
    if isinstance(classes, str | set | frozenset | dict):
        raise InputError(f"classes is a {type(classes).__name__}; give a list of names in column order")
    return _checked_names(tuple(map(str, classes)), count)


@lru_cache(maxsize=16)
def _checked_names(classes: tuple[str, ...], count: int | None) -> tuple[str, ...]:
    names = tuple(map(name_of, classes))
    if count is not None and len(names) != count:
        raise InputError(f"{len(names)} classes are named for {count} columns of scores; name each column once")
    if "" in names:
        raise InputError(f"class {names.index('')} has an empty name; give every class a name")
    repeated = [name for name, times in Counter(names).items() if times > 1]
    if repeated:
        raise InputError(f"the class name {listing(repeated)} is used twice; give each class its own")
    return names


@lru_cache(maxsize=16)
def positions_as_names(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


@lru_cache(maxsize=16)
def name_order(classes: tuple[str, ...]) -> Ints:
    """The columns in the order of their names, which is the order that breaks ties."""
    column = {name: position for position, name in enumerate(classes)}
    return np.array([column[name] for name in sort_names(classes)], dtype=np.int32)


def obvious_positive(classes: tuple[str, ...]) -> str | None:
    """Of two classes, the one whose name says that it is positive, if either's does.

    >>> obvious_positive(("1", "0")), obvious_positive(("No", "Yes")), obvious_positive(("cat", "dog"))
    ('1', 'Yes', None)
    """
    first, last = sort_names(classes)
    if is_integer(first) and is_integer(last):
        return last
    spelt = {name.lower(): name for name in classes}
    return next((spelt[yes] for no, yes in NEGATIVE_POSITIVE if spelt.keys() == {no, yes}), None)
