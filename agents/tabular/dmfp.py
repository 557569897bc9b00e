"""Dynamic mean field programming: push the moments of Q* through the Bellman equation.

A state's value has the mean m, and is hoped to be o higher. A pair has n visits, the prior mass c
and the posterior mean row P. Its mean reward r includes the hope for unseen outcomes. One stage is

    moments    mu = r + gamma P m,      nu = Var_P(reward + gamma m) / (n + c + 1)
    index      L  = mu + gamma P o + beta z sqrt(nu)
               m  = mu,  o = L - mu     of the action with the highest L, which the agent takes

mu + z sqrt(nu) is the sure value that is worth as much as one more try of the pair, and then N uses
of the better of the two. That is an expected maximum, of z and a standard normal Z:

    z = N (E max(Z, z) - z),            N = (the state's visits + 1) / (n + 1)

docs/dmfp.md derives each line.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from dmfp_core.acting import TabularAgent
from dmfp_core.acting.on_news import Patched
from dmfp_core.acting.options import ReplanningOptions
from dmfp_core.acting.schedule import Schedule
from dmfp_core.belief.model import Model
from dmfp_core.belief.rows import Rows, complete, entry_means
from dmfp_core.errors import require
from dmfp_core.maxima.index import normal_index
from dmfp_core.numerics.arrays import Floats
from dmfp_core.numerics.jit import fast_kernel
from dmfp_core.planning.backward import Stage, Sweeps, induct, take_best


class Terms(NamedTuple):
    """What a stage reads. The arrays after `payoff` have an entry for each row of P."""

    P: Rows
    payoff: Floats
    """As in `Model`."""
    paid: Floats
    """The row's mean of `payoff`."""
    r: Floats
    noise: Floats
    """The variance of the reward."""
    margin: Floats
    """beta z / sqrt(n + c + 1)."""


class Dmfp(TabularAgent, chosen_by={"variance": "propagated"}):
    """Dynamic mean field programming: optimism from the posterior mean and variance of Q*.

    Backward induction carries both moments through the Bellman equation, with no sampling. The
    agent takes the action with the highest index. That is the sure value which is worth as much as
    one more try of the action, followed by the better of the two.
    """

    @dataclass(frozen=True)
    class Options(ReplanningOptions):
        beta: float = 0.5
        """The share of the index's margin over the mean that counts. In the paper's form, the
        deviations of optimism in units of sqrt(2 ln(t + 1)) in round t, by default 0.4."""
        variance: Literal["propagated", "paper"] = "propagated"
        """Carry uncertainty back from later states, or take the paper's plain form."""
        maximum: Literal["clark", "exact"] = "clark"
        """In the paper's form: match moments two actions at a time, or integrate over all."""

        def __post_init__(self) -> None:
            super().__post_init__()
            require(self.beta >= 0, "beta must not be negative")
            fits = self.maximum == "clark" or self.variance == "paper"
            require(fits, "`maximum='exact'` needs `variance='paper'`")

        def _implied(self) -> dict[str, Any]:
            return {"beta": 0.4} if self.variance == "paper" else {}

    options: Options
    plans_when: Schedule = Patched
    value_moments, reads_counts = 2, False

    def plan(self, model: Model) -> Any:
        x = self.terms(model)
        return self.pending_pass.run(loop, x, x.P, model.visits.shape, moments=2).policy

    def terms(self, model: Model) -> Terms:
        payoff = model.payoff if model.payoff.size else np.zeros(model.rows.successor.size + 2)
        r = model.reward_mean - model.origin if model.origin else model.reward_mean
        noise = model.reward_variance * (model.concentration + 1)
        margin = self.options.beta * self.deviations(model) / np.sqrt(model.visits + model.mass + 1)
        paid = entry_means(model.rows, payoff, 0.0)
        return Terms(model.rows, payoff, paid, r.ravel(), noise.ravel(), margin.ravel())

    def deviations(self, model: Model) -> Floats | float:
        """z. A state that is seldom visited may yet be, so it counts at least the mean visits."""
        usual = model.scale.steps / max(model.census.stored, 1) / len(model.visits)
        uses = np.maximum(model.visits.sum(axis=1, keepdims=True), usual) + 1
        return normal_index(uses / (model.visits + 1))


@fast_kernel
def loop(x: Terms, sweeps: Sweeps) -> int:
    return induct(back_up, x, sweeps)


@fast_kernel
def back_up(x: Terms, at: Stage) -> None:
    """One stage. The values are m and o."""
    first, mu, index = at.first, at.q[0].ravel(), at.q[1].ravel()
    centre, square, carried = next_moments(x, at)
    r, paid, noise, margin = x.r[first:], x.paid[first:], x.noise[first:], x.margin[first:]
    for i in range(mu.size):
        spread = max(noise[i] + square[i] - mu[i] * (mu[i] + 2 * paid[i]), 0.0)
        mu[i] += r[i] + centre
        index[i] = mu[i] + at.gamma * carried[i] + margin[i] * math.sqrt(spread)
    (n_actions, n), m, o = at.chosen.shape, at.now[0], at.now[1]
    take_best(at.q[1], o, at.chosen)
    m[:n] = -np.inf
    for a in range(n_actions):
        for s in range(n):
            m[s] = max(m[s], at.q[0, a, s] if at.chosen[a, s] else -np.inf)
    for s in range(n):
        o[s] -= m[s]


@fast_kernel
def next_moments(x: Terms, at: Stage) -> tuple[float, Floats, Floats]:
    """With y = gamma m - centre, fill `at.q[0]` with P y.

    Returns the centre, which keeps the squares' digits, then P (y^2 + 2 payoff y), and P o.
    """
    base, o, first, mean = x.P.base, at.later[1], at.first, at.q[0].ravel()
    centre = at.gamma * at.later[0, 0]
    y = at.gamma * at.later[0, : base.size] - centre
    start, successor, probability = x.P.start[first:], x.P.successor, x.P.probability
    square, carried, payoff = np.empty(mean.size), np.empty(mean.size), x.payoff
    e = np.uint64(start[0])
    for i in range(mean.size):
        one, two, hoped, end = 0.0, 0.0, 0.0, np.uint64(start[i + 1])
        while e < end:
            t, p = successor[e], probability[e]
            one, two, hoped = (
                one + p * y[t],
                two + p * y[t] * (y[t] + 2 * payoff[e]),
                hoped + p * o[t],
            )
            e += np.uint64(1)
        mean[i], square[i], carried[i] = one, two, hoped
    one, two, hoped = 0.0, 2 * base[-1] * y[-1] * (payoff[-1] - payoff[-2]), 0.0
    for t in range(base.size):
        one, hoped = one + base[t] * y[t], hoped + base[t] * o[t]
        two += base[t] * y[t] * (y[t] + 2 * payoff[-2])
    complete(x.P, first, one, mean)
    complete(x.P, first, two, square)
    complete(x.P, first, hoped, carried)
    return centre, square, carried
