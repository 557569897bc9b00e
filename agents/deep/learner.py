"""The online, target and prior networks of one agent, and its optimiser."""

import numpy as np
import torch
from torch.optim.adam import adam

from dmfp_core.agent import State
from dmfp_core.errors import DivergenceError, require

from .network import Network, Tensors
from .observations import Inputs, Singles
from .options import DeepOptions

AVERAGED_UPDATES = 100
"""The span of the running average. One snapshot's policy is at the mercy of the last few batches,
which training corrects at once and an evaluation cannot."""


class Learner:
    """Q = trained network + prior_scale * fixed random network (Osband et al., 2018)."""

    def __init__(
        self, network: Network, options: DeepOptions, prior_scale: float, rng: np.random.Generator
    ) -> None:
        self.network, self.options, self.prior_scale = network, options, prior_scale
        self.device = _device(options.device)
        online = torch.as_tensor(network.draw(rng), device=self.device)
        self.vectors = {
            "online": online,
            "target": online.clone(),
            "average": online.clone(),
            "adam_mean": torch.zeros_like(online),
            "adam_square": torch.zeros_like(online),
        }
        if prior_scale:
            self.vectors["prior"] = torch.as_tensor(network.draw(rng), device=self.device)
        self._views = {name: network.split(flat) for name, flat in self.vectors.items()}
        # The same memory as the online views, but tracked by autograd.
        self._leaves = [view.detach().requires_grad_() for view in self._views["online"]]
        self._gradient = torch.zeros_like(online)
        self._adam_step = torch.zeros((), device=self.device)
        self.updates = 0

    @torch.inference_mode()
    def values(self, inputs: Inputs, averaged: bool) -> Singles:
        """The Q-values, [N, heads, actions], of the online network or of its running average."""
        tensors = self.network.tensors(inputs, self.device)
        return self._q("average" if averaged else "online", tensors) + self._prior(tensors)

    def forward(self, inputs: Inputs) -> tuple[Singles, Singles, Singles]:
        """Q at s, the target's Q at s', and the Q that chooses the action there.

        `inputs` holds N observations s and then their N successors. `descend` must follow.
        """
        both, n = self.network.tensors(inputs, self.device), len(inputs.rows) // 2
        with torch.enable_grad():
            self._output = self.network(self._leaves, both.part(slice(n)))
        with torch.inference_mode():
            prior, then = self._prior(both), both.part(slice(n, None))
            target = self._q("target", then) + prior[n:]
            chooser = self._q("online", then) + prior[n:] if self.options.double_q else target
        return self._output.numpy(force=True) + prior[:n], target, chooser

    def _q(self, name: str, tensors: Tensors) -> Singles:
        return self.network(self._views[name], tensors).cpu().numpy()

    def _prior(self, tensors: Tensors) -> Singles:
        if self.prior_scale:
            return np.float32(self.prior_scale) * self._q("prior", tensors)
        return np.zeros((tensors.n, 1, 1), np.float32)

    def descend(self, slope: Singles) -> None:
        """One step of Adam, given the loss's derivative by the Q-values at s."""
        slopes = torch.from_numpy(slope).to(self.device)
        gradients = torch.autograd.grad(self._output, self._leaves, slopes)
        torch.cat([gradient.reshape(-1) for gradient in gradients], out=self._gradient)
        online, mean, square = (self.vectors[k] for k in ("online", "adam_mean", "adam_square"))
        adam(
            [online], [self._gradient], [mean], [square], [], [self._adam_step],
            fused=True, amsgrad=False, maximize=False, weight_decay=0,
            lr=self.options.learning_rate, beta1=0.9, beta2=0.999, eps=1e-8,
        )  # fmt: skip
        self.updates += 1
        self.vectors["average"].lerp_(online, 1 / min(self.updates, AVERAGED_UPDATES))
        if self.updates % self.options.target_every == 0:
            self.vectors["target"].copy_(online)

    def state_dict(self) -> State:
        arrays = {name: flat.cpu().numpy().copy() for name, flat in self.vectors.items()}
        # A finite loss can still have an infinite gradient; that must not reach a checkpoint.
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise DivergenceError(f"the network is not finite after update {self.updates}")
        return {**arrays, "updates": self.updates}

    def load_state_dict(self, state: State) -> None:
        for name, flat in self.vectors.items():
            require(
                np.shape(state[name]) == flat.shape,
                f"the saved network ({name}) does not fit this task and these options",
            )
            flat.copy_(torch.tensor(state[name]))
        self.updates = int(state["updates"])
        self._adam_step.fill_(self.updates)


def _device(name: str) -> torch.device:
    if name != "cpu":
        found = torch.cuda.device_count()
        require(
            int(name.partition(":")[2] or 0) < found,
            f"the device {name} is not available: torch sees {found} CUDA devices",
        )
    return torch.device(name)
