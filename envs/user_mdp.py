"""Turn a user's own MDP into an environment."""

from collections.abc import Iterator, Set
from typing import Any, Literal

import numpy as np

from dmfp_core.checks import finite, number, sum_to_one, whole
from dmfp_core.errors import require
from dmfp_core.mdp.known import Mdp
from dmfp_core.mdp.packing import Outcomes
from dmfp_core.numerics.arrays import Bools, Floats

from .layouts import ACTION_FIRST, Arrays, read_arrays, with_states_first
from .limits import horizon_or
from .masked_env import MaskedEnv
from .stacked import Given
from .table_env import TableEnv, range_of


def from_arrays(
    transitions: Any,
    rewards: Any,
    *,
    layout: Literal["state-first", "action-first"] | None = None,
    allowed: Any = None,
    horizon: int | None = None,
    start: Any = 0,
    terminal: Any = (),
    terminal_pays: bool | None = None,
    noise: float = 0.0,
    render_mode: str | None = None,
) -> TableEnv:
    """Make an environment, with exact regret, from transition probabilities and mean rewards.

    With S states and A actions, the transitions take one of these forms, dense or SciPy sparse:

    | form    | "state-first"               | "action-first"              |
    |---------|-----------------------------|-----------------------------|
    | whole   | [S, A, S]                   | [A, S, S]                   |
    | listed  | S matrices [A, S]           | A matrices [S, S]           |
    | stacked | [S x A, S], row s x A + a   | [A x S, S], row a x S + s   |

    Rounded probabilities, such as three times 0.33, are rescaled to sum to 1, as they are in an
    environment's own table. A row may miss 1 by half a unit of the last decimal for each entry;
    that allowance is at least 0.001 and at most 0.02. Input with two readings is refused.

    An action is missing from a state where `allowed` is false or its reward is -inf, and its row
    may then be empty. Only a terminal state may have no action. Training, evaluation and regret
    leave missing actions out, even without `action_masks`. In a loop of your own, pass on
    `info["action_mask"]`, because `step` refuses a missing action.

    Args:
        transitions: the probabilities of the next states, in a form above.
        rewards: [S] or [S, A] in either layout, or laid out as the transitions, or one for each
            stacked row. "action-first" also takes [A, S] if S is not A.
        layout: "state-first" for [S, A, S], or "action-first" for [A, S, S]. It is needed where
            the shapes fit both, and the two would give different MDPs.
        allowed: booleans [S, A] that say which actions exist in each state.
        horizon: the step at which an episode is truncated.
        start: the first state, or a distribution over the states.
        terminal: the states that end the episode on entry, listed or as booleans. Their rows may
            be empty.
        terminal_pays: needed if a terminal state has a reward of its own. If true, the episode
            ends one step later, with an action there that pays it. If false, it is not paid.
        noise: the standard deviation of normal noise on every reward.
        render_mode: "ansi" or "rgb_array".

    Returns:
        A Gymnasium environment. Its attribute `mdp` is an `Mdp`, which has the exact solvers.
    """
    limit = None if horizon is None else horizon_or(horizon, 1)
    require(terminal_pays in (None, True, False), "`terminal_pays` must be True or False")
    noise = number("noise", noise, 0)
    arrays = read_arrays(transitions, rewards, layout)
    sizes, missing = arrays.survey()
    n, n_actions = missing.shape
    ends, masked = _terminal(terminal, n), allowed is not None or missing.any()
    if allowed is not None:
        missing = missing | ~_mask(allowed, n, n_actions, layout)
    stuck = np.asarray(missing.all(axis=1))
    require(
        not (stuck & ~ends).any(),
        f"state {np.argmax(stuck & ~ends)} has no action; allow one, or list it in `terminal`",
    )

    # Nobody takes a missing action or moves on from a terminal state, so those rows may be empty.
    empty = missing | (sizes == 0)
    unexplained = empty & ~(missing | ends[:, None])
    state, action = divmod(int(unexplained.argmax()), n_actions)
    require(
        not unexplained.any(),
        f"the transition probabilities of state {state}, action {action} sum to 0, not 1; if the "
        "action does not exist there, say so in `allowed` or with a reward of -inf",
    )
    existing, size = ~missing | stuck[:, None], int(np.where(empty, 1, sizes).sum())
    weights = _start(start, n)
    if terminal_pays is None and ends.any():
        _require_unpaid(_outcomes(arrays, empty, existing, ends, True, noise), ends, arrays)
    blocks = _outcomes(arrays, empty, existing, ends, bool(terminal_pays), noise)
    mdp = Mdp.from_blocks((1, n, n_actions), weights, blocks, size, existing if masked else None)
    return (MaskedEnv if masked else TableEnv)(mdp, limit, range_of(mdp), None, render_mode)


def _outcomes(
    arrays: Arrays, empty: Bools, existing: Bools, ends: Bools, pays: bool, noise: float
) -> Iterator[Outcomes]:
    """An `empty` pair [S, A] stays where it is. Only a terminal state's can have a reward."""
    for pairs, block in arrays.blocks():
        if (stays := pairs[empty.ravel()[pairs]]).size:
            kept, state = ~empty.ravel()[block.pair], stays // arrays.n_actions
            places = block.pair[kept].searchsorted(stays)
            reward = arrays.paid(stays, np.arange(stays.size), state)
            reward = np.where(pays & existing.ravel()[stays] & (reward != -np.inf), reward, 0)
            own: Any = stays, 1.0, state, reward
            block = Outcomes(*(np.insert(block[i][kept], places, own[i]) for i in range(4)))
        last = block.pair // arrays.n_actions if pays else block.successor
        yield block._replace(terminates=ends[last], noise=noise)


def _require_unpaid(blocks: Iterator[Outcomes], ends: Bools, arrays: Arrays) -> None:
    """No terminal state has a reward of its own.

    One that is laid out by next state is not its own if all other states pay it on the way there.
    """
    low, high, own = np.full(ends.size, np.inf), np.full(ends.size, -np.inf), []
    for pair, _, successor, reward, *_ in blocks:
        state = pair // arrays.n_actions
        last = ends[state]
        np.fmin.at(low, successor[~last], reward[~last])
        np.fmax.at(high, successor[~last], reward[~last])
        own.append((state[last], successor[last], reward[last]))
    state, successor, reward = map(np.concatenate, zip(*own, strict=True))
    doubted = abs(reward) > 0
    if arrays.rewards.shape[1] > 1:
        # Where no other state leads, the first one's entry stands for them all.
        entry = arrays.paid(np.array([ends.argmin() * arrays.n_actions]), 0 * state, successor)
        low, high = (np.where(np.isinf(x), entry, x) for x in (low[successor], high[successor]))
        doubted &= (low != reward) | (high != reward)
    require(
        not doubted.any(),
        f"the terminal state {state[doubted.argmax()]} has a reward of its own; name "
        "`terminal_pays=True` to pay it in one last step, or `terminal_pays=False` to end on entry",
    )


def _start(start: Any, n: int) -> Floats:
    if np.isscalar(start):
        return np.asarray(np.arange(n) == whole("start", start, 0, n - 1), float)
    weights = finite("start", start)
    require(
        weights.shape == (n,) and sum_to_one(weights),
        f"start must be a state, or a probability distribution with an entry for each of the {n} "
        "states; a list of states or several flags is neither",
    )
    require(
        n != 2 or np.asarray(start).dtype.kind not in "iu",
        f"`start` could list both states, or their probabilities; give `start={weights.argmax()}` "
        "for that state alone, or probabilities as floats",
    )
    return weights


def _terminal(terminal: Any, n: int) -> Bools:
    unordered = isinstance(terminal, Set | range)
    values = finite("terminal", given := list(terminal) if unordered else terminal)
    if np.asarray(given).dtype == bool:
        require(values.shape == (n,), f"terminal must list states, or hold {n} booleans")
        return values.astype(bool)
    listed = np.isin(np.arange(n), values)
    if values.ndim and not unordered and np.isin(values, (0, 1)).all():
        require(
            (listed == values.ravel()).all() if values.size == n else values.size <= 2,
            f"`terminal` could be flags or a list of states; give {n} booleans, or a set of states",
        )
    require(
        values.squeeze().ndim < 2 and np.isin(values, np.arange(n)).all(),
        f"terminal must list states below {n}",
    )
    return listed


def _mask(allowed: Any, n: int, n_actions: int, layout: str | None) -> Bools:
    wanted = f"`allowed` must be an array {(n, n_actions)} of booleans, or of 0 and 1"
    shapes = [(n, n_actions), (n_actions, n)][: 1 + (layout == ACTION_FIRST)]
    given = Given.of("allowed", allowed)
    require(given.shape in shapes, f"{wanted}, got the shape {given.shape}")
    mask = with_states_first("allowed", given, n, layout)
    require(np.isin(mask, (0, 1)).all(), wanted)
    require(
        n_actions != 2 or (mask.sum(axis=1) != 1).any() or np.array(allowed).dtype.kind not in "iu",
        "`allowed` could be flags, or list both actions in each state; give booleans",
    )
    return np.asarray(mask == 1)
