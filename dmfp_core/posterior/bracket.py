"""Bracket Q* between the value of a supported policy and an optimistic bound.

A learned prior takes a thinly tried action to be like the others of its state, and a maximum over
such guesses is wrong far more often than its posterior admits. So here a pair rests on its own n
rows, but for a share that goes to the least or the most that the rewards allow:

    target = (1 - w) average(reward + gamma V(next)) + w limit,   w = f / (n + f) (2 / (n + 2))^2

f is the learned rate of new outcomes, and the second factor stands for such an outcome being
extreme. While a declared top is unpaid and a state is unseen, the upper end takes w = 1 / (n + 1).

Each end takes the better of two policies. A policy's value is normal to first order: it has each
pair's sampling error, carried along the policy's chain.

Above, the policies are the best one and one that favours noisy pairs. Below, a policy that is
chosen for its luck would be overrated, by more than its deviation once many states have near ties.
So it is a softmax p of the targets, whose luck is sum_a sigma_a^2 dp_a / d target_a by Stein's
lemma, and that is subtracted.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from ..belief.own_rows import by_state
from ..belief.ranges import RewardRanges
from ..belief.tables import OwnEvidence
from ..errors import require_memory
from ..numerics.arrays import Bools, Floats
from .layer import Layer
from .pair_matrix import PairMatrix
from .problem import ALMOST_ONE, Problem

BELOW, ABOVE = 0, 1
_LEANINGS = (0.0, -2.0), (0.0, 1.5)
"""For each end, the deviations that its policies add to a target before they choose."""
_SOFTNESS = 0.4
_SECOND_LOOK = 1.15
"""Widens the lower end, because taking the better of two policies is one more lucky choice."""
_REFINEMENTS = 3
_LONGEST = 10
"""Without a discount, a new outcome is worth at most this many episodes of the mean length."""
_SETTLED = 0.05
"""A chance of a new outcome below which a pair is taken to hide no state."""
_FEWEST_PROBES, _MOST_PROBES, _PROBED = 24, 256, 2 * 10**9


class Ends(NamedTuple):
    """The normal laws of the policies' values, [end, policy, ...]."""

    centre: Floats
    spread: Floats

    def quantile(self, end: int, z: float) -> Floats:
        reach = z * (_SECOND_LOOK if end == BELOW else 1)
        return np.asarray((self.centre[end] + reach * self.spread[end]).max(axis=0))


class _Rows:
    """One layer's own frequencies, less the share that goes to the limit of one end."""

    def __init__(
        self, problem: Problem, observed: OwnEvidence, stage: int, layer: Layer, end: int
    ) -> None:
        index, shape = stage % problem.layers, problem.allowed.shape
        counts = problem.tables.counts[index]
        self._layer, self._gamma, self.allowed = layer, problem.gamma, problem.allowed
        n = self.visits = counts.sum(axis=1).reshape(shape)
        f = min(observed.fork_mass, 1.0)
        hidden = end == ABOVE and observed.waiting and observed.unpaid
        self._doubt = 1 / (n + 1) if hidden else f / (n + f) * (2 / (n + 2)) ** 2
        self._weight = (1 - self._doubt) / np.maximum(n, 1)
        self._reward = (1 - self._doubt) * observed.reward[index]
        self.step = csr_array(diags_array(self._gamma * self._weight.ravel()) @ counts[:, :-1])

    def targets(self, values: Floats, limit: float) -> Floats:
        later = (self.step @ values).reshape(self.allowed.shape)
        return np.asarray(self._reward + self._doubt * limit + later)

    def noise(self, values: Floats) -> Floats:
        """The sampling error of `targets`. The belief knows a thin pair's scatter best."""
        layer, later = self._layer, self._gamma * values
        scatter = (layer.reward_noise + layer.covariance(later, later, True)) * (layer.total + 1)
        return np.asarray(np.sqrt(scatter.clip(0) * self.visits) * self._weight)

    def solve(self, policy: Floats, target: Floats) -> Floats:
        n = len(policy)
        return PairMatrix(self.step, np.zeros((policy.size, 1)), np.zeros((1, n))).solve(
            policy, target
        )


class _Choice(NamedTuple):
    policy: Floats
    luck: Floats
    """Of each state."""
    noise: Floats

    def value(self, targets: Floats) -> Floats:
        return np.asarray((self.policy * targets).sum(axis=1) - self.luck)

    def errors(self, probes: Floats) -> Floats:
        return np.asarray(np.linalg.norm(self.policy * self.noise, axis=1)[:, None] * probes)

    def spread(self, rows: _Rows, loads: Floats, probes: Floats) -> Floats:
        """Of each pair, if the next states' values have these `loads` on the probes."""
        later = (rows.step @ loads).reshape(*self.policy.shape, -1)
        echo = 2 * self.noise * self.policy * np.einsum("sar,sr->sa", later, probes)
        return np.asarray(
            np.sqrt((np.einsum("sar,sar->sa", later, later) + self.noise**2 + echo).clip(0))
        )


def _choose(end: int, leaning: float, targets: Floats, noise: Floats, allowed: Bools) -> _Choice:
    score = np.where(allowed, targets + leaning * noise, -np.inf)
    top = score.argmax(axis=1)[:, None]
    first = np.arange(score.shape[1]) == top
    if end == ABOVE:
        return _Choice(first.astype(float), np.zeros(len(score)), noise)
    leader = np.take_along_axis(noise, top, 1)
    heat = np.maximum(_SOFTNESS * np.hypot(noise, leader), 1e-150)
    p = np.exp((score - score.max(axis=1, keepdims=True)) / heat)
    p /= p.sum(axis=1, keepdims=True)
    luck = p * ((1 - p) * noise**2 + np.take_along_axis(p, top, 1) * leader**2) / heat
    return _Choice(p, np.where(first, 0, luck).sum(axis=1), noise)


def _probes(problem: Problem, rng: np.random.Generator) -> Floats:
    """Each state's error as a row. Where states must share columns, random signs keep them apart
    on average. A pair's error comes back at every stage, unless each stage has its own layer."""
    n, work = problem.n_states, problem.allowed.size * (problem.horizon or 100)
    width = min(max(_PROBED // work // 8, _FEWEST_PROBES), _MOST_PROBES, n * problem.layers)
    require_memory(16.0 * problem.allowed.size * width, "a bracket for this belief")
    seen_first = np.argsort(-problem.tables.counts[0].sum(axis=1).reshape(n, -1).sum(axis=1))
    probes = np.zeros((n, width))
    probes[seen_first, (np.arange(n) + rng.integers(width)) % width] = rng.choice([-1, 1], n)
    return probes


def has_top(problem: Problem, observed: OwnEvidence, values: Floats) -> bool:
    """Whether the rewards bound Q*, given its `values` in the mean MDP at the first stage.

    Those seen do not if they are all alike. Nor do they if the best could be a decoy: one state
    pays it at nearly every step, some pair may hide a state, and either no other state pays
    anything or some state is known to be unseen.
    """
    if observed.declared or observed.ranges.are_one:
        return observed.declared
    low, top = observed.ranges.going_on or (0.0, 0.0)
    if observed.ranges.ending and observed.ranges.ending[1] >= top:
        return True
    visits = np.reshape([x.sum(axis=1) for x in problem.tables.counts], observed.reward.shape)
    pay = np.where(visits > 0, observed.reward, low).max(axis=(0, 2)) - low
    steps = RewardRanges((1, 1), None).returns(problem.gamma, problem.horizon or math.inf)[1]
    f, rows = min(observed.fork_mass, 1.0), visits.sum(axis=0)
    return not (
        top != 0
        and np.count_nonzero(pay > 0.99 * (top - low)) == 1
        and values.max() > (0.2 * low + 0.8 * top) * steps
        and f / (rows[problem.allowed].min() + f) > _SETTLED
        and (np.count_nonzero(pay > 0.01 * (top - low)) == 1 or observed.waiting)
    )


def bracket(problem: Problem, observed: OwnEvidence, stage: int | None, seed: int) -> Ends:
    """Of one `stage`, or else of all."""
    rng = np.random.default_rng(seed)
    if problem.horizon is None:
        return _discounted(problem, observed, _probes(problem, rng))
    found = list(_staged(problem, observed, stage, rng))
    return found[0] if stage is not None else Ends(*np.stack(found[::-1], axis=3))


def _discounted(problem: Problem, observed: OwnEvidence, probes: Floats) -> Ends:
    ends, steps, counts = _empty(problem), math.inf, problem.tables.counts[0]
    if problem.gamma == ALMOST_ONE:  # rewards at every step would have no limit
        steps = _LONGEST * counts.sum() / counts[:, [-1]].sum()
    for end, limit in enumerate(observed.ranges.returns(problem.gamma, steps)):
        rows = _Rows(problem, observed, 0, problem.layer, end)
        paid = rows.targets(np.zeros(problem.n_states), limit)
        best = _best_values(rows, paid, problem.max_iterations)
        for i, leaning in enumerate(_LEANINGS[end]):
            values = best
            for _ in range(_REFINEMENTS if end == BELOW else 1):
                targets = rows.targets(values, limit)
                choice = _choose(end, leaning, targets, rows.noise(values), rows.allowed)
                values = rows.solve(choice.policy, (choice.policy * paid).sum(axis=1))
            ends.centre[end, i] = rows.targets(rows.solve(choice.policy, choice.value(paid)), limit)
            loads = rows.solve(choice.policy, choice.errors(probes))
            ends.spread[end, i] = choice.spread(rows, loads, probes)
    return ends


def _best_values(rows: _Rows, paid: Floats, most_iterations: int) -> Floats:
    """Policy iteration, from the usual actions. A tie keeps the old one."""
    states = np.arange(len(paid))
    actions = np.where(rows.allowed, rows.visits, -1).argmax(axis=1)
    for _ in range(most_iterations):
        policy = (np.arange(paid.shape[1]) == actions[:, None]).astype(float)
        values = rows.solve(policy, paid[states, actions])
        q = np.where(rows.allowed, paid + (rows.step @ values).reshape(paid.shape), -np.inf)
        better = q.max(axis=1) > q[states, actions] + 1e-7 * np.abs(values).max()
        if not better.any():
            break
        actions = np.where(better, q.argmax(axis=1), actions)
    return values


def _staged(
    problem: Problem, observed: OwnEvidence, only: int | None, rng: np.random.Generator
) -> Iterator[Ends]:
    """From the last stage back."""
    horizon, probes = problem.horizon or 0, _probes(problem, rng)
    values, luck = np.zeros((2, 2, 2, problem.n_states))
    loads = np.zeros((2, 2, *probes.shape))
    for stage, layer in problem.backwards():
        if problem.layers > 1 or stage == horizon - 1:
            both = [_Rows(problem, observed, stage, layer, end) for end in (BELOW, ABOVE)]
            probes = _probes(problem, rng)
        wanted, ends = only in (None, stage), _empty(problem)
        for end, limit in enumerate(observed.ranges.returns(problem.gamma, horizon - stage)):
            rows = both[end]
            noise = rows.noise(values[end, 0])
            for i, leaning in enumerate(_LEANINGS[end]):
                targets = rows.targets(values[end, i], limit)
                choice = _choose(end, leaning, targets, noise, rows.allowed)
                chain = by_state(choice.policy) @ rows.step
                if wanted:
                    ends.centre[end, i] = rows.targets(values[end, i] - luck[end, i], limit)
                    ends.spread[end, i] = choice.spread(rows, loads[end, i], probes)
                values[end, i] = (choice.policy * targets).sum(axis=1)
                luck[end, i] = choice.luck + chain @ luck[end, i]
                loads[end, i] = choice.errors(probes) + chain @ loads[end, i]
        if wanted:
            yield ends
        if stage == only:
            return


def _empty(problem: Problem) -> Ends:
    return Ends(*np.full((2, 2, 2, *problem.allowed.shape), math.nan))
