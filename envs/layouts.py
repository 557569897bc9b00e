"""Read a user's transitions and rewards, whichever axis comes first and however they are stored.

            state-first                action-first
    whole   [S, A, S]                  [A, S, S]
    listed  S matrices [A, S]          A matrices [S, S]
    stacked [S * A, S], row s * A + a  [A * S, S], row a * S + s

Each is first stacked as it stands, so that the layout only says which pair a row belongs to.
"""

import math
import sys
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dmfp_core.arrays import Bools, Floats, Ints
from dmfp_core.errors import InputError, require, require_memory, unknown

STATE_FIRST, ACTION_FIRST = LAYOUTS = ("state-first", "action-first")
_NAME_IT = '`layout="state-first"` or `layout="action-first"`'
_BYTES_AN_OUTCOME = 160
"""At the peak of building a table."""


class Given(NamedTuple):
    """An argument's shape, and its entries as a matrix: three axes stacked, or one a column."""

    shape: tuple[int, ...]
    entries: Any
    listed: bool

    @classmethod
    def of(cls, name: str, value: Any) -> "Given":
        if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
            value = list(value)
        parts = value if isinstance(value, list | tuple) else ()
        listed = any(getattr(part, "ndim", 0) == 2 for part in parts)
        if listed:
            parts = [_numbers(name, part) for part in parts]
            shapes = list(dict.fromkeys(part.shape for part in parts))
            require(len(shapes) == 1, f"`{name}` lists matrices of unlike shapes: {shapes[:2]}")
            shape = (len(parts), *shapes[0])
        else:
            parts = [_numbers(name, value)]
            shape = parts[0].shape
        require(0 < len(shape) < 4 and all(shape), f"`{name}` cannot have the shape {shape}")
        rows = math.prod(shape[:-1])
        stored = sum(x.nnz if sparse.issparse(x) else np.count_nonzero(x) for x in parts)
        require_memory(_BYTES_AN_OUTCOME * max(rows, int(stored)), f"a table of these `{name}`")
        if len(shape) == 1:
            return cls(shape, parts[0].reshape(-1, 1), False)
        if not any(map(sparse.issparse, parts)):
            whole = np.stack(parts) if listed else parts[0]
            return cls(shape, whole.reshape(rows, -1), listed)
        blocks = [sparse.coo_array(x).reshape(-1, shape[-1]) for x in parts]
        return cls(shape, sparse.vstack(blocks, "coo", float), listed)

    @property
    def dense(self) -> Floats:
        entries = self.entries
        return np.asarray(entries.toarray() if sparse.issparse(entries) else entries, float)


class Arrays(NamedTuple):
    """Outcomes by pair = state * A + action, and the pairs [S, A] that -inf rules out."""

    pair: Ints
    successor: Ints
    probability: Floats
    reward: Floats
    missing: Bools


def read_arrays(transitions: Any, rewards: Any, layout: str | None) -> Arrays:
    if layout is not None and not (isinstance(layout, str) and layout in LAYOUTS):
        raise unknown("`layout`", layout, LAYOUTS)
    moves, pay = Given.of("transitions", transitions), Given.of("rewards", rewards)
    order = _order_of_transitions(moves, layout)
    matrix, n = sparse.coo_array(moves.entries), moves.shape[-1]
    n_actions = matrix.shape[0] // n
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

    kept = matrix.data != 0
    pair, successor = _pairs(matrix.row[kept], order, n, n_actions), matrix.col[kept]
    reward, missing = _paid(table, own, pair, successor, n)
    return Arrays(pair, successor, matrix.data[kept], reward, missing.reshape(n, n_actions))


def _paid(table: Any, order: str, pair: Ints, successor: Ints, n: int) -> tuple[Floats, Bools]:
    """Each outcome's reward from stacked rows, and the pairs that -inf rules out.

    On a transition that cannot happen, -inf counts only if the pair's row is empty.
    """
    size, width = table.shape
    table = table.tocsr() if sparse.issparse(table) else table
    row = _pairs(pair, order, size // n, n)  # the inverse of the map from rows to pairs
    reward = table[row, successor % width] if pair.size else np.zeros(0)
    missing = np.zeros(size, bool)
    missing[_pairs((table == -np.inf).nonzero()[0], order, n, size // n)] = True
    missing[pair] = False
    missing[pair[reward == -np.inf]] = True
    return reward, missing


def by_state(name: str, array: Any, n: int, n_actions: int) -> Any:
    """An array with an entry for each pair, as [S, A]."""
    if array.shape == (n, n_actions) or n == 1:
        return array.reshape(n, n_actions)
    warn(
        f"`{name}` has shape [A, S] and is transposed; give it as [S, A] in either layout, since "
        "a square one is read that way"
    )
    return array.T


def warn(message: str) -> None:
    """Blame the first caller outside this package."""
    frame, level = sys._getframe(1), 2
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def _numbers(name: str, value: Any) -> Any:
    if np.ma.isMaskedArray(value) and np.ma.is_masked(value):
        warn(f"the mask of `{name}` is ignored; give the actions that exist in `allowed`")
    try:
        array = value if sparse.issparse(value) else np.asarray(value)
        if isinstance(array, np.ndarray):
            require_memory(8 * array.size, f"`{name}` as a dense array")
        if array.dtype.kind != "c":
            return array.astype(float, copy=False)
    except InputError:
        raise
    except (TypeError, ValueError):
        pass
    raise InputError(f"`{name}` must be an array of real numbers, or a list of equal matrices")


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
    row = row.astype(np.int64)
    return row if order == STATE_FIRST else row % n * n_actions + row // n


def _reads_two_ways(given: Given, n: int) -> bool:
    """Whether the shape fits both layouts, and they make different things of the entries."""
    if len(given.shape) == 3 and len(set(given.shape)) > 1:
        return False
    rows, size = sparse.csr_array(given.entries), given.entries.shape[0]
    return bool((rows != rows[_pairs(np.arange(size), ACTION_FIRST, n, size // n)]).nnz)
