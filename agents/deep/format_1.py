"""Read the state of a deep agent of dmfp 0.1, whose networks were each one flat vector.

The vector holds the parameters in the order of today's module, with each linear layer transposed.
"""

import numpy as np
from torch import nn

from dmfp_core.agent import State
from dmfp_core.errors import require

from .discount import Discount
from .inputs import Standardise
from .observations import Packing
from .return_scale import ReturnScale
from .state import prefixed

_NETWORKS = ("online", "target", "average", "prior")
_MOMENTS = {"adam_mean": "exp_avg", "adam_square": "exp_avg_sq"}


def is_format_1(state: State) -> bool:
    return "network.online" in state


def from_format_1(state: State, network: nn.Module, layout: Packing) -> State:
    """With the same values: it keeps the rewards' own unit, the inputs' scale and the discount."""
    old = {f"network.{name}" for name in (*_NETWORKS, *_MOMENTS)} | {"replay.starts"}
    new = {key: value for key, value in state.items() if key not in old}
    for name in (x for x in _NETWORKS if f"network.{x}" in state):
        for key, values in _parameters(state[f"network.{name}"], network).items():
            new[f"network.{name}.{key}"] = values
    for name, moment in _MOMENTS.items():
        for index, values in enumerate(_parameters(state[f"network.{name}"], network).values()):
            new[f"network.optimiser.{index}.{moment}"] = values
            new[f"network.optimiser.{index}.step"] = np.array(state["network.updates"], np.float32)
    new |= {f"network.prepare.{k}": x.numpy() for k, x in Standardise(layout).state_dict().items()}
    new |= prefixed("scale.", ReturnScale(None, fixed_unit=1.0).state_dict())
    new |= prefixed("discount.", Discount(1.0, grows=False).state_dict())
    new["network.kind"] = "Adam"

    starts, (_, added, _) = state["replay.starts"], state["replay.counters"]
    onward = np.roll(starts[:, 0], -1) == starts[:, 1]
    onward[(added - 1) % max(len(starts), 1) :][:1] = False
    return new | {
        "replay.views": starts[..., None] + np.arange(layout.depth),
        "replay.oldest": starts[:, 0],
        "replay.onward": onward,
    }


def _parameters(flat: np.ndarray, network: nn.Module) -> dict[str, np.ndarray]:
    sizes = [parameter.numel() for parameter in network.parameters()]
    require(
        np.shape(flat) == (sum(sizes),),
        "the saved network does not fit this task and these options",
    )
    blocks, found = np.split(flat, np.cumsum(sizes)[:-1]), {}
    for (name, parameter), block in zip(network.named_parameters(), blocks, strict=True):
        is_linear = isinstance(network.get_submodule(name.rpartition(".")[0]), nn.Linear)
        shape = tuple(parameter.shape)
        found[name] = block.reshape(shape[::-1]).T if is_linear else block.reshape(shape)
    return found
