"""How far ahead to plan on the anchors. A discount makes plans cheap and their errors fade, but it
is ours and not the user's. So it is dropped where the model shows that it loses."""

import numpy as np

from ..belief.model import Model
from ..planning.backward import Pass
from ..planning.greedy import plan_greedy
from ..planning.objective import Objective
from .anchored import Anchored, unknown_share
from .values import Values

_MOST_HOLDS = 1000
_LOSS = 0.05
"""Of the best policy's gain over random play."""


def objective_of(anchored: Anchored, model: Model, limit: int | None) -> Objective:
    """In holds. With a discount it looks ahead until that has fallen to about a seventh."""
    holds = min(-(-limit // anchored.hold), _MOST_HOLDS) if limit else _MOST_HOLDS
    if holds not in anchored.objectives:
        gamma = anchored.gamma**anchored.hold
        hasty = Objective(min(holds, round(2 / (1 - gamma))), gamma)
        loses = not anchored.is_discounted and _loses(anchored, model, hasty, holds)
        anchored.objectives[holds] = Objective(holds, 1 - 0.1 / holds) if loses else hasty
    return anchored.objectives[holds]


def _loses(anchored: Anchored, model: Model, hasty: Objective, holds: int) -> bool:
    rows, reward = anchored.rows(unknown_share(anchored.visits)), model.reward_mean - model.origin
    model, whole = model._replace(rows=rows), Objective(holds, 1.0)  # as it is after loading

    def worth(table: np.ndarray) -> float:
        values = Values.of_policy(anchored, model, Objective(holds + 1, 1.0), table)
        return float((model.start * values.later[-1, :-1]).sum())

    best = (model.start * plan_greedy(rows, reward, Pass(whole, first_only=True)).value).sum()
    loss = best - worth(plan_greedy(rows, reward, Pass(hasty)).policy)
    if loss <= 1e-3 * np.ptp(reward[reward > -np.inf]) + 1e-3 * abs(best):
        return False
    return bool(loss > _LOSS * (best - worth(anchored.allowed[None])))
