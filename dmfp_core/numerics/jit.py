"""Numba decorators that keep a function's type and cache its machine code between processes."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from .jit_cache import attach_cache

F = TypeVar("F", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[F], F]:
    """`numba.njit` with these options. Division by zero gives infinity or NaN, as in NumPy."""

    def decorate(function: F) -> F:
        dispatcher = numba.njit(error_model="numpy", **options)(function)
        attach_cache(dispatcher, function)
        return cast(F, dispatcher)

    return decorate


def kernel(function: F) -> F:
    """Compile with IEEE arithmetic in the order written."""
    return compiled()(function)


def fast_kernel(function: F) -> F:
    """Compile a hot loop. Sums may vectorise; infinities and NaN keep their meaning."""
    return compiled(fastmath={"contract", "reassoc", "nsz", "arcp"})(function)


def inline_kernel(function: F) -> F:
    """Compile a few lines that belong inside their caller's loop, and make no array.

    They count no references. Otherwise each call would touch the count of every array in its
    arguments, which for a tuple of arrays costs fifty times the arithmetic.
    """
    return compiled(forceinline=True, _nrt=False)(function)
