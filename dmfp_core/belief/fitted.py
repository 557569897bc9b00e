"""Priors fitted to the experience so far, which lay out the `Model` of all states or of a few."""

from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Floats, Ints
from .evidence import pairs_of
from .experience import Experience
from .hierarchy import Hierarchy, of_states, pooled_weights, tied_rewards
from .mean_rows import mean_rows
from .model import Model
from .rewards import KnownRewards, RewardModel
from .rows import Rows
from .scale import Logged, reward_scale, seen_range
from .transitions import Base, TransitionPrior


class Priors(NamedTuple):
    hierarchy: Hierarchy
    transitions: TransitionPrior | None
    """None where the hierarchy serves."""
    rewards: RewardModel | None
    bounds: tuple[float, float]
    """The range of the mean rewards, as `declared` or as seen."""
    declared: bool
    base_mass: float = 1.0
    """That of the hierarchy's base in a pool."""


class Fitted:
    def __init__(self, experience: Experience, priors: Priors) -> None:
        self._experience, self._priors = experience, priors
        census, totals, averages = experience.survey()
        hierarchy, transitions, rewards, bounds, declared, _ = priors
        if isinstance(rewards, KnownRewards):  # no larger reward can be hidden
            averages, declared = rewards.table[0].ravel(), True
            bounds = seen_range(experience.extremes, None)
        paid = Logged(totals.steps, totals.total), experience.logged, experience.extremes
        self._census, self._totals = census, totals
        self._scale = reward_scale(averages, *paid, bounds, declared)
        if rewards:
            rewards.fit(experience.seen, self._scale)
        each = (1 - totals.ends) / max(census.stored, 1)
        learned = Base(hierarchy.fork_mass, each, float(not census.stored), totals.ends)
        self._base = transitions.base(census) if transitions else learned

    def model(self, stand_ins: int) -> Model:
        """Up to `stand_ins` states share the mass of all unseen ones."""
        base, stored = self._base, self._census.stored
        n = stored + min(stand_ins, self._experience.n_states - stored)
        law = np.empty(n + 1)
        law[:stored], law[stored:], law[n] = base.state, base.unseen / max(n - stored, 1), base.end
        return self._laid_out(np.arange(n), law, dict(self._experience.starts))

    def excerpt(self, states: Ints) -> Model:
        """The rows of a few seen states as they are now. It costs only their transitions.

        Successors are numbered as in `codes`, termination comes after them, and `rows.base` is
        left empty.
        """
        return self._laid_out(states, np.empty(0), {})

    def _laid_out(self, states: Ints, law: Floats, starts: dict[int, int]) -> Model:
        experience, census, base, totals = self._experience, self._census, self._base, self._totals
        hierarchy, fixed, rewards, *_, base_mass = self._priors
        seen, stored = experience.evidence(), len(experience.codes)
        pairs, visits = pairs_of(seen, states, stored, experience.width)
        visits = visits.reshape(experience.layers, experience.n_actions, states.size)
        mass = of_states(hierarchy.mass, states)
        mass = np.full_like(mass, base.mass) if fixed else mass
        start, successor, own, share, edge = mean_rows(seen, pairs, mass, max(stored, states.size))
        if fixed:
            rows, total = Rows(start, successor, own, share, law), visits + base.mass
        else:
            share, borrow, total = weights = pooled_weights(visits, mass, base_mass)
            rows = Rows(start, successor, own, share.ravel(), law, borrow)
        if rewards:
            mean, variance = (x.reshape(visits.shape) for x in rewards.moments(seen, states, pairs))
            payoff = np.empty(0)
        else:
            terms = weights, mass, hierarchy.effects, totals, self._scale
            mean, variance = tied_rewards(seen, pairs, *terms)
            payoff = np.empty(edge.size + 2)
            np.subtract(seen.outcome_reward.take(edge), totals.average, payoff[:-2])
            payoff[-2], payoff[-1] = totals.payoffs
        if (allowed := experience.states.allowed) is not None:
            ruled_out = ~allowed.take(states, axis=0, mode="clip").T & (states < len(allowed))
            mean[:, ruled_out] = -np.inf
        unseen_squares = base.unseen**2 * (1 / max(census.waiting, 1))
        return Model(
            rows,
            seen.outcome_count.take(edge),
            edge,
            payoff,
            visits,
            mean,
            variance,
            total,
            mass=mass[:, None],
            prior_mass=base.mass,
            n_seen=stored,
            uniform=base.state,
            base_squares=census.stored * base.state**2 + unseen_squares + base.end**2,
            census=census,
            novelty=of_states(hierarchy.novelty, states)[:, None],
            focus=of_states(hierarchy.focus, states)[:, None],
            scale=self._scale,
            origin=0.0 if base.end or census.terminated else self._scale.low,
            starts=starts,
        )
