"""Bayes-UCBDQN (Tiapkin et al., 2022): optimism by a quantile of the Bayesian bootstrap.

With weights z ~ Exp(1), drawn once for each head and each real or pseudo visit, head b minimises

    sum_i z[i,b] (Q_b(s_i,a_i) - y_i)^2 + pseudo_weight * sum_(s,a) z[s,a,b] (Q_b(s,a) - y0)^2

so that Q_b(s, a) is a Dirichlet-weighted mean of the pair's targets and the optimistic y0. All
heads share the target  y = r + gamma max_a quantile_b Q_b(s', a),  and the agent acts greedily on
the same quantile.

The second sum runs over the states in the replay. Each of the n transitions from a state carries
1/n of that state's term, so a batch estimates it without bias. Where states do not repeat, n counts
the transitions from the state's cell.
"""

import math
from typing import Any, ClassVar

import numpy as np

from dmfp_core.agent import State, Task
from dmfp_core.arrays import Floats
from dmfp_core.errors import require, require_memory

from .base import DeepAgent, Slots
from .cells import N_CELLS, Cells
from .observations import Bytes, Singles
from .options import BayesUcbDqnOptions
from .replay import Field

_POOL = 8191  # Pairs share this many draws of the pseudo-visit's weights.


class BayesUcbDqn(DeepAgent):
    """Acts on, and backs up, an upper quantile over Bayesian-bootstrap heads."""

    Options = BayesUcbDqnOptions  # type: ignore[assignment]
    extra_fields: ClassVar[dict[str, Field]] = {"cell": (np.int32, ())}

    def __init__(self, task: Task, options: BayesUcbDqnOptions, seed: int | None = None) -> None:
        require(
            options.gamma < 1 or task.time_limit or options.pseudo_target is not None,
            "with gamma 1 and no time limit, values are unbounded: give pseudo_target",
        )
        require_memory(4 * _POOL * options.heads, f"{options.heads:,} heads")
        super().__init__(task, options, seed, options.heads, options.prior_scale)
        # The quantile is this order statistic, counted from 0: the inverse of the empirical CDF.
        self.rank = max(math.ceil(options.kappa * self.heads - 1e-9), 1) - 1
        self.top_reward = task.reward_range[1] if task.reward_range else 1.0
        if options.clip_rewards:
            self.top_reward = min(max(self.top_reward, -1.0), 1.0)
        self.visits = np.zeros(N_CELLS, np.int64)
        self._draw_prior(int(self.rng.integers(2**32)))

    def _draw_prior(self, seed: int) -> None:
        self._prior_seed, rng = seed, np.random.default_rng(seed)
        self.cells = Cells(self.layout, rng)
        self._pool = rng.standard_exponential((_POOL, self.heads), dtype=np.float32)

    def draw_weights(self) -> Floats:
        return self.rng.standard_exponential(self.heads)

    def scores(self, q: Singles) -> Singles:
        return np.sort(q, axis=1)[:, self.rank]

    def backed_up(self, q: Singles) -> Singles:
        # In a table the quantile cannot pass the ceiling; a network's errors would compound.
        return np.minimum(self.scores(q), np.float32(self.ceiling))[:, None]

    def loss(self, q: Singles, targets: Singles, slots: Slots) -> tuple[float, Singles]:
        loss, slope = super().loss(q, targets, slots)
        if not self.options.pseudo_weight:
            return loss, slope
        cells = self.replay.columns["cell"][slots].astype(np.int64)
        share = self.options.pseudo_weight / (self.visits[cells] * len(slots) * self.heads)
        shares = share.astype(np.float32)[:, None] * self.replay.columns["mask"][slots]
        given = self.options.pseudo_target
        errors = q - (self.ceiling if given is None else given)
        weighted = self.pseudo_weights(cells) * shares[:, None] * errors
        return loss + float(np.vdot(weighted, errors)), slope + 2 * weighted

    def pseudo_weights(self, cells: Slots) -> Singles:
        """The fixed Exp(1) weights of the pseudo-visits, [cells, heads, actions]."""
        pairs = cells[:, None] * self.actions.size + np.arange(self.actions.size)
        return self._pool.take(pairs % _POOL, axis=0).transpose(0, 2, 1)

    @property
    def ceiling(self) -> float:
        """The value of earning the top reward in every step, or once if it is a cost."""
        gamma = self.options.gamma
        steps = 1 / (1 - gamma) if gamma < 1 else self.task.time_limit or math.inf
        return float(self.top_reward * steps if self.top_reward > 0 else self.top_reward)

    def store(self, observation: Bytes, next_observation: Bytes, **values: Any) -> None:
        cell = self.cells(observation)
        for slot in self.replay.add(observation, next_observation, cell=cell, **values):
            self.visits[self.replay.columns["cell"][slot]] -= 1
        self.visits[cell] += 1
        if not self.task.reward_range:
            self.top_reward = max(self.top_reward, values["reward"])

    def state_dict(self) -> State:
        return {
            **super().state_dict(),
            "prior_seed": self._prior_seed,
            "top_reward": self.top_reward,
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self._draw_prior(int(state["prior_seed"]))
        self.top_reward = float(state["top_reward"])
        cells = self.replay.columns["cell"][self.replay.slots()]
        self.visits = np.bincount(cells, minlength=N_CELLS)
