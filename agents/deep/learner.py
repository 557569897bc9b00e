"""The networks of one agent and their optimiser, all on one device."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dmfp_core.agent import State
from dmfp_core.errors import DivergenceError, require

from .building import build_network, build_optimiser, find_device, seeded
from .inputs import AsInSpace, Standardise, copied, moved
from .network import SeparateNetworks, scale_output
from .observations import Bytes, Packing
from .options import DeepOptions

SHORTEST_AVERAGE, LONGEST_AVERAGE = 100, 1000
"""The running average spans an eighth of the updates, within these. A policy wavers with the last
few hundred batches, which training corrects at once and an evaluation cannot."""
_AVERAGE_EVERY = 4


class Learner:
    """Q = a trained network + prior_scale * a fixed random network (Osband et al., 2018).

    `online` is trained, `target` is its copy of some updates ago, and `average` follows it slowly.
    """

    def __init__(
        self,
        layout: Packing,
        options: DeepOptions,
        heads: int,
        actions: int,
        prior_scale: float,
        rng: np.random.Generator,
    ) -> None:
        self.options, self.prior_scale, self._rng = options, prior_scale, rng
        self.device, self.updates = find_device(options.device), 0
        self.is_synced = False
        """Whether the target is known to equal the online network."""
        self.prepare = (Standardise if options.encoder is None else AsInSpace)(layout)
        with seeded(rng, self.device):
            self.online = build_network(layout, options, heads, actions)
            self.prior = build_network(layout, options, heads, actions) if prior_scale else None
        if not isinstance(self.online, SeparateNetworks):  # which start as bsuite's do
            scale_output(self.online, 0.1)  # Chance differences of heads would pass for optimism.
        self.target, self.average = copy.deepcopy(self.online), copy.deepcopy(self.online)
        modules = ("prepare", "online", "target", "average", *(["prior"] if prior_scale else []))
        self._modules = nn.ModuleDict({name: getattr(self, name) for name in modules})
        self._unfrozen = [module for module in self.online.modules() if module.training]
        self._modules.to(self.device).eval()
        self.optimiser = build_optimiser(self.online.parameters(), options, self.device)
        self.parameters, self._target, self._average = (
            list(network.parameters()) for network in (self.online, self.target, self.average)
        )
        self._first_groups = [dict(group) for group in self.optimiser.param_groups]
        self._first_state = copy.deepcopy(self.optimiser.state_dict()["state"])

    def inputs(self, packed: Bytes) -> Any:
        """A batch of observations as the networks take it."""
        return self.prepare.forward(moved(self.prepare.arrays(packed), self.device))

    def values(self, inputs: Any, *networks: nn.Module) -> list[Tensor]:
        """Each network's values [N, heads, actions], with the random prior."""
        is_ours = self.options.encoder is None
        values = [network(inputs if is_ours else copied(inputs)) for network in networks]
        if self.prior is None:
            return values
        with torch.no_grad():
            prior = self.prior(inputs if is_ours else copied(inputs))
        return [q.add(prior, alpha=self.prior_scale) for q in values]

    def scale_values(self, factor: float) -> None:
        """For a new unit, as in PopArt (van Hasselt et al., 2016). The prior grows with it.

        Where the values shrink much, so do the gradients. Adam's memory of the old ones would then
        all but stop learning for thousands of updates, so the optimiser starts afresh.
        """
        if factor == 1:
            return
        for network in (self.online, self.target, self.average):
            scale_output(network, factor)
        if factor < 0.5:
            fresh = {"state": copy.deepcopy(self._first_state)}
            self.optimiser.load_state_dict(self.optimiser.state_dict() | fresh)

    @contextmanager
    def training(self) -> Iterator[None]:
        """A user's encoder or optimiser may draw random numbers. Parts in eval mode stay in it."""
        if self.options.encoder is None and self.options.optimiser is None:
            yield
            return
        try:
            with seeded(self._rng, self.device):
                for module in self._unfrozen:
                    module.training = True
                yield
        finally:
            self.online.eval()

    def follow(self) -> None:
        """After an update, move the target and the average if that is due."""
        self.updates += 1
        self.is_synced = self.updates % self.options.target_every == 0
        if self.is_synced:
            self._move(self.target, self._target, 1)
        if self.updates % _AVERAGE_EVERY == 0 or self.updates < _AVERAGE_EVERY:
            span = min(max(self.updates / 8, SHORTEST_AVERAGE), LONGEST_AVERAGE, self.updates)
            self._move(self.average, self._average, _AVERAGE_EVERY / span)

    @torch.no_grad()
    def _move(self, network: nn.Module, parameters: list[nn.Parameter], share: float) -> None:
        """Move a network this share of the way to the online one. Buffers go the whole way."""
        for parameter, goal in zip(parameters, self.parameters, strict=True):
            if share < 1 and goal.requires_grad:
                parameter.lerp_(goal, share)
            else:
                parameter.copy_(goal)
        if self.options.encoder is not None:  # which may have replaced its buffers
            for buffer, latest in zip(network.buffers(), self.online.buffers(), strict=True):
                buffer.copy_(latest)

    def state_dict(self) -> State:
        state: State = dict(self._modules.state_dict())
        optimiser = self.optimiser.state_dict()
        for index, values in optimiser["state"].items():
            state |= {f"optimiser.{index}.{key}": value for key, value in values.items()}
        for index, group in enumerate(optimiser["param_groups"] if self.options.optimiser else ()):
            # Only what the optimiser itself has changed. The factory has the say over the rest.
            first = self._first_groups[index]
            state |= {
                f"group.{index}.{k}": x
                for k, x in group.items()
                if k not in ("params", "lr") and (isinstance(x, Tensor) or x != first.get(k))
            }
        arrays = {k: x.numpy(force=True).copy() for k, x in state.items() if isinstance(x, Tensor)}
        # A finite loss can still have an infinite gradient; that must not reach a checkpoint.
        trained = [f"online.{name}" for name, _ in self.online.named_parameters()]
        trained += [name for name in arrays if name.startswith("optimiser.")]
        if not all(np.isfinite(arrays[name]).all() for name in trained):
            raise DivergenceError(f"the network is not finite after update {self.updates}")
        return state | arrays | {"updates": self.updates, "kind": type(self.optimiser).__name__}

    def load_state_dict(self, state: State) -> None:
        state = {k: torch.tensor(x) if isinstance(x, np.ndarray) else x for k, x in state.items()}
        kind = type(self.optimiser).__name__
        require(state["kind"] == kind, f"the saved `optimiser` is {state['kind']}, not {kind}")
        own = self._modules.state_dict()
        saved = {name for name in state if name.partition(".")[0] in self._modules}
        for name in sorted(own.keys() | saved):
            require(
                name in own and name in saved and state[name].shape == own[name].shape,
                f"the saved network ({name}) does not fit this task and these options",
            )
        self._modules.load_state_dict({name: state[name] for name in own})
        optimiser: State = {
            "state": {},
            "param_groups": self.optimiser.state_dict()["param_groups"],
        }
        parameters = [x for group in self.optimiser.param_groups for x in group["params"]]
        for name, value in state.items():
            kind, index, key = (*name.split(".", 2), "", "")[:3]
            if kind == "group":
                optimiser["param_groups"][int(index)][key] = value
            elif kind == "optimiser":
                like = parameters[int(index)]
                if isinstance(value, Tensor) and value.shape == like.shape:
                    # A fused step pairs the entries by their order in memory.
                    value = torch.empty_like(like, dtype=value.dtype).copy_(value)
                optimiser["state"].setdefault(int(index), {})[key] = value
        self.optimiser.load_state_dict(optimiser)
        self.updates, self.is_synced = int(state["updates"]), False
