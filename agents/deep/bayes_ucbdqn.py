"""Bayes-UCBDQN (Tiapkin et al., 2022): optimism by a quantile of the Bayesian bootstrap.

With weights z ~ Exp(1), drawn once for each head and each real or pseudo visit, head b's value of a
pair is the x that minimises

    sum_i z[i,b] (x - y_i)^2 + pseudo_weight * z[0,b] (x - y0)^2

The network learns Q_b, the minimiser of the first sum. The whole one is then (1 - p) Q_b + p y0,
with p the pseudo-visit's share of the weights, so optimism follows each visit at once and needs no
training. All heads share the target  y = r + gamma max_a quantile_b x_b(s', a),  and the agent acts
greedily on the same quantile.
"""

import math
from typing import Any

import numpy as np

from dmfp_core.agent import State, Task
from dmfp_core.numerics.arrays import Bools, Floats

from .base import DeepAgent
from .observations import Bytes, Singles
from .options import USUAL_GAMMA, BayesUcbDqnOptions
from .replay import Field, Slots
from .state import prefixed, section
from .update import Hope
from .visits import Visits

LEAST_HOPE = 0.25
"""y0 as a share of the best return."""
PATIENCE = 100
"""y0 passes the mean return once the tried pairs have this many visits each."""
SEARCH, FAILURES = 100, 10
"""With merged cells, the first factor on the pseudo-visit's weight, which makes a new pair worth a
costly detour. It falls with each success, and as much with this many episodes of any kind."""
BORROWED_VISITS = 0.3
"""In backups, what a pair of a merged cell has learned from its neighbours. Such cells are never
all tried, and without this their optimism would hide the rewards for ever."""


class BayesUcbDqn(DeepAgent):
    """The agent `bayes-ucbdqn`: deep Q-learning that is optimistic by a quantile over its heads.

    Each head weighs the transitions with its own random weights, so the heads are samples of the
    Bayesian bootstrap. Each state and action also has one imagined visit with a high value. The
    agent acts greedily on the quantile `kappa` of the heads, and backs up that same quantile.
    """

    Options = BayesUcbDqnOptions  # type: ignore[assignment]

    def __init__(self, task: Task, options: BayesUcbDqnOptions, seed: int | None = None) -> None:
        super().__init__(task, options, seed, options.heads, options.prior_scale)
        # The quantile is this order statistic, counted from 0: the inverse of the empirical CDF.
        self.rank = max(math.ceil(options.kappa * self.heads - 1e-9), 1) - 1
        self.visits = self._new_visits(int(self.rng.integers(2**32)))
        self._taken: dict[bytes, Singles] | None = None  # by other streams, in this step

    def _new_visits(self, seed: int) -> Visits:
        return Visits(self.replay, self.layout, self.heads, self.actions.size, seed)

    def _fields(self) -> dict[str, Field]:
        return {"cell": (np.int32, ()), "next_cell": (np.int32, ()), **self.extra_fields}

    def draw_weights(self) -> Floats:
        return self.rng.standard_exponential(self.heads)

    def scores(self, q: Singles) -> Singles:
        return np.sort(q, axis=1)[:, self.rank]

    @property
    def current_pseudo_target(self) -> float:
        """The value y0 that the imagined visit now reports.

        Once something has paid, it is low while new pairs abound, so that the agent uses what it
        has found. It grows while the agent finds nothing new, since what paid may be a decoy.
        Until episodes succeed, it outweighs what its own actions would cost over the horizon.
        """
        scale = self.return_scale
        if self.options.pseudo_target is not None:
            return float(self.options.pseudo_target)
        hoped, ceiling = scale.best or scale.top_reward, scale.ceiling(self.current_gamma)
        if scale.mean:
            grown = scale.mean * math.sqrt(self.visits.per_pair / PATIENCE)
            hoped = min(max(grown, LEAST_HOPE * scale.best), ceiling)
        horizon = 1 / (1 - min(self.current_gamma, USUAL_GAMMA))
        stake = 2 * scale.price * horizon / (1 + scale.successes)
        return max(hoped, stake if scale.declared is None else min(stake, ceiling))

    @property
    def current_pseudo_weight(self) -> float:
        """The weight that the imagined visit now has.

        With exact cells it grows, so that a pair whose first visits were unlucky gets more.
        """
        given: float = self.options.pseudo_weight
        scale = self.return_scale
        searching = SEARCH / (1 + scale.successes + scale.episodes / FAILURES)
        factor = searching if self.visits.cells.bits else self.visits.per_pair
        return max(given, min(given * factor, 1.0)) if self.options.grow_pseudo_weight else given

    def hope(self) -> Hope:
        y0, scale = self.current_pseudo_target, self.return_scale
        return Hope(self._next_shares, y0 / scale.unit, max(y0, scale.best) / scale.unit, self.rank)

    def _next_shares(self, slots: Slots) -> Singles:
        cells, is_merged = self.replay.columns["next_cell"][slots], self.visits.cells.bits > 0
        return self._shares(cells, BORROWED_VISITS * is_merged)

    def _shares(self, cells: Slots, more: Singles | float) -> Singles:
        pseudo = self.visits.pseudo_weights(cells)
        return self.visits.shares(cells, pseudo, self.current_pseudo_weight, more)

    def believed(self, observations: Bytes, q: Singles) -> Singles:
        cells = np.array([self.visits.cells.find(observation) for observation in observations])
        taken = self._taken.get(observations.tobytes(), 0.0) if self._taken else 0.0
        shares = self._shares(cells, taken)
        return np.asarray(q + shares * np.maximum(np.float32(self.current_pseudo_target) - q, 0))

    def act_many(self, *arguments: Any, **keywords: Any) -> list[Any]:
        """Choose an action for each of several environments, as every deep agent does.

        Each choice counts as a visit for the next, or all would try the same new action.
        """
        self._taken = {}
        try:
            return super().act_many(*arguments, **keywords)
        finally:
            self._taken = None

    def _pick(self, observation: Bytes, q: Singles, mask: Bools) -> int:
        action = super()._pick(observation, q, mask)
        if self._taken is not None:
            none = np.zeros((self.actions.size, 1), np.float32)
            self._taken.setdefault(observation.tobytes(), none)[action] += 1
        return action

    def store(self, observation: Bytes, next_observation: Bytes, **values: Any) -> None:
        cell, following = map(self.visits.cells.enter, (observation, next_observation))
        values |= {"cell": cell, "next_cell": following}
        for slot in self.replay.add(observation, next_observation, self._stream, **values):
            self.visits.drop(slot)
        self.visits.add((self.replay.added - 1) % self.replay.size)

    def sample_slots(self) -> Slots:
        """Draw half of a batch evenly over the tried pairs, and half over the transitions.

        That leaves a pair's minimiser as it is, and lets the network learn the rare pairs, which
        are where the optimism and the first reward lie. With merged cells the whole batch is drawn
        over the transitions. Their rare pairs are the fringe of a continuum, and a network that
        spends itself there loses the fine differences on the path that the agent takes.
        """
        if self.visits.cells.bits:
            return super().sample_slots()
        n, rng = self.options.batch_size, self.rng
        return np.concatenate(
            [self.visits.sample(n // 2, rng), self.replay.sample(n - n // 2, rng)]
        )

    def _refit(self, sample: Slots) -> None:
        super()._refit(sample)
        self.visits.regroup(sample)

    def state_dict(self) -> State:
        cells = prefixed("cells.", self.visits.cells.state_dict())
        return {**super().state_dict(), **cells, "prior_seed": self.visits.seed}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.visits = self._new_visits(int(state["prior_seed"]))
        if cells := section(state, "cells."):
            self.visits.cells.load_state_dict(cells)
            self.visits.recount()
        elif len(self.replay):  # they follow from the replay
            self.visits.regroup(self.replay.spread())
