"""Checks on the arguments of tasks, which arrive as JSON from the command line."""

from numbers import Integral, Real

from dmfp_core.errors import require

MAX_STATES = 4_000_000
MAX_OUTCOMES = 100_000_000
MAX_HORIZON = 10**9


def whole(name: str, value: object, low: int, high: int) -> None:
    require(
        isinstance(value, Integral) and low <= int(value) <= high,
        f"{name} must be a whole number from {low:,} to {high:,}, got {value!r}",
    )


def number(name: str, value: object, low: float = -1e100, high: float = 1e100) -> None:
    require(
        isinstance(value, Real) and low <= float(value) <= high,
        f"{name} must be a number from {low:g} to {high:g}, got {value!r}",
    )


def steps(horizon: int | None, default: int) -> int:
    """The horizon to use."""
    horizon = default if horizon is None else horizon
    whole("horizon", horizon, 1, MAX_HORIZON)
    return horizon
