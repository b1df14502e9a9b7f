"""The way to the compiled loops."""

from functools import cache
from importlib import import_module
from types import ModuleType


@cache
def kernels() -> ModuleType:
    """`leery.stats.kernels`, loaded on first use since Numba takes a while to import."""
    return import_module("leery.stats.kernels")
