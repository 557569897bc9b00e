"""The learned prior. What follows a pair is a reward together with an outcome, so the two are tied.

Its law is a Dirichlet process of mass c about the pool of its state, which is one of mass 1 about
the base:

    row(s, a) = w own(s, a) + (1 - w) pool(s),            w = n / (n + c)
    pool(s)   = (sum_a u own(s, a) + base) / (U + 1),     u = n (c + 1) / (n + c),  U = sum_a u

`own` is what the pair has shown in n visits, and u is what those say about the state. The base ends
and pays as all transitions have, and otherwise leads to any stored state alike. Its rewards are
moved by the effect of the pair's action. docs/belief.md gives the reasons.
"""

import math
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Floats, Ints
from ..numerics.jit import fast_kernel
from .effects import action_effects
from .evidence import Evidence, Totals
from .experience import Experience
from .forks import forks_of
from .scale import RewardScale
from .sharing import sharing_mass

BORROWED = 2.0
"""The degrees of freedom that all states lend to the reward noise of one."""


class Hierarchy(NamedTuple):
    """What has been learned of the prior. Arrays by state end in a row for those found since."""

    steps: float
    """How many transitions it was learned from."""
    fork_mass: float
    forked: bool
    mass: Floats
    """c, [states + 1, layers]."""
    focus: Floats
    novelty: Floats
    """These two are as in `Forks`, in the shape of c."""
    effects: Floats
    """[2, A]."""

    @classmethod
    def unlearned(cls, layers: int, n_actions: int) -> "Hierarchy":
        ones = np.ones((1, layers))
        return cls(0.0, 1.0, False, ones, ones, ones, np.zeros((2, n_actions)))

    @classmethod
    def learned(cls, experience: Experience, gamma: float) -> "Hierarchy":
        seen, totals = experience.evidence(), experience.totals()
        n, layers, n_actions = len(experience.codes), experience.layers, experience.n_actions
        forks = forks_of(seen, n * layers, n_actions)
        mass = np.maximum(sharing_mass(seen, (n, layers, n_actions), gamma), min(forks.mass, 1.0))
        effects = action_effects(seen, totals, mass[:-1], n_actions)
        mass, focus, novelty = (
            np.pad(x, (0, layers - 1), "edge").reshape(-1, layers)
            for x in (mass, forks.focus, forks.novelty)
        )
        return cls(totals.steps, forks.mass, forks.exist, mass, focus, novelty, effects)


def of_states(array: Floats, states: Ints) -> Floats:
    """[layers, states], from an array of a `Hierarchy`."""
    return array.T.take(states, axis=1, mode="clip")


@fast_kernel
def pooled_weights(visits: Floats, mass: Floats, base: float) -> tuple[Floats, Floats, Floats]:
    """The `share` and `borrow` of `Rows`, from visits [layers, A, N] and the mass of the `base`.

    Then the a0 of the Dirichlet law that has a row's variance, with the doubt about its pool.
    """
    share, borrow, total = np.empty((3, *visits.shape))
    for layer in range(len(visits)):
        for s in range(visits.shape[2]):
            c, pool = mass[layer, s], base
            for n in visits[layer, :, s]:
                pool += n * (c + 1) / (n + c)
            for a in range(visits.shape[1]):
                n = visits[layer, a, s]
                lent, alone = c / (n + c), 1 / (n + c + 1)
                share[layer, a, s] = lent * base / pool if pool else 0.0
                borrow[layer, a, s] = lent * (c + 1) / pool if pool else 0.0
                total[layer, a, s] = 1 / (alone + (1 - alone) * lent**2 / (pool + 1)) - 1
    return share, borrow, total


@fast_kernel
def tied_rewards(
    seen: Evidence,
    pairs: Ints,
    weights: tuple[Floats, Floats, Floats],
    mass: Floats,
    effects: Floats,
    totals: Totals,
    scale: RewardScale,
) -> tuple[Floats, Floats]:
    """The mean and variance of the mean rewards of `pairs`. Both are [layers, A, N].

    A sample of n shows all but 1 / n of its rewards' noise. What the pool does not make up for, the
    pair borrows from its state.
    """
    share, borrow, total = weights
    layers, n_actions, n = share.shape
    mean, variance = np.empty((2, *share.shape))
    trust, paid, square = np.empty((3, n_actions))
    for layer in range(layers):
        for s in range(n):
            c, scatter, repeats = mass[layer, s], BORROWED * totals.noise, BORROWED
            for a in range(n_actions):
                trust[a] = paid[a] = square[a] = 0.0
                pair = pairs[layer * n_actions + a, s]
                if pair >= 0:
                    visits, gap = seen.visits[pair], seen.reward_average[pair] - totals.average
                    trust[a], edge = visits / (visits + c), seen.newest_edge[pair]
                    paid[a], repeats = trust[a] * gap, repeats + visits - seen.distinct[pair]
                    square[a] = trust[a] * (seen.reward_squares[pair] / visits + gap**2)
                    while edge:
                        scatter, edge = scatter + seen.outcome_squares[edge], seen.older_edge[edge]
            pool_paid, pool_square = paid.sum(), square.sum()
            for a in range(n_actions):
                lent, base = borrow[layer, a, s], share[layer, a, s]
                gap, pair = paid[a] + lent * pool_paid, pairs[layer * n_actions + a, s]
                unseen = max(1 / (seen.visits[pair] if pair >= 0 else 1.0) - (1 - trust[a]), 0.0)
                spread = square[a] + lent * pool_square + base * totals.variance - gap**2
                doubt = max(spread + unseen * scatter / repeats, 0.0) / (total[layer, a, s] + 1)
                effect = effects[0, a] + totals.ends * (effects[1, a] - effects[0, a])
                reward = totals.average + gap + base * effect
                reach = 3 * math.sqrt(doubt)  # so the data can overrule a range that is wrong
                inside = min(max(reward, scale.low), scale.low + scale.span)
                mean[layer, a, s] = min(max(inside, reward - reach), reward + reach)
                variance[layer, a, s] = doubt
    return mean, variance
