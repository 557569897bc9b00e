"""Turn a user's own MDP into an environment."""

from collections.abc import Iterator, Set
from typing import Any, Literal

import numpy as np
from scipy import sparse

from dmfp_core.arrays import Bools, Floats
from dmfp_core.checks import finite, sum_to_one, whole
from dmfp_core.errors import InputError, require
from dmfp_core.mdp import of_table
from dmfp_core.packing import pack
from dmfp_core.table import Outcomes

from .layouts import ACTION_FIRST, Arrays, by_state, read_arrays
from .limits import steps
from .masked_env import MaskedEnv
from .stacked import warn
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
    noise: float = 0.0,
    render_mode: str | None = None,
) -> TableEnv:
    """Make an environment, with exact regret, from transition probabilities and mean rewards.

    Args:
        transitions: [S, A, S] or [A, S, S], dense or sparse. It may also be listed along its first
            axis, or have its first two axes stacked.
        rewards: [S] or [S, A] in either layout, or laid out as the transitions. A reward of -inf
            marks an action that does not exist in that state.
        layout: "state-first" for [S, A, S], or "action-first" for [A, S, S]. With none named, a
            list of matrices [S, S] is action-first and all else is state-first.
        allowed: booleans [S, A] that say which actions exist in each state.
        horizon: the step at which an episode is truncated.
        start: the first state, or a distribution over the states.
        terminal: the states that end the episode on entry, listed or as booleans.
        noise: the standard deviation of normal noise on every reward.
        render_mode: "ansi" or "rgb_array".

    Returns:
        A Gymnasium environment. Its attribute `mdp` is an `Mdp`, which has the exact solvers.
    """
    limit = None if horizon is None else steps(horizon, 1)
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

    # Nobody takes a missing action or acts from a terminal state, so those rows may be empty.
    empty = missing | (sizes == 0)
    unexplained = empty & ~(missing | ends[:, None])
    state, action = divmod(int(unexplained.argmax()), n_actions)
    require(
        not unexplained.any(),
        f"the transition probabilities of state {state}, action {action} sum to 0, not 1; if the "
        "action does not exist there, say so in `allowed` or with a reward of -inf",
    )
    size, weights = int(np.where(empty, 1, sizes).sum()), _start(start, n)
    blocks = _outcomes(arrays, empty.ravel(), ends, _noise(noise, arrays, empty.ravel(), size))
    existing = ~missing | stuck[:, None] if masked else None
    mdp = of_table(pack((1, n, n_actions), blocks, size), weights, existing)
    return (MaskedEnv if masked else TableEnv)(mdp, limit, range_of(mdp), None, render_mode)


def _outcomes(arrays: Arrays, empty: Bools, ends: Bools, noise: Floats) -> Iterator[Outcomes]:
    """An `empty` pair stays where it is, for no reward."""
    done = 0
    for pairs, block in arrays.blocks():
        pair, probability, successor, reward = block[:4]
        if (stays := pairs[empty[pairs]]).size:
            kept = ~empty[pair]
            places = pair[kept].searchsorted(stays)
            own: Any = stays, 1.0, stays // arrays.n_actions, 0.0
            pair, probability, successor, reward = (
                np.insert(x[kept], places, more) for x, more in zip(block[:4], own, strict=True)
            )
        span, done = slice(done, done + pair.size), done + pair.size
        yield Outcomes(pair, probability, successor, reward, ends[successor], noise[span])


def _noise(noise: Any, arrays: Arrays, empty: Bools, size: int) -> Floats:
    """For each outcome. Release 0.1 also took one number an entry, in the order written."""
    given = finite("noise", noise).ravel()
    require(given.size in (1, size), "`noise` must be one number")
    if given.size == 1:
        return np.broadcast_to(given, size)
    pair = arrays.pairs_as_written()
    return given[np.append(pair[~empty[pair]], np.flatnonzero(empty)).argsort(kind="stable")]


def _start(start: Any, n: int) -> Floats:
    if np.isscalar(start):
        return np.asarray(np.arange(n) == whole("start", start, 0, n - 1), float)
    weights = finite("start", start)
    require(
        weights.shape == (n,) and sum_to_one(weights),
        f"start must be a state, or a probability distribution with an entry for each of the {n} "
        "states; a list of states or several flags is neither",
    )
    if n == 2 and np.asarray(start).dtype.kind in "iu":
        warn(
            f"`start` could list both states, but is read as probabilities: state "
            f"{weights.argmax()} alone. Give that state, or probabilities as floats"
        )
    return weights


def _terminal(terminal: Any, n: int) -> Bools:
    unordered = isinstance(terminal, Set | range)
    values = finite("terminal", given := list(terminal) if unordered else terminal)
    if np.asarray(given).dtype == bool:
        require(values.shape == (n,), f"terminal must list states, or hold {n} booleans")
        return values.astype(bool)
    listed = np.isin(np.arange(n), values)
    if values.ndim and not unordered and values.size == n and np.isin(values, (0, 1)).all():
        # Nobody lists a state twice, so numbers that repeat are flags.
        flags = listed.sum() < n
        ends = values.ravel() == 1 if flags else listed
        warn(
            f"`terminal` could be flags or a list of states, and is read as "
            f"{'flags' if flags else 'a list'}; give booleans for flags, or a set of states"
        )
        return np.asarray(ends)
    require(np.isin(values, np.arange(n)).all(), f"terminal must list states below {n}")
    if values.size > 2 and np.isin(values, (0, 1)).all():
        warn(
            f"`terminal` looks like flags, but not for {n} states, and is read as a list of states"
        )
    return listed


def _mask(allowed: Any, n: int, n_actions: int, layout: str | None) -> Bools:
    wanted = f"`allowed` must be an array {(n, n_actions)} of booleans, or of 0 and 1"
    shapes = [(n, n_actions), (n_actions, n)][: 1 + (layout == ACTION_FIRST)]
    try:
        mask: Any = allowed if sparse.issparse(allowed) else np.asarray(allowed)
    except ValueError:
        raise InputError(wanted) from None
    require(mask.shape in shapes, f"{wanted}, got the shape {mask.shape}")
    mask = by_state("allowed", mask.toarray() if sparse.issparse(mask) else mask, n, n_actions)
    require(mask.dtype.kind in "biuf" and np.isin(mask, (0, 1)).all(), wanted)
    if mask.dtype.kind in "iu" and n_actions == 2 and (mask.sum(axis=1) == 1).all():
        warn("`allowed` could list both actions in each state, but is read as flags; give booleans")
    return np.asarray(mask == 1)
