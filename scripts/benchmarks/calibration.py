"""`dmfp benchmark calibration`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import dmfp
from dmfp_core.belief import Belief
from dmfp_core.errors import require
from dmfp_core.numerics.arrays import Floats
from dmfp_core.posterior import QPosterior, q_posterior
from dmfp_core.posterior.corrections import TRUSTED_FEEDBACK, widened

from ..cli.console import print_table
from ..paper.report import standard_belief
from .flags import Saved

GAMMA, LEVEL = 0.95, 0.9
METHODS = ("mean-field", "linear-response")


@dataclass(frozen=True)
class Args(Saved):
    """Test each method's mean and 90% intervals against exactly solved MDPs from the belief."""

    samples: int = 2000
    """MDPs drawn from each belief."""
    seed: int = 0
    """Seeds the draws, and the data behind the learned beliefs."""
    quick: bool = False
    """Three named beliefs, a few random ones, and at most 200 draws."""


class Case(NamedTuple):
    name: str
    belief: Belief
    horizon: int | None = None
    """If given, the task is undiscounted and its first stage is judged."""


def grid_belief(visits: int, seed: int, known_rewards: bool = False) -> Belief:
    """The 7 x 7 slippery grid after `visits` of each pair, from a prior of total mass 1.

    A mean reward has the variance that an N(0, 1) prior and unit noise leave, or none if known.
    """
    task: Any = dmfp.make_env("dmfp/GridWorld-v0").unwrapped
    mdp, n, k = task.mdp, task.mdp.n_states, task.mdp.n_actions
    rows = np.zeros((n * k, n))
    np.add.at(rows, (mdp.pair, mdp.successor), mdp.probability)
    counts = np.random.default_rng(seed).multinomial(visits, rows).reshape(n, k, n)
    variance = np.full((n, k), 0.0 if known_rewards else 1 / (1 + visits))
    return Belief.from_arrays(counts + 1 / n, mdp.mean_reward[0], variance)


def coverage(posterior: QPosterior, draws: Floats) -> float:
    """The share of the draws of Q* that lie in their interval."""
    low, high = posterior.interval(LEVEL)
    return float(((low <= draws) & (draws <= high)).mean())


def _cases(seed: int, quick: bool) -> Iterator[Case]:
    for alpha in (1,) if quick else (10, 1, 0.1, 0.01, 0.003, 0.001):
        yield Case(f"200 x 2, alpha {alpha}", standard_belief(200, 2, alpha))
    for visits in (10, 100) if quick else (2, 10, 100):
        yield Case(f"grid, {visits} visits", grid_belief(visits, seed))
    if quick:
        return
    for visits in (2, 10, 100):
        yield Case(f"grid, {visits} visits, known rewards", grid_belief(visits, seed, True))
    yield Case("200 x 2, alpha 0.01, horizon 20", standard_belief(200, 2, 0.01), horizon=20)
    yield Case("grid, 10 visits, horizon 20", grid_belief(10, seed), horizon=20)
    for episodes in (30, 2000):
        agent = dmfp.train("psrl", "dmfp/FiveRooms-v0", episodes, seed, progress=False).agent
        yield Case(f"five rooms, {episodes:,} episodes", agent.belief, agent.task.time_limit)


def _row(case: Case, samples: int, seed: int) -> list[str]:
    gamma = 1.0 if case.horizon else GAMMA
    truth = q_posterior(
        case.belief, gamma, "monte-carlo", horizon=case.horizon, samples=samples, seed=seed
    )
    found = [q_posterior(case.belief, gamma, method, horizon=case.horizon) for method in METHODS]
    if case.horizon:
        truth, *found = (posterior.at_stage(0) for posterior in (truth, *found))
    draws, noise, feedback = truth.samples, truth.standard_error, found[-1].feedback
    assert draws is not None and noise is not None and feedback is not None
    errors = [np.abs(posterior.mean - truth.mean).mean() for posterior in found]
    covered = [coverage(posterior, draws) for posterior in found]
    return [
        case.name,
        *(f"{value:.3f}" for value in (noise.mean(), *errors)),
        *(f"{share:.1%}" for share in covered),
        f"{feedback.mean():.2f}",
    ]


def _random_belief(rng: np.random.Generator) -> Belief:
    """A random MDP, from sparse to dense, after 1 to 20 visits of each pair."""
    n, k, visits = rng.integers(5, 50), rng.integers(2, 5), round(20 ** rng.random())
    rows = rng.dirichlet(np.full(n, 10 ** rng.uniform(-1.5, 0)), (n, k))
    concentration = rng.multinomial(visits, rows) + 10 ** rng.uniform(-0.5, 0.5) / n
    variance = np.full((n, k), 10 ** rng.uniform(-1.5, 0) / visits)
    return Belief.from_arrays(concentration, rng.random((n, k)), variance)


def _by_feedback(beliefs: int, samples: int, seed: int) -> Iterator[list[str]]:
    """Linear response's coverage on random beliefs, with and without its widening."""
    rng, results = np.random.default_rng(seed), np.empty((beliefs, 3))
    for result in results:
        belief, gamma = _random_belief(rng), rng.choice([0.8, 0.9, 0.95, 0.99])
        draws = q_posterior(belief, gamma, "monte-carlo", samples=samples, seed=seed).samples
        found = q_posterior(belief, gamma, "linear-response")
        assert draws is not None and found.feedback is not None
        factor = widened(np.ones(found.mean.shape), found.feedback)
        plain = replace(found, variance=found.variance / factor)
        result[:] = found.feedback.mean(), coverage(plain, draws), coverage(found, draws)
    for low, high in pairwise((0, 0.05, TRUSTED_FEEDBACK, 0.25, np.inf)):
        group = results[(low <= results[:, 0]) & (results[:, 0] < high), 1:]
        if len(group):
            spans = [f"{np.median(x):.0%} ({x.min():.0%} to {x.max():.0%})" for x in group.T]
            yield [f"{low:g} to {high:g}", str(len(group)), *spans]


def run(args: Args) -> int:
    require(args.samples > 1 and args.seed >= 0, "--samples must exceed 1, --seed not be negative")
    samples = min(args.samples, 200) if args.quick else args.samples
    with threadpool_limits(1):
        rows = [_row(case, samples, args.seed) for case in _cases(args.seed, args.quick)]
        groups = list(_by_feedback(4 if args.quick else 120, min(samples, 400), args.seed))
    measures = [f"{what} {method}" for what in ("error", "coverage") for method in ("MF", "LR")]
    print_table(
        ["belief", "sampling error", *measures, "feedback"],
        rows,
        f"Mean absolute error and coverage of 90% intervals, against {samples:,} sampled MDPs.\n"
        "MF is mean-field, and LR linear response.",
    )
    print_table(
        ["feedback", "beliefs", "before widening", "as reported"],
        groups,
        "Linear response on random beliefs: median coverage (least to most).",
    )
    return 0
