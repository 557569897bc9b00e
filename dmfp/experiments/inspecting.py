"""`dmfp.inspect`."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import gymnasium as gym
import numpy as np
import pandas as pd

from dmfp_core.acting import TabularAgent
from dmfp_core.belief.tables import BeliefTables
from dmfp_core.checks import whole
from dmfp_core.errors import InputError, require
from dmfp_core.mdp.known import Mdp
from dmfp_core.numerics.arrays import Floats
from dmfp_core.posterior import q_posterior
from dmfp_core.run.env_table import action_masks, read_table
from dmfp_core.run.wrappers import action_codes, observation_codes
from dmfp_core.storage.folder import CONFIG
from dmfp_core.storage.migrations import adopt_outputs
from dmfp_core.storage.outputs import OF_INSPECT, publishing
from dmfp_core.storage.records import read_episodes
from dmfp_core.storage.replacing import newest

from ..report.belief_maps import Snapshot, grid_of, plot_maps, plot_q
from ..report.tables import write_frame
from .anchor_values import SAMPLES, AnchorValues
from .runs import open_run

Method = Literal["bracket", "certainty-equivalent", "mean-field", "linear-response", "monte-carlo"]
Prior = Literal["neutral", "agent"]
_FEWEST_SAMPLES, _MOST_SAMPLES = 40, 400
_DIGITS = 12
_Figures = dict[str, Callable[[Path], object]]


class Inspection(NamedTuple):
    """What `inspect` returns."""

    title: str
    """The title of the figures, which names the run, the prior and the method."""
    table: pd.DataFrame
    """What q.csv holds: a row for each state and action, with its visits and the posterior."""
    files: list[Path]
    """The files that were written."""


class _Request(NamedTuple):
    method: Method | None
    samples: int | None
    stage: int
    level: float
    seed: int


class _Written(NamedTuple):
    written: BeliefTables

    def tables(self) -> BeliefTables:
        return self.written


def inspect(
    run: str | Path,
    env: gym.Env[Any, Any] | None = None,
    *,
    out: str | Path | None = None,
    method: Method | None = None,
    samples: int | None = None,
    stage: int = 0,
    level: float = 0.9,
    states: int = 16,
    seed: int = 0,
    prior: Prior = "neutral",
    dimensions: Sequence[int] | None = None,
) -> Inspection:
    """Draw what the model-based agent of a run folder believes about the optimal action values.

    It writes q.csv; q.png for finite observations; and maps.png for a grid, or for an agent that
    learns from neighbours.

    Args:
        run: the run folder.
        env: the environment, where the folder cannot make it again by name.
        out: where to write the files. The default is the folder `inspect` inside the run's.
        method: how `q_posterior` finds the posterior. The default is "bracket", or
            "monte-carlo" if `samples` is given or the prior is fixed.
        samples: how many MDPs Monte Carlo draws. The default is 40 to 400, by the task's size.
        stage: the step of the episode whose values are shown, from 0.
        level: the probability that an interval holds.
        states: how many of the most visited states q.png shows.
        seed: seeds Monte Carlo.
        prior: "neutral" is the learned one. "agent" keeps any priors that the agent has fixed.
        dimensions: the two numbers of an observation, counted from 0, over which maps.png is drawn.
            The default is those that say most about the value.
    """
    require(0 < level < 1, f"`level` must lie between 0 and 1, not {level}")
    states = whole("`states`", states, 1, 200)
    require(prior in get_args(Prior), f"`prior` must be 'neutral' or 'agent', not {prior!r}")
    folder = Path(run).expanduser()
    with open_run(folder, env) as (settings, env, agent):
        if not isinstance(agent, TabularAgent):
            raise InputError(f"{settings.agent} keeps no tabular belief, so there is none to draw")
        stage, nearby = whole("`stage`", stage, 0, (agent.horizon or 1) - 1), agent.by_neighbours
        drawn: _Figures = {}
        require(nearby or not dimensions, "`dimensions` needs observations that are quantities")
        if nearby and (nearby.leads or dimensions):
            maps = AnchorValues(
                nearby, dimensions, SAMPLES if samples is None else samples, stage, seed
            )
            about = f"{settings.title}, step {stage} (the return over {maps.horizon})"
            drawn = {"maps.png": partial(maps.plot, about)}
            if agent.belief is nearby.belief:
                require(method in (None, "monte-carlo"), "continuous observations take no `method`")
                return _published(folder, out, about, maps.table(), drawn)
        # A run records regret only while the environment's table has never been contradicted.
        trusted = any(episode.regret is not None for episode in read_episodes(folder))
        prior = prior if agent.belief.model().visits.any() else "agent"
        belief = agent.belief.neutral(agent.gamma) if prior == "neutral" else agent.belief
        mdp, tables = read_table(env) if trusted else None, belief.tables(agent.horizon or 1)
        truth = (
            _truth(env, mdp, agent, tables.states, settings.action_masks, stage) if mdp else None
        )
        request = _Request(method, samples, stage, level, seed)
        snapshot = _snapshot(request, agent, tables, truth)
        grid = grid_of(env, tables.states)
    if np.isposinf(snapshot.high).any():
        warnings.warn(
            "the run has met too few rewards to bound Q* above; for a bound, train with a "
            "`reward_range`",
            stacklevel=2,
        )

    title = settings.title + f", step {stage}" * bool(agent.horizon)
    title += f" ({prior} prior, posterior by {snapshot.method})"
    figures: _Figures = {"q.png": partial(plot_q, snapshot, states, title)}
    figures |= {"maps.png": partial(plot_maps, snapshot, grid, title)} if grid else drawn
    return _published(folder, out, title, _table(snapshot), figures)


def _published(
    folder: Path, out: str | Path | None, title: str, table: pd.DataFrame, figures: _Figures
) -> Inspection:
    home = Path(out).expanduser() if out else folder / "inspect"
    if not out:
        adopt_outputs(folder, folder / CONFIG)
    with publishing(home, None if out else folder / OF_INSPECT) as new:
        write_frame(new / "q.csv", table)
        for name, draw in figures.items():
            draw(new / name)
    return Inspection(title, table, [newest(home / name) for name in ("q.csv", *figures)])


def _snapshot(
    args: _Request, agent: TabularAgent, tables: BeliefTables, truth: Floats | None
) -> Snapshot:
    (n, k), stages = tables.allowed.shape, agent.horizon or 1
    # About ten seconds of work, in which a draw costs as much as 200 backups; and 240 MB of draws.
    work = n * k * n * (200 * len(tables.counts) + stages)
    affordable = min(30 * 10**9 // work, 30 * 10**6 // (stages * n * k), _MOST_SAMPLES)
    sampled = args.samples is not None or tables.observed is None
    posterior = q_posterior(
        _Written(tables),
        agent.gamma,
        args.method or ("monte-carlo" if sampled else "bracket"),
        horizon=agent.horizon,
        stage=args.stage if agent.horizon else None,
        samples=max(affordable, _FEWEST_SAMPLES) if args.samples is None else args.samples,
        seed=args.seed,
    )
    shown = posterior.mean, posterior.std, *posterior.interval(args.level)
    mean, std, low, high, *true = _rounded(*shown, *([] if truth is None else [truth]))
    visits = sum(counts.sum(axis=1) for counts in tables.counts)
    return Snapshot(
        method=posterior.method,
        level=args.level,
        names=[_name(agent, code) for code in tables.states],
        visits=np.rint(visits).astype(int).reshape(n, k),
        mean=mean,
        std=std,
        low=low,
        high=high,
        probability_best=posterior.probability_best,
        truth=true[0] if true else None,
    )


def _rounded(*values: Floats) -> list[Floats]:
    """To twelve digits of the largest, so that equal values are written and drawn alike."""
    largest = max(np.abs(x[np.isfinite(x)]).max(initial=1e-100) for x in values)
    return [np.round(x, _DIGITS - math.ceil(math.log10(largest))) for x in values]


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


def _table(snapshot: Snapshot) -> pd.DataFrame:
    state, action = pairs = np.nonzero(np.isfinite(snapshot.mean))
    names = ("visits", "mean", "std", "low", "high", "probability_best")
    columns = {name: getattr(snapshot, name)[pairs] for name in names}
    true = np.nan if snapshot.truth is None else snapshot.truth[pairs]
    keys = {"state": np.array(snapshot.names, object)[state], "action": action}
    last = {"true_q": np.where(np.isfinite(true), true, np.nan), "state_number": state}
    return pd.DataFrame(keys | columns | last)
