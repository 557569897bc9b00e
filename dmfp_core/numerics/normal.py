"""The standard normal density and distribution function, as arithmetic that vectorises.

A call to libm's `exp` or `erfc` stops LLVM from vectorising the loop around it. For z = |x|,

    exp(-z^2 / 2) = 2^n 2^f      n an integer written into the exponent bits, |f| <= 1/2
    Phi(-z)       = exp(-z^2 / 2) P(z) / Q(z)

2^f is a Chebyshev fit of degree 10. P / Q, of degrees 6 and 7, is a least-squares fit on [0, 12]
weighted by the density. Both results are within 1e-15, and the tail within 1e-7 of its own size.
"""

import math

import numpy as np

from .jit import F, compiled

_CUTOFF = 12.0  # Beyond it the density is taken as 0, which keeps products clear of subnormals.
_PEAK = 1 / math.sqrt(2 * math.pi)
_HALF_LOG2_E = 0.5 / math.log(2)
_ROUNDER = 2.0**52 + 1023  # Adding it rounds to an integer and leaves n + 1023 in the low bits.

_EXP2 = (
    7.070977866508138e-09,
    1.0205905413765595e-07,
    1.3215451633221434e-06,
    1.5252672924850737e-05,
    0.00015403530424776529,
    0.0013333558200794592,
    0.009618129107618665,
    0.05550410866465167,
    0.24022650695910075,
    0.6931471805599462,
    1.0,
)
_P = (
    8.911923769308029e-05,
    0.0017309137798856436,
    0.01545586601179236,
    0.08087788063121581,
    0.2631710056727431,
    0.5120481992399409,
    0.5,
)
_Q = (
    0.0002233869390279118,
    0.004338847505830044,
    0.0389634409776951,
    0.207099500829125,
    0.6976537896137107,
    1.480072488832962,
    1.8219809592827705,
    1.0,
)


def _inlined(function: F) -> F:
    """Compile for inlining. Reassociation stays off whatever the caller allows: it would undo
    the rounding by `_ROUNDER`."""
    return compiled(fastmath={"contract"}, forceinline=True)(function)


@_inlined
def _horner(coefficients: tuple[float, ...], x: float) -> float:
    total = coefficients[0]
    for i in range(1, len(coefficients)):
        total = total * x + coefficients[i]
    return total


@_inlined
def pdf_cdf(x: float) -> tuple[float, float]:
    """phi(x) and Phi(x). Infinities are fine, and NaN gives NaN."""
    far = abs(x) > _CUTOFF
    z = _CUTOFF if far else abs(x)
    exponent = -_HALF_LOG2_E * z * z
    rounded = exponent + _ROUNDER
    power = np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
    bell = float(power) * _horner(_EXP2, exponent - (rounded - _ROUNDER))
    bell = 0.0 if far else bell
    tail = bell * _horner(_P, z) / _horner(_Q, z)
    return _PEAK * bell, (1.0 - tail if x > 0 else tail)
