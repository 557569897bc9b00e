"""Several environments that are stepped together, and which agents can learn from them."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from ..errors import require
from ..spaces import codec
from ..wrapping.gym_api import checked_reset
from ..wrapping.taps import scored
from .episode import kept

MAX_ENVS = 1024
Env = gym.Env[Any, Any]
Options = Mapping[str, Any] | None
Start = tuple[Any, dict[str, Any]]
Step = tuple[Any, Any, Any, Any, dict[str, Any]]
"""What a single environment's `reset` and `step` return."""


class OneOfVector(gym.Env[Any, Any]):
    """Stands for one member of a vector environment, where a task's description is needed."""

    def __init__(self, vector: VectorEnv[Any, Any, Any]) -> None:
        self.stands_for = vector
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space
        self.spec = vector.unwrapped.spec

    def __deepcopy__(self, _: Any) -> None:
        raise TypeError("a vector environment may own processes")


class Members(ABC):
    """Each is known by its number, and shows only real steps. No observation is overwritten."""

    envs: Sequence[Env]
    """For each member, itself or what stands for it."""
    scorers: Sequence[tuple[Any, Any]] = ()
    """Which members' scores to take from which environment inside `NormalizeReward`."""
    can_cut = True
    """Whether a member can be started again in the middle of an episode."""

    @abstractmethod
    def start(self, seeds: Mapping[int, int]) -> Iterator[tuple[int, Start]]:
        """Begin an episode in each of these. One that cannot yet is asked again after a step."""

    @abstractmethod
    def step(self, actions: Mapping[int, Any]) -> Iterator[tuple[int, Step]]:
        """`actions` has one for each member that is in an episode."""


class Copies(Members):
    """Reset and stepped in turn, as each would be alone."""

    def __init__(self, envs: Sequence[Env], options: Options) -> None:
        distinct = {id(env.unwrapped) for env in envs}
        require(len(distinct) == len(envs), "`num_envs` needs a new environment from each call")
        first, *others = ((env.observation_space, env.action_space) for env in envs)
        require(all(x == first for x in others), "`num_envs` needs environments of equal spaces")
        self.envs, self.scorers, self._options, self._is_new = envs, _scorers(envs), options, True

    def start(self, seeds: Mapping[int, int]) -> Iterator[tuple[int, Start]]:
        for i, seed in seeds.items():
            observation, info = checked_reset(self.envs[i], seed, self._options, self._is_new)
            self._is_new = False
            yield i, (kept(observation), info)

    def step(self, actions: Mapping[int, Any]) -> Iterator[tuple[int, Step]]:
        for i, action in actions.items():
            observation, reward, terminated, truncated, info = self.envs[i].step(action)
            yield i, (kept(observation), reward, terminated, truncated, info)


class Vectorised(Members):
    """Those of a Gymnasium vector environment, which starts its episodes in one of three ways.

    With NEXT_STEP, the step after an episode's last is only a reset. With SAME_STEP, the last step
    returns the next episode's first observation, and the real one is in `info`. With DISABLED, we
    ask for the reset.
    """

    can_cut = False

    def __init__(self, one: OneOfVector, options: Options) -> None:
        self._vector = vector = one.stands_for
        # The metadata may belong to a class, and so tell of another environment of that class.
        base, stated = vector.unwrapped, vector.metadata.get("autoreset_mode", "NextStep")
        self._mode = AutoresetMode(getattr(base, "autoreset_mode", stated))
        require(not options or self._mode == AutoresetMode.DISABLED, _NO_OPTIONS)
        if isinstance(base, AsyncVectorEnv):
            require(not any(base.call("has_wrapper_attr", "return_rms")), _NO_SCORES)
        self.scorers = _scorers(base.envs if isinstance(base, SyncVectorEnv) else ())
        if not self.scorers and scored(vector) is not None:
            self.scorers = [(..., scored(vector))]
        self.envs = [one] * vector.num_envs
        if isinstance(vector, SyncVectorEnv) and self._mode != AutoresetMode.SAME_STEP:
            self.envs = vector.envs
        self._options, self._is_new, self._begun = options, True, dict[int, Start]()
        self._idle = codec(vector.single_action_space, "action").decode(0)
        """For those that will only be reset."""

    def start(self, seeds: Mapping[int, int]) -> Iterator[tuple[int, Start]]:
        if self._is_new or self._mode == AutoresetMode.DISABLED:
            options, all_members = copy.deepcopy(dict(self._options or {})), range(len(self.envs))
            seed: Any = seeds[0] if self._is_new else [seeds.get(i) for i in all_members]
            if not self._is_new:
                options["reset_mask"] = np.array([i in seeds for i in all_members])
            shown = self._each(*self._vector.reset(seed=seed, options=options or None))
            self._is_new, self._begun = False, {i: shown[i] for i in seeds}
        return ((i, self._begun.pop(i)) for i in seeds if i in self._begun)

    def step(self, actions: Mapping[int, Any]) -> Iterator[tuple[int, Step]]:
        space, n = self._vector.single_action_space, len(self.envs)
        empty: Any = create_empty_array(space, n)
        batch = concatenate(space, [actions.get(i, self._idle) for i in range(n)], empty)
        observations, rewards, terminations, truncations, infos = self._vector.step(batch)
        for i, (observation, info) in enumerate(self._each(observations, infos)):
            if i not in actions:
                self._begun[i] = observation, info
                continue
            if self._mode == AutoresetMode.SAME_STEP and (terminations[i] or truncations[i]):
                require("final_obs" in info, _NO_FINAL)
                self._begun[i] = observation, info
                observation, info = kept(info["final_obs"]), info.get("final_info", {})
            yield i, (observation, rewards[i], terminations[i], truncations[i], info)

    def _each(self, observations: Any, infos: Any) -> list[Start]:
        require(isinstance(infos, dict), _LISTED_INFO)
        each = iterate(self._vector.observation_space, kept(observations))
        return [(x, _part(infos, i, len(self.envs))) for i, x in enumerate(each)]


def _part(batch: Any, i: int, n: int) -> Any:
    """What concerns member `i` of `n`. Beside each key, at any depth, `_key` says who has it."""
    if isinstance(batch, Mapping):
        flags = {f"_{key}" for key in batch}
        return {
            key: _part(x, i, n)
            for key, x in batch.items()
            if key not in flags and (f"_{key}" not in batch or batch[f"_{key}"][i])
        }
    if isinstance(batch, tuple):
        return tuple(_part(x, i, n) for x in batch)
    shape = (len(batch),) if isinstance(batch, list) else getattr(batch, "shape", ())
    return batch[i] if shape[:1] == (n,) else batch


def _scorers(envs: Sequence[Env]) -> list[tuple[Any, Any]]:
    return [(i, env) for i, env in enumerate(map(scored, envs)) if env is not None]


def require_streams(agent: Any, name: str) -> None:
    require(
        hasattr(agent, "act_many"),
        f"{name} learns from one environment at a time; only the deep agents take `num_envs` "
        "or a vector environment",
    )


_NO_OPTIONS = (
    "this vector environment resets by itself, without `reset_options`; use `num_envs`, or make it "
    "with autoreset_mode=AutoresetMode.DISABLED"
)
_NO_SCORES = (
    "NormalizeReward inside each process hides the task's scores; wrap the vector environment in "
    "gymnasium.wrappers.vector.NormalizeReward instead"
)
_NO_FINAL = "the vector environment resets in the same step, but its info has no 'final_obs'"
_LISTED_INFO = "the vector environment's info must be a dictionary; leave out DictInfoToList"
