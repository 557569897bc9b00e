"""The schedules that plan when something has been learned. `News` says what counts."""

from typing import Any

import numpy as np

from ..agent import State
from ..belief import Belief
from ..belief.model import Model
from ..planning.backward import Pass
from ..planning.objective import Objective
from .news import News
from .patch import PlanValues
from .plan import Plan
from .schedule import LookingAhead, Planner

LONGEST_SAMPLE = 1000
"""A sample is held for a whole episode if the stated limit is at most this."""
SAMPLE_PACE = 20
"""In round t a sample is kept for at most sqrt(t) / this many rounds, so that draws stay many."""
_PATCHED_STATES = 8
"""A patch covers the present state and the last few that were acted in."""


class OnNews(LookingAhead):
    """Plans again on news, once that has been paid for. Else a plan serves round after round."""

    in_words, heeds_news = "on news", True

    def open_round(self, belief: Belief, gamma: float) -> None:
        super().open_round(belief, gamma)
        if self.plan and not self._is_outdated():
            self.is_open = self.plan.serves(self.objective, self.to_go, belief.edition)

    def renew(self, belief: Belief, model: Model, planner: Planner) -> None:
        backups = model.visits.size + model.rows.successor.size
        work = self.backup_cost * self.objective.sweeps * backups
        self._follow(planner(model, self._pass(model, work)), belief, model)
        self.news = News.since(model, work)

    def is_due(self, state: int | None, belief: Belief) -> bool:
        news = self.news if self.heeds_news else None
        return bool(news and state is not None and news.matters_in(state) and news.affordable)

    def close_round(self) -> None:
        if self.news:
            self.news.rounds += self.is_open
            if self._is_outdated():
                self.drop()
        self.is_open = False

    def state_dict(self, belief: Belief) -> State:
        state = super().state_dict(belief)
        if self.plan and self.news and not self.is_open and self.plan.edition == belief.edition:
            state |= self.plan.state_dict() | self.news.state_dict()
        return state

    def load_state_dict(self, state: State, belief: Belief) -> None:
        super().load_state_dict(state, belief)
        if "lasting_terms" in state:
            self.plan, self.news = Plan.restored(state, belief.edition), News.restored(state)

    def _pass(self, model: Model, work: float) -> Pass:
        """Over the stages that are left."""
        return Pass(Objective(min(self.objective.sweeps, self.to_go), self.objective.gamma))

    def _is_outdated(self) -> bool:
        return not self.news or self.news.outdated


class EachRound(OnNews):
    """Keeps no plan past its round, for a planner whose terms may change without any news."""

    in_words = "each episode and on news"

    def close_round(self) -> None:
        self.drop()


class HeldSample(OnNews):
    """For a plan that is a random draw, which explores only if it is followed for a whole round."""

    in_words, heeds_news = "held sample", False

    @property
    def fixed_steps(self) -> int:
        stated = self.clock.stated
        return self.options.replan_every or stated if stated and stated <= LONGEST_SAMPLE else 0

    def _is_outdated(self) -> bool:
        if not (news := self.news):
            return True
        return (SAMPLE_PACE * (news.rounds + 1) / news.patience) ** 2 > self.rounds or news.outdated


class Patched(OnNews):
    """Until a plan has been paid for, it backs up the last few states with all other values held.

    So a pair's terms must follow from the evidence about that pair alone.
    """

    in_words = "on news, patched"
    _values: PlanValues | None = None

    @property
    def patches(self) -> bool:
        return self._values is not None

    def is_due(self, state: int | None, belief: Belief) -> bool:
        news, values = self.news, self._values
        if not (news and news.exists and state is not None and news.matters_in(state)):
            return False
        return news.affordable or bool(values and not values.has_room(len(belief.codes)))

    def weights(self, state: int | None, belief: Belief, planner: Planner) -> list[Any]:
        plan, news, values = self.plan, self.news, self._values
        assert plan
        if not (values and news and state is not None and news.matters_in(state)):
            return plan.weights(state, self.to_go)
        states = np.array(list(dict.fromkeys([state, *reversed(news.recent)]))[:_PATCHED_STATES])
        stages = min(self.to_go, len(plan.table))
        model, local = values.around(belief.fitted.excerpt(states), states, stages)
        table = planner(model, Pass(Objective(stages, self.objective.gamma), local))
        values.store(states, local)
        return list(table[-1, :, 0].tolist())

    def close_round(self) -> None:
        super().close_round()
        self._values = None

    def drop(self) -> None:
        super().drop()
        self._values = None

    def _pass(self, model: Model, work: float) -> Pass:
        asked = super()._pass(model, work)
        if News.calls_for_patches(model, work):
            self._values = PlanValues.of(model, self.moments, asked.objective.sweeps)
        return Pass(asked.objective, self._values.array) if self._values else asked
