"""The maximum of normal variables, over the last axis and batched over the others."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..arrays import Floats
from ..errors import require
from . import arguments
from .formulas import CORRELATED, INDEPENDENT, formula, moments_formula

_DRAWS_AT_ONCE = 2**20


class MaxMoments(NamedTuple):
    expected_max: Floats
    variance: Floats
    probabilities: Floats
    """That each variable is the largest; also the gradient of the exact `expected_max`."""


class Estimate(NamedTuple):
    value: Floats
    standard_error: Floats


def expected_max(
    mean: ArrayLike, std: ArrayLike, method: str = "exact", *, ross_c: float | None = None
) -> Floats:
    """E max of independent normals, or an approximation to it or a bound on it.

    Exact: "exact", "afonja", "identical". Approximate: "clark", "gumbel". Lower bounds: "jensen",
    "kamath-lower". Upper bounds: "ross" (at the best c, or at `ross_c`), "aven", "bertsimas-max",
    "bertsimas-min", "bertsimas-tight", "bertsimas-identical", "kamath-upper".
    """
    chosen = formula("method", method, ross_c)
    m, s = arguments.independent(mean, std)
    k = m.shape[-1]
    return _unflatten(chosen(m.reshape(-1, k), s.reshape(-1, k))[0], m)


def max_moments(mean: ArrayLike, std: ArrayLike, method: str = "exact") -> MaxMoments:
    """E max, Var max and the argmax probabilities of independent normals: "exact" or "clark"."""
    chosen = moments_formula("method", method, INDEPENDENT)
    m, s = arguments.independent(mean, std)
    k = m.shape[-1]
    value, variance, p = chosen(m.reshape(-1, k), s.reshape(-1, k))
    return MaxMoments(_unflatten(value, m), _unflatten(variance, m), p.reshape(m.shape))


def correlated_expected_max(mean: ArrayLike, cov: ArrayLike, method: str = "exact") -> Floats:
    """E max of N(mean, cov): "exact" (Afonja's formula, up to 8 variables) or "clark"."""
    chosen = moments_formula("method", method, CORRELATED)
    m, c = arguments.correlated(mean, cov)
    k = m.shape[-1]
    return _unflatten(chosen(m.reshape(-1, k), c.reshape(-1, k, k))[0], m)


def sampled_expected_max(
    mean: ArrayLike,
    std: ArrayLike | None = None,
    *,
    cov: ArrayLike | None = None,
    samples: int = 100_000,
    seed: int = 0,
) -> Estimate:
    """E max by Monte Carlo, with its standard error. Give either `std` or `cov`."""
    require((std is None) != (cov is None), "give either std or cov")
    samples = checks.whole("samples", samples, 2)
    rng = np.random.default_rng(checks.whole("seed", seed, 0))
    if cov is not None:
        m, c = arguments.correlated(mean, cov)
        spectrum, axes = np.linalg.eigh(c)
        scale = axes * np.sqrt(np.maximum(spectrum, 0))[..., None, :]
    elif std is not None:
        m, scale = arguments.independent(mean, std)
    top = m.max(axis=-1)
    gap = (m - top[..., None])[..., None]
    total, squares = np.zeros(top.shape), np.zeros(top.shape)
    at_once = max(_DRAWS_AT_ONCE // max(m.size, 1), 1)
    for done in range(0, samples, at_once):
        noise = rng.standard_normal((*m.shape, min(at_once, samples - done)))
        largest = (gap + (scale[..., None] * noise if cov is None else scale @ noise)).max(axis=-2)
        total += largest.sum(axis=-1)
        squares += (largest * largest).sum(axis=-1)
    variance = np.maximum(squares - total * total / samples, 0) / (samples - 1)
    return Estimate(top + total / samples, np.sqrt(variance / samples))


def _unflatten(values: Floats, mean: Floats) -> Floats:
    """One value for each family of variables; a NumPy float if there is only one."""
    return values.reshape(mean.shape[:-1])[()]
