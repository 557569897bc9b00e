"""The planning agent: a belief, a planner, and a schedule that says when to call it."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..agent import Agent, State
from ..belief import Belief
from ..belief.model import Model
from ..belief.textbook import FixedPriors
from ..errors import require
from ..masks import checked_mask, mask_after
from ..neighbours.coordinates import Coordinates
from ..numerics.arrays import Bools, Floats
from ..planning.backward import Pass
from ..planning.greedy import plan_greedy
from ..planning.objective import Objective
from ..planning.sure import NO_SURE_ACTION
from ..spaces import Levels, has_reals
from ..task import Task
from .discoveries import Discoveries
from .exploiting import Exploiter
from .finite_spaces import FiniteSpaces
from .hope import hopeful
from .lookahead import Lookahead
from .nearby import Nearby, nearby_for
from .on_news import OnNews, Patched
from .options import PlanningOptions
from .outlook import Outlook
from .returned import checked_by_pair, checked_policy
from .schedule import EachEpisode, Schedule


class TabularAgent(Agent):
    """The base of model-based agents: it keeps a posterior over the MDP, and follows a plan.

    A subclass defines `plan(model)`, and gets acting, masks, evaluation, checkpoints and regret.
    `belief` is the posterior, and `objective` the horizon and discount to plan for. `plans` is
    the number of the round. A plan with a wrong shape, NaN or infinity raises an `InputError`.

    By default `plan` is called at the start of each episode, and its policy is followed to the end.
    With `fixed_policy=False` the agent looks a limited number of steps ahead. It then plans when
    enough new evidence has come in, which may be within an episode or only after several. In a
    state that the plan does not know, it picks an allowed action at random.

    Where observations are quantities, the model's states are anchors among them, and a step of the
    model may hold an action for several of the task's.
    """

    Options: ClassVar[Any] = PlanningOptions

    plans_when: Schedule = OnNews
    """The schedule, unless the options fix the policy."""
    fixed_priors: ClassVar[FixedPriors | None] = None
    """In the place of the learned ones, and of the hope."""
    stand_ins: int = 1
    """How many states of the model stand for all those never seen."""
    backup_cost: float = 1
    """The cost of a backup, that of plain value iteration being 1."""
    value_moments: ClassVar[int] = 1
    """How many numbers make up the value of a state."""
    reads_counts: ClassVar[bool] = True
    """False saves much of a large model's memory, for a planner that draws no rows."""
    _also_frozen: ClassVar[tuple[str, ...]] = ()

    def __init__(self, task: Task, options: Any, seed: int | None = None) -> None:
        super().__init__(task, options, seed)
        is_real = has_reals(task.observation_space)
        coordinates = Coordinates(task.observation_space) if is_real else None
        spaces = self._finite_spaces = FiniteSpaces(task, coordinates)
        self.observations, self.actions = spaces.observations, spaces.actions
        kind = EachEpisode if options.fixed_policy or options.stage_dependent else self.plans_when
        schedule = self._plan_schedule = kind(task, options, self.backup_cost, self.value_moments)
        self.episode_clock, self.gamma = schedule.clock, options.objective_gamma
        self.horizon = schedule.horizon
        """Steps in an episode, as stated or learned so far; 200 while nothing is known."""
        self.objective = schedule.objective
        """What the current plan maximises: its `horizon`, which is None if there is no end, its
        `gamma`, `length`, the discounted number of steps, and `sweeps`, the backups it needs."""
        self.plans = 0
        """The number of the current round, which is an episode or a stretch of a long one."""
        self.pending_pass = Pass(self.objective)
        """What `plan` is asked for: the stages that are left, and where to keep their values."""
        self._exploiter, self._discoveries = Exploiter(schedule), Discoveries()
        self._outlook = Outlook()
        self.belief: Any = None if is_real else self._new_table()
        """The posterior over MDPs: a `Belief`, unless the observations are continuous."""
        redraws, is_fixed = not issubclass(self.plans_when, Patched), bool(self.fixed_priors)
        self._nearby = nearby_for(task, spaces, schedule, self.belief, redraws, is_fixed)
        if is_real and self._nearby:
            self.belief = self._nearby.belief

    def _new_table(self) -> Belief:
        options, schedule = self.options, self._plan_schedule
        self.objective.table(self.actions.size, 1, bool)  # refuses a horizon that cannot fit
        layers = schedule.period if options.stage_dependent else 1
        sizes = self.observations.size, self.actions.size
        belief = Belief(*sizes, options, layers, self.task.reward_range)
        belief.gamma = self.gamma
        if self.fixed_priors:
            self.fixed_priors.install(belief)
        return belief

    @abstractmethod
    def plan(self, model: Model) -> Any:
        """A policy for `self.objective`, as weights [T, actions, states of `model`].

        Entry k is for k + 1 steps to go, and the last entry serves all earlier steps too.
        """

    def solve(self, model: Model, reward: ArrayLike | None = None) -> Bools:
        """The best policy for `self.objective`, by compiled value iteration, for `plan` to return.

        Args:
            model: the posterior, whose mean transitions it plans on, or a draw from it.
            reward: each pair's reward, [layers, actions, states], or [horizon, actions, states]
                from the first step on. Default: `model.reward_mean`. An action that a mask rules
                out stays so.

        Returns:
            Booleans [horizon, actions, states], or [1, actions, states] if there is no horizon.
        """
        require(isinstance(model, Model), "solve takes the model first, and then the reward")
        paid, horizon, asked = model.reward_mean, self.objective.horizon, self.pending_pass
        if reward is not None:
            given = checked_by_pair("the reward to solve for", reward, model, horizon)
            paid = np.where(paid > -np.inf, given, paid)
        paid = paid - model.origin if model.origin else paid
        table: Bools = plan_greedy(model.rows, paid, asked).policy
        if horizon and len(table) < horizon and asked.values is None:  # the values had settled
            return table.take(np.arange(horizon), axis=0, mode="clip")
        return table

    def _prepare_round(self, model: Model) -> None:
        """Called before the first plan of a round, to set what stays the same until the next."""

    def _forget_states(self) -> None:
        """Called when the states of the next model are not those of the last."""

    @property
    def reward_span(self) -> float:
        """The width of the reward range, as declared or else as seen so far."""
        low, high = self.belief.reward_range
        return float(high - low)

    # A step.

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        belief, schedule, spaces = self.belief, self._plan_schedule, self._finite_spaces
        if spaces.plain and type(observation) is int and action_mask is None:
            action = schedule.sure_action(belief.index.get(observation))  # most steps end here
            if action != NO_SURE_ACTION:
                return action
        code, mask = spaces.situation(observation, action_mask)
        if nearby := self._nearby:
            nearby.mask = mask
            if nearby.leads:
                return self._act_nearby(nearby, code, mask)
        if not schedule.is_open:
            self._open_round()
        if mask is not None:
            belief.restrict(code, mask)
        state = belief.index.get(code)
        if schedule.is_due(state, belief):
            self._renew_plan()
        return spaces.draw(schedule.weights(state, belief, self._checked_plan), mask, self)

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
        nearby, place, mask, state = self._nearby, None, None, 0
        if nearby and self.belief is nearby.belief and isinstance(self.actions, Levels):
            level, place = self.actions.nearest(action)
            action = self.actions.decode(level)
        code, action, reward, arrived = taken = self._finite_spaces.transition(
            observation, action, reward, next_observation
        )
        if next_action_mask is not None:
            mask = mask_after(next_action_mask, self.actions, terminated, truncated)
        if not (nearby and nearby.is_alone):
            if mask is not None:
                self.belief.restrict(arrived, mask)
            seen, step = self.belief.experience, self.episode_clock.step
            outcome = None if terminated else arrived
            state = seen.add(code, action, reward, outcome, step % seen.layers)
            if step == 0:
                seen.starts[state] += 1
            if terminated:
                seen.ended_in(arrived)
        if nearby:
            if nearby.add(taken, (terminated, truncated), place):
                self._plan_schedule.drop()
                self._forget_states()
            nearby.mask = mask
        self._plan_schedule.note(state, action, reward, terminated, truncated)
        if terminated or truncated:
            self._close_episode()

    def abandon_episode(self) -> None:
        self._plan_schedule.drop()
        self._close_episode()

    def _act_nearby(self, nearby: Nearby, code: Any, mask: Bools | None) -> Any:
        if mask is not None and not nearby.is_alone:
            self.belief.restrict(code, mask)
        action = nearby.plans.action(nearby.vector(code), mask, self.rng, self._plan_nearby)
        return self.actions.decode(action)

    def _plan_nearby(
        self, model: Model, objective: Objective, hold: int, is_new: bool
    ) -> tuple[Any, Model]:
        self.objective, self.plans = objective, self._plan_schedule.rounds
        self.pending_pass = Pass(objective)
        if is_new:
            self._forget_states()
        self._prepare_round(hoped := self._hopeful(model))
        return self._watched_plan(model, self.pending_pass, objective.step_length(hold)), hoped

    def _open_round(self) -> None:
        schedule = self._plan_schedule
        schedule.open_round(self.belief, self.gamma)
        self.objective, self.plans = schedule.objective, schedule.rounds
        if not schedule.is_open:
            self._renew_plan()

    def _renew_plan(self) -> None:
        belief, schedule = self.belief, self._plan_schedule
        is_first = schedule.planned_in != schedule.rounds
        schedule.drop()
        if not self.fixed_priors:
            belief.learn_prior()
        model = belief.model(self.stand_ins).first_layers(self.objective.horizon)
        if not self.reads_counts:
            model = model.without_counts()
        if is_first and type(self)._prepare_round is not TabularAgent._prepare_round:
            self._prepare_round(self._hopeful(model))
        schedule.renew(belief, model, self._watched_plan)

    def _hopeful(self, model: Model) -> Model:
        if self.fixed_priors or not self.options.tail:
            return model
        return hopeful(model, self.options.tail, self.objective.length, self.plans)

    def _watched_plan(self, model: Model, asked: Pass, unit: float = 1.0) -> Any:
        table = self._checked_plan(model, asked := asked._replace(solved=[]))
        self._outlook.note(model, asked, self.objective, self.plans, unit)
        return table

    def _checked_plan(self, model: Model, asked: Pass) -> Any:
        self.pending_pass = asked
        try:
            table = self.plan(self._hopeful(model))
            return checked_policy(f"{type(self).__name__}.plan", table, model)
        finally:
            self.pending_pass = Pass(self.objective)

    def _close_episode(self) -> None:
        self._finite_spaces.close_episode()
        self._plan_schedule.close_episode()
        self.horizon = self._plan_schedule.horizon
        if self._nearby:
            self._nearby.close_episode()
        self._discoveries.note(*self._steps_and_states())

    def _steps_and_states(self) -> tuple[int, int]:
        return self.episode_clock.total, len(getattr(self.belief, "codes", ()))

    # What regret, evaluation and reports read.

    @property
    def by_neighbours(self) -> Nearby | None:
        """Its use of neighbours, if it may ever act by them."""
        return None if getattr(self.belief, "reward_model", None) else self._nearby

    def new_share(self) -> float | None:
        if self._nearby and self._nearby.leads:
            return self._nearby.new_share()
        return self._discoveries.share(*self._steps_and_states())

    @property
    def fixed_steps(self) -> int:
        """For how many steps of an episode the first plan is sure to be followed."""
        return self._plan_schedule.fixed_steps

    def policy(self) -> tuple[Any, int]:
        """The table that is being followed, and how many of the belief's states it knows."""
        if not self._plan_schedule.is_open:
            self._open_round()
        assert self._plan_schedule.plan
        return self._plan_schedule.plan[:2]

    def greedy_policy(self, by_step: bool = True) -> tuple[Any, int, Floats]:
        """Like `policy`, for the best policy in the MDP as observed, and with each action's merit
        in the states that it does not know."""
        return *self._exploiter.policy(self.belief, self.gamma, by_step), self._exploiter.merit

    def exploit(self, observation: Any, step: int | None = None, action_mask: Any = None) -> Any:
        code = self.observations.encode(observation)
        mask = None if action_mask is None else checked_mask(action_mask, self.actions)
        if self._nearby and self._nearby.leads:
            return self.actions.decode(self._nearby.best(code, step, mask))
        best = self._exploiter.action(self.belief, self.gamma, code, step, mask)
        return self.actions.decode(best)

    # Logs and checkpoints.

    @contextmanager
    def taking_in_log(self, masks: list[tuple[Any, Bools]]) -> Iterator[None]:
        """What is observed within is evidence, but no part of the agent's own search.

        `masks` are the actions that exist, each after the code of its state.
        """
        nearby, has_table = self._nearby, isinstance(self.belief, Belief)
        self._plan_schedule.drop()
        with ExitStack() as stack:
            stack.callback(self._close_episode)
            stack.enter_context(self.episode_clock.stopped())
            self._exploiter = Exploiter(self._plan_schedule)
            if nearby:
                stack.enter_context(nearby.taking_in_log(masks))
            if has_table:
                stack.enter_context(self.belief.logging())
                for code, mask in masks:
                    self.belief.restrict(code, mask)
            yield
        self._plan_schedule.lookahead = Lookahead()
        self._discoveries = Discoveries(*self._steps_and_states())
        if has_table:
            self.belief.learn_prior()

    def frozen_options(self) -> tuple[str, ...]:
        staged = ("horizon",) if self.options.stage_dependent else ()
        return ("stage_dependent", *staged, *self._also_frozen)

    def state_dict(self) -> State:
        state = {"rng": self.rng.bit_generator.state} | self._discoveries.state_dict()
        state |= self._outlook.state_dict()
        state |= self.belief.state_dict() | self._plan_schedule.state_dict(self.belief)
        return state | (self._nearby.state_dict() if self._nearby else {})

    def load_state_dict(self, state: State) -> None:
        self.rng.bit_generator.state = state["rng"]
        self.belief.load_state_dict(state)
        self._finite_spaces.close_episode()
        self._plan_schedule.load_state_dict(state, self.belief)
        self.horizon, self.plans = self._plan_schedule.horizon, self._plan_schedule.rounds
        self._exploiter = Exploiter(self._plan_schedule)
        self._outlook = Outlook(*state["outlook"])
        self._discoveries = Discoveries.restored(state, *self._steps_and_states())
        if self._nearby and "near_lead" in state:
            self._nearby.load_state_dict(state)
        else:  # a table that has learned alone goes on alone
            self._nearby = None
