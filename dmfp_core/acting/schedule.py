"""When an agent plans, and how far ahead. A schedule owns the clock, and keeps the latest plan.

A round is an episode, or a stretch of a long one. It opens when the agent first needs an action.
"""

from collections.abc import Callable
from dataclasses import astuple
from typing import Any

import numpy as np

from ..agent import State
from ..belief import Belief
from ..belief.model import Model
from ..numerics.arrays import Ints
from ..planning.backward import Pass
from ..planning.objective import Objective
from ..planning.sure import NO_SURE_ACTION, sure_actions
from ..task import DEFAULT_HORIZON, STEP_BOUND, Task
from .clock import Clock
from .lookahead import Lookahead
from .news import News
from .options import PlanningOptions
from .plan import Plan

Schedule = type["EachEpisode"]
Planner = Callable[[Model, Pass], Any]
"""Returns a policy table."""
NO_DEADLINE = 10**18
Course = tuple[tuple[Any, ...], bool, int, int]
"""What compiled code needs to follow a plan: its sure actions with the tally of `News`; whether to
stop at news; the steps to go; and those until the round ends."""


class EachEpisode:
    """One plan a round, over all its steps: the protocol of the papers, and the base of the rest.

    A backup costs `backup_cost` times that of value iteration, and a state's value has `moments`.
    """

    unknown_limit = DEFAULT_HORIZON
    """The steps to plan for while the time limit is unknown."""
    in_words = "each episode"
    """For the summary of a comparison."""
    heeds_news = False
    """Whether news may change the actions within a round."""

    def __init__(
        self, task: Task, options: PlanningOptions, backup_cost: float, moments: int
    ) -> None:
        self.options, self.clock = options, Clock.of(task, options.horizon)
        self.backup_cost, self.moments, self._endless = backup_cost, moments, options.endless
        self.horizon = None if options.endless else self.clock.stated or DEFAULT_HORIZON
        self.objective = Objective(self.horizon, options.objective_gamma)
        """That of the present round."""
        self.period = (
            self.horizon
            or options.replan_every
            or task.stated_limit
            or round(self.objective.length)
        )
        """The steps of a whole round."""
        self.lookahead, self.rounds, self.planned_in = Lookahead(), 0, 0
        """The rounds begun, and the last of them in which a plan was made."""
        self.is_open, self.to_go, self._left = False, NO_DEADLINE, 0
        """Whether a plan is being followed; the steps left in the episode, and in the round."""
        self.plan: Plan | None = None
        self.news: News | None = None
        """Since the plan, if that may be revised or kept."""
        self._sure: Ints | None = None
        self._arrays: tuple[Any, ...] = ()

    @property
    def fixed_steps(self) -> int:
        """For how many steps of an episode the first plan is sure to be followed."""
        return self.period

    @property
    def patches(self) -> bool:
        """Whether it will read the states that were last acted in."""
        return False

    @property
    def limit(self) -> int | None:
        """The steps of an episode, if they are known and the objective ends with them."""
        return None if self._endless else self.clock.limit

    @property
    def ahead(self) -> int | None:
        """The `limit`, or less where all episodes have ended long before it."""
        return None if self._endless else self.clock.reach or self.clock.limit

    def steps_after(self, step: int | None) -> int:
        """Those left at this step of an episode. Where either is unknown there is no deadline."""
        limit = self.limit
        return limit - step % limit if limit and step is not None else NO_DEADLINE

    def whole(self, gamma: float) -> Objective:
        """Over a whole episode, as long as it is now believed to be."""
        limit = self.clock.limit
        if self.options.stage_dependent:
            return Objective(min(limit or self.period, self.period), gamma)
        return Objective(None if self._endless else limit or self.unknown_limit, gamma)

    def open_round(self, belief: Belief, gamma: float) -> None:
        """Set the round's objective. It is open already if the last plan serves it."""
        self.rounds, self.objective = self.rounds + 1, self.whole(gamma)
        steps = self.objective.horizon or self.period
        self.to_go = self._left = steps - self.clock.step % steps

    def renew(self, belief: Belief, model: Model, planner: Planner) -> None:
        """Follow a new plan for the belief's `model`."""
        self._follow(planner(model, Pass(self.objective)), belief, model)

    def sure_action(self, state: int | None) -> int:
        """The short way to act, where the plan leaves no choice and there is no news."""
        if state is None or not (self.is_open and self.plan and self.news) or self.news.exists:
            return NO_SURE_ACTION
        if (sure := self._sure) is None:
            sure = self._sure = sure_actions(self.plan.table)
        if state >= self.plan.known or not sure.size:
            return NO_SURE_ACTION
        return sure.item(self.to_go - 1 if self.to_go < len(sure) else -1, state)

    def course(self) -> Course | None:
        """In an open round. None if the plan has no sure actions."""
        assert self.plan
        if not self._arrays:
            if self._sure is None:
                self._sure = sure_actions(self.plan.table)
            if not self._sure.size:
                return None
            unread = self.news or News([np.zeros((self.plan.table.shape[1], self.plan.known))] * 3)
            self._arrays = self._sure, *unread.tally
        return self._arrays, self.heeds_news, self.to_go, self._left

    def is_due(self, state: int | None, belief: Belief) -> bool:
        """Whether to plan again within the round, before acting in this state."""
        return False

    def weights(self, state: int | None, belief: Belief, planner: Planner) -> list[Any]:
        """Those of the actions, in an open round."""
        assert self.plan
        return self.plan.weights(state, self.to_go)

    def note(
        self, state: int, action: int, reward: float, terminated: bool, truncated: bool
    ) -> None:
        if self.news:
            self.news.add(state, action, reward)
        self.advance(1, terminated, truncated)

    def advance(self, steps: int, terminated: bool, truncated: bool) -> None:
        self.clock.tick(terminated, truncated, steps)
        self.to_go -= steps
        self._left -= steps
        if self._left == 0:
            self.close_round()

    def close_round(self) -> None:
        self.drop()

    def close_episode(self) -> None:
        self.clock.step = 0
        self.close_round()
        if not (self._endless or self.options.stage_dependent):
            self.horizon = self.period = self.clock.limit or DEFAULT_HORIZON

    def drop(self) -> None:
        """Free the plan. No action can be taken before the next."""
        self.is_open, self.plan, self.news, self._sure = False, None, None, None
        self._arrays = ()

    def state_dict(self, belief: Belief) -> State:
        lookahead = astuple(self.lookahead)
        return {"clock": self.clock.state(), "plans": self.rounds, "lookahead": lookahead}

    def load_state_dict(self, state: State, belief: Belief) -> None:
        self.clock.restore(state["clock"])
        self.rounds, self.lookahead = state["plans"], Lookahead(*state["lookahead"])
        self.planned_in = 0
        self.drop()
        self.close_episode()

    def _follow(self, table: Any, belief: Belief, model: Model) -> None:
        stages = min(self.objective.sweeps, self.to_go)
        self.plan = Plan(table, model.n_seen, self.objective, stages, belief.edition)
        self.is_open, self.planned_in = True, self.rounds


class LookingAhead(EachEpisode):
    """One plan a round, which looks only as far ahead as it must."""

    unknown_limit = STEP_BOUND
    _basis: object = None
    """What the objective was found from."""

    @property
    def fixed_steps(self) -> int:
        return 0

    def open_round(self, belief: Belief, gamma: float) -> None:
        self.rounds += 1
        whole = self.whole(gamma)
        if (
            self.lookahead.review(whole, belief, self.clock)
            or (whole, self.lookahead) != self._basis
        ):
            self.objective, self._basis = self.lookahead.objective(whole), (whole, self.lookahead)
        self.to_go = self.steps_after(self.clock.step)
        steps = self.fixed_steps or self.options.replan_every or self.objective.sweeps
        self._left = min(steps, self.to_go)
