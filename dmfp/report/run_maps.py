"""Maps of a model-based agent's value, uncertainty and visits as it trains, for TensorBoard."""

from typing import Any

import numpy as np

from dmfp_core.acting import TabularAgent
from dmfp_core.acting.nearby import Nearby
from dmfp_core.acting.outlook import mean_values
from dmfp_core.acting.reporting import hope_of, table_objective
from dmfp_core.belief import Belief
from dmfp_core.belief.model import Model
from dmfp_core.neighbours.anchored import Anchored
from dmfp_core.numerics.arrays import Floats
from dmfp_core.planning.objective import Objective
from dmfp_core.run.loop import Loop

from .heat_map import DOUBT, VALUE, VISITS, heat_map
from .places import Mapped, Placed, Tracked, places_of

_BINS, _POINTS = 24, 4000


class RunMaps:
    def __init__(self, agent: TabularAgent, places: Mapped | Tracked | None) -> None:
        self._agent, self._places = agent, places

    @classmethod
    def of(cls, loop: Loop) -> "RunMaps | None":
        """None where the states have no picture."""
        if not isinstance(agent := loop.agent, TabularAgent):
            return None
        places = places_of(loop.env, agent) if isinstance(agent.belief, Belief) else None
        if isinstance(places, Tracked):
            loop.watch = places.note
        return cls(agent, places) if places or agent.by_neighbours else None

    def state(self) -> Any:
        return self._places.rows() if isinstance(self._places, Tracked) else None

    def restore(self, state: Any) -> None:
        if isinstance(self._places, Tracked):
            self._places.restore(state or [])

    def maps(self) -> dict[str, bytes]:
        agent, nearby = self._agent, self._agent.by_neighbours
        if self._places and not (nearby and nearby.is_alone):
            objective, unit = table_objective(agent), 1.0
            model = agent.belief.model().first_layers(objective.horizon)
            visits = model.visits.sum(axis=(0, 1))[: model.n_seen]
            placed = self._places.placed(agent.belief.codes, visits)
        elif nearby and nearby.leads and (anchored := nearby.plans.anchored):
            model = nearby.belief.model_of(anchored, nearby.plans.visits)
            objective = agent.objective
            unit = objective.step_length(anchored.hold)
            placed = _on_anchors(nearby, anchored, mean_values(model, objective))
        else:
            return {}
        believed = _believed(model, objective, hope_of(agent, model))
        return _drawn(placed, *(unit * x for x in believed))


def _believed(model: Model, objective: Objective, hope: Any) -> tuple[Floats, Floats]:
    """Each state's value; and the most, over its actions, of one backup's deviation plus hope."""
    value = mean_values(model, objective)
    variance = model.reward_variance + objective.gamma**2 * model.variance(value)
    doubt = np.where(model.reward_mean > -np.inf, np.sqrt(variance) + hope, 0).max(axis=(0, 1))
    return value + model.origin * objective.length, doubt


def _drawn(placed: Placed, value: Floats, doubt: Floats) -> dict[str, bytes]:
    walls, cell, state, weight, axes = placed
    if not weight.any():
        return {}

    def total(weights: Floats) -> Floats:
        return np.asarray(np.bincount(cell, weights, walls.size).reshape(walls.shape), float)

    visits = np.where((visits := total(weight)) > 0, visits, np.nan)
    maps = {
        "value": (total(weight * value[state]) / visits, VALUE),
        "uncertainty": (total(weight * doubt[state]) / visits, DOUBT),
        "visits": (visits, VISITS),
    }
    return {
        f"maps/{name}": heat_map(
            x, walls, colours, name + f": {axes}" * bool(axes), name != "value"
        )
        for name, (x, colours) in maps.items()
    }


def _on_anchors(nearby: Nearby, anchored: Anchored, value: Floats) -> Placed:
    seen = nearby.belief.memory.steps.before
    seen, each = seen[:: (every := len(seen) // _POINTS + 1)], float(every)
    numbers = telling(anchored, value) if seen.shape[1] > 2 else list(range(seen.shape[1]))
    low, span = seen[:, numbers].min(axis=0), np.ptp(seen[:, numbers], axis=0)
    at = ((seen[:, numbers] - low) / np.where(span > 0, span, 1) * _BINS).astype(int)
    at, rows = at.clip(max=_BINS - 1), _BINS if len(numbers) > 1 else 1
    cell = (rows - 1 - at[:, -1] % rows) * _BINS + at[:, 0]
    axes = ", ".join(f"[{i}] {way}" for i, way in zip(numbers, ("across", "up"), strict=False))
    state = anchored.nearest(seen)[0][:, 0]
    return Placed(np.zeros((rows, _BINS), bool), cell, state, np.full(len(seen), each), axes)


def telling(anchored: Anchored, value: Floats) -> list[int]:
    """The two numbers of an observation whose deciles say most about the anchors' `value`."""
    said = []
    for column in anchored.anchors.points.T:
        decile = np.quantile(column, np.linspace(0.1, 0.9, 9)).searchsorted(column)
        sums = np.bincount(decile, value - value.mean())
        said.append((sums**2 / np.maximum(np.bincount(decile), 1)).sum())
    return sorted(anchored.frame.columns[np.argsort(said)[-2:]].tolist())
