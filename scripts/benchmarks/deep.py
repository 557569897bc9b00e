"""Rerun the learning results of the deep agents: DeepSea, classic control and MinAtar."""

import json
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

import dmfp
from dmfp.experiments.settings import Settings
from dmfp_core.errors import require

from .solving import episodes_to_solve

Result = dict[str, Any]
Name = Literal["bayes-ucbdqn", "boot-dqn", "dqn"]

NAMES = get_args(Name)
SEAS = {
    **{f"deep-sea-{size}": (size, False) for size in (10, 14, 20, 30)},
    "stochastic-deep-sea-10": (10, True),
}
BREAKOUT = "MinAtar/Breakout-v1"
STEPS = {"CartPole-v1": 150_000, "MountainCar-v0": 50_000, "Acrobot-v1": 30_000, BREAKOUT: 300_000}
AGENTS: dict[str, tuple[Name, ...]] = {
    "deep-sea-10": ("bayes-ucbdqn", "boot-dqn", "dqn"),
    "deep-sea-14": ("bayes-ucbdqn", "boot-dqn", "dqn"),
    "deep-sea-20": ("bayes-ucbdqn", "boot-dqn"),
    "deep-sea-30": ("bayes-ucbdqn", "boot-dqn"),
    "stochastic-deep-sea-10": ("bayes-ucbdqn", "boot-dqn"),
    "CartPole-v1": ("bayes-ucbdqn",),
    "MountainCar-v0": ("bayes-ucbdqn",),
    "Acrobot-v1": ("bayes-ucbdqn",),
    BREAKOUT: ("bayes-ucbdqn", "dqn"),
}
POINTS = 10  # on each learning curve
EVALUATION_EPISODES = 20


@dataclass(frozen=True)
class Args:
    """Rerun the results in docs/deep.md. All of them take about 75 minutes on one core."""

    tasks: tuple[str, ...] = tuple(AGENTS)
    """Which of the tasks to run."""
    agents: tuple[Name, ...] = ()
    """By default, the agents that the documentation shows on each task."""
    seeds: tuple[int, ...] = (0, 1, 2, 3, 4)
    """The defaults were tuned on seeds from 100 up."""
    steps: int | None = None
    """The length of a run, in place of each task's own. DeepSea runs until it is solved."""
    out: Path = Path("runs/benchmark-deep")
    """Gets one JSON file a run, and the curves. The report covers every run in it."""


def run(args: Args) -> int:
    for task in args.tasks:
        require(task in AGENTS, f"unknown task {task!r}; the tasks are {', '.join(AGENTS)}")
    require(args.steps is None or args.steps >= POINTS, f"steps must be at least {POINTS}")
    require(all(seed >= 0 for seed in args.seeds), "seeds must not be negative")
    console = Console()
    args.out.mkdir(parents=True, exist_ok=True)
    for task in args.tasks:
        for seed, name in product(args.seeds, args.agents or AGENTS[task]):
            start = time.process_time()
            if task in SEAS:
                result = deep_sea(name, *SEAS[task], seed)
            else:
                result = learning_curve(name, task, args.steps or STEPS[task], seed)
            result |= {"task": task, "agent": name, "seed": seed}
            result["seconds"] = round(time.process_time() - start, 1)
            path = args.out / f"{task.replace('/', '-')}_{name}_{seed}.json"
            path.write_text(json.dumps(result))
            console.print(f"{task}, {name}, seed {seed}: {_outcome(result)}")
    results = [json.loads(path.read_text()) for path in args.out.glob("*_*_*.json")]
    results.sort(key=lambda result: result["seed"])
    console.print(_table(results))
    _plot(results, args.out / "curves.png")
    return 0


def deep_sea(name: Name, size: int, stochastic: bool, seed: int) -> Result:
    """The episode at which bsuite's rule is met. Each seed has its own layout."""
    with threadpool_limits(1):
        return {"solved_at": episodes_to_solve(name, size, stochastic, seed)}


def learning_curve(name: Name, task: str, steps: int, seed: int) -> Result:
    """Mean returns at equal intervals: of `exploit`, and of the training episodes in between."""
    settings = Settings(name, task, preset="minatar" if task == BREAKOUT else None).completed()
    env = dmfp.make_env(task, preset=settings.preset)
    agent = dmfp.make_agent(name, env, seed=seed, **settings.options)
    curve: Result = {"steps": [], "training": [], "evaluation": []}
    done = 0
    with threadpool_limits(1):
        for point in range(1, POINTS + 1):
            if (left := point * steps // POINTS - done) <= 0:  # the last episode was that long
                continue
            run = dmfp.train(agent, env, steps=left, seed=POINTS * seed + point, progress=False)
            done += int(run.steps.sum())
            scores = dmfp.evaluate(agent, env, EVALUATION_EPISODES, seed=0).returns
            curve["steps"].append(done)
            curve["training"].append(float(run.returns.mean()))
            curve["evaluation"].append(float(scores.mean()))
    return curve


def _outcome(result: Result) -> str:
    if "solved_at" in result:
        return str(result["solved_at"] or "unsolved")
    return f"{result['evaluation'][-1]:.1f}"


def _groups(results: list[Result], task: str) -> dict[str, list[Result]]:
    groups = {n: [r for r in results if (r["task"], r["agent"]) == (task, n)] for n in NAMES}
    return {name: runs for name, runs in groups.items() if runs}


def _table(results: list[Result]) -> Table:
    table = Table("task", "agent", "by seed: episodes to solve, or the last evaluation", "seconds")
    for task in AGENTS:
        for name, runs in _groups(results, task).items():
            seconds = sum(result["seconds"] for result in runs)
            table.add_row(task, name, ", ".join(map(_outcome, runs)), f"{seconds:.0f}")
    return table


def _plot(results: list[Result], path: Path) -> None:
    """One panel a task and one line a run."""
    from matplotlib.figure import Figure

    tasks = [task for task in STEPS if _groups(results, task)]
    if not tasks:
        return
    figure = Figure(figsize=(3.2 * len(tasks), 3), layout="constrained")
    for task, axes in zip(tasks, figure.subplots(1, len(tasks), squeeze=False)[0], strict=True):
        for name, runs in _groups(results, task).items():
            colour = f"C{NAMES.index(name)}"
            for k, result in enumerate(runs):
                thousands = np.divide(result["steps"], 1000)
                label = None if k else name
                axes.plot(thousands, result["evaluation"], colour, alpha=0.7, label=label)
        axes.set(title=task, xlabel="thousands of steps", ylabel="evaluation return")
        axes.legend()
    figure.savefig(path, dpi=90)
