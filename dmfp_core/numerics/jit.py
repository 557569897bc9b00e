"""Numba decorators that keep a function's type and cache its machine code between processes.

Numba takes an option that is not given from whichever caller is compiled first, and caches the
result. So a kernel with several callers must state its own arithmetic.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from .jit_cache import cached_njit

F = TypeVar("F", bound=Callable[..., Any])
_FAST = {"contract", "reassoc", "nsz", "arcp"}


def compiled(**options: Any) -> Callable[[F], F]:
    """`numba.njit` with these options. Division by zero gives infinity or NaN, as in NumPy."""

    def decorate(function: F) -> F:
        return cast(F, cached_njit(function, error_model="numpy", **options))

    return decorate


def kernel(function: F) -> F:
    """Compile with IEEE arithmetic in the order written."""
    return compiled(fastmath=False, _nrt=True)(function)


def fast_kernel(function: F) -> F:
    """Compile a hot loop. Sums may vectorise; infinities and NaN keep their meaning."""
    return compiled(fastmath=_FAST, _nrt=True)(function)


def inline_kernel(function: F) -> F:
    """Compile a few lines that belong inside their caller's loop, and make no array.

    They count no references. Otherwise each call would touch the count of every array in its
    arguments, which for a tuple of arrays costs fifty times the arithmetic. Their callers must
    all be `kernel`s or all be `fast_kernel`s, unless their arithmetic is exact.
    """
    return compiled(forceinline=True, _nrt=False)(function)


def fast_inline_kernel(function: F) -> F:
    """An `inline_kernel` with the arithmetic of a `fast_kernel`, whatever calls it."""
    return compiled(fastmath=_FAST, forceinline=True, _nrt=False)(function)
