"""Read a user's transitions and rewards, whichever axis comes first and however they are stored.

            state-first                action-first
    whole   [S, A, S]                  [A, S, S]
    listed  S matrices [A, S]          A matrices [S, S]
    stacked [S * A, S], row s * A + a  [A * S, S], row a * S + s

Each is first stacked as it stands, so that the layout only says which pair a row belongs to.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dmfp_core.arrays import Bools, Ints
from dmfp_core.errors import InputError, require, unknown
from dmfp_core.table import Outcomes, blocks_of

from .stacked import Given, at, nonzeros, rows_with_minus_infinity, warn, widths

STATE_FIRST, ACTION_FIRST = LAYOUTS = ("state-first", "action-first")
_NAME_IT = '`layout="state-first"` or `layout="action-first"`'


class Arrays(NamedTuple):
    """The transitions and the stacked rewards, each with the layout of its rows."""

    n_states: int
    n_actions: int
    moves: Given
    order: str
    rewards: Any
    reward_order: str

    def blocks(self) -> Iterator[tuple[Ints, Outcomes]]:
        """A few pairs = state * A + action at a time, and their outcomes."""
        (n, n_actions), moves, rewards = self[:2], self.moves.entries, self.rewards
        every = np.arange(n * n_actions)
        rows, paying = (_pairs(every, x, n_actions, n) for x in (self.order, self.reward_order))
        read = 1 + widths(moves)[rows] + sparse.issparse(rewards) * widths(rewards)[paying]
        for begin, end in blocks_of(np.append(0, read.cumsum())):
            row, successor, probability = nonzeros(moves, rows[begin:end])
            reward = at(rewards, paying[begin:end], row, successor % rewards.shape[1])
            yield every[begin:end], Outcomes(begin + row, probability, successor, reward)

    def survey(self) -> tuple[Ints, Bools]:
        """How many outcomes each pair [S, A] has, and whether -inf rules it out.

        On a transition that cannot happen, -inf counts only if the pair's row is empty.
        """
        sizes, missing = np.zeros(self[:2], np.int64), np.zeros(self[:2], bool)
        missing.flat[
            _pairs(rows_with_minus_infinity(self.rewards), self.reward_order, *self[:2])
        ] = 1
        for pairs, block in self.blocks():
            sizes.flat[pairs] = np.bincount(block.pair - pairs[0], minlength=pairs.size)
            missing.ravel()[block.pair] = False
            missing.ravel()[block.pair[block.reward == -np.inf]] = True
        return sizes, missing

    def pairs_as_written(self) -> Ints:
        return _pairs(self.moves.rows_as_written(), self.order, *self[:2])


def read_arrays(transitions: Any, rewards: Any, layout: str | None) -> Arrays:
    if layout is not None and not (isinstance(layout, str) and layout in LAYOUTS):
        raise unknown("`layout`", layout, LAYOUTS)
    moves, pay = Given.of("transitions", transitions), Given.of("rewards", rewards)
    order = _order_of_transitions(moves, layout)
    n = moves.shape[-1]
    n_actions = moves.entries.shape[0] // n
    if layout is None and moves.listed and n == n_actions > 1:
        require(
            sparse.issparse(moves.entries),
            f"transitions could be listed by state or by action; name {_NAME_IT}",
        )
    doubts = [f"transitions as {order}"] if layout is None and _reads_two_ways(moves, n) else []

    if pay.shape == (n,):
        own, table = STATE_FIRST, pay.dense.repeat(n_actions)[:, None]
    elif pay.shape == (n, n_actions) or (order == ACTION_FIRST and pay.shape == (n_actions, n)):
        own, table = STATE_FIRST, by_state("rewards", pay.dense, n, n_actions).reshape(-1, 1)
        vectors = isinstance(rewards, list | tuple) and isinstance(rewards[0], np.ndarray)
        square = order == ACTION_FIRST and n == n_actions
        if vectors and square and (pay.dense != pay.dense.T).any():
            warn("`rewards` lists vectors, which are read by state; give one array [S, A]")
    else:
        own, table = _order_of_rewards(pay, layout, order, n, n_actions), pay.entries
        if layout is None and _reads_two_ways(pay, n):
            doubts.append(f"rewards as {own}")
    if doubts:
        warn(f"these shapes fit both layouts; reading {' and '.join(doubts)}. Name {_NAME_IT}")
    return Arrays(n, n_actions, moves, order, table, own)


def by_state(name: str, array: Any, n: int, n_actions: int) -> Any:
    """An array with an entry for each pair, as [S, A]."""
    if array.shape == (n, n_actions) or n == 1:
        return array.reshape(n, n_actions)
    warn(
        f"`{name}` has shape [A, S] and is transposed; give it as [S, A] in either layout, since "
        "a square one is read that way"
    )
    return array.T


def _order_of_transitions(moves: Given, layout: str | None) -> str:
    shape, n = moves.shape, moves.shape[-1]
    if len(shape) == 2 and shape[0] % n == 0:
        return layout or STATE_FIRST
    fits = [x for x, size in zip(LAYOUTS, shape, strict=False) if size == n and len(shape) == 3]
    order = layout or (fits[-1] if moves.listed and fits else STATE_FIRST)
    forms = "[S, A, S] or [S * A, S]" if order == STATE_FIRST else "[A, S, S] or [A * S, S]"
    hint = f'; that fits `layout="{fits[0]}"`' if fits else ""
    require(order in fits, f"transitions must have shape {forms}, got {shape}{hint}")
    return order


def _order_of_rewards(pay: Given, layout: str | None, order: str, n: int, n_actions: int) -> str:
    """For rewards that follow the transitions' rows, which are in `order`."""
    size, whole = n * n_actions, {STATE_FIRST: (n, n_actions, n), ACTION_FIRST: (n_actions, n, n)}
    if pay.shape in ((size,), (size, n)):
        return order
    # With no layout named, a whole array is state-first if it can be, and a list may go either way.
    unnamed = (order, *LAYOUTS) if pay.listed else (STATE_FIRST, order)
    for own in (layout,) if layout else unnamed:
        if pay.shape == whole[own]:
            return own
    raise InputError(
        f"rewards must have shape {(n,)}, {(n, n_actions)}, {whole[order]}, {(size, n)} or "
        f"{(size,)} to match {order} transitions of {n} states and {n_actions} actions, "
        f"got {pay.shape}"
    )


def _pairs(row: Ints, order: str, n: int, n_actions: int) -> Ints:
    """The pair of each stacked row. With the two sizes swapped, the row of each pair."""
    row = row.astype(np.int64)
    return row if order == STATE_FIRST else row % n * n_actions + row // n


def _reads_two_ways(given: Given, n: int) -> bool:
    """Whether the shape fits both layouts, and they make different things of the entries."""
    if len(given.shape) == 3 and len(set(given.shape)) > 1:
        return False
    matrix, size = given.entries, given.entries.shape[0]
    other, width = _pairs(np.arange(size), ACTION_FIRST, n, size // n), widths(matrix)
    for begin, end in blocks_of(np.append(0, (1 + width + width[other]).cumsum())):
        if (matrix[begin:end] != matrix[other[begin:end]]).sum():
            return True
    return False
