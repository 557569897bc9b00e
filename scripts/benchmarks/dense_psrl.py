"""The yardstick for speed: the planning step of PSRL as it is usually written in NumPy."""

import tempfile
import time
from typing import Any

import numpy as np

import dmfp
from dmfp_agents.registry import MODEL_BASED
from dmfp_core.numerics.arrays import Floats, Ints

from .timing import Ratio, best_seconds

ENV = "dmfp/FiveRooms-v0"
PRIOR = 3e-4
"""The weight of an unseen transition, about as `psrl` learns it there. Draws are slower for it."""


def dense_psrl_plan(
    concentration: Floats,
    reward_mean: Floats,
    reward_std: float,
    horizon: int,
    rng: np.random.Generator,
) -> Ints:
    """Sample every row of [S, A, S] and the rewards, then solve by backward induction."""
    n_states, n_actions, _ = concentration.shape
    transitions = rng.standard_gamma(concentration).reshape(-1, n_states)
    transitions /= transitions.sum(axis=1, keepdims=True)
    reward = rng.normal(reward_mean, reward_std)
    policy, value = np.empty((horizon, n_states), int), np.zeros(n_states)
    for stage in reversed(range(horizon)):
        q = reward + (transitions @ value).reshape(n_states, n_actions)
        policy[stage], value = q.argmax(axis=1), q.max(axis=1)
    return policy


def measure(quick: bool) -> list[Ratio]:
    """Against whole runs as `dmfp train` makes them: plan, act, learn, regret and log.

    The peer is timed on both sides of each run, so that a busy moment favours nobody. Of
    several runs, that with the median ratio counts.
    """
    episodes, plans = (20, 2) if quick else (20_000, 100)
    task: Any = dmfp.make_env(ENV).unwrapped
    mdp, rng = task.mdp, np.random.default_rng(0)
    counts = np.full((mdp.n_states, mdp.n_actions, mdp.n_states), PRIOR)
    np.add.at(counts.reshape(-1, mdp.n_states), (mdp.pair, mdp.successor), 100 * mdp.probability)

    def dense() -> float:
        def work() -> None:
            for _ in range(plans):
                dense_psrl_plan(counts, mdp.mean_reward[0], 0.1, task.horizon, rng)

        return best_seconds(work, 1, time.perf_counter) / plans  # the clock of a run

    def episode(agent: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            run = dmfp.train(agent, ENV, episodes, out=folder, progress=False)
        return run.seconds / (episodes - 1)  # a recorded run does not time its first

    ratios, peer = [], "dense NumPy PSRL, planning alone"
    for name in MODEL_BASED:
        dmfp.train(name, ENV, 2, 0, progress=False)  # compiles
        turns = range(5 if name in ("dmfp", "psrl") and not quick else 1)
        times = np.array([(dense(), episode(name), dense()) for _ in turns])
        ours, theirs = times[:, 1], times[:, ::2].mean(axis=1)
        middle = np.argsort(theirs / ours)[len(ours) // 2]
        ratios.append(Ratio(f"{name}, whole episode", peer, ours[middle], theirs[middle]))
    return ratios
