"""`dmfp benchmark speed`."""

import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import dmfp
from dmfp_core.errors import how_to_install

from ..cli.console import number, print_table
from . import dense_psrl, scale, speed_costs, speed_deep, speed_posterior, speed_tasks
from .flags import Saved
from .timing import Ratio, best_seconds

Part = Literal[
    "episodes",
    "costs",
    "solver",
    "start",
    "posterior",
    "deep",
    "tasks",
    "scale",
    "regret",
    "sepsis",
]


@dataclass(frozen=True)
class Args(Saved):
    """Time the suite against its peers in one run, on one core. The parts costs, solver, deep,
    tasks and sepsis need the extra `peers`."""

    parts: tuple[Part, ...] = get_args(Part)
    """What to measure."""
    quick: bool = False
    """Do less work, for rough ratios."""


def run(args: Args) -> int:
    parts: dict[Part, Callable[[bool], list[Ratio] | None]] = {  # None: it prints its own table
        "episodes": dense_psrl.measure,
        "costs": speed_costs.costs,
        "solver": _solver,
        "start": _start,
        "posterior": speed_posterior.measure,
        "deep": speed_deep.measure,
        "tasks": speed_tasks.against_stepping,
        "scale": scale.limits,
        "regret": speed_tasks.cost_of_laziness,
        "sepsis": speed_tasks.sepsis_returns,
    }
    ratios: list[Ratio] = []
    for part in args.parts:
        try:
            with threadpool_limits(1):
                ratios += parts[part](args.quick) or ()
        except ModuleNotFoundError as error:
            missing = getattr(error.__cause__, "name", error.name)
            print(f"Skipped {part}: it needs {missing}; {how_to_install('peers')}", file=sys.stderr)
    if ratios:
        print_table(
            ["work", "ms", "peer", "peer's ms", "times as fast"],
            (
                [name, number(1e3 * ours), peer, number(1e3 * theirs), f"{theirs / ours:,.2f}"]
                for name, peer, ours, theirs in ratios
            ),
        )
    return 0


def _solver(quick: bool) -> list[Ratio]:
    from quantecon.markov import DiscreteDP, backward_induction

    task: Any = dmfp.make_env("dmfp/FiveRooms-v0").unwrapped
    mdp, calls = task.mdp, range(10 if quick else 500)
    reward, rows = mdp.mean_reward[0], csr_matrix((mdp.probability, (mdp.pair, mdp.successor)))
    with warnings.catch_warnings(action="ignore"):  # it warns that gamma = 1 needs a horizon
        peers = {
            "dense": DiscreteDP(reward, rows.toarray().reshape(129, 4, 129), 1),
            "sparse": DiscreteDP(reward.ravel(), rows, 1, *np.divmod(np.arange(reward.size), 4)),
        }

    def seconds(solve: Callable[[int], object]) -> float:
        return best_seconds(lambda: [solve(30) for _ in calls], 7) / len(calls)

    ratios = []
    for form, peer in peers.items():
        np.testing.assert_allclose(backward_induction(peer, 30)[0][0], mdp.optimal_values(30))
        times = seconds(mdp.optimal_values), seconds(partial(backward_induction, peer))
        ratios.append(Ratio("exact five-room solve", f"QuantEcon, {form}", *times))
    return ratios


def _start(quick: bool) -> list[Ratio]:
    def seconds(code: str) -> float:
        work = partial(subprocess.check_output, [sys.executable, "-c", code])
        return best_seconds(work, 1 if quick else 7, time.perf_counter)

    peer = "import numpy, gymnasium"
    ours = seconds("from dmfp_scripts.main import main; main(['--help'])")
    theirs = seconds(peer)
    return [
        Ratio("dmfp --help", peer, ours, theirs),
        Ratio("import dmfp", peer, seconds("import dmfp"), theirs),
    ]
