"""Keys for ids that are text, for a ledger that is stored. Importing this loads Numba."""

import numpy as np

from leery.stats.arrays import Ints
from leery.stats.compiled import jit

_NO_INTEGER = np.iinfo(np.int64).min


def lasting_keys(ids: list[str | None], missing: int) -> Ints:
    """See `keys_of`. An id that is None gets the key `missing`."""
    words = [word.encode() if word else b"" for word in ids]
    lengths = np.fromiter(map(len, words), np.int64, len(words))
    return _hashed(np.frombuffer(b"".join(words), np.uint8), lengths, missing)


@jit(allocates=True)
def _hashed(text: Ints, lengths: Ints, missing: int) -> Ints:
    """FNV-1a, which unlike Python's and Polars' hashes stays the same from one run and release to the next."""
    numbers, start = np.empty(len(lengths), np.int64), 0
    for i, length in enumerate(lengths):
        word, start = text[start : start + length], start + length
        number = np.uint64(0xCBF29CE484222325)
        for byte in word:
            number = (number ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        whole = _as_integer(word)
        numbers[i] = missing if length == 0 else whole if whole != _NO_INTEGER else np.int64(number)
    return numbers


@jit()
def _as_integer(word: Ints) -> int:
    """The 64-bit integer that is written exactly so, or `_NO_INTEGER`."""
    negative = len(word) > 0 and word[0] == ord("-")
    digits, value = word[int(negative) :], np.uint64(0)
    if not 0 < len(digits) < 20 or (digits[0] == ord("0") and len(word) > 1):
        return _NO_INTEGER
    for digit in digits:
        if not ord("0") <= digit <= ord("9"):
            return _NO_INTEGER
        value = value * np.uint64(10) + np.uint64(digit - ord("0"))
    if value >> np.uint64(63):
        return _NO_INTEGER
    return -np.int64(value) if negative else np.int64(value)  # type: ignore[return-value]
