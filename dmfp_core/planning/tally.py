"""Count the steps since a plan, and say whether they are news. `News` gives the rule.

Python's steps and compiled ones both come through here.
"""

from ..numerics.arrays import Bools, Floats
from ..numerics.jit import kernel

GROWTH = 0.25
DUE, GROWN = 0, 1
"""The places in `marks` of whether a plan is called for, and of the largest growth of a count."""


@kernel
def count_step(
    pairs: Floats, changed: Bools, marks: Floats, state: int, action: int, reward: float
) -> bool:
    """In a state that the plan knows. Returns whether the step is news.

    `pairs` is [5, A, states]: the visits and the rewards' means and variances that the plan used,
    the visits since, and the excess of their rewards.
    """
    if marks[DUE]:
        return False
    before, mean = pairs[0, action, state], pairs[1, action, state]
    added, drift = pairs[3, action, state] + 1.0, pairs[4, action, state] + reward - mean
    pairs[3, action, state], pairs[4, action, state], marks[DUE] = added, drift, before == 0
    n = before + added
    if drift * drift > pairs[2, action, state] * (n * n) > 0.0 or added >= GROWTH * before:
        changed[state], marks[GROWN] = True, GROWTH
        return True
    if added > marks[GROWN] * before:
        marks[GROWN] = added / before
    return False


@kernel
def is_news(changed: Bools, marks: Floats, state: int) -> bool:
    """In a state that the plan knows. A return to one that has changed calls for a plan."""
    if changed[state]:
        marks[DUE] = 1.0
    return bool(marks[DUE] > 0)
