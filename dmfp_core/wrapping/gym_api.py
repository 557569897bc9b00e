"""Name the mistakes of an environment that does not follow Gymnasium's interface."""

import copy
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from ..errors import InputError, require


def checked_reset(
    env: gym.Env[Any, Any], seed: int | None, given: Mapping[str, Any] | None, is_first: bool
) -> tuple[Any, dict[str, Any]]:
    options = {} if given is None else {"options": copy.deepcopy(dict(given))}
    try:
        result = env.reset(seed=seed, **options)
    except (LookupError, TypeError, ValueError) as error:
        require("reset() got an unexpected keyword" not in str(error), _OLD_RESET)
        if given and is_first:
            raise InputError(f"reset failed with the options {given}: {error!r}") from error
        raise
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise InputError(_OLD_RESET)
    return result


def explain_old_step(error: Exception) -> None:
    require("expected 5, got 4" not in str(error), _OLD_STEP)


FROM_OLD_GYM = (
    "it is from the old package gym. Port it to gymnasium; or install shimmy, and pass "
    "shimmy.GymV21CompatibilityV0(env=env), or GymV26CompatibilityV0 for Gym 0.26"
)
_OLD_RESET = (
    "reset() follows the old Gym API; define it as reset(self, *, seed=None, options=None), call "
    "super().reset(seed=seed) in it, and return (observation, info)"
)
_OLD_STEP = (
    "step() returned four values, as in the old Gym API; it must return (observation, reward, "
    "terminated, truncated, info), where only a time limit counts as truncated"
)
