"""`dmfp.load_policy`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from dmfp_agents.registry import options_class
from dmfp_agents.saving import load
from dmfp_core.agent import Agent
from dmfp_core.checks import whole
from dmfp_core.errors import InputError, require
from dmfp_core.spaces import ARRAYS, one_line
from dmfp_core.storage.checkpoints import read_checkpoint
from dmfp_core.storage.folder import CHECKPOINT
from dmfp_core.wrapping.chain import wrappers as layers

from .interface import REMEMBERING, Makers, interface_of, rebuilt
from .runs import open_run
from .settings import Settings


class SavedPolicy:
    """What `load_policy` returns. Call it with an observation to get the greedy action."""

    def __init__(self, agent: Agent, env: gym.Env[Any, Any]) -> None:
        self._agent, self._env, self._last, self._step = agent, env, None, -1
        self._remembers = [type(x).__name__ for x in layers(env, REMEMBERING)]
        self.observation_space = env.unwrapped.observation_space
        """That of the observations which it takes."""
        self.action_space = env.unwrapped.action_space
        """That of the actions which it gives."""

    def __call__(self, observation: Any, step: int | None = None, action_mask: Any = None) -> Any:
        """The action that the agent believes best.

        Args:
            observation: as the task gives it, before any bins or normalisers.
            step: that of the episode, from 0, so that the policy can allow for the time left. A
                policy with stacked frames or a memory needs it, and every step in turn.
            action_mask: the actions that are allowed, as in `act`.
        """
        step = None if step is None else whole("`step`", step, 0)
        if self._remembers and step not in (0, self._step + 1):
            raise InputError(f"{self._remembers[0]} needs the `step`, and each in turn from 0")
        self._env.unwrapped.observation = self._checked(observation)  # type: ignore[attr-defined]
        goes_on = step and step == self._step + 1
        shown = (self._env.step(self._last) if goes_on else self._env.reset())[0]
        takes_none = self._agent.exploit.__module__.startswith("dmfp_")
        action = self._agent.exploit(shown, step if takes_none else step or 0, action_mask)  # type: ignore[arg-type]
        self._last, self._step = action, step or 0
        for wrapper in layers(self._env, gym.ActionWrapper):
            action = wrapper.action(action)
        return action

    def _checked(self, observation: Any) -> Any:
        """A wrapper would stretch one of another shape without a word."""
        space = self.observation_space
        if not (isinstance(space, ARRAYS) and space.shape):
            return observation
        array = np.array(observation)
        if array.shape != space.shape or array.dtype.kind not in "biuf":
            raise InputError(one_line(f"the observation {observation!r:.200} is not of {space}"))
        is_real = np.dtype(space.dtype).kind == "f"
        return array.astype(space.dtype) if is_real and isinstance(observation, list) else array


def load_policy(
    folder: str | Path, *, wrappers: Makers | None = None, device: str | None = None
) -> SavedPolicy:
    """The greedy policy of a run, from the task's own observations to its own actions.

    It applies the run's bins, action levels, normalisers and Gymnasium's other stock maps, and
    needs no environment. Only the folder of an earlier release has its environment made, once.

    A wrapper that gives observations of another shape, such as MiniGrid's full view, counts as part
    of the task. So does one with its own `step` that came with the environment.

    Args:
        folder: a run folder, such as `out` of `train` or one seed of a comparison.
        wrappers: for a wrapper that cannot be made again, by its class name, a function that wraps
            an environment as it did. None says that you apply it yourself, or that it changes no
            observation or action. Where leaving one out could mislead, it is refused without this.
        device: the Torch device of a deep agent.
    """
    settings = Settings.read(folder := Path(folder).expanduser())
    options_class(settings.agent_source)  # imports a user's agent from the path it was given by
    saved = read_checkpoint(folder / CHECKPOINT, arrays=False)
    if "interface" not in saved:
        with open_run(folder) as (_, env, _):
            saved["interface"] = interface_of(env)
    if obstacle := saved["interface"].get("obstacle"):
        raise InputError(f"the policy of {folder} needs its environment, as {obstacle}")
    require(isinstance(wrappers or {}, Mapping), "`wrappers` must be a dictionary by class name")
    env = rebuilt(saved["interface"], wrappers or {}, bool(settings.wrapper or settings.preset))
    for normaliser in layers(env, gym.wrappers.NormalizeObservation):
        normaliser.update_running_mean = False
    return SavedPolicy(load(folder, env, {"device": device} if device else {}, to_learn=False), env)
