"""`dmfp benchmark scale`."""

import math
import shutil
import tempfile
import time
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from matplotlib.figure import Figure

import dmfp
from dmfp.experiments.design import Design
from dmfp.experiments.runs import new_loop
from dmfp.experiments.settings import Settings
from dmfp.report.curves import finish, styles
from dmfp_agents.registry import MODEL_BASED
from dmfp_core.storage.recorder import Recorder
from dmfp_envs.tasks.dirichlet_mdp import dirichlet_mdp

from ..cli.console import BENCHMARK_FOLDER, number, print_table
from .timing import best_seconds, in_fresh_process

HORIZON = 50
Part = Literal["states", "episodes", "workers", "runs"]


@dataclass(frozen=True)
class Args:
    """Measure how time and memory grow. Each run gets a fresh process."""

    parts: tuple[Part, ...] = ("states", "episodes", "workers", "runs")
    """Against the number of states, of episodes, of workers, or of runs to load."""
    states: tuple[int, ...] = (100, 1000, 10_000, 100_000)
    """The sizes of the open grids."""
    agents: tuple[str, ...] = tuple(MODEL_BASED)
    """The agents to time on them."""
    out: Path = BENCHMARK_FOLDER
    """Gets tables.md and scale.png."""


def run(args: Args) -> int:
    if "states" in args.parts:
        _by_states(args)
    if "episodes" in args.parts:
        rows = [(n, *in_fresh_process(_five_rooms, n)) for n in (2000, 20_000, 200_000)]
        print_table(["episodes", "seconds", "peak MB"], (list(map(number, row)) for row in rows))
    if "workers" in args.parts:
        one, two = _sweep_seconds(1), _sweep_seconds(2)
        header = ["40 runs on one worker, s", "on two, s", "times as fast"]
        print_table(header, [list(map(number, (one, two, one / two)))])
    if "runs" in args.parts:
        header = ["runs", "episodes", "load_results, s", "pandas on each file, s", "times as fast"]
        print_table(header, map(_loading, (1000, 10_000)))
    return 0


def against_targets(quick: bool) -> None:
    """For `dmfp benchmark speed`."""
    sizes, states = ((100, 1000, 10_000), 200) if quick else ((10_000, 100_000, 10**6), 5000)
    (small, _), (large, _), (_, peak) = (in_fresh_process(_explored_grid, "dmfp", n) for n in sizes)
    (_, idle), (table, built) = (in_fresh_process(_dirichlet_megabytes, n) for n in (2, states))
    added = built - idle
    rows = [
        (f"time an episode at {sizes[1]:,} states over that at {sizes[0]:,}", large / small, 12),
        (f"peak MB, training on {sizes[2]:,} states", peak, 2000),
        (f"memory to build {states:,} Dirichlet states, over their table's", added / table, 3),
    ]
    print_table(["figure", "measured", "target"], ([x, *map(number, rest)] for x, *rest in rows))


def _dirichlet_megabytes(states: int) -> float:
    """Builds the task, and gives the size of its probabilities as an array [S, A, S]."""
    mdp = dirichlet_mdp(states).mdp
    return 8 * mdp.n_states**2 * mdp.n_actions / 1e6


def _by_states(args: Args) -> None:
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes, rows = figure.subplots(), []
    for agent, style in zip(args.agents, styles(), strict=False):
        measured = [in_fresh_process(_explored_grid, agent, n) for n in args.states]
        axes.loglog(args.states, [1e3 * seconds for seconds, _ in measured], label=agent, **style)
        rows.append([agent, *(f"{number(1e3 * s)} ms, {mb:.0f} MB" for s, mb in measured)])
    print_table(["agent", *(f"{n:,} states" for n in args.states)], rows)
    finish(axes, "States, all visited", "Milliseconds an episode")
    figure.legend(frameon=False, fontsize=9, loc="outside right center")
    args.out.mkdir(parents=True, exist_ok=True)
    figure.savefig(args.out / "scale.png", dpi=150)


def _explored_grid(agent: str, n_states: int) -> float:
    """The costliest case: the belief is first shown two real steps from every pair."""
    side = math.isqrt(n_states - 1) + 1
    grid = ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
    settings = Settings(agent, "dmfp/GridWorld-v0", env_kwargs={"map": grid}, horizon=HORIZON)
    with tempfile.TemporaryDirectory() as folder, new_loop(settings.completed()) as loop:
        env, belief = loop.env.unwrapped, loop.agent.belief  # type: ignore[attr-defined]
        env.reset(seed=0)
        for state in range(side * side):
            for action in (0, 1, 2, 3) * 2:
                env.state = state  # type: ignore[attr-defined]
                arrived, reward, *_ = env.step(action)
                belief.add(state, action, reward, arrived, 0)
        Recorder(Path(folder), loop, {}).run(1, None)
        episodes = range(20 if n_states <= 100_000 else 2)
        return best_seconds(lambda: [loop.play(number) for number in episodes], 1) / len(episodes)


def _five_rooms(episodes: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return dmfp.train("dmfp", "dmfp/FiveRooms-v0", episodes, out=folder, progress=False).seconds


def _sweep_seconds(workers: int) -> float:
    """Wall time, with the start of the workers and the report."""
    with tempfile.TemporaryDirectory() as folder:
        start, agents = time.perf_counter(), ["dmfp", "psrl"]
        size: Any = {"seeds": 20, "episodes": 5000, "workers": workers}
        dmfp.compare(agents, "dmfp/FiveRooms-v0", **size, out=folder)
        return time.perf_counter() - start


def _loading(runs: int) -> list[str]:
    """Copies of a few real runs are as costly to read as any."""
    with tempfile.TemporaryDirectory() as scratch:
        out, episodes = Path(scratch), 100
        dmfp.compare(
            ["dmfp", "psrl"], "dmfp/RiverSwim-v0", seeds=1, episodes=episodes, out=out, workers=1
        )
        design = replace(Design.read(out), seeds=list(range(runs // 2)))
        design.write(out)
        for cell, seed in product(design.cells, design.seeds[1:]):
            shutil.copytree(out / design.run_folder(cell, 0), out / design.run_folder(cell, seed))

        def load() -> object:
            results = dmfp.load_results(out)
            return results.summary, results.episodes

        def read_each() -> object:
            return pd.concat(map(pd.read_csv, out.glob("*/seed-*/episodes.csv")))

        ours, theirs = (best_seconds(work, 2, time.perf_counter) for work in (load, read_each))
    return [f"{runs:,}", f"{runs * episodes:,}", *map(number, (ours, theirs, theirs / ours))]
