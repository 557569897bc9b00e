"""On a table of ours, play the steps that leave nothing to decide in compiled code.

A stretch ends before a step that needs Python: news, a tie, a new state or a noisy reward. It takes
the task's own random numbers and counts news as the schedule does, so a run is the same without it.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.random import PCG64, Generator

from ..acting import TabularAgent
from ..acting.following import can_follow, course_of, observe_stretch
from ..agent import Agent
from ..belief.evidence import END
from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.jit import kernel
from ..planning.tally import count_step, is_news
from .policy_value import is_ours
from .table_check import Trajectory

_LONGEST = 256
_REST = 8
"""After a stretch too short to pay for its call, so many steps are left to Python."""


class Coaster:
    """`env` is a `TableEnv` in wrappers that only check or cut. Episodes are cut at `limit`."""

    def __init__(self, agent: TabularAgent, env: Any, limit: int) -> None:
        self._agent, self._env, self._task, self._limit = agent, env, env.unwrapped, limit
        mdp = self._task.mdp
        self._index, self._indexed, self._rest = np.full(mdp.n_states, -1), 0, 0
        outcomes = mdp.probability, mdp.successor, mdp.reward, mdp.terminates, mdp.noise
        self._states, self._actions = np.empty((2, _LONGEST + 1), np.int64)
        self._rewards, self._evidence = np.empty(_LONGEST), np.empty(3 * _LONGEST)
        played = self._states, self._actions, self._rewards, self._evidence
        self._generators, self._batch = dict[int, Generator](), 1
        self._fixed: Any = mdp.first_outcome, *outcomes, self._index, *played

    @classmethod
    def of(cls, agent: Agent, env: gym.Env[Any, Any], limit: int) -> "Coaster | None":
        """None unless both the agent's steps and those of `env` are known to be our own."""
        task = env.unwrapped
        methods = tuple(getattr(x, "__func__", None) for x in (task.reset, task.step))
        spaces = [(x.observation_space, x.action_space) for x in (task, agent.task)]
        fits = methods == getattr(type(task), "by_table", None) and spaces[0] == spaces[1]
        if fits and isinstance(agent, TabularAgent) and is_ours(agent, "act", "observe"):
            return cls(agent, env, limit) if can_follow(agent) else None
        return None

    def reset(self, seed: int) -> int:
        """As `reset(seed=seed)` would. Generators are made in batches, at a third of the cost."""
        env = self._task
        if seed not in self._generators:
            self._batch, env = min(2 * self._batch, _LONGEST), self._env  # so its wrappers know
            self._generators = {x: Generator(PCG64(x)) for x in range(seed, seed + self._batch)}
        self._task.np_random = self._generators.pop(seed)
        return env.reset()[0]  # type: ignore[no-any-return]

    def __call__(self, state: int, step: int) -> tuple[Trajectory, bool] | None:
        """From this state and step of the episode, and whether that has ended.

        The agent has learned from it. The next stretch overwrites its arrays.
        """
        task, agent = self._task, self._agent
        if self._rest and step:
            self._rest -= 1
            return None
        if state != task.state or not (course := course_of(agent)):
            return None
        seen = agent.belief.experience
        if self._indexed < (known := len(seen.codes)):
            self._index[seen.codes[self._indexed :]] = np.arange(self._indexed, known)
            self._indexed = known
        arrays, heeds, to_go, left = course
        cut = self._limit - step
        if task.horizon and 0 < task.horizon - task.elapsed < cut:
            cut = task.horizon - task.elapsed
        most = min(cut, left, task.unused, _LONGEST)
        of_task: Any = task.uniforms, task.unused, state, task.elapsed
        of_agent: Any = agent.episode_clock.step, seen.layers, to_go, most, heeds
        n, terminated = _coast(*self._fixed, *arrays, *of_task, *of_agent)
        self._rest = _REST * (n < 2)
        if not n:
            return None
        task.state = arrived = self._states.item(n)
        task.elapsed, task.unused = task.elapsed + n, task.unused - n
        observe_stretch(agent, self._evidence[: 3 * n], arrived, terminated, n == cut)
        played = self._states[: n + 1], self._actions[:n], self._rewards[:n]
        return Trajectory(*played, terminated), terminated or n == cut


@kernel
def _coast(
    first: Ints,
    probability: Floats,
    successor: Ints,
    reward: Floats,
    terminates: Bools,
    noise: Floats,
    index: Ints,
    states: Ints,
    actions: Ints,
    rewards: Floats,
    evidence: Floats,
    sure: Ints,
    pairs: Floats,
    changed: Bools,
    marks: Floats,
    uniforms: Floats,
    unused: int,
    state: int,
    elapsed: int,
    step: int,
    layers: int,
    to_go: int,
    most: int,
    heeds: bool,
) -> tuple[int, bool]:
    """The steps taken, and whether the last terminated. `index` has the belief's number of each
    state, or -1, and `evidence` gets the transitions as `Experience` lists them."""
    n_actions, states[0] = pairs.shape[1], state
    for i in range(most):
        here = index[states[i]]
        if not 0 <= here < changed.size or (heeds and is_news(changed, marks, here)):
            return i, False
        action = sure[min(to_go - i, len(sure)) - 1, here]
        if action < 0:
            return i, False
        row = (((elapsed + i) * index.size + states[i]) * n_actions + action) % (first.size - 1)
        e, last = np.int64(first[row]), np.int64(first[row + 1]) - 1
        edge = probability[e]
        while e < last and edge <= uniforms[unused - 1 - i]:
            e += 1
            edge += probability[e]
        outcome = END if terminates[e] else index[successor[e]]
        if noise[e] or (outcome < 0 and not terminates[e]):
            return i, False
        count_step(pairs, changed, marks, here, np.int64(action), reward[e])  # type: ignore[arg-type]
        states[i + 1], actions[i], rewards[i] = successor[e], action, reward[e]
        evidence[3 * i] = (here * layers + (step + i) % layers) * n_actions + action
        evidence[3 * i + 1], evidence[3 * i + 2] = outcome, reward[e]
        if terminates[e]:
            return i + 1, True
    return most, False
