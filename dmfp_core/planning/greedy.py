"""Value iteration with a bonus, shared by every agent that only changes rewards or rows.

    Q_k = r_k + gamma P V_{k-1} + spread * sqrt(Var_P V_{k-1}),        V_k = max_a Q_k

for k steps to go. A reward of -inf rules an action out.
"""

import numpy as np

from ..belief.rows import Rows, expect, two_moments
from ..numerics.arrays import Floats
from ..numerics.jit import fast_kernel
from .backward import Pass, Solved, Stage, Sweeps, induct, take_best

_NO_SPREAD = np.empty(0)
_Terms = tuple[Rows, Floats, Floats]


def plan_greedy(rows: Rows, reward: Floats, asked: Pass, spread: Floats = _NO_SPREAD) -> Solved:
    """`reward` is [1 or H, A, N], by stage; `spread`, if given, has one entry a row."""
    terms, least = (rows, reward, spread.ravel()), 1 if len(reward) == 1 else np.inf
    return asked.run(_loop, terms, rows, reward.shape, least=least)


@fast_kernel
def _back_up(terms: _Terms, at: Stage) -> None:
    (rows, reward, spread), q, second = terms, at.q[0].ravel(), at.q[1].ravel()
    if spread.size:
        two_moments(rows, at.first, at.later[0], q, second)
        scale = spread[at.first :]
        for i in range(q.size):
            q[i] += scale[i] * np.sqrt(max(second[i] - q[i] * q[i], 0.0))
    else:
        expect(rows, at.first, at.later[0], q)
    r, gamma = reward[max(len(reward) - 1 - at.k, 0)].ravel(), at.gamma
    for i in range(q.size):
        q[i] = r[i] + gamma * q[i]
    take_best(at.q[0], at.now[0], at.chosen)


@fast_kernel
def _loop(terms: _Terms, sweeps: Sweeps) -> int:
    return induct(_back_up, terms, sweeps)
