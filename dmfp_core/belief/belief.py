"""The belief about an MDP that every tabular agent shares. It stores only what was seen."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..agent import State
from ..arrays import Bools, Floats, Ints
from ..checks import checked_reward, finite, whole
from ..errors import require, require_memory
from ..rows import Rows
from .evidence import END, Evidence, record
from .model import Model, lay_out
from .rewards import RewardPrior, pooled_noise
from .states import StateIndex
from .transitions import next_prior_mass

if TYPE_CHECKING:
    from .tables import BeliefTables

_BYTES_PER_PAIR = 128


@dataclass(frozen=True)
class BeliefOptions:
    reward_range: tuple[float, float] | None = None
    """Lowest and highest mean reward. Default: the environment's, else [0, 1] widened to cover
    the rewards seen."""
    prior_mass: float | None = None
    """Total Dirichlet concentration of a row, spread evenly over its outcomes. Default: learned."""
    reward_prior: tuple[float, float] | None = None
    """Mean and deviation of the normal prior over a mean reward. Default: from the range."""
    reward_noise: float | None = None
    """Deviation of a reward about its mean. Default: learned."""
    max_states: int = 1_000_000
    """The most distinct states to keep; one more is an error."""

    def __post_init__(self) -> None:
        low, high = self.reward_range or (0, 1)
        require(low < high, f"reward_range needs low < high, got {self.reward_range}")
        require(self.prior_mass is None or self.prior_mass > 0, "prior_mass must be positive")
        require((self.reward_prior or (0, 1))[1] > 0, "reward_prior needs a positive deviation")
        require((self.reward_noise or 0) >= 0, "reward_noise must not be negative")
        require(self.max_states > 0, "max_states must be positive")


class Belief:
    """Dirichlet transitions, with termination as one more outcome, and normal mean rewards.

    States are known by integer codes below `n_states`, which may be astronomically large. They
    are stored in order of first sight, so what is learned does not depend on the codes.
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
        self._width = layers * n_actions
        require_memory(2 * self._width * _BYTES_PER_PAIR, f"a belief with {n_actions:,} actions")
        self._states = StateIndex(n_actions, self.options.max_states, self._width * _BYTES_PER_PAIR)
        self.codes, self.index = self._states.codes, self._states.index
        self.endings: set[int] = set()
        self.prior_mass = self.options.prior_mass or 1.0
        declared_range = self.options.reward_range or declared_range
        self._range, self._widens = declared_range or (0.0, 1.0), declared_range is None
        self._seen, self._n_edges = Evidence.empty(), 1
        self._pending: list[float] = []
        self._rewards: Floats | None = None
        self._prior: RewardPrior
        """As of the latest `model`."""

    @classmethod
    def from_arrays(
        cls, concentration: ArrayLike, reward_mean: ArrayLike, reward_variance: ArrayLike
    ) -> "Belief":
        """Dirichlet rows `concentration` [S, A, S] and beliefs [S, A] about the mean rewards."""
        alpha = finite("concentration", concentration)
        require(
            alpha.ndim == 3 and alpha.size and alpha.shape[0] == alpha.shape[2],
            f"concentration must have shape [S, A, S], got {alpha.shape}",
        )
        require((alpha >= 0).all(), "concentration must not be negative")
        require((alpha.sum(axis=2) > 0).all(), "concentration has a row that is all zero")
        n_states, n_actions, _ = alpha.shape
        belief = cls(n_states, n_actions)
        belief.fix_rewards(reward_mean, reward_variance)
        flat = alpha.reshape(-1, n_states)
        pair, outcome = np.nonzero(flat)
        distinct = np.bincount(pair)
        seen = belief._seen = belief._seen.with_room(len(flat), len(pair) + 1)
        belief.prior_mass, belief._n_edges = 0.0, len(pair) + 1
        seen.visits[: len(flat)], seen.distinct[: len(flat)] = flat.sum(axis=1), distinct
        seen.newest_edge[: len(flat)] = np.cumsum(distinct)
        edges = slice(1, len(pair) + 1)
        seen.outcome[edges], seen.outcome_count[edges] = outcome, flat[pair, outcome]
        seen.older_edge[edges] = np.where(np.diff(pair, prepend=-1), 0, np.arange(len(pair)))
        return belief

    def fix_rewards(self, mean: ArrayLike, variance: ArrayLike | None = None) -> None:
        """Use these beliefs about the mean rewards, [S, A] or [layers, S, A], and learn none.

        Unvisited states then differ from one another, so all of them are stored.
        """
        require(not self.codes, "rewards can only be fixed before the first transition")
        given = {"reward_mean": finite("reward_mean", mean)}
        zeros = np.zeros_like(given["reward_mean"])
        given["reward_variance"] = (
            zeros if variance is None else finite("reward_variance", variance)
        )
        shape = (self.layers, self.n_states, self.n_actions)
        for name, array in given.items():
            require(
                array.shape in (shape, shape[1:]),
                f"{name} must have shape {shape[1:]}, got {array.shape}",
            )
        require((given["reward_variance"] >= 0).all(), "reward_variance must not be negative")
        self._widen([float(given["reward_mean"].min()), float(given["reward_mean"].max())])
        for code in range(self.n_states):
            self.admit(code)
        self._rewards = np.stack([np.broadcast_to(x, shape).swapaxes(1, 2) for x in given.values()])

    def admit(self, code: int) -> int:
        """The index of a state, which is stored if it is new."""
        if code not in self.index:
            self._states.admit(whole("code", code, 0, self.n_states - 1))
            self.endings.discard(code)
        return self.index[code]

    def add(self, code: int, action: int, reward: float, next_code: int | None, layer: int) -> None:
        """Learn from one transition; `next_code` is None if it terminated."""
        last = self.n_states - 1
        self.add_checked(
            whole("code", code, 0, last),
            whole("action", action, 0, self.n_actions - 1),
            checked_reward(reward),
            None if next_code is None else whole("next_code", next_code, 0, last),
            whole("layer", layer, 0, self.layers - 1),
        )

    def add_checked(
        self, code: int, action: int, reward: float, next_code: int | None, layer: int
    ) -> int:
        """`add`, for arguments known to be good. Returns the index of the state."""
        try:
            state, outcome = self.index[code], END if next_code is None else self.index[next_code]
        except KeyError:
            state, outcome = self.admit(code), END if next_code is None else self.admit(next_code)
        self._pending += (state * self._width + layer * self.n_actions + action, outcome, reward)
        return state

    def ended_in(self, code: int) -> None:
        """An episode terminated on this observation. Unless it is also acted in, it is no state
        that waits to be found, so its prior mass goes to termination."""
        new = code not in self.index and code not in self.endings
        if new and len(self.endings) < self.options.max_states:
            self.endings.add(whole("code", code, 0, self.n_states - 1))

    def restrict(self, code: int, mask: Bools) -> None:
        """Only the actions in `mask` exist in this state."""
        require(np.shape(mask) == (self.n_actions,), "mask must have one entry for each action")
        self._states.restrict(self.admit(code), mask)

    def learn_prior(self) -> None:
        """Improve the prior mass, unless it is fixed. Agents call this before each plan."""
        if self.options.prior_mass is None:
            self.prior_mass = next_prior_mass(self._evidence(), self.prior_mass)

    @property
    def reward_range(self) -> tuple[float, float]:
        self._evidence()
        return self._range

    def model(self, stand_ins: int = 1) -> Model:
        """The posterior, with up to `stand_ins` states sharing the mass of all unseen ones."""
        n_seen, endings = len(self.codes), len(self.endings)
        unseen = self.n_states - n_seen
        n = n_seen + min(stand_ins, unseen)
        base = np.full(n + 1, 1 / (self.n_states + 1))
        base[n] *= 1 + endings
        if n > n_seen:
            base[n_seen:n] = (unseen - endings) / (self.n_states + 1) / (n - n_seen)
        self._prior = self._reward_prior()
        return self._laid_out(np.arange(n), base)

    def excerpt(self, states: Ints) -> Model:
        """The rows of a few seen states as they are now, under the priors of the latest `model`.

        It costs only their transitions. Successors are numbered as in `codes`, termination comes
        after them, and `rows.base` is left empty.
        """
        return self._laid_out(states, np.empty(0))

    def reward_statistics(self) -> tuple[Floats, Floats]:
        """Each pair's average reward and sum of squared deviations, [L, A, states seen].

        Fixed rewards are their own averages, and never vary.
        """
        if self._rewards is not None:
            return self._rewards[0], np.zeros_like(self._rewards[0])
        seen, shape = self._evidence(), (len(self.codes), self.layers, self.n_actions)
        average, squares = (
            x[: math.prod(shape)].reshape(shape).transpose(1, 2, 0)
            for x in (seen.reward_average, seen.reward_squares)
        )
        return average, squares

    def tables(self) -> "BeliefTables":
        from .tables import stand_ins, write_out  # training does not need SciPy's matrices

        model = self.model(stand_ins(self.n_states, self._width))
        return write_out(model, self.codes, self.endings, self.n_states)

    def state_dict(self) -> State:
        seen = self._evidence().trimmed(len(self.codes) * self._width, self._n_edges)
        own = {
            "fixed_rewards": self._rewards,
            "endings": [hex(code) for code in sorted(self.endings)],
            "prior_mass": self.prior_mass,
            "reward_range": self._range,
        }
        return seen._asdict() | self._states.state_dict() | own

    def load_state_dict(self, state: State) -> None:
        """Priors that the options fix stay as the options have them."""
        self._states.load_state_dict(state)
        self.endings = {int(code, 16) for code in state.get("endings", ())}
        self._seen = Evidence(*(np.array(state[name]) for name in Evidence._fields))
        self._n_edges, self._pending = self._seen.outcome.size, []
        self._rewards = state["fixed_rewards"]
        self.prior_mass = self.options.prior_mass or state["prior_mass"]
        self._widen(list(state["reward_range"]))

    def _reward_prior(self) -> RewardPrior:
        seen, options = self._evidence(), self.options
        low, high = map(float, self._range)
        zero = min(max(0.0, low), high)
        mean, deviation = options.reward_prior or (zero + (high - zero) / 4, (high - low) / 2)
        variance, given = float(deviation**2), options.reward_noise
        noise = pooled_noise(seen, variance) if given is None else float(given**2)
        fixed, clip = given is not None, options.reward_prior is None
        return RewardPrior(float(mean), variance, noise, fixed, low, high, clip)

    def _laid_out(self, states: Ints, base: Floats) -> Model:
        n_seen, c = len(self.codes), float(self.prior_mass)
        by_pair = np.empty((4, self.layers, self.n_actions, states.size))
        start, successor, probability, count, edge = lay_out(
            self._evidence(), states, n_seen, c, self._prior, by_pair
        )
        if self._rewards is not None:
            by_pair[2:] = self._rewards[..., states]
        if (allowed := self._states.allowed) is not None:
            ruled_out = ~allowed.take(states, axis=0, mode="clip").T & (states < len(allowed))
            by_pair[2][:, ruled_out] = -np.inf
        rows = Rows(start, successor, probability, by_pair[1].ravel(), base)
        uniform = 1 / (self.n_states + 1)
        return Model(rows, count, edge, by_pair[0], by_pair[2], by_pair[3], c, n_seen, uniform)

    def _widen(self, rewards: list[float]) -> None:
        if self._widens:
            self._range = (min(*rewards, self._range[0]), max(*rewards, self._range[1]))

    def _evidence(self) -> Evidence:
        """The statistics, after taking in the transitions that wait in one batch."""
        pending = self._pending
        pairs, edges = len(self.codes) * self._width, self._n_edges + len(pending) // 3
        self._seen = self._seen.with_room(pairs, edges)
        if pending:
            self._n_edges = record(self._seen, self._n_edges, np.array(pending, float))
            self._widen(pending[2::3])
            self._pending = []
        return self._seen
