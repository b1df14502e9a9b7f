"""How loops are compiled. Numba takes a while to import, so a module of loops is imported where it is first needed.

The first run waits for the compiler, so loops stay plain: each NumPy function in one costs up to a second more.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

Loop = TypeVar("Loop", bound=Callable[..., Any])


def jit(*, allocates: bool = False, **options: Any) -> Callable[[Loop], Loop]:
    """Numba's `njit` with these options, releasing the GIL, and cached on disk if any folder can be written to.

    Unless the loop `allocates` arrays it counts no references, which halves the time to compile it.
    """
    options |= {"nogil": True, "_nrt": allocates, "error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True}

    def compiled(loop: Loop) -> Loop:
        try:
            return cast(Loop, njit(cache=True, **options)(loop))
        except RuntimeError:  # both the installation and the home folder are read-only
            return cast(Loop, njit(**options)(loop))

    return compiled


def inner(**options: Any) -> Callable[[Loop], Loop]:
    """`jit` for a part of a loop. Only compiled code may call it."""
    return jit(no_cpython_wrapper=True, forceinline=True, **options)


def on_compiling(tell: Callable[[], None]) -> AbstractContextManager[None]:
    """Within this, `tell` is called before the first loop that is not in the cache is compiled."""
    untold = [tell]

    class First(event.Listener):
        def on_start(self, _event: object) -> None:
            if untold:
                untold.pop()()

        def on_end(self, _event: object) -> None:
            pass

    return cast(AbstractContextManager[None], event.install_listener("numba:compile", First()))
