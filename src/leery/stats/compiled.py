"""The way to the compiled loops."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar, cast

Loop = TypeVar("Loop", bound=Callable[..., Any])


@cache
def kernels() -> ModuleType:
    """`leery.stats.kernels`, loaded on first use since Numba takes a while to import."""
    return import_module("leery.stats.kernels")


@cache
def wide_kernels() -> ModuleType:
    """`leery.stats.wide_kernels`, likewise."""
    return import_module("leery.stats.wide_kernels")


def jit(**options: Any) -> Callable[[Loop], Loop]:
    """Numba's `njit` with these options, releasing the GIL, and cached on disk if any folder can be written to."""
    from numba import njit

    def compiled(loop: Loop) -> Loop:
        try:
            return cast(Loop, njit(cache=True, nogil=True, **options)(loop))
        except RuntimeError:  # both the installation and the home folder are read-only
            return cast(Loop, njit(nogil=True, **options)(loop))

    return compiled
