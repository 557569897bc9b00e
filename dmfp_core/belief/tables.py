"""A belief written out state by state, the form in which the posterior over Q* reads it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..numerics.arrays import Bools, Floats
from .evidence import END, Evidence
from .experience import Experience
from .model import Model
from .ranges import Range, RewardRanges
from .rows import entry_means
from .written import written_out

LISTED_PAIRS = 1_000_000
"""A space with at most this many (layer, state, action) triples is written out in full."""
STAND_INS = 32


class Payoffs(NamedTuple):
    """The rewards that come with each entry of some rows, and with the outcomes of their base."""

    mean: Floats
    variance: Floats
    offset: Floats
    """What each row's mean reward has beyond those: its action's effect."""
    base_mean: float
    base_variance: float
    going_on: tuple[float, float]
    """The range of the rewards of transitions that go on."""
    ending: tuple[float, float]


class OwnEvidence(NamedTuple):
    """What a belief whose prior is learned has seen, apart from that prior."""

    reward: Floats
    """[L, N, A], the averages."""
    fork_mass: float
    ranges: RewardRanges
    """Of the rewards seen, and of those that were declared."""
    declared: bool
    unpaid: bool
    """Whether a declared top is above every reward seen."""
    waiting: bool
    """Whether the space has states that have never been met."""


@dataclass(frozen=True)
class BeliefTables:
    """N states, A actions and L layers: one layer, or one per stage if dynamics depend on it.

    There are N + 1 outcomes; the last is termination, worth 0. In layer l the outcome of (s, a)
    has the law Dirichlet(weights[l][s * A + a] + prior_weight[l, s, a] * prior). Its mean
    reward is independent of it, unless there are `payoffs`.
    """

    counts: list[csr_array]
    """L sparse matrices [N * A, N + 1]."""
    prior: Floats
    """[N + 1] concentrations that a row adds to its counts; all 0 for `from_arrays`."""
    reward_mean: Floats
    """[L, N, A]."""
    reward_variance: Floats
    """[L, N, A] variance of the belief about the mean reward."""
    allowed: Bools
    """[N, A] false where an action mask rules the action out."""
    states: list[int]
    """The observation code of each state: 0 .. N - 1 unless the space is too large to list.
    Then it is the states seen, followed by a few stand-ins (-1) for all the others."""
    prior_weight: Floats | None = None
    """[L, N, A]; None for 1 throughout."""

    weights: list[csr_array] | None = None
    """The counts plus the prior mass that lies on their state's outcomes; None for the counts."""
    payoffs: list[Payoffs] | None = None
    """For the entries of each of `weights`, where rewards are tied to outcomes."""
    observed: OwnEvidence | None = None
    """None if the user has fixed a prior."""

    def sparse_part(self, layer: int) -> csr_array:
        return (self.weights or self.counts)[layer]

    def row_weights(self, layer: int) -> Floats:
        """[N * A]."""
        weight = self.prior_weight
        return np.ones(self.allowed.size) if weight is None else weight[layer].ravel()

    def concentration(self, layer: int = 0) -> Floats:
        """Dense, [N * A, N + 1]."""
        spread = np.outer(self.row_weights(layer), self.prior)
        return np.asarray(self.sparse_part(layer).toarray() + spread)


def stand_ins(n_states: int, width: int) -> int:
    """How many the model to write out needs; `width` is layers times actions."""
    return n_states if n_states * width <= LISTED_PAIRS else STAND_INS


def observed_ranges(experience: Experience, declared: Range | None) -> RewardRanges:
    """Where endings pay several sure prizes, there may be more, so any step may pay the best."""
    seen, extremes = experience.evidence(), experience.extremes
    ends = seen.outcome == END
    going_on, ending = (
        _rewards_of(seen, kind, extremes)[2] if kind in ends[seen.outcome_count > 0] else None
        for kind in (False, True)
    )
    sure = seen.outcome_reward[ends & (seen.outcome_count > 1) & (seen.outcome_squares == 0)]
    if going_on and ending and not declared and np.unique(sure[sure > going_on[1]]).size > 1:
        going_on = going_on[0], ending[1]
    return RewardRanges(going_on, ending).widened(declared)


def write_out(model: Model, experience: Experience, observed: OwnEvidence | None) -> BeliefTables:
    """The rewards of `observed` are as the experience has them, [L, A, states seen]."""
    (layers, _, n), codes, rows = model.visits.shape, experience.codes, model.rows
    states = codes + [-1] * (n - model.n_seen)
    order, base = np.arange(n), rows.base.copy()
    if n == experience.n_states:
        states, seen = list(range(n)), set(codes)
        order = np.argsort(codes + [code for code in states if code not in seen])
        waits = np.array([x not in seen and x not in experience.endings for x in states])
        unseen, base[model.n_seen : n] = base[model.n_seen : n].sum(), 0
        base[order[waits]] = unseen / max(waits.sum(), 1)
    outcomes, total = np.append(order, n), model.concentration.reshape(-1, 1)

    def by_state(array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(array.reshape(model.visits.shape).swapaxes(1, 2)[:, order])

    row_of = by_state(np.arange(model.visits.size)).reshape(layers, -1)

    def by_layer(matrix: csr_array) -> list[csr_array]:
        return [csr_array(matrix[layer][:, outcomes]).sorted_indices() for layer in row_of]

    weights, payoffs = written_out(rows, rows.probability), None
    if model.payoff.size:  # termination moves from the base to the entries, with its own reward
        weights, paid = _with_payoffs(model, experience)
        places = by_layer(_like(weights, np.arange(weights.nnz)))
        base[n], (mean, variance, offset) = 0, paid[:3]
        payoffs = [
            Payoffs(mean[x.data], variance[x.data], offset[row], *paid[3:])
            for x, row in zip(places, row_of, strict=True)
        ]
    allowed, counts = np.isfinite(model.reward_mean), rows._replace(borrow=rows.borrow[:0])
    if observed:
        averages = np.pad(observed.reward, ((0, 0), (0, 0), (0, n - model.n_seen)))
        observed = observed._replace(reward=by_state(averages))
    return BeliefTables(
        counts=by_layer(written_out(counts, model.counts)),
        prior=model.prior_mass * base[outcomes],
        reward_mean=by_state(np.where(allowed, model.reward_mean, 0.0)),
        reward_variance=by_state(model.reward_variance),
        allowed=by_state(allowed)[0],
        states=states,
        prior_weight=by_state(rows.share * total.ravel() / (model.prior_mass or 1.0)),
        weights=by_layer(_like(weights, weights.data * total.repeat(np.diff(weights.indptr)))),
        payoffs=payoffs,
        observed=observed,
    )


def _with_payoffs(model: Model, experience: Experience) -> tuple[csr_array, Payoffs]:
    """The rows, with the termination of their base, and the rewards of their entries."""
    rows, seen, average = model.rows, experience.seen, model.scale.average
    going, ending = (_rewards_of(seen, kind, experience.extremes) for kind in (False, True))
    weights = written_out(rows, rows.probability, ending=1.0)
    places = np.arange(weights.shape[0]).repeat(np.diff(weights.indptr)), weights.indices

    def expected(by_entry: Floats, at_end: float) -> Floats:
        whole = written_out(rows, rows.probability * by_entry, at_end)
        return np.asarray(whole[places] / weights.data if weights.nnz else [])

    gap, end_gap = model.payoff[:-2], model.payoff[-1]
    mean, noise = expected(gap, end_gap), seen.outcome_squares[model.edge] / model.counts
    variance = (expected(noise + gap**2, ending[1] + end_gap**2) - mean**2).clip(0)
    offset = model.reward_mean.ravel() - average - entry_means(rows, gap, 0.0)
    offset[~np.isfinite(offset)] = 0
    return weights, Payoffs(mean + average, variance, offset, *going, ending[2])


def _rewards_of(
    seen: Evidence, ending: bool, extremes: list[float]
) -> tuple[float, float, tuple[float, float]]:
    """The mean, variance and range of the rewards that ended an episode, or of all others."""
    edges = np.flatnonzero((seen.outcome_count > 0) & ((seen.outcome == END) == ending))
    if not edges.size:
        return 0.0, 0.0, (0.0, 0.0)
    count, reward = seen.outcome_count[edges], seen.outcome_reward[edges]
    mean, within = count @ reward / count.sum(), seen.outcome_squares[edges].sum()
    variance = (within + count @ (reward - mean) ** 2) / count.sum()
    return mean, variance, (extremes[0], extremes[1]) if within else (reward.min(), reward.max())


def _like(matrix: csr_array, entries: np.ndarray) -> csr_array:
    return csr_array((entries, matrix.indices, matrix.indptr), matrix.shape)
