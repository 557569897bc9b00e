"""Best of sampled set (Asmuth, Li, Littman, Nouri and Wingate, 2009).

It draws K MDPs from the belief, and acts optimally in their merger, which has every draw's version
of every action. It keeps that set, from one episode to the next, until a pair's count reaches B.

So its last set is kept for good, however poor. The tuned form also draws again at 2 B, 4 B and so
on. We could not read the paper, and follow others' code: K = 5 and B = 10 are unconfirmed.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dmfp_core.acting import TabularAgent
from dmfp_core.acting.schedule import EachEpisode, LookingAhead, Planner
from dmfp_core.agent import State, Task
from dmfp_core.belief import Belief
from dmfp_core.belief.model import Model
from dmfp_core.belief.rows import Rows
from dmfp_core.belief.textbook import FixedPriors
from dmfp_core.errors import require, require_memory
from dmfp_core.numerics.arrays import Bools, Floats
from dmfp_core.planning.merged import merged, plan_merged

from .constants import DRAWN_STAND_INS, MANY_STAND_INS
from .psrl import SamplingOptions


class _UntilKnown(EachEpisode):
    """A round also ends when a pair's count reaches B."""

    options: "Boss.Options"
    in_words = "each episode and on new draws"

    @staticmethod
    def level(times: Any) -> Any:
        """How many new sets a count of so many `times` B has called for."""
        return np.minimum(times, 1)

    @property
    def fixed_steps(self) -> int:
        return 0

    def renew(self, belief: Belief, model: Model, planner: Planner) -> None:
        super().renew(belief, model, planner)
        self._visits, self._added = model.visits[0], Counter[tuple[int, int]]()

    def note(
        self, state: int, action: int, reward: float, terminated: bool, truncated: bool
    ) -> None:
        super().note(state, action, reward, terminated, truncated)
        if not (plan := self.plan):
            return
        if plan.known < plan.table.shape[2]:  # a state found since takes a stand-in's rows
            self.plan = plan._replace(known=plan.table.shape[2])
        self._added[action, state] += 1
        before = self._visits[action, state] if state < self._visits.shape[1] else 0
        times, rest = divmod(before + self._added[action, state], self.options.known_at)
        if rest == 0 and self.level(times) > self.level(times - 1):
            self.close_round()


class _UntilDoubled(_UntilKnown, LookingAhead):
    """Or 2 B, 4 B and so on."""

    @staticmethod
    def level(times: Any) -> Any:
        return np.frexp(times)[1]


class Boss(TabularAgent, chosen_by={"constants": "practical"}):
    @dataclass(frozen=True)
    class Options(SamplingOptions):
        samples: int = 2
        """K, the MDPs in a set."""
        known_at: int = 1
        """B, the visits to a pair at which a new set is drawn."""
        constants: Literal["practical", "unconfirmed"] = "practical"
        """Our tuned agent, or the algorithm as others give it, by default with K = 5, B = 10."""

        def __post_init__(self) -> None:
            super().__post_init__()
            require(0 < self.samples <= 10_000, "samples must be from 1 to 10,000")
            require(0 < self.known_at <= 10**12, "known_at must be from 1 to 10^12")

        def _authors(self) -> dict[str, Any]:
            own = {"samples": 5, "known_at": 10}
            return super()._authors() | own

    options: Options
    plans_when: type[_UntilKnown] = _UntilDoubled
    stand_ins = DRAWN_STAND_INS
    _also_frozen = ("constants",)

    def __init__(self, task: Task, options: Options, seed: int | None = None) -> None:
        super().__init__(task, options, seed)
        self._set: tuple[Rows, Floats] | None = None
        self._drawn_at = -1
        """The sum of the pairs' levels when the set was drawn."""

    def _forget_states(self) -> None:
        self._set = None

    def plan(self, model: Model) -> Any:
        """A state found since the draw takes the rows of the next stand-in, which are as good."""
        level = int(self.plans_when.level(model.visits // self.options.known_at).sum())
        (layers, n_actions, _), ruled_out = model.visits.shape, model.reward_mean == -np.inf
        shape = self._set[1].shape if self._set else (0, 0, 0)
        fits = shape[:2] == (layers, self.options.samples * n_actions) and shape[2] >= model.n_seen
        if not (self._set and fits and level == self._drawn_at):
            self._set, self._drawn_at = self._drawn_set(model, ruled_out), level
        rows, reward = self._set
        ruled_out = np.tile(ruled_out[..., : reward.shape[2]], (1, self.options.samples, 1))
        reward = np.where(ruled_out, -np.inf, reward - model.origin)
        return plan_merged(rows, reward, n_actions, self.pending_pass).policy

    def _drawn_set(self, model: Model, ruled_out: Bools) -> tuple[Rows, Floats]:
        model = model._replace(reward_mean=np.where(ruled_out, model.scale.low, model.reward_mean))
        count, tolerance = self.options.samples, self.options.tolerance
        draws = [model.sample(self.rng, tolerance)]
        require_memory(3 * count * sum(x.nbytes for x in draws[0].rows), f"{count:,} sampled MDPs")
        draws += [model.sample(self.rng, tolerance) for _ in range(count - 1)]
        return merged([(draw.rows, draw.reward_mean) for draw in draws])

    def state_dict(self) -> State:
        parts = [*self._set[0][:5], self._set[1]] if self._set else []
        own = {f"set_{i}": part for i, part in enumerate(parts)}
        return super().state_dict() | own | {"drawn_at": self._drawn_at}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        parts = [np.array(state[f"set_{i}"]) for i in range(6) if "set_0" in state]
        self._set = (Rows(*parts[:5]), parts[5]) if parts else None
        self._drawn_at = state["drawn_at"]


class UnconfirmedBoss(Boss, chosen_by={"constants": "unconfirmed"}):
    plans_when, stand_ins, fixed_priors = _UntilKnown, MANY_STAND_INS, FixedPriors()
