"""Value iteration whose action values the caller forms in NumPy, for k steps to go:

    Q_k = form(k, P V_{k-1}, P V_{k-1}^2),        V_k = min(max_a Q_k, cap)

The authors' algorithms clip in ways of their own, which this leaves to them.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..belief.model import Model
from ..belief.rows import two_moments
from ..numerics.arrays import Floats
from .backward import Pass, Solved, Stage, induct, take_best

Form = Callable[[int, int, Floats, Floats], Floats]
"""From an entry of the policy table, its layer, and the next value's first two moments [A, N]."""


def deviation(mean: Floats, second: Floats) -> Floats:
    return np.sqrt(np.maximum(second - mean * mean, 0))


def plan_clipped(model: Model, asked: Pass, form: Form, cap: float) -> Solved:
    """With no horizon the values fall from `cap`, so that each sweep bounds them."""
    objective, values = asked.objective, np.zeros((2, 1, model.rows.base.size))
    values[0, 0, :-1] = 0.0 if objective.horizon else cap
    mean, second = np.empty((2, *model.visits.shape[1:]))
    flat = mean.ravel(), second.ravel()

    def back_up(_: None, at: Stage) -> None:
        two_moments(model.rows, at.first, at.later[0], *flat)
        k, value = at.k if objective.horizon else 0, at.now[0, :-1]
        take_best(form(k, at.first // mean.size, mean, second), value, at.chosen)
        np.minimum(value, cap, out=value)

    loop = partial(induct.py_func, back_up)  # type: ignore[attr-defined]
    least, asked = objective.horizon or 1, asked._replace(values=values)
    return asked.run(loop, None, model.rows, model.visits.shape, least=least)
