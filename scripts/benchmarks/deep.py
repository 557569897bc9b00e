"""Rerun the learning results of the deep agents: DeepSea, MiniGrid, control and MinAtar."""

import json
import math
import statistics
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np
from scipy import stats

from dmfp_core.errors import require, unknown

from ..cli.console import print_table
from .deep_runs import POINTS, TASKS, Curve, Name, Result, deep_sea, learning_curve

NAMES = get_args(Name)


@dataclass(frozen=True)
class Args:
    """Rerun the results in docs/deep.md. All of them take about eight hours on one core, and need
    the extras minigrid, minatar and peers."""

    tasks: tuple[str, ...] = tuple(TASKS)
    """Which of the tasks to run. With none, the runs in --out are only reported."""
    agents: tuple[Name, ...] = ()
    """By default, the agents that the documentation shows on each task."""
    seeds: tuple[int, ...] = (3000, 3001, 3002, 3003, 3004)
    """The defaults were tuned on seeds below 3000."""
    steps: int | None = None
    """The length of a run, in place of each task's own. DeepSea runs until it is solved."""
    out: Path = Path("runs/benchmark-deep")
    """Gets one JSON file a run, and the curves. The report covers every run in it."""
    episodes: int = 1000
    """Where a run on DeepSea gives up. bsuite allows 10,000."""


def run(args: Args) -> int:
    for name in set(args.tasks) - TASKS.keys():
        raise unknown("task", name, TASKS)
    require(args.steps is None or args.steps >= POINTS, f"steps must be at least {POINTS}")
    require(all(seed >= 0 for seed in args.seeds), "seeds must not be negative")
    args.out.mkdir(parents=True, exist_ok=True)
    for label in args.tasks:
        task = TASKS[label]
        for seed, name in product(args.seeds, args.agents or task.agents):
            start = time.process_time()
            if isinstance(task, Curve):
                result = learning_curve(name, task, args.steps or task.steps, seed)
            else:
                result = deep_sea(name, task.size, task.stochastic, seed, args.episodes)
            result |= {"task": label, "agent": name, "seed": seed}
            result["seconds"] = round(time.process_time() - start, 1)
            path = args.out / f"{label.replace('/', '-')}_{name}_{seed}.json"
            path.write_text(json.dumps(result))
            print(f"{label}, {name}, seed {seed}: {_outcome(result)}", flush=True)
    results = [json.loads(path.read_text()) for path in args.out.glob("*_*_*.json")]
    results.sort(key=lambda result: result["seed"])
    header = ["task", "agent", "by seed", "median, or mean [95%]", "last training", "seconds"]
    rows = ([x, name, *_cells(runs)] for x in TASKS for name, runs in _groups(results, x).items())
    print_table(header, rows)
    _plot(results, args.out / "curves.png")
    return 0


def _outcome(result: Result) -> str:
    """Episodes to solve, or the evaluation."""
    if "solved_at" in result:
        return str(result["solved_at"] or f">{result.get('episodes', 10_000)}")
    return f"{result['evaluation'][-1]:.3g}"


def _groups(results: list[Result], task: str) -> dict[str, list[Result]]:
    groups = {n: [r for r in results if (r["task"], r["agent"]) == (task, n)] for n in NAMES}
    return {name: runs for name, runs in groups.items() if runs}


def _cells(runs: list[Result]) -> list[str]:
    if "solved_at" in runs[0]:
        median = statistics.median(x["solved_at"] or math.inf for x in runs)
        summary = [f"{median:g}" if median < math.inf else "unsolved", ""]
    else:
        summary = [_mean([x[key][-1] for x in runs]) for key in ("evaluation", "training")]
    return [", ".join(map(_outcome, runs)), *summary, f"{sum(x['seconds'] for x in runs):.0f}"]


def _mean(values: list[float]) -> str:
    """With Student's interval, since a bootstrap of three seeds is far too narrow."""
    mean = np.mean(values)
    if len(values) < 2:
        return f"{mean:.3g}"
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{mean:.3g} [{mean - half:.3g}, {mean + half:.3g}]"


def _plot(results: list[Result], path: Path) -> None:
    """One panel a task and one line a run."""
    from matplotlib.figure import Figure

    curves = (name for name, x in TASKS.items() if isinstance(x, Curve) and x.reward_factor == 1)
    if not (tasks := [name for name in curves if _groups(results, name)]):
        return
    columns = min(len(tasks), 4)
    rows = math.ceil(len(tasks) / columns)
    figure = Figure(figsize=(3 * columns + 1.4, 2.6 * rows), layout="constrained")
    lines = {}
    for place, task in enumerate(tasks, 1):
        axes = figure.add_subplot(rows, columns, place)
        for name, runs in _groups(results, task).items():
            colour = f"C{NAMES.index(name)}"
            for result in runs:
                thousands = np.divide(result["steps"], 1000)
                (lines[name],) = axes.plot(thousands, result["training"], colour, alpha=0.7)
        axes.set(title=task, xlabel="thousands of steps", ylabel="training return")
    figure.legend(lines.values(), lines.keys(), loc="outside right center", fontsize="small")
    figure.savefig(path, dpi=80)
