"""The belief about an MDP that every tabular agent shares. It is experience and a prior."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..agent import State
from ..checks import checked_reward, number, unmasked, whole
from ..errors import require
from ..numerics.arrays import Bools, Floats, Ints
from .experience import BATCH, Experience
from .fitted import Fitted, Priors
from .given import as_evidence, checked_concentration, reward_table
from .hierarchy import Hierarchy
from .model import Model
from .options import BeliefOptions
from .rewards import KnownRewards, NormalRewards, RewardModel
from .scale import Logged, seen_range
from .transitions import EvenPrior, TransitionPrior

if TYPE_CHECKING:
    from .pooled import Pooled
    from .tables import BeliefTables

_GROWTH = 1.25
"""The prior is learned again whenever the transitions have grown by this factor."""


class Belief:
    """A posterior over MDPs: for each pair, a Dirichlet law over its outcomes and rewards.

    Termination is one more outcome of a transition. A model-based agent keeps a belief as
    `agent.belief`, and `from_arrays` writes one down directly. `q_posterior` turns it into a
    posterior over the optimal action values.

    Its prior is learned and hopes for nothing, unless `transition_prior` or `reward_model` fix it.

    States are known by integer codes below `n_states`, which may be astronomically large. They are
    stored in order of first sight, so what is learned does not depend on the codes.

    Args:
        n_states: how many states the task declares.
        n_actions: how many actions it has.
        options: the priors. By default they are learned.
        layers: 1, or the horizon if each step of an episode has dynamics of its own.
        declared_range: the lowest and highest mean reward, unless the options give a range.
    """

    def __init__(
        self,
        n_states: int,
        n_actions: int,
        options: BeliefOptions | None = None,
        layers: int = 1,
        declared_range: tuple[float, float] | None = None,
    ) -> None:
        self.n_states, self.n_actions, self.layers = n_states, n_actions, layers
        self.options = options or BeliefOptions()
        self.experience = Experience(n_states, n_actions, layers, self.options.max_states)
        self.codes, self.index = self.experience.codes, self.experience.index
        mass, given = (
            self.options.prior_mass,
            (self.options.reward_prior, self.options.reward_noise),
        )
        self.transition_prior: TransitionPrior | None = EvenPrior(mass) if mass else None
        self.reward_model: RewardModel | None = None
        if given != (None, None):
            self.reward_model = NormalRewards(*given, learns_noise=True)
        self.hierarchy, self.gamma = Hierarchy.unlearned(layers, n_actions), 1.0
        """The learned prior, and the discount at which it judges how alike actions are."""
        self._declared = self.options.reward_range or declared_range
        self.fitted: Fitted
        """The priors as of the latest `model`."""
        self._edits = 0

    @classmethod
    def from_arrays(
        cls, concentration: ArrayLike, reward_mean: ArrayLike, reward_variance: ArrayLike
    ) -> "Belief":
        """A belief with the given parameters, for `q_posterior`.

        Args:
            concentration: the Dirichlet parameters of each pair's next state, [S, A, S]. They are
                usually counts plus a prior.
            reward_mean: the mean of the normal belief about each pair's mean reward, [S, A].
            reward_variance: the variance of that belief, [S, A].
        """
        alpha = checked_concentration(concentration)
        belief = cls(len(alpha), alpha.shape[1])
        belief.fix_rewards(reward_mean, reward_variance)
        belief.experience.seen, belief.experience.n_edges = as_evidence(alpha)
        belief.transition_prior = EvenPrior(0.0)
        return belief

    def fix_rewards(self, mean: ArrayLike, variance: ArrayLike | None = None) -> None:
        """Use these beliefs about the mean rewards, [S, A] or [layers, S, A], and learn none.

        Unvisited states then differ from one another, so all of them are stored.
        """
        require(not self.codes, "rewards can only be fixed before the first transition")
        table = reward_table(mean, variance, (self.layers, self.n_states, self.n_actions))
        self.experience.widen([float(table[0].min()), float(table[0].max())])
        for code in range(self.n_states):
            self.experience.admit(code)
        self._know_rewards(table)

    def add(self, code: int, action: int, reward: float, next_code: int | None, layer: int) -> None:
        """Learn from one transition.

        Args:
            code: the state, as an integer below `n_states`.
            action: the action, as an integer below `n_actions`.
            reward: the reward that followed.
            next_code: the next state, or None if the episode terminated.
            layer: the step of the episode if the belief has a layer for each, and otherwise 0.
        """
        last, self._edits = self.n_states - 1, self._edits + 1
        self.experience.add(
            whole("code", code, 0, last),
            whole("action", action, 0, self.n_actions - 1),
            checked_reward(reward),
            None if next_code is None else whole("next_code", next_code, 0, last),
            whole("layer", layer, 0, self.layers - 1),
        )
        if len(self.experience.pending) > BATCH:
            self.experience.evidence()

    def add_sorted(self, pairs: Ints, outcomes: Ints, rewards: Floats) -> None:
        """Learn from many transitions at once, as `Experience.add_sorted` takes them."""
        self._edits += 1
        self.experience.add_sorted(pairs, outcomes, rewards)

    def restrict(self, code: int, mask: Bools) -> None:
        """Only the actions in `mask` exist in this state."""
        if self.experience.states.has_mask(code, mask):
            return
        require(np.shape(mask) == (self.n_actions,), "mask must have one entry for each action")
        stored, state = code in self.index, self.experience.admit(code)
        self._edits += self.experience.states.restrict(state, unmasked("mask", mask)) and stored

    @contextmanager
    def logging(self) -> Iterator[None]:
        """Transitions added within come from a log, whose fragments may start anywhere."""
        experience = self.experience
        before, starts = experience.totals(), experience.starts.copy()
        try:
            yield
        finally:
            after, (steps, total) = experience.totals(), experience.logged
            added = steps + after.steps - before.steps, total + after.total - before.total
            experience.logged, experience.starts = Logged(*added), starts

    def neutral(self, gamma: float) -> "Belief":
        """A copy with the learned prior, whatever priors the options or the agent have fixed.

        How alike a state's actions are is judged partly by their values, at the discount `gamma`.
        """
        require(self.codes, "a neutral prior is learned from transitions, and there are none")
        other = Belief(self.n_states, self.n_actions, self.options, self.layers, self._declared)
        other.transition_prior = other.reward_model = None
        other.load_state_dict(self.state_dict())
        other.gamma = number("gamma", gamma, 0, 1)
        other.hierarchy = Hierarchy.learned(other.experience, other.gamma)
        return other

    def pooled(self) -> "Pooled":
        """With one more action, untried everywhere, that stands for any which the belief lacks."""
        from .pooled import Pooled  # training does not need SciPy's matrices

        return Pooled.of(self.experience, self._up_to_date())

    def learn_prior(self) -> None:
        """Learn the prior again, if there is enough new evidence. Agents do before each plan."""
        if self.experience.totals().steps >= max(_GROWTH * self.hierarchy.steps, 1):
            self.hierarchy = Hierarchy.learned(self.experience, self.gamma)

    @property
    def edition(self) -> object:
        """Unequal to an earlier one after any change but the learning of an agent's own steps.

        That includes another mask for a stored state, and another prior.
        """
        return self._edits, self.transition_prior, self.reward_model

    @property
    def reward_range(self) -> tuple[float, float]:
        """The declared range of the mean rewards, or else one that covers the rewards seen."""
        self.experience.evidence()
        return self._declared or seen_range(self.experience.extremes, self.options.presumed_top)

    def model(self, stand_ins: int = 1) -> Model:
        """The posterior, with up to `stand_ins` states sharing the mass of all unseen ones."""
        self.fitted = Fitted(self.experience, self._priors(self.hierarchy))
        return self.fitted.model(stand_ins)

    def observed(self) -> Model:
        """A model in which a pair leads only where it has led, or its state's other actions have.

        A pair borrows only under the learned prior, and only if some pair has forked.
        """
        priors = self._priors(self.hierarchy)
        if self.transition_prior or not self.hierarchy.forked:
            return Fitted(self.experience, priors).model(1).as_seen()
        return Fitted(self.experience, priors._replace(base_mass=0.0)).model(1)

    def reward_statistics(self) -> tuple[Floats, Floats]:
        """Those of the experience, but fixed rewards are their own averages, and never vary."""
        if self._known is None:
            return self.experience.reward_statistics()
        return self._known[0], np.zeros_like(self._known[0])

    def tables(self, stages: int = 1) -> "BeliefTables":
        """Unseen states are listed one by one only if that is cheap for so many `stages`."""
        from . import tables  # training does not need SciPy's matrices

        hierarchy, experience, observed = self._up_to_date(), self.experience, None
        fitted = Fitted(experience, self._priors(hierarchy))
        model = fitted.model(tables.stand_ins(self.n_states, experience.width * -(-stages // 10)))
        if not self.transition_prior and not isinstance(self.reward_model, NormalRewards):
            declared = self._declared if self._known is None else self.reward_range
            ranges = tables.observed_ranges(experience, declared)
            averages, waiting = self.reward_statistics()[0], experience.waiting > 0
            unpaid = bool(declared and declared[1] > max(experience.extremes, default=-np.inf))
            facts = hierarchy.fork_mass, ranges, bool(declared), unpaid, waiting
            observed = tables.OwnEvidence(averages, *facts)
        return tables.write_out(model, experience, observed)

    def state_dict(self) -> State:
        learned = {f"learned_{name}": x for name, x in self.hierarchy._asdict().items()}
        return self.experience.state_dict() | learned | {"fixed_rewards": self._known}

    def load_state_dict(self, state: State) -> None:
        """Priors that the options fix stay as the options have them."""
        self.experience.load_state_dict(state)
        if state["fixed_rewards"] is not None:
            self._know_rewards(np.array(state["fixed_rewards"]))
        self.hierarchy = Hierarchy._make(state[f"learned_{name}"] for name in Hierarchy._fields)
        self._edits += 1

    def _priors(self, hierarchy: Hierarchy) -> Priors:
        fixed, rewards = self.transition_prior, self.reward_model
        if fixed and not rewards:  # rewards are tied only to the outcomes of the learned prior
            rewards = NormalRewards(None, None, learns_noise=True)
        return Priors(hierarchy, fixed, rewards, self.reward_range, self._declared is not None)

    def _up_to_date(self) -> Hierarchy:
        """An agent's own is left as it is, so that looking at a belief changes no run."""
        if self.experience.evidence().visits.sum() == self.hierarchy.steps:
            return self.hierarchy
        return Hierarchy.learned(self.experience, self.gamma)

    def _know_rewards(self, table: Floats) -> None:
        self.reward_model, self.experience.rewards_count = KnownRewards(table), False

    @property
    def _known(self) -> Floats | None:
        return self.reward_model.table if isinstance(self.reward_model, KnownRewards) else None
