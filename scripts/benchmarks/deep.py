"""Rerun the results of the deep agents: DeepSea, MiniGrid, control, MinAtar, speed."""

import json
import math
import re
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np

from dmfp.experiments.statistics import mean_over_seeds
from dmfp_agents.registry import agent_class
from dmfp_core.errors import require, unknown

from ..cli.console import interval, print_table
from .deep_runs import (
    POINTS,
    TASKS,
    Curve,
    Name,
    Pace,
    Result,
    Sea,
    deep_sea,
    learning_curve,
    on_threads,
    pace,
)

NAMES = get_args(Name)
MAX_THREADS = 1024
_HEADER = (
    *("task", "agent", "device", "by seed", "median, or mean [95%]", "ratio"),
    *("training return by seed", "mean [95%]", "CPU seconds"),
)


@dataclass(frozen=True)
class Args:
    """Rerun the results in docs/deep.md. All of them take about eight hours on one core, and need
    the extras minigrid, minatar and peers."""

    tasks: tuple[str, ...] = tuple(x for x, task in TASKS.items() if not isinstance(task, Pace))
    """Which of the tasks to run. With none, the runs in --out are only reported. Two more count
    steps a second: speed-CartPole, and speed-Pong, which needs the extra atari."""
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
    device: str = "cpu"
    """Where the networks run, such as cuda. Each device has its own files and rows."""
    threads: int = 1
    """How many threads Torch may use on the CPU."""


def run(args: Args) -> int:
    for label in set(args.tasks) - TASKS.keys():
        raise unknown("task", label, TASKS)
    require(args.steps is None or args.steps >= POINTS, f"steps must be at least {POINTS}")
    require(all(seed >= 0 for seed in args.seeds), "seeds must not be negative")
    require(1 <= args.threads <= MAX_THREADS, f"threads must be from 1 to {MAX_THREADS}")
    require(
        "ppo" not in args.agents or all("MiniGrid" in label for label in args.tasks),
        "ppo is set up for the MiniGrid tasks only",
    )
    agent_class("dqn")  # names the extra, if Torch is missing
    from dmfp_agents.deep.building import find_device

    find_device(args.device)
    args.out.mkdir(parents=True, exist_ok=True)
    where = args.device + f", {args.threads} threads" * (args.threads > 1)
    suffix = "" if where == "cpu" else "_" + re.sub(r"\W+", "-", where)
    for label in args.tasks:
        for seed, name in product(args.seeds, args.agents or TASKS[label].agents):
            start = time.process_time()
            with on_threads(args.threads):
                result = _play(name, TASKS[label], seed, args)
            result |= {"task": label, "agent": name, "seed": seed, "device": where}
            result["seconds"] = round(time.process_time() - start, 1)
            path = args.out / f"{label.replace('/', '-')}_{name}_{seed}{suffix}.json"
            path.write_text(json.dumps(result))
            print(f"{label}, {name}, seed {seed}: {_outcome(result)}", flush=True)
    results = [{"device": "cpu"} | json.loads(x.read_text()) for x in args.out.glob("*_*_*.json")]
    results.sort(key=lambda result: (result["device"], result["seed"]))
    print_table(_HEADER, _rows(results))
    _plot(results, args.out / "curves.png")
    return 0


def _play(name: Name, task: Sea | Curve | Pace, seed: int, args: Args) -> Result:
    if isinstance(task, Sea):
        return deep_sea(name, task.size, task.stochastic, seed, args.episodes, args.device)
    if isinstance(task, Pace):
        return pace(name, task, args.steps or task.steps, seed, args.device)
    return learning_curve(name, task, args.steps or task.steps, seed, args.device)


def _outcome(result: Result) -> str:
    """Episodes to solve, steps a second, or the evaluation."""
    if "solved_at" in result:
        return str(result["solved_at"] or f">{_budget(result)}")
    return f"{result['pace']:.0f}" if "pace" in result else f"{result['evaluation'][-1]:.3g}"


def _budget(result: Result) -> int:
    return int(result.get("episodes", 10_000))


def _groups(results: list[Result], task: str) -> dict[str, list[Result]]:
    groups = {n: [r for r in results if (r["task"], r["agent"]) == (task, n)] for n in NAMES}
    return {name: runs for name, runs in groups.items() if runs}


def _rows(results: list[Result]) -> Iterator[list[str]]:
    for task, device in product(TASKS, dict.fromkeys(x["device"] for x in results)):
        groups = _groups([x for x in results if x["device"] == device], task)
        for name, runs in groups.items():
            ratio, training = "", ["", ""]
            if "solved_at" in runs[0]:
                median, is_cut = _median(runs)
                centre = "unsolved" if is_cut else f"{median:g}"
                ratio = _ratio(groups) if name == "bayes-ucbdqn" else ""
            elif "pace" in runs[0]:
                centre = f"{statistics.median(x['pace'] for x in runs):.0f}"
            else:
                centre = _mean([x["evaluation"][-1] for x in runs])
                last = [x["training"][-1] for x in runs]
                training = [", ".join(f"{x:.3g}" for x in last), _mean(last)]
            outcomes, seconds = ", ".join(map(_outcome, runs)), sum(x["seconds"] for x in runs)
            yield [task, name, device, outcomes, centre, ratio, *training, f"{seconds:.0f}"]


def _median(runs: list[Result]) -> tuple[float, bool]:
    """Of the episodes to solve, and whether it is only a lower bound, since runs were cut."""
    least = statistics.median(x["solved_at"] or _budget(x) for x in runs)
    return least, least < statistics.median(x["solved_at"] or math.inf for x in runs)


def _ratio(groups: dict[str, list[Result]]) -> str:
    """The median of bayes-ucbdqn, over that of the better boot-dqn."""
    ours, is_cut = _median(groups["bayes-ucbdqn"])
    peers = [_median(runs) for name, runs in groups.items() if name.startswith("boot-dqn")]
    if is_cut or not peers:
        return ""
    best, is_bound = min(peers)
    return "<" * is_bound + f"{ours / best:.2f}"


def _mean(values: list[float]) -> str:
    return interval(mean_over_seeds(np.array(values)), "{:.3g}".format)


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
