"""What all tabular agents share: one belief, and acting on a policy that is planned from it."""

import math
from abc import abstractmethod
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar

import numpy as np

from ..agent import DEFAULT_HORIZON, Agent, State, Task, checked_mask
from ..arrays import Floats
from ..belief.belief import Belief, BeliefOptions
from ..belief.model import Model
from ..checks import checked_reward
from ..errors import DivergenceError, require
from ..planning.greedy import plan_greedy
from ..planning.rows import Objective
from ..spaces import codec

MAX_ACTIONS = 100_000


class TabularAgent(Agent):
    """A subclass supplies `plan`, which is called once an episode.

    The policy then stays fixed for the episode, which is what makes its regret exact. In a state
    that was unknown at planning time all actions look alike, so one is picked at random.
    """

    @dataclass(frozen=True)
    class Options(BeliefOptions, Agent.Options):
        horizon: int | None = None
        """Steps in an episode. Default: the environment's time limit, else 200."""
        gamma: float | None = None
        """Discount. Given without a horizon, the agent plans for a future without end."""
        replan_every: int | None = None
        """With a discount and no horizon: steps between plans in an episode. Default: the time
        limit, else 1 / (1 - gamma)."""
        stage_dependent: bool = False
        """Learn separate dynamics for each step of an episode."""

        def __post_init__(self) -> None:
            super().__post_init__()
            gamma, endless = self.gamma, self.horizon is None and self.gamma not in (None, 1)
            require(gamma is None or 0 <= gamma <= 1, f"gamma must lie in [0, 1], got {gamma}")
            require(not endless or (gamma or 0) <= 0.9999, "gamma above 0.9999 needs a horizon")
            for name in ("horizon", "replan_every"):
                value = getattr(self, name)
                require(value is None or 0 < value <= 10**6, f"{name} must be from 1 to 1,000,000")
            require(endless or not self.replan_every, "replan_every needs gamma < 1 and no horizon")
            require(not (endless and self.stage_dependent), "stage_dependent needs a horizon")

    stand_ins: ClassVar[int] = 1
    """How many states of the model stand for all those never seen."""

    def __init__(self, task: Task, options: Options, seed: int | None = None) -> None:
        super().__init__(task, options, seed)
        self.actions = codec(task.action_space, "action")
        self.observations = codec(task.observation_space)
        require(self.actions.size <= MAX_ACTIONS, f"there are more than {MAX_ACTIONS:,} actions")
        self.gamma = 1.0 if options.gamma is None else float(options.gamma)
        self.horizon = options.horizon
        if self.horizon is None and self.gamma == 1:
            self.horizon = task.time_limit or DEFAULT_HORIZON
        self.objective = Objective(self.horizon, self.gamma)
        self.replan_every = (
            self.horizon or options.replan_every or task.time_limit or round(self.objective.length)
        )
        self.objective.table(self.actions.size, 1, bool)  # refuses a horizon that cannot fit
        layers = self.replan_every if options.stage_dependent else 1
        self.belief = Belief(
            self.observations.size, self.actions.size, options, layers, task.reward_range
        )
        self.plans = 0
        """How many plans have been begun, the t of the exploration schedules."""
        self._greedy: Any = None
        self._table: Any = None
        self._step = self._known = self._last = 0
        self._uniforms: list[float] = []

    @abstractmethod
    def plan(self, model: Model) -> Any:
        """Weights of the actions, [T, A, N], as described in `Objective.table`."""

    @property
    def reward_span(self) -> float:
        low, high = self.belief.reward_range
        return high - low

    def policy(self) -> tuple[Any, int]:
        """The table being played, and how many of the belief's states it knows."""
        if self._table is None:
            self.belief.learn_prior()
            model = self.belief.model(self.stand_ins)
            self.plans += 1
            self._table, self._known = self.plan(model), model.n_seen
            self._last = len(self._table) - 1
        return self._table, self._known

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        code = self.observations.encode(observation)
        if self._table is None:
            self.policy()
        state = self.belief.index.get(code, self._known)
        if state < self._known:
            to_go = self.replan_every - 1 - self._step
            weights = self._table[to_go if to_go < self._last else self._last, :, state].tolist()
        else:
            weights = [True] * self.actions.size
        if action_mask is not None:
            mask = checked_mask(action_mask, self.actions.size)
            self.belief.restrict(code, mask)
            weights = (mask * weights if (mask * weights).any() else mask).tolist()
        if weights.count(0) == len(weights) - 1 and 1 in weights:
            return self.actions.decode(weights.index(1))
        if not self._uniforms:
            self._uniforms = self.rng.random(32).tolist()
        edges = list(accumulate(weights))
        if not 0 < edges[-1] < math.inf:
            raise DivergenceError(f"{type(self).__name__} planned the action weights {weights}")
        return self.actions.decode(bisect_right(edges, self._uniforms.pop() * edges[-1]))

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
        next_action_mask: Any = None,
    ) -> None:
        encode, belief = self.observations.encode, self.belief
        code, next_code = encode(observation), encode(next_observation)
        choice, reward = self.actions.encode(action), checked_reward(reward)
        if next_action_mask is not None and not terminated:
            belief.restrict(next_code, checked_mask(next_action_mask, self.actions.size))
        layer = self._step % belief.layers
        belief.add(code, choice, reward, None if terminated else next_code, layer)
        if terminated:
            belief.ended_in(next_code)
        self._step += 1
        self._greedy = None
        if terminated or truncated or self._step == self.replan_every:
            self._forget_plan()

    def abandon_episode(self) -> None:
        self._forget_plan()

    def exploit(self, observation: Any, step: int = 0, action_mask: Any = None) -> Any:
        state = self.belief.index.get(self.observations.encode(observation), -1)
        table, known = self.greedy_policy()
        best = np.ones(self.actions.size, bool)
        if 0 <= state < known:
            to_go = self.replan_every - 1 - step % self.replan_every
            best = table[min(to_go, len(table) - 1), :, state]
        if action_mask is not None:
            mask = checked_mask(action_mask, self.actions.size)
            best = best & mask if (best & mask).any() else mask
        return self.actions.decode(int(best.argmax()))

    def greedy_policy(self) -> tuple[Any, int]:
        """Like `policy`, for the best policy on the evidence alone: rows are observed
        frequencies, and an untried action is taken to pay less than any that was tried."""
        if self._greedy is None:
            model = self.belief.model()
            rows, visits = model.rows, model.visits.ravel()
            frequency = model.counts / np.repeat(visits, np.diff(rows.start))
            tried, exists = model.visits > 0, np.isfinite(model.reward_mean)
            worst = model.reward_mean[tried & exists].min(initial=0) - self.reward_span
            untried = np.where(exists, worst * self.objective.length, -math.inf)
            table, _ = plan_greedy(
                rows._replace(probability=frequency, share=np.zeros(visits.size)),
                np.where(tried, model.reward_mean, untried),
                self.objective,
            )
            self._greedy = table & (table.cumsum(axis=1, dtype=np.int32) == 1), model.n_seen
        return self._greedy[0], self._greedy[1]

    def state_dict(self) -> State:
        return self.belief.state_dict() | {"plans": self.plans, "rng": self.rng.bit_generator.state}

    def load_state_dict(self, state: State) -> None:
        self.belief.load_state_dict(state)
        self.plans, self.rng.bit_generator.state = state["plans"], state["rng"]
        self._greedy = None
        self._forget_plan()

    def _forget_plan(self) -> None:
        self._table, self._step, self._uniforms = None, 0, []


class BonusAgent(TabularAgent):
    """Plans greedily on the posterior mean, with `bonus` added to the reward."""

    @abstractmethod
    def bonus(self, model: Model) -> Floats | float:
        """An array shaped like `model.visits`, or one number."""

    def plan(self, model: Model) -> Any:
        return plan_greedy(model.rows, model.reward_mean + self.bonus(model), self.objective)[0]
