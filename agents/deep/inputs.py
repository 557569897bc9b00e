"""Put a batch of packed observations on the device, as our encoder or a user's takes it."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from torch import Tensor, nn

from dmfp_core.spaces import parts

from .observations import Bytes, Image, Packing


class Parts(NamedTuple):
    """A batch of observations, as our own networks take it."""

    rows: Tensor | None
    """[N, digits]: the categories, as rows of one embedding table."""
    numbers: Tensor | None
    images: list[Tensor]
    """Each [N, channels, height, width]."""


def moved(arrays: Sequence[NDArray[Any]], device: torch.device) -> list[Tensor]:
    return list(map(torch.from_numpy, arrays)) if device.type == "cpu" else as_one(arrays, device)


def as_one(arrays: Sequence[NDArray[Any]], device: torch.device) -> list[Tensor]:
    """One transfer for all. From pinned memory, the host goes on without waiting for it."""
    starts = list(accumulate((-(-x.nbytes // 16) * 16 for x in arrays), initial=0))  # aligned
    is_cuda = device.type == "cuda"
    block = torch.empty(starts.pop(), dtype=torch.uint8, pin_memory=is_cuda)
    places, host = (
        [slice(i, i + x.nbytes) for i, x in zip(starts, arrays, strict=True)],
        block.numpy(),
    )
    for place, x in zip(places, arrays, strict=True):
        host[place].view(x.dtype).reshape(x.shape)[...] = x
    block = block.to(device, non_blocking=is_cuda)
    return [
        block[place].view(getattr(torch, x.dtype.name)).view(x.shape)
        for place, x in zip(places, arrays, strict=True)
    ]


class Standardise(nn.Module):
    """Turns packed observations into `Parts`, centred on those that it was fitted to."""

    centre: Tensor

    def __init__(self, layout: Packing) -> None:
        super().__init__()
        self.layout, self.images = layout, nn.ModuleList(map(ImageScale, layout.images))
        self.register_buffer("centre", torch.zeros(layout.n_numbers))

    def fit(self, packed: Bytes) -> None:
        _, numbers, images = self.layout.unpack(packed)
        self.centre.copy_(torch.from_numpy(numbers.mean(axis=0, dtype=float).astype(np.float32)))
        for scale, pixels in zip(self.images, images, strict=True):
            cast(ImageScale, scale).fit(pixels)

    def arrays(self, packed: Bytes) -> list[NDArray[Any]]:
        """What travels to the device. Bytes widen only there."""
        rows, numbers, images = self.layout.unpack(packed)
        return [x for x in (rows, numbers, *images) if x.size]

    def forward(self, tensors: Sequence[Tensor]) -> Parts:
        given = iter(tensors)
        return Parts(
            next(given) if self.layout.n_digits else None,
            next(given) - self.centre if self.layout.n_numbers else None,
            [self.images[i](pixels) for i, pixels in enumerate(given)],
        )


class ImageScale(nn.Module):
    """gain * pixels + offset, with the channels last in memory, where convolutions are fastest."""

    gain: Tensor
    offset: Tensor

    def __init__(self, image: Image) -> None:
        super().__init__()
        offset = torch.zeros(1, *image.shape).contiguous(memory_format=torch.channels_last)
        self.register_buffer("gain", torch.tensor(image.scale, dtype=torch.float32))
        self.register_buffer("offset", offset)

    def fit(self, pixels: NDArray[Any]) -> None:
        """Learn the scale from a sample, since a space's bounds say little about it.

        MiniGrid declares 0 to 255 and uses 0 to 10, and most of an Atari frame never changes.
        """
        mean = pixels.mean(axis=0, dtype=np.float64)
        if deviation := float(np.sqrt(pixels.var(axis=0, dtype=np.float64).mean())):
            self.gain.fill_(1 / deviation)
            self.offset.copy_(torch.from_numpy((-mean / deviation).astype(np.float32)))

    def forward(self, pixels: Tensor) -> Tensor:
        widened = pixels.to(torch.float32, memory_format=torch.channels_last)
        return torch.addcmul(self.offset, widened, self.gain)


class AsInSpace(nn.Module):
    """Gives packed observations the form of their space, for a user's encoder."""

    def __init__(self, layout: Packing) -> None:
        super().__init__()
        self.layout = layout

    def fit(self, packed: Bytes) -> None:
        """A user's encoder does its own scaling."""

    def arrays(self, packed: Bytes) -> list[NDArray[Any]]:
        return list(self.layout.leaves(packed))

    def forward(self, tensors: Sequence[Tensor]) -> Any:
        widened = (x if x.dtype == torch.int64 else x.to(torch.float32) for x in tensors)
        return _nested(self.layout.space, widened)


def copied(inputs: Any) -> Any:
    """A user's encoder may scale its input in place, and other networks have yet to see it."""
    if isinstance(inputs, dict):
        return {key: copied(part) for key, part in inputs.items()}
    return tuple(map(copied, inputs)) if isinstance(inputs, tuple) else inputs.clone()


def _nested(space: spaces.Space[Any], leaves: Iterator[Tensor]) -> Any:
    if not isinstance(space, spaces.Tuple | spaces.Dict):
        return next(leaves)
    nested = {key: _nested(part, leaves) for key, part in parts(space).items()}
    return nested if isinstance(space, spaces.Dict) else tuple(nested.values())
