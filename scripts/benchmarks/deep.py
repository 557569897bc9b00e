"""`dmfp benchmark deep`."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_args

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

import dmfp
from dmfp_agents.registry import agent_class
from dmfp_core.errors import require
from dmfp_core.numerics.arrays import Floats

from ..cli.console import print_table
from .deep_tasks import TASKS, Curve, Name, Pace, Sea
from .deep_threads import one_thread
from .flags import Parallel, require_known
from .peers import returns_of, train_peer
from .scores import compare
from .solving import episodes_to_solve, late_on_diagonal

POINTS = 10  # on each learning curve
WARM_UP = 200
Curves = dict[Name, list[Floats]]
"""For each run of an agent, the steps and the mean training return of each stretch."""


@dataclass(frozen=True)
class Args(Parallel):
    """Rerun the deep agents' results. All of them need the extras minigrid, minatar and peers,
    and some hours."""

    tasks: tuple[str, ...] = tuple(x for x, task in TASKS.items() if not isinstance(task, Pace))
    """Which of the tasks to run. Two more count steps a second: speed-CartPole, and speed-Pong,
    which needs the extra atari."""
    agents: tuple[Name, ...] = ()
    """By default, the agents that the documentation shows on each task."""
    seeds: tuple[int, ...] = (3000, 3001, 3002, 3003, 3004)
    """The defaults were tuned on seeds below 3000."""
    steps: int | None = None
    """The length of a run, in place of each task's own. It does not apply to DeepSea."""
    episodes: int = 1000
    """The length of a run on DeepSea. bsuite allows 10,000."""
    device: str = "cpu"
    """Where the networks run, such as cuda."""
    out: Path = Path("runs/benchmark-deep")
    """Gets tables.md, curves.png and the runs, which are reused until the code changes."""


def run(args: Args) -> int:
    require_known("task", args.tasks, TASKS)
    require(args.steps is None or args.steps >= POINTS, f"--steps must be at least {POINTS}")
    require(min(args.seeds, default=-1) >= 0, "--seeds needs at least one, and none below 0")
    require(
        "ppo" not in args.agents or all("MiniGrid" in label for label in args.tasks),
        "ppo is set up for the MiniGrid tasks only",
    )
    agent_class("dqn")  # names the extra, if Torch is missing
    panels: dict[str, Curves] = {}
    with one_thread():
        for label in args.tasks:
            task = TASKS[label]
            agents = args.agents or task.agents
            if isinstance(task, Sea):
                _solving(label, task, agents, args)
            elif isinstance(task, Curve):
                panels[label] = _learning(label, task, agents, args)
            else:
                rows = ([x, _listed([_pace(x, task, y, args) for y in args.seeds])] for x in agents)
                print_table(["agent", "steps a second"], rows, f"{label}, by seed:")
    if panels:
        _plot(panels).savefig(args.out.expanduser() / "curves.png", dpi=80)
    return 0


def _runs(label: str, name: Name, env: Any, args: Args, **more: Any) -> list[tuple[Path, Any]]:
    """The folder and the episodes of each seed."""
    agent, device = {name: (name, {"device": args.device})}, args.device.replace(":", "-")
    results = compare(agent, env, f"{device}/{label}/{name}", args, seeds=args.seeds, **more)
    assert results.folder
    by_seed = results.episodes.groupby("seed")
    return [(results.folder / name / f"seed-{x}", by_seed.get_group(x)) for x in args.seeds]


def _solving(label: str, task: Sea, agents: tuple[Name, ...], args: Args) -> None:
    def shown(episode: float) -> str:
        return f"{episode:g}" if episode <= args.episodes else f">{args.episodes}"

    sea, rows = {"size": task.size, "stochastic": task.stochastic}, []
    given = {"env_kwargs": sea, "task_seed": "layout_seed", "episodes": args.episodes}
    for name in agents:
        runs = _runs(label, name, "dmfp/DeepSea-v0", args, regret="gaps", **given)
        solved = [episodes_to_solve(x["regret"], task.stochastic) or math.inf for _, x in runs]
        late = _listed([late_on_diagonal(x["regret"]) for _, x in runs])
        rows.append([name, ", ".join(map(shown, solved)), shown(float(np.median(solved))), late])
    header = ["agent", "episodes to solve", "median", "late on the diagonal"]
    print_table(header, rows, f"{label}, by seed:")


def _learning(label: str, task: Curve, agents: tuple[Name, ...], args: Args) -> Curves:
    steps, curves, rows = args.steps or task.steps, Curves(), []
    made: dict[str, Any] = {"preset": task.preset, "action_bins": task.action_bins}
    given = {"steps": steps, **made}
    for name in agents:
        if name == "ppo":
            runs = [_ppo(task, steps, x, args.device) for x in args.seeds]
        else:
            env = dmfp.make_env(task.env, **made)
            greedy = partial(dmfp.evaluate, env=env, episodes=task.evaluations, seed=0)
            runs = [
                (x["steps"].to_numpy(), x["return"].to_numpy(), greedy(folder).returns)
                for folder, x in _runs(f"{label}/{steps}-steps", name, task.env, args, **given)
            ]
        curves[name] = [_curve(lengths, returns) for lengths, returns, _ in runs]
        columns = [scores.mean() for *_, scores in runs], [x[1, -1] for x in curves[name]]
        rows.append([name, *(f"{_listed(x)} ({np.mean(x):.3g})" for x in columns)])
    print_table(["agent", "evaluation", "training return"], rows, f"{label}, by seed (mean):")
    return curves


def _ppo(task: Curve, steps: int, seed: int, device: str) -> tuple[Any, Floats, Floats]:
    """It sees the flattened view, without the mission."""

    def make() -> gym.Env[Any, Any]:
        view = gym.wrappers.FilterObservation(dmfp.make_env(task.env), ["image"])
        return gym.wrappers.FlattenObservation(view)

    lengths, returns, policy = train_peer("ppo", "MiniGrid", make, steps, seed, device)
    return lengths, returns, returns_of(policy, make(), task.evaluations)


def _pace(name: Name, task: Pace, seed: int, args: Args) -> float:
    """Steps a second by the wall clock, environment included, once the updates have begun."""
    agent = name, {"device": args.device, "warmup_steps": WARM_UP}
    train = partial(dmfp.train, env=task.env, preset=task.preset, progress=False)
    warm = train(agent, seed=seed, steps=2 * WARM_UP).agent
    run = train(warm, seed=seed + 1, steps=args.steps or task.steps)
    return float(run.steps.sum() / run.seconds)


def _listed(values: list[float]) -> str:
    return ", ".join(f"{x:.3g}" if abs(x) < 100 else f"{x:.0f}" for x in values)


def _curve(lengths: Any, returns: Floats) -> Floats:
    ends = np.cumsum(lengths)
    stretch = (ends - 1) * POINTS // ends[-1]
    own = (stretch == k for k in np.unique(stretch))
    return np.transpose([(ends[x][-1], returns[x].mean()) for x in own])


def _plot(panels: dict[str, Curves]) -> Figure:
    """One panel a task and one line a run."""
    columns, lines = min(len(panels), 4), {}
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(3 * columns + 1.4, 2.6 * rows), layout="constrained")
    for place, (task, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        for name, runs in curves.items():
            colour = f"C{get_args(Name).index(name)}"
            for steps, returns in runs:
                (lines[name],) = axes.plot(steps / 1000, returns, colour, alpha=0.7)
        axes.set(title=task, xlabel="thousands of steps", ylabel="training return")
    figure.legend(lines.values(), lines.keys(), loc="outside right center", fontsize="small")
    return figure
