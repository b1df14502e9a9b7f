"""What each piece of LLVM IR in leery.stats is worth. One stays only if plain Numba loses a quarter of the speed.

    python -m benchmarks.speed.intrinsics

Each loop is compiled again with a plain function in the place of one piece. The versions take turns, in CPU time.
"""

import time
from types import FunctionType

import numpy as np
from numba import njit

from leery.stats import kernels, wide_kernels

ROUNDS = 31
PLAIN = {
    "use_widest_vectors": njit(lambda: None),
    "_higher": njit(lambda first, second: max(first, second), fastmath={"nnan", "nsz"}),
}


def without(piece: str, loop):
    """The loop, and any that it calls and that has the piece too, compiled with the plain function."""
    function, names = loop.py_func, loop.py_func.__globals__ | {piece: PLAIN[piece]}
    for name in function.__code__.co_names:
        if (
            name not in PLAIN
            and (inner := getattr(names.get(name), "py_func", None))
            and piece in inner.__code__.co_names
        ):
            names[name] = without(piece, names[name])
    return njit(FunctionType(function.__code__, names), error_model="numpy")


def main() -> None:
    for rows, classes in ((1_000_000, 10), (200_000, 100), (20_000, 1000)):
        logits = 3 * np.random.default_rng(0).standard_normal((rows, classes), np.float32)
        top, module = np.empty(rows, np.int32), kernels if classes == 10 else wide_kernels
        loop, arguments = wide_kernels.odds_against, (logits, top, np.ones(1), True)
        if module is kernels:
            buffers = np.empty((classes, 256), np.float32), np.empty(256, np.float32), np.empty(256)
            loop, arguments = kernels.add_odds, (np.zeros(rows), logits, top, np.ones(1), np.arange(classes), *buffers)
        versions = {"": loop} | {piece: without(piece, loop) for piece in PLAIN if hasattr(module, piece)}
        seconds = {name: [] for name in versions}
        for _ in range(ROUNDS):
            for name, version in versions.items():
                start = time.process_time()
                version(*arguments)
                seconds[name].append(time.process_time() - start)
        usual = np.median(seconds.pop(""))
        losses = "; ".join(f"{1 - usual / np.median(each):.0%} without {name}" for name, each in seconds.items())
        print(f"Confidence, {rows:,} × {classes:,}: {1000 * usual:.0f} ms. Speed lost: {losses}")


if __name__ == "__main__":
    main()
