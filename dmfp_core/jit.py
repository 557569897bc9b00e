"""Numba decorators that keep a function's type and cache its machine code between processes."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Enough freedom to vectorise sums and fuse multiplies; infinities and NaN keep their meaning.
_FAST = {"contract", "reassoc", "nsz", "arcp"}


def kernel(function: F) -> F:
    """Compile with IEEE arithmetic in the order written."""
    return cast(F, numba.njit(cache=True, error_model="numpy")(function))


def fast_kernel(function: F) -> F:
    """Compile a hot loop, letting the compiler reorder its arithmetic."""
    return cast(F, numba.njit(cache=True, error_model="numpy", fastmath=_FAST)(function))


def inline_kernel(function: F) -> F:
    """Compile a few lines that belong inside their caller's loop."""
    return cast(F, numba.njit(cache=True, error_model="numpy", forceinline=True)(function))
