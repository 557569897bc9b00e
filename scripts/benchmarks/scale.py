"""`dmfp benchmark scale`."""

import math
import multiprocessing
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from matplotlib.figure import Figure

from dmfp.experiments.runs import Settings, new_loop, recorder
from dmfp.report.curves import finish, styles
from dmfp_agents.registry import MODEL_BASED

from ..cli.console import number, print_table
from .timing import best_seconds

HORIZON = 50


@dataclass(frozen=True)
class Args:
    """Measure how time and memory grow. Each run gets a fresh process; memory needs Unix."""

    parts: tuple[Literal["states", "episodes", "workers"], ...] = ("states", "episodes", "workers")
    """Against the number of states, of episodes, or of workers."""
    states: tuple[int, ...] = (100, 1000, 10_000, 100_000)
    """The sizes of the open grids."""
    agents: tuple[str, ...] = tuple(MODEL_BASED)
    """The agents to time on them."""
    out: Path = Path("runs/benchmark")
    """Gets scale.png."""


def run(args: Args) -> int:
    if "states" in args.parts:
        _by_states(args)
    if "episodes" in args.parts:
        rows = [(n, *_fresh(_five_rooms, n)) for n in (2000, 20_000, 200_000)]
        print_table(["episodes", "seconds", "peak MB"], (list(map(number, row)) for row in rows))
    if "workers" in args.parts:
        one, two = _sweep_seconds(1), _sweep_seconds(2)
        print(
            f"A sweep takes {one:.1f} s on one worker and {two:.1f} s on two: {one / two:.2f} times"
        )
    return 0


def _by_states(args: Args) -> None:
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes, rows = figure.subplots(), []
    for agent, style in zip(args.agents, styles(), strict=False):
        measured = [_fresh(_explored_grid, agent, n) for n in args.states]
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
        recorder(Path(folder), settings, loop).run(1, None)
        episodes = range(max(2, 20_000 // n_states))
        return best_seconds(lambda: [loop.play(number) for number in episodes], 1) / len(episodes)


def _five_rooms(episodes: int) -> float:
    settings = Settings("dmfp", "dmfp/FiveRooms-v0").completed()
    with tempfile.TemporaryDirectory() as folder, new_loop(settings) as loop:
        ready = recorder(Path(folder), settings, loop)
        ready.run(1, None)
        return best_seconds(lambda: ready.run(episodes + 1, None), 1)


def _fresh(function: object, *arguments: object) -> tuple[float, float]:
    """What the function returns, and the peak megabytes of a new process that runs it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result(), pool.submit(_peak).result()  # type: ignore[arg-type]


def _peak() -> float:
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def _sweep_seconds(workers: int) -> float:
    """Wall time of the whole command, start-up and report included."""
    with tempfile.TemporaryDirectory() as folder:
        words = [
            "compare",
            "--seeds",
            "20",
            "--episodes",
            "5000",
            "--workers",
            str(workers),
            "--out",
            folder,
        ]
        code = f"import sys; from dmfp_scripts.main import main; sys.exit(main({words!r}))"
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
        return time.perf_counter() - start
