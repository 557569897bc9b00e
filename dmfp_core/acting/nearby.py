"""An agent's use of neighbours: always for continuous observations, and for whole numbers while
they predict better than its table."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..agent import State
from ..belief import Belief
from ..errors import require
from ..neighbours.belief import MAX_NEAR_ACTIONS, Neighbours
from ..neighbours.borrowing import predicts_better
from ..neighbours.coordinates import Coordinates, is_vector
from ..neighbours.novelty import share_far_from_earlier
from ..neighbours.patience import objective_of
from ..neighbours.values import Values
from ..numerics.arrays import Bools, Floats
from ..task import Task
from .finite_spaces import FiniteSpaces
from .near_plans import NearPlans
from .schedule import NO_DEADLINE, EachEpisode

_PRIORS = "prior_mass", "reward_prior", "reward_noise"
_LEAST_VALUES = 4
"""A number with fewer is no quantity."""
_FIRST_REVIEW = 256
_FILLED = 100
"""With this many visits to most of its tried pairs, a table needs no help."""
_MOST_STATES = 100_000
"""A table that has lost the lead is given up at this size."""


def nearby_for(
    task: Task,
    spaces: FiniteSpaces,
    schedule: EachEpisode,
    table: Belief | None,
    redraws: bool,
    has_fixed_priors: bool,
) -> "Nearby | None":
    """None where only the `table` serves. Continuous observations have none."""
    options = schedule.options
    fixed = [f"`{name}`" for name in _PRIORS if getattr(options, name) is not None]
    fixed += ["`stage_dependent`"] * options.stage_dependent
    fixed += ["an authors' setting"] * has_fixed_priors
    if table is None:
        named = " or ".join(fixed)
        require(not fixed, f"{named} needs finite observations; make them so with `bins`")
    elif fixed or not (options.neighbours and _may_borrow(task, spaces)):
        return None
    return Nearby(task, spaces, schedule, table, redraws)


def _may_borrow(task: Task, spaces: FiniteSpaces) -> bool:
    """A lone Discrete is a label, and who asks for bins asks for a table."""
    return (
        task.observation_space.shape != ()
        and max(spaces.observations.radices, default=0) >= _LEAST_VALUES
        and is_vector(task.observation_space)
        and spaces.actions.size <= MAX_NEAR_ACTIONS
        and "counts" not in task.view.bins
    )


class Nearby:
    def __init__(
        self,
        task: Task,
        spaces: FiniteSpaces,
        schedule: EachEpisode,
        table: Belief | None,
        redraws: bool,
    ) -> None:
        self._observations, self._schedule, self._table = spaces.observations, schedule, table
        self.coordinates = Coordinates(task.observation_space)
        self.belief = Neighbours(
            self.coordinates.categories, spaces.actions, schedule.options, task.reward_range
        )
        self.plans = NearPlans(self.belief, schedule, redraws)
        self.leads = self.is_alone = table is None
        """Whether the agent acts by it; and whether no table learns beside it."""
        self.mask: Bools | None = None
        """That of the present observation."""
        self._review_at = _FIRST_REVIEW
        self._logged_masks: dict[Any, Bools] = {}
        self._cautious: tuple[object, Values] | None = None

    @property
    def is_spent(self) -> bool:
        """The table leads for good."""
        return not self.leads and self._review_at == NO_DEADLINE

    def vector(self, code: Any) -> Floats:
        if self._table:
            code = self.coordinates.encode(self._observations.decode(code))
        return np.asarray(code)

    def add(
        self, step: tuple[Any, int, float, Any], flags: tuple[bool, bool], place: Floats | None
    ) -> bool:
        """Returns whether the lead has changed, as it never does under a policy that is fixed."""
        if self.is_spent:
            return False
        (code, action, reward, arrived), first = step, self._schedule.clock.step == 0
        before, mask = self.vector(code), self.mask
        if self._logged_masks:
            mask = self._logged_masks.get(before.tobytes())
        step = before, action, reward, self.vector(arrived)
        self.belief.add(step, flags[0], first, mask, place)
        if self.is_alone or not self._table:
            return False
        most = min(_MOST_STATES, self._table.options.max_states - 2)
        self.is_alone = self.leads and len(self._table.codes) >= most
        is_due = self.belief.memory.added >= self._review_at and not self.is_alone
        is_free = any(flags) or not self._schedule.fixed_steps
        return is_due and is_free and self._review(self._table)

    def _review(self, table: Belief) -> bool:
        """Each time that the steps have doubled. A memory that has been thinned would wrong the
        table, so from then on the lead changes only once the table is filled."""
        memory, led, visits = self.belief.memory, self.leads, table.experience.evidence().visits
        if table.reward_model or table.transition_prior or np.median(visits[visits > 0]) >= _FILLED:
            self.leads = False
        elif not memory.forgotten:
            self.leads = predicts_better(self.belief, table.n_states, led)
        self._review_at = NO_DEADLINE if memory.forgotten and not self.leads else 2 * memory.added
        if self.leads != led:
            self.plans.drop()
        return self.leads != led

    @contextmanager
    def taking_in_log(self, masks: list[tuple[Any, Bools]]) -> Iterator[None]:
        """`masks` are by code."""
        self._logged_masks = {self.vector(code).tobytes(): mask for code, mask in masks}
        try:
            with self.belief.logging():
                yield
        finally:
            self._logged_masks = {}
            self.plans.drop()

    def close_episode(self) -> None:
        self.mask = None
        self.plans.close_round()

    def steps_left(self, step: int | None) -> int:
        return self._schedule.steps_after(step)

    def cautious(self) -> Values:
        """For playing, on twice the anchors. The newest 2% of the transitions may be left out, so
        that it is not made again after every step."""
        memory, limit = self.belief.memory, self._schedule.ahead
        spare = max(memory.size.bit_length() - 7, 0)
        as_of = (count := memory.size >> spare << spare), memory.forgotten, limit
        if not self._cautious or self._cautious[0] != as_of:
            anchored = self.belief.anchored(count, fineness=2)
            model = self.belief.model_of(anchored, anchored.visits)
            objective = objective_of(anchored, model, limit)
            self._cautious = as_of, Values.cautious(anchored, model, objective)
        return self._cautious[1]

    def best(self, code: Any, step: int | None, mask: Bools | None) -> int:
        allowed = np.ones(self.belief.n_actions, bool) if mask is None else mask
        if not self.belief.memory.size:
            return int(allowed.argmax())
        asked = self.vector(code)[None], allowed[:, None], self.steps_left(step)
        return int(self.cautious().of_actions(*asked).argmax())

    def ignored(self) -> list[str]:
        """The names of the numbers that its plan does not look at."""
        kept = self.plans.frame.columns if self.plans.frame else range(len(self.coordinates.names))
        return [name for i, name in enumerate(self.coordinates.names) if i not in kept]

    def new_share(self) -> float | None:
        vectors = self.belief.memory.steps.before
        return share_far_from_earlier(vectors, self.plans.frame) if len(vectors) else None

    def state_dict(self) -> State:
        own = {"near_lead": [self.leads, self.is_alone, self._review_at]}
        return self.belief.state_dict() | self.plans.state_dict() | own

    def load_state_dict(self, state: State) -> None:
        self.belief.load_state_dict(state)
        self.plans.load_state_dict(state)
        (self.leads, self.is_alone, self._review_at), self._cautious = state["near_lead"], None
        self.mask = None
