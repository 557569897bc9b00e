"""Q-learning with a Hoeffding bonus (Jin, Allen-Zhu, Bubeck and Jordan, 2018).

After a pair's n-th visit, with R the width of the reward range,

    U(s, a) <- (1 - a_n) U(s, a) + a_n (r + V(s') + b_n),      a_n = (H + 1) / (H + n)
    V(s)     = min(top, max_a U(s, a)),                        b_n = scale R sqrt(H^3 / n)

The agent is greedy on U, which starts at top, the most that H steps can pay. `scale` stands for the
paper's c sqrt(iota). The paper keeps a table for each step of an episode, as `stage_dependent`
does. That takes H times the data, so by default the steps share one table, discounted,
with H = 1 / (1 - discount). Q is learned beside U, without bonus or optimism, for evaluation.
"""

from dataclasses import dataclass

import numpy as np

from dmfp_core.agent import State, Task
from dmfp_core.arrays import Bools, Floats
from dmfp_core.belief.evidence import END
from dmfp_core.checks import number
from dmfp_core.errors import require
from dmfp_core.tabular import ModelFreeAgent
from dmfp_core.tabular.batch import Batch

_LOGGED_VISITS = 5
"""A log counts for at most this times H visits of a pair. Its targets hold the optimism about the
actions that it never tried, which a step size of about H / n would keep for as long as the log."""


class UcbQ(ModelFreeAgent):
    @dataclass(frozen=True)
    class Options(ModelFreeAgent.Options):
        scale: float = 0.0003
        """The multiple of the bonus."""
        discount: float = 0.95
        """Of the table that the steps share, where the objective has none."""
        reward_range: tuple[float, float] | None = None
        """Lowest and highest mean reward. Default: the environment's, else [0, 1] widened to cover
        the rewards seen."""
        stage_dependent: bool = False
        """Keep a table for each step of an episode, as the paper does."""

        def __post_init__(self) -> None:
            super().__post_init__()
            number("scale", self.scale, 0)
            require(0 <= self.discount < 1, "discount must be from 0 to below 1")
            low, high = self.reward_range or (0, 1)
            require(low < high, f"reward_range needs low < high, got {self.reward_range}")
            require(not (self.endless and self.stage_dependent), "stage_dependent needs a horizon")

    options: Options
    tables = ("q", "upper")
    upper: Floats

    def __init__(self, task: Task, options: Options, seed: int | None = None) -> None:
        super().__init__(task, options, seed)
        self._stages = self.episode_clock.stated or 0 if options.stage_dependent else 1
        require(self._stages, "stage_dependent needs a horizon, and the task states none")
        self._declared = options.reward_range or task.reward_range
        self.low, self.high = self._declared or (0.0, 1.0)

    def key(self, code: int, step: int) -> int:
        return code * self._stages + step % self._stages

    def choose(self, state: int) -> Bools:
        return self.greedy(np.where(self.visits[state], self.upper[state], self._top()), state)

    def update(self, state: int, action: int, reward: float, next_state: int | None) -> None:
        if not self._declared:
            self.low, self.high = min(self.low, reward), max(self.high, reward)
        (h, discount), n = self._span(), self.visits[state, action]
        last = self.options.stage_dependent and (self.episode_clock.step + 1) % self._stages == 0
        hoped = known = 0.0
        if next_state is not None and not last:
            allowed, top = self.allowed(next_state), self._top()
            tried = allowed & (self.visits[next_state] > 0)
            hoped = (
                top if (tried != allowed).any() else min(top, self.upper[next_state, tried].max())
            )
            known = self.q[next_state, tried].max() if tried.any() else 0.0
        bonus = self.options.scale * (self.high - self.low) * (h**3 / n) ** 0.5
        for table, target in (self.upper, discount * hoped + bonus), (self.q, discount * known):
            table[state, action] += (h + 1) / (h + n) * (reward + target - table[state, action])

    def _settle_on(self, batch: Batch) -> None:
        if type(self).update is not UcbQ.update:
            super()._settle_on(batch)
            return
        if self.options.stage_dependent:
            last = (batch.step + 1) % self._stages == 0
            batch = batch._replace(next_state=np.where(last, END, batch.next_state))
        (h, discount), top, allowed = self._span(), self._top(), self._allowed_table()
        tried = allowed & (self.visits > 0)
        untried = (tried != allowed).any(axis=1)

        def best(table: Floats, otherwise: float) -> Floats:
            values = table.max(axis=1, where=tried, initial=-np.inf)
            return np.where(tried.any(axis=1), values, otherwise)

        def hoped() -> Floats:
            return discount * np.where(untried, top, np.minimum(best(self.upper, top), top))

        counted = np.minimum(
            self.visits, batch.before("visits", self.visits) + round(_LOGGED_VISITS * h)
        )
        bonus = self.options.scale * (self.high - self.low) * (h**3 / counted.clip(1)) ** 0.5
        batch.solve("upper", self.upper, self.visits, hoped, bonus)
        batch.solve("q", self.q, self.visits, lambda: discount * best(self.q, 0))
        self.visits = counted

    def _span(self) -> tuple[float, float]:
        """H and the discount."""
        if self.options.stage_dependent:
            return self._stages, self.gamma
        discount = self.gamma if self.gamma < 1 else self.options.discount
        return 1 / (1 - discount), discount

    def _top(self) -> float:
        return max(self.high * self._span()[0], self.high)

    def frozen_options(self) -> tuple[str, ...]:
        return ("stage_dependent", "horizon", "gamma")

    def state_dict(self) -> State:
        return super().state_dict() | {"reward_range": [self.low, self.high]}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.low, self.high = self._declared or state["reward_range"]
