"""When an agent plans on its neighbours' model, and how it follows a plan between the anchors.

The model is made anew whenever the transitions have grown by a quarter. Until then each step adds
to the visits of the anchors beside it, and the agent plans again once hope that it has used up
would lure it back. Like `News`, that waits until the steps have paid for the plan.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..agent import State
from ..belief.model import Model
from ..neighbours.anchored import Anchored
from ..neighbours.belief import Neighbours
from ..neighbours.coordinates import Frame
from ..neighbours.patience import objective_of
from ..neighbours.values import Values
from ..numerics.arrays import Bools, Floats
from ..planning.objective import Objective
from .news import WORK_PER_STEP
from .schedule import EachEpisode

NearPlanner = Callable[[Model, Objective, int, bool], tuple[Any, Model]]
"""Is told the hold, and if the states are new. Returns a table, and the model with its hope."""
_GROWTH, _LEAST_STEPS = 1.25, 20
_ASKED = 8
"""The anchors whose actions are tried from the real observation."""
_USED_UP = 3.0
"""In units of a high reward."""
_LEAST_PRICE = 20


class NearPlans:
    def __init__(self, belief: Neighbours, schedule: EachEpisode, redraws: bool) -> None:
        """With `redraws`, a plan may differ from the last without any news."""
        self._belief, self._schedule, self._redraws = belief, schedule, redraws
        self._fitted = [0, 0]
        """The size of the memory that the model was made from, and how much that had forgotten."""
        self._anchored: Anchored | None = None
        self._values: Values | None = None
        self._plan: State = {}
        """The `table`, and the `visits` and `hope` that it was made with, each [A, anchors]."""
        self._visits: Floats = np.empty(0)
        self._objective = Objective(1, 1.0)
        self._wait = self._left = 0
        """The steps until a plan has been paid for, and until the round ends."""
        self._allowance = 0.0
        """The hope that may still be used up."""

    def action(
        self, vector: Floats, mask: Bools | None, rng: np.random.Generator, planner: NearPlanner
    ) -> int:
        """Of the actions that the plan takes at the nearest anchors, the best from here."""
        self._keep_up(planner)
        allowed = np.ones(self._belief.n_actions, bool) if mask is None else mask
        if not (values := self._values):
            return int(rng.choice(np.flatnonzero(allowed)))
        plan, anchored = self._plan, values.anchored
        steps = self._schedule.steps_after(self._schedule.clock.step)
        (near,), (squares,) = anchored.nearest(vector[None], _ASKED)
        table, hope = plan["table"], plan["hope"][:, near[0]]
        weights = table[min(values.holds_left(steps), len(table)) - 1].take(near, axis=1)
        edges = (weights * allowed[:, None]).cumsum(axis=0)
        drawn = (edges > rng.random() * edges[-1]).argmax(axis=0)[edges[-1] > 0]  # one lot for all
        if drawn.size and (drawn == drawn[0]).all():
            action = int(drawn[0])
        else:
            wanted = np.bincount(drawn, minlength=allowed.size) > 0 if drawn.size else allowed
            q = values.of_actions(vector[None], wanted[:, None], steps)[:, 0]
            action = int((q + hope).argmax())
        then, now = plan["visits"][action, near[0]], self._visits[action, near[0]]
        self._allowance -= float(hope[action] * (now - then) / (now + 1)) / anchored.hold
        self._visits[action, near] += np.exp(-2 / anchored.frame.bandwidth * squares)
        self._wait, self._left = self._wait - 1, self._left - 1
        return action

    @property
    def frame(self) -> Frame | None:
        """That of the plan being followed."""
        return self._anchored.frame if self._anchored else None

    @property
    def anchored(self) -> Anchored | None:
        return self._anchored

    @property
    def visits(self) -> Floats:
        """[A, anchors], with the steps since the plan."""
        return self._visits

    def close_round(self) -> None:
        self._left = 0

    def drop(self) -> None:
        self._fitted, self._left, self._plan = [0, 0], 0, {}
        self._anchored = self._values = None

    def _keep_up(self, planner: NearPlanner) -> None:
        memory, schedule, is_new_round = self._belief.memory, self._schedule, self._left <= 0
        size, forgotten = self._fitted
        is_stale = memory.size > _GROWTH * size + _LEAST_STEPS or memory.forgotten != forgotten
        if self._plan and not self._values:  # it has been loaded
            is_stale = is_stale or not self._restore()
        if is_new_round:
            schedule.rounds += 1
        if schedule.options.fixed_policy and self._values:
            is_due = is_new_round
        else:
            has_news = self._allowance < 0 or (is_new_round and self._redraws)
            is_due = is_stale or bool(self._values and has_news and self._wait <= 0)
        if is_due:
            self._renew(planner, is_stale)
        if is_new_round:
            steps = self._objective.sweeps * self._anchored.hold if self._anchored else None
            self._left = schedule.options.replan_every or steps or _LEAST_STEPS
            if schedule.options.fixed_policy and self._values:
                self._left = schedule.limit or self._left

    def _renew(self, planner: NearPlanner, is_stale: bool) -> None:
        belief, memory = self._belief, self._belief.memory
        anchored, fitted, visits = self._anchored, self._fitted, self._visits
        if is_stale or not anchored:
            anchored, fitted = belief.anchored(memory.size), [memory.size, memory.forgotten]
            visits = anchored.visits.copy()
        model = belief.model_of(anchored, visits)
        objective = objective_of(anchored, model, self._schedule.ahead)
        table, model = planner(model, objective, anchored.hold, is_stale)  # a failure is no change
        hope = np.broadcast_to(model.hope, model.visits.shape)[0].copy()
        self._anchored, self._fitted, self._visits = anchored, fitted, visits
        self._objective = objective
        self._plan = {"table": table, "visits": visits.copy(), "hope": hope}
        self._values = Values.of_policy(anchored, model, objective, table)
        work = self._schedule.backup_cost * self._objective.sweeps * model.rows.successor.size
        self._wait = max(int(2 * work / WORK_PER_STEP), _LEAST_PRICE)  # its evaluation counts too
        self._allowance = _USED_UP * model.scale.room

    def _restore(self) -> bool:
        """False if the transitions now give other anchors, as under other arithmetic they may."""
        anchored, plan = self._belief.anchored(self._fitted[0]), self._plan
        if anchored.visits.shape != self._visits.shape:
            return False
        model = self._belief.model_of(anchored, plan["visits"])
        model = model._replace(reward_mean=model.reward_mean + plan["hope"])
        self._anchored = anchored
        self._values = Values.of_policy(anchored, model, self._objective, plan["table"])
        return True

    def state_dict(self) -> State:
        numbers = self._fitted, self._objective, self._wait, self._allowance
        arrays = {f"near_{name}": x for name, x in self._plan.items()}
        return arrays | {"near_now": self._visits.copy(), "near_numbers": numbers} if arrays else {}

    def load_state_dict(self, state: State) -> None:
        self.drop()
        if "near_numbers" in state:
            fitted, objective, self._wait, self._allowance = state["near_numbers"]
            self._fitted, self._objective = list(fitted), Objective(*objective)
            self._plan = {
                name: np.array(state[f"near_{name}"]) for name in ("table", "visits", "hope")
            }
            self._visits = np.array(state["near_now"])
