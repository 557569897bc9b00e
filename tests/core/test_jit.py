"""A kernel keeps its own options, whichever caller is compiled first."""

import numpy as np

from dmfp_core.numerics.jit import fast_inline_kernel, kernel


@kernel
def rounded(x):
    return (np.full(1, x)[0] + 1e16) - 1e16


@fast_inline_kernel
def caller(x):
    return rounded(x)


def test_a_kernel_keeps_ieee_arithmetic_and_may_allocate_under_a_caller_that_does_neither():
    assert caller(0.5) == (0.5 + 1e16) - 1e16 == 0
