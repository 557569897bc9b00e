"""Turn a caller's arrays into finite float64, or refuse them by name."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import InputError, require


def finite(name: str, values: ArrayLike) -> Floats:
    try:
        array = np.asarray(values)
        array = array.astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers") from error
    require(np.isfinite(array).all(), f"{name} must be finite, but holds NaN or infinity")
    return array


def whole(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}")
    return int(value)


def number(name: str, value: float) -> float:
    array = finite(name, value)
    require(array.ndim == 0, f"{name} must be one number, not an array of shape {array.shape}")
    return float(array)


def independent(mean: ArrayLike, std: ArrayLike) -> tuple[Floats, Floats]:
    """Both as [..., k]. They broadcast, as one deviation for all or one row for a whole batch."""
    m, s = finite("mean", mean), finite("std", std)
    require(m.ndim and m.shape[-1], "mean needs at least one variable on its last axis")
    require((s >= 0).all(), "std must not be negative")
    mismatch = f"mean has shape {m.shape}, which std of shape {s.shape} does not match"
    require(s.ndim == 0 or s.shape[-1] == m.shape[-1], mismatch)
    try:
        m, s = np.broadcast_arrays(m, s)
    except ValueError as error:
        raise InputError(mismatch) from error
    return np.array(m, order="C"), np.array(s, order="C")


def correlated(mean: ArrayLike, cov: ArrayLike) -> tuple[Floats, Floats]:
    """As [..., k] and [..., k, k]. The leading axes broadcast."""
    m, c = finite("mean", mean), finite("cov", cov)
    require(m.ndim and m.shape[-1], "mean needs at least one variable on its last axis")
    k = m.shape[-1]
    mismatch = f"mean has shape {m.shape}, which cov of shape {c.shape} does not match"
    require(c.shape[-2:] == (k, k), mismatch)
    try:
        batch = np.broadcast_shapes(m.shape[:-1], c.shape[:-2])
    except ValueError as error:
        raise InputError(mismatch) from error
    slack = 1e-10 * np.abs(c).max(axis=(-2, -1))
    require((np.abs(c - c.mT).max(axis=(-2, -1)) <= slack).all(), "cov must be symmetric")
    require((np.linalg.eigvalsh(c)[..., 0] >= -slack).all(), "cov must be positive semi-definite")
    return (
        np.array(np.broadcast_to(m, (*batch, k)), order="C"),
        np.array(np.broadcast_to(c, (*batch, k, k)), order="C"),
    )
