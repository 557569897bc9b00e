"""The DMFP equation as the paper has it. Only the mean rewards are uncertain, with variance v:

    mu = r + gamma P m,        m = E max_a N(mu, v)

The policy is greedy on mu + beta sqrt(2 ln(t + 1) v) in round t.
"""

import math
from typing import Any

import numpy as np

from dmfp_core.acting import TabularAgent
from dmfp_core.acting.on_news import Patched
from dmfp_core.belief.model import Model
from dmfp_core.belief.rows import Rows, expect
from dmfp_core.maxima.clark import clark_maxima
from dmfp_core.maxima.exact import exact_moments
from dmfp_core.numerics.arrays import Floats
from dmfp_core.numerics.jit import fast_kernel
from dmfp_core.planning.backward import Pass, Solved, Stage, Sweeps, induct, take_best
from dmfp_core.task import Task

from .dmfp import Dmfp

_Terms = tuple[Rows, Floats, Floats, Floats, bool]


class PlainDmfp(TabularAgent, chosen_by={"variance": "paper"}):
    Options = Dmfp.Options
    plans_when = Patched

    def __init__(self, task: Task, options: Dmfp.Options, seed: int | None = None) -> None:
        self.backup_cost = 20 if options.maximum == "exact" else 1
        super().__init__(task, options, seed)

    def plan(self, model: Model) -> Any:
        beta = self.options.beta * math.sqrt(2 * math.log(self.plans + 1))
        exact = self.options.maximum == "exact"
        reward, asked = model.reward_mean - model.origin, self.pending_pass
        return plan_plain(model.rows, reward, model.reward_variance, beta, exact, asked).policy


def plan_plain(
    rows: Rows, reward: Floats, variance: Floats, beta: float, exact: bool, asked: Pass
) -> Solved:
    """The maximum is `exact`, or else Clark's."""
    terms = rows, reward.ravel(), variance.ravel(), beta * np.sqrt(variance.ravel()), exact
    return asked.run(_loop, terms, rows, reward.shape)


@fast_kernel
def _back_up(terms: _Terms, at: Stage) -> None:
    (rows, reward, variance, bonus, exact), first = terms, at.first
    mu, index, scratch = at.q[0].ravel(), at.q[1].ravel(), np.empty(at.q.shape[2])
    expect(rows, first, at.later[0], mu)
    for i in range(mu.size):
        mu[i] = reward[first + i] + at.gamma * mu[i]
        index[i] = mu[i] + bonus[first + i]
    take_best(at.q[1], scratch, at.chosen)
    v = variance[first : first + mu.size].reshape(at.q[0].shape)
    if exact:
        _exact_maxima(at.q[0], v, at.now[0])
    else:
        clark_maxima(at.q[0], v, at.now[0], scratch)


@fast_kernel
def _loop(terms: _Terms, sweeps: Sweeps) -> int:
    return induct(_back_up, terms, sweeps)


@fast_kernel
def _exact_maxima(mu: Floats, v: Floats, m: Floats) -> None:
    n_actions, n = mu.shape
    mean, std, probability = np.empty(n_actions), np.empty(n_actions), np.empty(n_actions)
    for s in range(n):
        k = 0
        for a in range(n_actions):
            if mu[a, s] > -np.inf:
                mean[k], std[k] = mu[a, s], math.sqrt(v[a, s])
                k += 1
        m[s] = exact_moments(mean[:k], std[:k], probability[:k])[0]
