"""`dmfp benchmark quantities`."""

import math
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

import gymnasium as gym
import numpy as np
import pandas as pd
from joblib import Parallel as Pool
from joblib import delayed, parallel_config
from matplotlib.figure import Figure

import dmfp
from dmfp.report.curves import COLOURS, save_figure
from dmfp.report.tables import write_frame
from dmfp_core.errors import require

from ..cli.console import number, print_table
from .counting_tasks import DAYS, CarRental, StockRoom
from .flags import Parallel, require_known, seed_range
from .peers import returns_of, train_peer

Name = Literal["dmfp", "psrl", "bayes-ucbdqn", "sb3-dqn", "sb3-ppo"]
TASKS: dict[str, tuple[Any, int, int]] = {
    "CartPole": ("CartPole-v1", 10_000, 20),
    "MountainCar": ("MountainCar-v0", 10_000, 50),
    "Acrobot": ("Acrobot-v1", 10_000, 50),
    "Pendulum": ("Pendulum-v1", 4000, 50),
    "MountainCarContinuous": ("MountainCarContinuous-v0", 20_000, 10),
    "LunarLander": ("LunarLander-v3", 50_000, 20),
    "CarRental": (CarRental, 20_000, 100),
    "StockRoom": (StockRoom, 20_000, 100),
}
"""The environment, the steps of a run, and the greedy episodes after it."""
POINTS = 10


@dataclass(frozen=True)
class Args(Parallel):
    """Learn tasks whose observations are quantities. All need the extra peers, and two hours."""

    tasks: tuple[str, ...] = tuple(TASKS)
    """Which tasks to run."""
    agents: tuple[Name, ...] = get_args(Name)
    """Which agents to run. The tables and the figure also show the others that --out holds."""
    seeds: int = 5
    """Runs of each agent on each task."""
    first_seed: int = 3000
    """The defaults were chosen on seeds below 3000."""
    steps: int | None = None
    """The length of a run, in place of each task's own."""
    episodes: int | None = None
    """The greedy episodes after a run, in place of each task's own."""
    out: Path = Path("runs/benchmark-quantities")
    """Gets tables.md, curves.png, and a CSV file for each task and agent. A rerun replaces it."""


def run(args: Args) -> int:
    require_known("task", args.tasks, TASKS)
    require(args.steps is None or args.steps >= POINTS, f"--steps must be at least {POINTS}")
    require(args.episodes is None or args.episodes > 0, "--episodes must be at least 1")
    out, seeds = args.out.expanduser(), seed_range(args.seeds, args.first_seed)
    spaces = {task: _made(task).action_space for task in args.tasks}
    cells = [
        (x, y)
        for x in args.tasks
        for y in args.agents
        if y != "sb3-dqn" or isinstance(spaces[x], gym.spaces.Discrete)
    ]
    out.mkdir(parents=True, exist_ok=True)
    with parallel_config("loky", inner_max_num_threads=1):
        jobs = (delayed(_one_run)(*cell, seed, args) for cell in cells for seed in seeds)
        runs = Pool(args.workers or -1, return_as="generator")(jobs)
        for task, agent in cells:
            write_frame(out / f"{task}-{agent}.csv", pd.concat([next(runs) for _ in seeds]))
    files = {(x, y): out / f"{x}-{y}.csv" for x in args.tasks for y in get_args(Name)}
    found = {cell: pd.read_csv(file) for cell, file in files.items() if file.exists()}
    print_table(
        [
            "task",
            "agent",
            "steps",
            "greedy, by seed",
            "mean",
            "last tenth of training",
            "ms a step",
        ],
        (_row(*cell, frame) for cell, frame in found.items()),
        "Returns. On CarRental and StockRoom, greedy is a share of the best gain over random play:",
    )
    save_figure(_plot(found), out / "curves.png", dpi=80)
    return 0


def _made(task: str) -> gym.Env[Any, Any]:
    source = TASKS[task][0]
    return dmfp.make_env(source, horizon=None if isinstance(source, str) else DAYS)


def _one_run(task: str, name: Name, seed: int, args: Args) -> pd.DataFrame:
    """A row for each tenth of the run in which an episode ended."""
    steps = args.steps or TASKS[task][1]
    episodes = args.episodes or TASKS[task][2]
    env = _made(task)
    if name.startswith("sb3-"):
        start = time.process_time()
        lengths, returns, policy = train_peer(name[4:], task, partial(_made, task), steps, seed)
    else:
        dmfp.train(name, env, steps=min(steps, 300), seed=0, progress=False)  # loads its code
        start = time.process_time()
        trained = dmfp.train(name, env, steps=steps, seed=seed, progress=False)
        lengths, returns, policy = trained.steps, trained.returns, trained.agent.exploit
    seconds, ends = time.process_time() - start, np.cumsum(lengths)
    greedy = returns_of(policy, env, episodes).mean()
    if isinstance(inner := env.unwrapped, CarRental | StockRoom):
        rng = np.random.default_rng(0)
        peers = (lambda *_: rng.integers(11)), inner.best_policy()
        random, best = (returns_of(x, env, episodes).mean() for x in peers)
        greedy = (greedy - random) / (best - random)
    frame = pd.DataFrame(
        {"tenth": np.minimum((ends - 1) * POINTS // steps, POINTS - 1), "return": returns}
    )
    by_tenth = frame.groupby("tenth", as_index=False).mean()
    return by_tenth.assign(seed=seed, steps=steps, greedy=greedy, ms=1e3 * seconds / ends[-1])


def _row(task: str, agent: str, frame: pd.DataFrame) -> list[str]:
    last = frame.groupby("seed").last()
    each = ", ".join(f"{x:.3g}" for x in last["greedy"])
    means = (number(last[column].mean()) for column in ("greedy", "return", "ms"))
    return [task, agent, f"{last['steps'].max():,}", each, *means]


def _plot(found: dict[tuple[str, Any], pd.DataFrame]) -> Figure:
    """The mean over the seeds, and their range."""
    tasks, lines = list(dict.fromkeys(task for task, _ in found)), {}
    columns, rows = min(len(tasks), 4), math.ceil(len(tasks) / 4)
    figure = Figure(figsize=(3 * columns + 1.4, 2.6 * rows), layout="constrained")
    panels = {task: figure.add_subplot(rows, columns, i) for i, task in enumerate(tasks, 1)}
    for (task, agent), frame in found.items():
        curve = frame.groupby("tenth")["return"].agg(["mean", "min", "max"])
        x = (curve.index.to_numpy() + 1) * frame["steps"].max() / POINTS / 1000
        axes, colour = panels[task], COLOURS[get_args(Name).index(agent)]
        (lines[agent],) = axes.plot(x, curve["mean"], color=colour, zorder=3 + (agent == "dmfp"))
        axes.fill_between(x, curve["min"], curve["max"], color=colour, alpha=0.15, linewidth=0)
        axes.set(title=task, xlabel="thousands of steps", ylabel="training return")
    figure.legend(lines.values(), lines.keys(), loc="outside right center", fontsize="small")
    return figure
