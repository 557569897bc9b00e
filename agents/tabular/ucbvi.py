"""UCBVI (Azar, Osband and Munos, 2017): plan with a bonus, and cap the values.

With rewards in [0, 1], n visits, h steps to go and nu the mean reward's variance, the bonuses are:

               Hoeffding                       Bernstein
    practical  sqrt(nu) + scale H / sqrt(n)    sqrt(nu) + scale (sqrt(Var V / n) + H / n)
    paper      7 H L / sqrt(n)                 sqrt(8 L Var V / n) + 14 H L / (3 n) + H sqrt(8 / n)
    tiapkin    h / (2 sqrt(n))                 min(sqrt(Var V / n) + h / n, h)

The tuned form plans on our belief, with no cap. The others plan on frequencies and averages.

In the paper L = ln(5 S A T / 0.1), for a whole run of T steps. Q is at most H and at most the last
episode's, and is H if untried. Its last term shrinks only after 10^4 H S^2 A L^2 visits to a state.

In Tiapkin et al.'s experiments V is at most H. An untried pair has the bonus h, and leads anywhere.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dmfp_core.acting import TabularAgent
from dmfp_core.acting.on_news import Patched
from dmfp_core.acting.schedule import EachEpisode
from dmfp_core.agent import State, Task
from dmfp_core.belief.model import Model
from dmfp_core.belief.textbook import AverageRewards, FixedPriors
from dmfp_core.errors import require_memory
from dmfp_core.numerics.arrays import Floats
from dmfp_core.planning.clipped import deviation, plan_clipped
from dmfp_core.planning.greedy import plan_greedy

from .constants import (
    FAILURE_PROBABILITY,
    BudgetOptions,
    ScaledOptions,
    most_earned,
)


class Ucbvi(TabularAgent, chosen_by={"constants": "practical"}):
    @dataclass(frozen=True)
    class Options(ScaledOptions, BudgetOptions):
        scale: float = 0.001
        """The multiple of the transition bonus."""
        bonus: Literal["hoeffding", "bernstein"] = "bernstein"
        """Bound the next value by its range, or by its variance."""
        constants: Literal["practical", "paper", "tiapkin"] = "practical"
        """Our tuned agent, the paper's algorithm, or that of Tiapkin et al.'s experiments. Only
        the first uses `scale`."""

        def __post_init__(self) -> None:
            super().__post_init__()
            BudgetOptions.__post_init__(self)

    options: Options
    plans_when = Patched

    def plan(self, model: Model) -> Any:
        bonus, spread = self.bonuses(model)
        reward = model.reward_mean - model.origin + bonus
        return plan_greedy(model.rows, reward, self.pending_pass, spread).policy

    def bonuses(self, model: Model) -> tuple[Floats, Floats]:
        """What is added to the reward with H steps to go, and the multiple of V's deviation."""
        n, root, h = _counts(self, model)
        scale, reward = self.options.scale, np.sqrt(model.reward_variance)
        if self.options.bonus == "hoeffding":
            return reward + scale * h * root, np.empty(0)
        return reward + scale * h / n, scale * root


class AzarUcbvi(TabularAgent, chosen_by={"constants": "paper"}):
    Options = Ucbvi.Options
    plans_when, fixed_priors = EachEpisode, FixedPriors(AverageRewards(guess=0))

    def __init__(self, task: Task, options: Ucbvi.Options, seed: int | None = None) -> None:
        super().__init__(task, options, seed)
        self._last_q: Floats = np.empty((0, self.actions.size, 0))
        self._last_terms: list[float] = []
        """The range, origin, discount and stages under which `_last_q` holds."""

    def plan(self, model: Model) -> Any:
        model, (bonus, spread) = _frequencies(model), self.bonuses(model)
        ruled_out, gamma = model.reward_mean == -np.inf, self.objective.gamma
        reward = model.reward_mean - model.origin + bonus
        bound, q = np.where(model.visits * ~ruled_out, reward, np.inf), self._q_so_far(model)

        def form(k: int, layer: int, mean: Floats, second: Floats) -> Floats:
            ahead = mean + spread[layer] * deviation(mean, second) if spread.size else mean
            np.minimum(q[k], bound[layer] + gamma * ahead, out=q[k])
            return np.where(ruled_out[layer], -np.inf, q[k])

        return plan_clipped(model, self.pending_pass, form, most_earned(self, model)).policy

    def bonuses(self, model: Model) -> tuple[Floats, Floats]:
        (n, root, h), pairs = _counts(self, model), self.belief.n_states * self.belief.n_actions
        steps = self.options.steps_in_all(self.fixed_steps)
        log = math.log(pairs * steps) + math.log(5 / FAILURE_PROBABILITY)
        if self.options.bonus == "hoeffding":
            return 7 * h * log * root, np.empty(0)
        return 14 * h * log / (3 * n) + math.sqrt(8) * h * root, math.sqrt(8 * log) * root

    def _q_so_far(self, model: Model) -> Floats:
        """The last episode's, by steps to go. It starts again at H if the task's terms change."""
        shape = (self.objective.horizon or 1, *model.visits.shape[1:])
        terms = [*self.belief.reward_range, model.origin, self.gamma, shape[0]]
        require_memory(16 * math.prod(shape), f"action values for {shape[0]:,} stages")
        q = np.full(shape, most_earned(self, model))
        if terms == self._last_terms:
            q[..., : self._last_q.shape[2]] = self._last_q
        self._last_q, self._last_terms = q, terms
        return q

    def state_dict(self) -> State:
        own = {"last_q": self._last_q, "last_terms": self._last_terms}
        return super().state_dict() | (own if self._last_terms else {})

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self._last_q = np.array(state.get("last_q", self._last_q))
        self._last_terms = list(state.get("last_terms", ()))


class TiapkinUcbvi(TabularAgent, chosen_by={"constants": "tiapkin"}):
    Options = Ucbvi.Options
    plans_when, fixed_priors = EachEpisode, FixedPriors(AverageRewards(guess=0))

    def plan(self, model: Model) -> Any:
        model, (bonus, spread) = _frequencies(model), self.bonuses(model)
        to_go, gamma = self.objective.lengths, self.objective.gamma
        shares, most = to_go / to_go[-1], self.reward_span * to_go
        reward = model.reward_mean - model.origin

        def form(k: int, layer: int, mean: Floats, second: Floats) -> Floats:
            added = shares[k] * bonus[layer]
            if spread.size:
                added += spread[layer] * deviation(mean, second)
            return np.asarray(reward[layer] + gamma * mean + np.minimum(added, most[k]))

        return plan_clipped(model, self.pending_pass, form, most_earned(self, model)).policy

    def bonuses(self, model: Model) -> tuple[Floats, Floats]:
        n, root, h = _counts(self, model)
        if self.options.bonus == "hoeffding":
            return np.where(model.visits == 0, h, h * root / 2), np.empty(0)
        return h / n, root


def _counts(agent: TabularAgent, model: Model) -> tuple[Floats, Floats, float]:
    """n, which is at least 1; 1 / sqrt(n); and H in the rewards' unit."""
    n = np.maximum(model.visits, 1)
    return n, 1 / np.sqrt(n), agent.reward_span * agent.objective.length


def _frequencies(model: Model) -> Model:
    """An untried pair leads anywhere."""
    model = model.as_seen()
    model.rows.share[:] = model.visits.ravel() == 0
    return model
