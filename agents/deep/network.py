"""The Q-network, as a function of one flat vector of parameters.

The online, target and prior networks are three such vectors, so that a copy or a step of Adam is
one operation. All heads run as one matrix product a layer.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .observations import Image, Inputs, Packing, Singles

# (filters, kernel, stride), from Mnih et al. (2015) and Young and Tian (2019).
ATARI_CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
SMALL_CONVOLUTIONS = ((16, 3, 1),)

_EMBEDDING_DEVIATION = 0.03  # Small, so that a few updates outweigh a category's random start.


class Tensors(NamedTuple):
    """`Inputs` on the device, with the images scaled."""

    n: int
    rows: Tensor | None
    numbers: Tensor | None
    images: list[Tensor]

    def part(self, which: slice) -> "Tensors":
        rows, numbers = (x if x is None else x[which] for x in (self.rows, self.numbers))
        return Tensors(len(range(self.n)[which]), rows, numbers, [x[which] for x in self.images])


class Network:
    def __init__(
        self,
        layout: Packing,
        shared_layers: Sequence[int],
        head_layers: Sequence[int],
        heads: int,
        actions: int,
    ) -> None:
        self.layout, self.heads = layout, heads
        self._n_shared, self._n_own = len(shared_layers), len(head_layers)
        self._blocks: list[tuple[tuple[int, ...], float]] = []  # shape, initial deviation

        width, features = shared_layers[0], layout.n_numbers
        for image in layout.images:
            channels, *sides = image.shape
            for filters, kernel, stride in _convolutions(image):
                self._layer((filters, channels, kernel, kernel), (filters,), channels * kernel**2)
                channels, sides = filters, [(side - kernel) // stride + 1 for side in sides]
            features += channels * math.prod(sides)
        if features:
            self._layer((features, width), (width,), features)
        if layout.n_digits:
            deviation = _EMBEDDING_DEVIATION / math.sqrt(layout.n_digits)
            self._blocks.append(((layout.n_rows, width), deviation))
        for following in shared_layers[1:]:
            self._layer((width, following), (following,), width)
            width = following
        for depth, following in enumerate([*head_layers, actions]):
            if depth == 0:
                self._layer((width, heads * following), (heads * following,), width)
            else:
                self._layer((heads, width, following), (heads, 1, following), width)
            width = following
        self.size = sum(math.prod(shape) for shape, _ in self._blocks)

    def _layer(self, weight: tuple[int, ...], bias: tuple[int, ...], fan_in: int) -> None:
        deviation = 1 / math.sqrt(3 * fan_in)
        self._blocks += [(weight, deviation), (bias, deviation)]

    def draw(self, rng: np.random.Generator) -> Singles:
        """Random parameters."""
        blocks = [rng.normal(0, deviation, math.prod(shape)) for shape, deviation in self._blocks]
        return np.concatenate(blocks, dtype=np.float32)

    def split(self, flat: Tensor) -> list[Tensor]:
        """Views of a flat vector, in the order in which `__call__` uses them."""
        shapes = [shape for shape, _ in self._blocks]
        parts = torch.split(flat, [math.prod(shape) for shape in shapes])
        return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]

    def tensors(self, inputs: Inputs, device: torch.device) -> Tensors:
        rows = torch.as_tensor(inputs.rows, device=device).long() if inputs.rows.size else None
        numbers = torch.as_tensor(inputs.numbers, device=device) if inputs.numbers.size else None
        images = [
            torch.as_tensor(pixels, device=device) * image.scale  # bytes travel, then widen
            for pixels, image in zip(inputs.images, self.layout.images, strict=True)
        ]
        return Tensors(len(inputs.rows), rows, numbers, images)

    def __call__(self, parameters: Sequence[Tensor], inputs: Tensors) -> Tensor:
        """Q-values [N, heads, actions]."""
        take = iter(parameters).__next__

        features = [] if inputs.numbers is None else [inputs.numbers]
        for x, image in zip(inputs.images, self.layout.images, strict=True):
            for _, _, stride in _convolutions(image):
                x = functional.conv2d(x, take(), take(), stride).relu_()
            features.append(x.permute(0, 2, 3, 1).flatten(1))
        terms = []
        if features:
            x = features[0] if len(features) == 1 else torch.cat(features, 1)
            terms.append(torch.addmm(mat1=x, mat2=take(), input=take()))
        if inputs.rows is not None:
            rows = take().index_select(0, inputs.rows.reshape(-1))
            digits = self.layout.n_digits
            terms.append(rows if digits == 1 else rows.view(inputs.n, digits, -1).sum(1))
        x = sum(terms[1:], terms[0])
        # Normalising here gives every encoder's features, and so the random priors, one scale.
        x = torch.layer_norm(x, x.shape[1:]).relu_()

        for _ in range(self._n_shared - 1):
            x = torch.addmm(mat1=x, mat2=take(), input=take()).relu_()

        x = torch.addmm(mat1=x, mat2=take(), input=take()).view(inputs.n, self.heads, -1)
        for _ in range(self._n_own):
            x = x.relu().transpose(0, 1)
            x = torch.baddbmm(batch1=x, batch2=take(), input=take()).transpose(0, 1)
        return x


def _convolutions(image: Image) -> Sequence[tuple[int, int, int]]:
    """36 pixels are the fewest that the Atari stack can take."""
    return ATARI_CONVOLUTIONS if min(image.shape[1:]) >= 36 else SMALL_CONVOLUTIONS
