"""What training costs on tasks that others wrote, and what lazy planning costs in regret."""

import tempfile
import time
from typing import Any

import gymnasium as gym
import numpy as np

import dmfp
from dmfp_agents.tabular.dmfp import Dmfp
from dmfp_core.acting.on_news import EachRound

from ..cli.console import number, print_table
from .flags import FIRST_SEED, seed_range
from .grids import grid_env
from .scores import score

SEPSIS = "icu_sepsis:Sepsis/ICU-Sepsis-v2"
_SEPSIS_STAGES = 5


def _sepsis() -> gym.Env[Any, Any]:
    return gym.make(SEPSIS, disable_env_checker=True)


def against_stepping(quick: bool) -> None:
    """A whole recorded run of DMFP, against as many random steps of the environment alone."""
    scale = 100 if quick else 1
    tasks: list[tuple[str, gym.Env[Any, Any], dict[str, Any]]] = [
        ("ICU-Sepsis", _sepsis(), {"episodes": 20_000 // scale}),
        ("MiniGrid DoorKey-6x6", grid_env("DoorKey-6x6", "full"), {"steps": 40_000 // scale}),
    ]
    rows = []
    for name, env, budget in tasks:
        dmfp.train("dmfp", env, steps=1000, progress=False)  # compiles
        with tempfile.TemporaryDirectory() as folder:
            run = dmfp.train("dmfp", env, seed=FIRST_SEED, **budget, out=folder, progress=False)
        steps = int(run.steps.sum())
        alone = _stepping_seconds(env, steps)
        sizes = f"{run.steps.size:,}", f"{steps:,}"
        figures = run.seconds, alone, run.seconds / alone
        rows.append([name, *sizes, *map(number, figures)])
    header = ["task", "episodes", "steps", "training, s", "stepping, s", "times as long"]
    print_table(header, rows)


def _stepping_seconds(env: gym.Env[Any, Any], steps: int) -> float:
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(steps)]
    start = time.perf_counter()
    env.reset(seed=0)
    for step, action in enumerate(actions):
        if any(env.step(action)[2:4]):
            env.reset(seed=step)
    return time.perf_counter() - start


def sepsis_returns(quick: bool) -> None:
    episodes, seeds = (200, seed_range(1)) if quick else (100_000, seed_range(3))
    env, rows = _sepsis(), []
    for agent in ("dmfp", "ce", "q-learning"):
        figures = []
        for seed in seeds:
            run = dmfp.train(agent, env, episodes, seed, progress=False)
            greedy = dmfp.evaluate(run.agent, env, episodes // _SEPSIS_STAGES, seed).returns
            stages = run.returns.reshape(_SEPSIS_STAGES, -1).mean(axis=1)
            figures.append([stages[0], stages[-1], greedy.mean()])
        cells = (f"{x.mean():.3f} ({x.min():.3f} to {x.max():.3f})" for x in np.transpose(figures))
        rows.append([agent, *cells])
    print_table(
        ["agent", "first fifth", "last fifth", "greedy afterwards"],
        rows,
        f"Mean return on ICU-Sepsis over {episodes:,} episodes (range of {len(seeds)} seeds):",
    )


class EagerDmfp(Dmfp):
    """Unlike with `fixed_policy`, it still plans on news within an episode."""

    plans_when = EachRound


def cost_of_laziness(quick: bool) -> None:
    episodes, seeds = (20, seed_range(2)) if quick else (20_000, seed_range(10))
    env, rows = "dmfp/FiveRooms-v0", []
    for name, twin in ("dmfp", EagerDmfp), ("psrl", ("psrl", {"fixed_policy": True})):
        agents: dict[str, Any] = {"lazy": name, "eager": twin}
        runs = dmfp.compare(agents, env, seeds=seeds, episodes=episodes, workers=1).runs
        lazy, eager = (runs[runs["agent"] == x]["regret"].to_numpy() for x in agents)
        rows.append([name, *map(number, (lazy.mean(), eager.mean())), score(lazy, eager)])
    print_table(
        ["agent", "by default", "with a plan each episode", "ratio [95%]"],
        rows,
        f"Mean regret of {len(seeds)} seeds over {episodes:,} five-room episodes:",
    )
