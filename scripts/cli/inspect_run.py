"""`dmfp inspect`."""

import csv
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
import numpy as np
import tyro

from dmfp.experiments.runs import open_run
from dmfp.report.belief_maps import Snapshot, grid_of, plot_maps, plot_q
from dmfp_core.arrays import Floats
from dmfp_core.belief.tables import BeliefTables
from dmfp_core.errors import InputError, require
from dmfp_core.mdp import Mdp
from dmfp_core.posterior import q_posterior
from dmfp_core.run.env_table import action_masks, read_table
from dmfp_core.run.wrappers import action_codes, observation_codes
from dmfp_core.storage.records import read_episodes
from dmfp_core.tabular import TabularAgent

Method = Literal[
    "certainty-equivalent", "mean-field", "propagated", "linear-response", "monte-carlo"
]
_FEWEST_SAMPLES, _MOST_SAMPLES = 40, 400


@dataclass(frozen=True)
class Args:
    """Draw what a run's tabular agent believes: q.png and q.csv, and maps.png for a grid."""

    run: tyro.conf.Positional[Path]
    """The run folder."""
    out: Path | None = None
    """Where to write; earlier files of those names are replaced. Default: RUN/inspect."""
    method: Method | None = None
    """How to find the posterior. Default: monte-carlo if that takes seconds, else propagated."""
    samples: int | None = None
    """MDPs for monte-carlo to draw. Default: 40 to 400, by the size of the task."""
    stage: int = 0
    """The step of the episode whose values are shown."""
    level: float = 0.9
    """The probability that an interval holds."""
    states: int = 16
    """How many of the most visited states q.png shows one by one."""
    seed: int = 0
    """Seeds monte-carlo."""


def run(args: Args) -> int:
    require(0 < args.level < 1, f"--level must lie between 0 and 1, not {args.level}")
    require(0 < args.states <= 200, "--states must be from 1 to 200")
    folder = args.run.expanduser()
    settings, env, agent = open_run(folder)
    with closing(env):
        if not isinstance(agent, TabularAgent):
            raise InputError(f"{settings.agent} keeps no tabular belief, so there is none to draw")
        stages = agent.horizon or 1
        require(0 <= args.stage < stages, f"--stage must be from 0 to {stages - 1}")
        # A run records regret only while the environment's table has never been contradicted.
        trusted = any(episode.regret is not None for episode in read_episodes(folder))
        mdp = read_table(env) if trusted else None
        tables = agent.belief.tables()
        truth = (
            _truth(env, mdp, agent, tables.states, settings.action_masks, args.stage)
            if mdp
            else None
        )
        snapshot = _snapshot(args, agent, tables, truth)
        grid = grid_of(env, tables.states)

    out = args.out.expanduser() if args.out else folder / "inspect"
    out.mkdir(parents=True, exist_ok=True)
    title = f"{settings.agent} on {settings.env}" + f", step {args.stage}" * bool(agent.horizon)
    title += f" (posterior by {snapshot.method})"
    _write_csv(snapshot, out / "q.csv")
    plot_q(snapshot, args.states, title, out / "q.png")
    if grid:
        plot_maps(snapshot, grid, title, out / "maps.png")
    print(
        title, *(out / name for name in ("q.csv", "q.png", *["maps.png"] * bool(grid))), sep="\n  "
    )
    return 0


def _snapshot(
    args: Args, agent: TabularAgent, tables: BeliefTables, truth: Floats | None
) -> Snapshot:
    (n, k), stages = tables.allowed.shape, agent.horizon or 1
    # About ten seconds of work, in which a draw costs as much as 200 backups; and 240 MB of draws.
    work = n * k * n * (200 * len(tables.counts) + stages)
    affordable = min(30 * 10**9 // work, 30 * 10**6 // (stages * n * k), _MOST_SAMPLES)
    sampled = args.samples is not None or affordable >= _FEWEST_SAMPLES
    posterior = q_posterior(
        agent.belief,
        agent.gamma,
        args.method or ("monte-carlo" if sampled else "propagated"),
        horizon=agent.horizon,
        samples=max(affordable, _FEWEST_SAMPLES) if args.samples is None else args.samples,
        seed=args.seed,
    )
    if agent.horizon:
        posterior = posterior.at_stage(args.stage)
    low, high = posterior.interval(args.level)
    visits = sum(counts.sum(axis=1) for counts in tables.counts)
    return Snapshot(
        method=posterior.method,
        level=args.level,
        names=[_name(agent, code) for code in tables.states],
        visits=np.rint(visits).astype(int).reshape(n, k),
        mean=posterior.mean,
        std=posterior.std,
        low=low,
        high=high,
        probability_best=posterior.probability_best,
        truth=truth,
    )


def _name(agent: TabularAgent, code: int) -> str:
    if code < 0:
        return "unseen"
    shown = agent.observations.decode(code)  # text is quoted, so that no spreadsheet runs it
    with np.printoptions(legacy="1.25"):  # Shows np.int64(3) as 3.
        return " ".join(str(repr(shown) if isinstance(shown, str) else shown).split())


def _truth(
    env: gym.Env[Any, Any], mdp: Mdp, agent: TabularAgent, codes: list[int], masks: bool, stage: int
) -> Floats | None:
    """The true Q* in the order of `codes`; NaN for a code that is no state of the table."""
    if mdp.layers not in (1, agent.horizon):
        return None
    q = mdp.optimal_q(agent.horizon, agent.gamma, action_masks(env, mdp) if masks else None)
    q = q[..., action_codes(env, mdp.n_actions)]
    shown = observation_codes(env, mdp.n_states) or range(mdp.n_states)
    state_of = {code: state for state, code in enumerate(shown)}
    padded = np.vstack([q[stage] if agent.horizon else q, np.full(q.shape[-1], np.nan)])
    return padded[[state_of.get(code, -1) for code in codes]]


def _write_csv(snapshot: Snapshot, path: Path) -> None:
    names = ("visits", "mean", "std", "low", "high", "probability_best")
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(("state", "action", *names, "true_q"))
        for state, action in np.argwhere(np.isfinite(snapshot.mean)):
            true = np.nan if snapshot.truth is None else snapshot.truth[state, action]
            values = [getattr(snapshot, name)[state, action] for name in names]
            writer.writerow(
                (snapshot.names[state], action, *values, true if np.isfinite(true) else "")
            )
