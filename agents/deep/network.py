"""The Q-networks. Each maps a batch of observations to values [N, heads, actions]."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from .inputs import Parts
from .observations import Packing


class ParallelLinear(nn.Module):
    """A linear layer for each head, [heads, N, inputs] -> [heads, N, outputs], as one product."""

    def __init__(self, heads: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = 1 / math.sqrt(inputs)  # as in nn.Linear
        self.weight = nn.Parameter(torch.empty(heads, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(heads, 1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)


class QNetwork(nn.Module):
    """An encoder of `shared[0]` features, the other shared layers, then each head's own."""

    def __init__(
        self,
        encoder: nn.Module,
        shared: Sequence[int],
        own: Sequence[int],
        heads: int,
        actions: int,
    ) -> None:
        super().__init__()
        widths = [*own, actions]
        self.encoder, self.heads = encoder, heads
        self.shared = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise(shared))
        self.split = nn.Linear(shared[-1], heads * widths[0])
        self.own = nn.ModuleList(ParallelLinear(heads, *sizes) for sizes in pairwise(widths))

    @property
    def last_layer(self) -> nn.Module:
        return self.own[-1] if self.own else self.split

    def forward(self, observations: Any) -> Tensor:
        x: Tensor = self.encoder(observations)
        # Normalising here gives every encoder's features, and so the random priors, one scale.
        x = torch.layer_norm(x, x.shape[1:]).relu_()
        for layer in self.shared:
            x = layer(x).relu_()
        q: Tensor = self.split(x).view(x.shape[0], self.heads, -1)
        for layer in self.own:
            q = layer(q.relu().transpose(0, 1)).transpose(0, 1)
        return q


class SeparateNetworks(nn.Module):
    """A plain network for each head, on the flattened observation with its categories one-hot.

    The weights start as in bsuite: normal with a deviation of 1 / sqrt(inputs), cut at twice that.
    """

    def __init__(self, layout: Packing, hidden: Sequence[int], heads: int, actions: int) -> None:
        super().__init__()
        self.heads, self.rows = heads, layout.n_rows
        inputs = layout.n_rows + layout.n_numbers + sum(math.prod(x.shape) for x in layout.images)
        self.weight = nn.Parameter(torch.empty(inputs, heads * hidden[0]))
        self.bias = nn.Parameter(torch.zeros(heads * hidden[0]))
        self.own = nn.ModuleList(ParallelLinear(heads, *x) for x in pairwise([*hidden, actions]))
        for name, values in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(values)
            else:
                deviation = 1 / math.sqrt(values.shape[-2])
                nn.init.trunc_normal_(values, 0, deviation, -2 * deviation, 2 * deviation)

    @property
    def last_layer(self) -> nn.Module:
        return self.own[-1]

    def forward(self, observations: Parts) -> Tensor:
        rows, numbers, images = observations
        x: Tensor = self.bias
        if rows is not None:
            x = x + nn.functional.embedding_bag(rows, self.weight, mode="sum")
        if flat := [part.flatten(1) for part in (numbers, *images) if part is not None]:
            x = x + torch.cat(flat, 1) @ self.weight[self.rows :]
        x = x.view(len(x), self.heads, -1).transpose(0, 1)
        for layer in self.own:
            x = layer(x.relu())
        return x.transpose(0, 1)


class Ensemble(nn.ModuleList):
    """Networks of one head each, side by side."""

    def forward(self, observations: Any) -> Tensor:
        return torch.cat([member(observations) for member in self], 1)


@torch.no_grad()
def scale_output(network: nn.Module, factor: float) -> None:
    """Multiply all of a network's values."""
    for module in network.modules():
        if isinstance(module, QNetwork | SeparateNetworks):
            for parameter in module.last_layer.parameters():
                parameter.mul_(factor)
