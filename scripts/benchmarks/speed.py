"""`dmfp benchmark speed`."""

import importlib
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from threadpoolctl import threadpool_limits

import dmfp
from dmfp_agents.registry import MODEL_BASED
from dmfp_envs.tasks.five_rooms import five_rooms

from ..cli.console import BENCHMARK_FOLDER, number, print_table
from . import scale, speed_tasks
from .dense_psrl import dense_psrl_plan
from .timing import Ratio, best_seconds

Part = Literal[
    "episodes", "solver", "start", "posterior", "deep", "tasks", "scale", "regret", "sepsis"
]
_DENSE = "dense NumPy PSRL, planning alone"
_TARGETS = {"dmfp": 18.0, "psrl": 11.0}
_TURNS = 5
"""For an agent with a target, each side of the ratio is the best of so many."""
_OWN_TABLES = {
    "tasks": speed_tasks.against_stepping,
    "scale": scale.against_targets,
    "regret": speed_tasks.cost_of_laziness,
    "sepsis": speed_tasks.sepsis_returns,
}


@dataclass(frozen=True)
class Args:
    """Time the suite against its peers in one run, on one core. The parts solver, deep, tasks and
    sepsis need the extra `peers`."""

    parts: tuple[Part, ...] = get_args(Part)
    """What to measure."""
    quick: bool = False
    """Do less work, for rough ratios."""
    out: Path = BENCHMARK_FOLDER
    """Gets tables.md."""


def run(args: Args) -> int:
    own: dict[str, Any] = {"episodes": _episodes, "solver": _solver, "start": _start} | _OWN_TABLES
    ratios: list[Ratio] = []
    for part in args.parts:
        try:
            measure = (
                own.get(part) or importlib.import_module(f".speed_{part}", __package__).measure
            )
            with threadpool_limits(1):
                ratios += measure(args.quick) or ()
        except ModuleNotFoundError as error:
            missing = (error.__cause__ or error).name  # type: ignore[attr-defined]
            print(f'Skipped {part}: it needs {missing}; pip install ".[peers]"', file=sys.stderr)
    if ratios:
        print_table(
            ["work", "ms", "peer", "peer's ms", "times as fast", "target"], map(_row, ratios)
        )
    return 0


def _row(r: Ratio) -> list[str]:
    ours, theirs = number(1e3 * r.seconds), number(1e3 * r.peer_seconds)
    target = number(r.target) if r.target else ""
    return [r.name, ours, r.peer_name, theirs, f"{r.speedup:,.2f}", target]


def _episodes(quick: bool) -> list[Ratio]:
    """Whole runs on five rooms, as `dmfp train` makes them: plan, act, learn, regret and log.

    The peer is timed on both sides of each run, so that a busy moment favours nobody.
    """
    episodes, plans = (20, 2) if quick else (20_000, 100)
    for name in MODEL_BASED:  # compiles
        dmfp.train(name, "dmfp/FiveRooms-v0", 2, 0, progress=False)
    tables = _recorded_run("psrl", episodes)[1].belief.tables()
    concentration = tables.concentration()[:, :-1].reshape(129, 4, 129)
    rewards = tables.reward_mean[0], np.sqrt(tables.reward_variance[0])
    rng = np.random.default_rng(0)

    def dense() -> float:
        def work() -> object:
            return [dense_psrl_plan(concentration, *rewards, 30, rng) for _ in range(plans)]

        return best_seconds(work, 1, time.perf_counter) / plans  # the clock of a run

    ratios = []
    for name in MODEL_BASED:
        turns = range(_TURNS if name in _TARGETS and not quick else 1)
        times = np.array([(dense(), _recorded_run(name, episodes)[0], dense()) for _ in turns])
        ours, peer = times[:, 1].min(), times[:, ::2].mean(axis=1).min()
        ratios.append(Ratio(f"{name}, whole episode", _DENSE, ours, peer, _TARGETS.get(name)))
    return ratios


def _recorded_run(agent: str, episodes: int) -> tuple[float, Any]:
    """A run leaves its first episode out of its time."""
    with tempfile.TemporaryDirectory() as folder:
        run = dmfp.train(agent, "dmfp/FiveRooms-v0", episodes, out=folder, progress=False)
    return run.seconds / (episodes - 1), run.agent


def _solver(quick: bool) -> list[Ratio]:
    from quantecon.markov import DiscreteDP, backward_induction
    from scipy.sparse import csr_matrix

    mdp, calls = five_rooms().mdp, range(10 if quick else 500)
    reward, rows = mdp.mean_reward[0], csr_matrix((mdp.probability, (mdp.pair, mdp.successor)))
    with warnings.catch_warnings(action="ignore"):  # it warns that gamma = 1 needs a horizon
        peers = {
            "dense": DiscreteDP(reward, rows.toarray().reshape(129, 4, 129), 1),
            "sparse": DiscreteDP(reward.ravel(), rows, 1, *np.divmod(np.arange(reward.size), 4)),
        }
    ours = Ratio("exact five-room solve", "", 0, 0, 5)
    ratios = []
    for form, peer in peers.items():
        np.testing.assert_allclose(backward_induction(peer, 30)[0][0], mdp.optimal_values(30))
        seconds = best_seconds(lambda: [mdp.optimal_values(30) for _ in calls], 7)
        theirs = best_seconds(lambda p=peer: [backward_induction(p, 30) for _ in calls], 7)  # type: ignore[misc]
        ratios.append(
            replace(
                ours,
                peer_name=f"QuantEcon, {form}",
                seconds=seconds / len(calls),
                peer_seconds=theirs / len(calls),
            )
        )
    return ratios


def _start(quick: bool) -> list[Ratio]:
    def wall_seconds(code: str) -> float:
        times = []
        for _ in range(1 if quick else 7):
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
            times.append(time.perf_counter() - start)
        return min(times)

    peer = "import numpy, gymnasium"
    ours = wall_seconds("from dmfp_scripts.main import main; main(['--help'])")
    theirs = wall_seconds(peer)
    return [
        Ratio("dmfp --help", peer, ours, theirs, 0.5),
        Ratio("import dmfp", peer, wall_seconds("import dmfp"), theirs, 0.5),
    ]
