"""How loops are compiled. Numba takes a while to import, so a module of loops is imported where it is first needed."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Loop = TypeVar("Loop", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[Loop], Loop]:
    """Numba's `njit` with these options, releasing the GIL, and cached on disk if any folder can be written to."""

    def compiled(loop: Loop) -> Loop:
        try:
            return cast(Loop, njit(cache=True, nogil=True, **options)(loop))
        except RuntimeError:  # both the installation and the home folder are read-only
            return cast(Loop, njit(nogil=True, **options)(loop))

    return compiled
