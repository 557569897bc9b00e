"""How far ahead to plan when the limit is far away, or unknown.

A plan over all the steps that remain costs as much as the limit is long. It also expects an unseen
state to pay for all of them, and a spare step costs it nothing. So the agent plans h steps ahead,
discounted by 1 - 1 / h. h starts from four times the depth of the states seen, grows slowly with
experience, and is doubled until such a plan loses nothing in the MDP as observed. Where h is over
half the limit, the plan covers all the steps that remain, at the strongest discount that loses
nothing. So waiting always has a price, unless the observed MDP shows a gain from it.
Where all episodes have been short, h starts from at most twice the longest.
"""

from dataclasses import dataclass

from ..belief import Belief
from ..numerics.arrays import Bools, Floats
from ..planning.objective import Objective
from ..task import STEP_BOUND
from .clock import Clock
from .observed import Observed

_LEAST_STEPS = 8
_STEPS_PER_DEPTH = 4
_GROWTH = 3
"""After T steps of experience the lookahead is at least this times T^(1/4)."""
_REVIEW_GROWTH = 1.25
_CHECK_WORK = 4_000_000
"""Backups that one solution of the observed MDP may always take."""


@dataclass(eq=False)
class Lookahead:
    steps: int = 0
    reviewed_total: int = 0
    reviewed_states: int = 0
    gamma: float = 1.0

    def review(self, whole: Objective, belief: Belief, clock: Clock) -> bool:
        """Find the steps and the discount again, if the experience has grown. Returns whether."""
        grown = max(
            clock.total - _REVIEW_GROWTH * self.reviewed_total,
            len(belief.codes) - _REVIEW_GROWTH * self.reviewed_states,
        )
        if grown >= 0:
            self.reviewed_total, self.reviewed_states = clock.total, len(belief.codes)
            self.steps, self.gamma = self._needed(whole, belief, clock)
        return grown >= 0

    def objective(self, whole: Objective) -> Objective:
        """What to plan for in the place of `whole`."""
        steps = self.steps if 2 * self.steps <= whole.sweeps else whole.sweeps
        return Objective(steps, min(whole.gamma, self.gamma)).sooner()

    def greedy_policy(
        self, whole: Objective, belief: Belief, by_step: bool
    ) -> tuple[Bools, Floats]:
        """The best policy in the MDP as observed, for each step or for one who does not know it.

        With it comes each action's merit, for the states that it does not know.
        """
        least = max(_least(belief), self.steps)
        planned = whole if by_step or belief.layers > 1 else _reference(whole, belief, least)
        observed = Observed.of(belief, planned)
        merit = observed.merit(whole if belief.layers > 1 else whole.within(least))
        solve = Observed.staged_policy if by_step else Observed.stationary_policy
        return solve(observed.guided(merit), planned, least), merit

    def _needed(self, whole: Objective, belief: Belief, clock: Clock) -> tuple[int, float]:
        """h, and the discount. Where luck could hide a loss, the discount is as much weaker."""
        least = max(_least(belief), min(round(_GROWTH * clock.total**0.25), 2 * clock.longest))
        if clock.reach and not belief.experience.logged.steps:  # a log's episodes are not counted
            least = min(least, max(clock.reach, _LEAST_STEPS))
        if 2 * least > whole.sweeps:
            ends = belief.experience.totals().ends
            return least, Observed.of(belief, whole).haste(whole, least) if ends else 1.0
        reference = _reference(whole, belief, max(least, self.steps))
        observed = Observed.of(belief, reference)
        steps = observed.patience(reference, least) or reference.sweeps
        return steps, 1 - 1 / (steps * observed.luck) if 2 * steps <= whole.sweeps else 1.0


def _least(belief: Belief) -> int:
    return max(_STEPS_PER_DEPTH * (1 + belief.experience.depth()), _LEAST_STEPS)


def _reference(whole: Objective, belief: Belief, steps: int) -> Objective:
    """As much of `whole` as the observed MDP is solved for, to judge a lookahead near `steps`."""
    affordable = min(_CHECK_WORK // (2 * belief.n_actions * (len(belief.codes) + 1)), STEP_BOUND)
    return Objective(min(whole.sweeps, max(affordable, 16 * steps)), whole.gamma)
