"""Bring the state of an agent that was saved in format 1 to that of format 2."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..agent import Agent, State
from ..errors import require

_NETWORKS = ("online", "target", "average", "prior")
_MOMENTS = {"adam_mean": "exp_avg", "adam_square": "exp_avg_sq"}


def state_from_1(saved: Mapping[str, Any], agent: Agent) -> State:
    """`agent` has just been made. A deep one's own state shows the shapes of its networks."""
    state: State = saved["state"]
    if "newest_edge" in state:
        return _tabular(state)
    if "network.online" not in state:
        return state
    new = _deep(state, agent.state_dict() or {})
    if "top_reward" in state:  # Bayes-UCBDQN's values may be as high as that, earned for ever
        top, gamma = max(state["top_reward"], 0.0), agent.options.gamma
        steps = 1 / (1 - gamma) if gamma < 1 else saved["time_limit"] or 1e6
        new |= {"scale.top": top, "scale.best": top * steps, "replay.next_cell": new["replay.cell"]}
    return new


def _tabular(state: State) -> State:
    """It did not say which outcome paid which reward, so each outcome gets those of its pair."""
    visits, pair = state["visits"], np.zeros(len(state["outcome"]), int)
    for owner, edge in enumerate(state["newest_edge"].tolist()):
        while edge:
            pair[edge], edge = owner, state["older_edge"][edge]
    reward, squares = np.zeros((2, pair.size))
    reward[1:] = state["reward_average"][pair[1:]]
    squares[1:] = state["reward_squares"][pair[1:]] * state["outcome_count"][1:] / visits[pair[1:]]
    return {
        "outcome_reward": reward,
        "outcome_squares": squares,
        "endings": [],
        "clock": [int(visits.sum()), 0, 0],
        "lookahead": [0, 0, 0],
        "logged_rewards": [0.0, 0.0],
    } | state


def _deep(state: State, fresh: State) -> State:
    """With the same values: it keeps the rewards' own unit, the inputs' scale and the discount."""
    online = "network.online."
    shapes = {k.removeprefix(online): x.shape for k, x in fresh.items() if k.startswith(online)}
    old = {f"network.{name}" for name in (*_NETWORKS, *_MOMENTS)} | {"replay.starts"}
    new = {k: x for k, x in fresh.items() if k.startswith(("network.prepare.", "scale."))}
    new |= {key: value for key, value in state.items() if key not in old}
    for name in (x for x in _NETWORKS if f"network.{x}" in state):
        for key, values in _parameters(state[f"network.{name}"], shapes).items():
            new[f"network.{name}.{key}"] = values
    for name, moment in _MOMENTS.items():
        for index, values in enumerate(_parameters(state[f"network.{name}"], shapes).values()):
            new[f"network.optimiser.{index}.{moment}"] = values
            new[f"network.optimiser.{index}.step"] = np.array(state["network.updates"], np.float32)

    starts, (_, added, _) = state["replay.starts"], state["replay.counters"]
    onward = np.roll(starts[:, 0], -1) == starts[:, 1]
    onward[(added - 1) % max(len(starts), 1) :][:1] = False
    return new | {
        "network.kind": "Adam",
        "scale.fixed_unit": 1.0,
        "discount.grows": False,
        "discount.counters": [0, 0],
        "replay.views": starts[..., None] + np.arange(fresh["replay.views"].shape[-1]),
        "replay.oldest": starts[:, 0],
        "replay.onward": onward,
    }


def _parameters(flat: np.ndarray, shapes: dict[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
    """A network was one flat vector, in the order of today's, with each linear layer transposed."""
    sizes = [int(np.prod(shape)) for shape in shapes.values()]
    require(flat.shape == (sum(sizes),), "the saved network does not fit this task and its options")
    found = {}
    for (name, shape), block in zip(shapes.items(), np.split(flat, np.cumsum(sizes)), strict=False):
        is_linear = len(shape) == 2 and "embedding" not in name
        found[name] = block.reshape(shape[::-1]).T if is_linear else block.reshape(shape)
    return found
