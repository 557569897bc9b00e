"""How large a task may be."""

from dmfp_core.checks import whole

MAX_STATES = 4_000_000
MAX_OUTCOMES = 100_000_000
MAX_HORIZON = 10**9


def steps(horizon: int | None, default: int) -> int:
    """The horizon to use."""
    return whole("horizon", default if horizon is None else horizon, 1, MAX_HORIZON)
