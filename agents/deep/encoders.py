"""The first layers of a network: ours for any space, or the user's own."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from torch import Tensor, nn

from dmfp_core.errors import InputError, require
from dmfp_core.spaces import parts

from .observations import Bytes, Image, Packing

# (filters, kernel, stride), from Mnih et al. (2015) and Young and Tian (2019).
ATARI_CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
SMALL_CONVOLUTIONS = ((16, 3, 1),)

_EMBEDDING_DEVIATION = 0.03  # Small, so that a few updates outweigh a category's random start.


class Parts(NamedTuple):
    """A batch of observations, as our own networks take it."""

    rows: Tensor | None
    """[N, digits]: the categories, as rows of one embedding table."""
    numbers: Tensor | None
    images: list[Tensor]
    """Each [N, channels, height, width]."""


class Standardise(nn.Module):
    """Puts packed observations on the device as `Parts`, centred on those that it was fitted to."""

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

    def forward(self, packed: Bytes, device: torch.device) -> Parts:
        rows, numbers, images = self.layout.unpack(packed)
        moved = (torch.from_numpy(x).to(device) for x in images)  # Bytes travel, and then widen.
        return Parts(
            torch.from_numpy(rows).to(device) if rows.size else None,
            torch.from_numpy(numbers).to(device) - self.centre if numbers.size else None,
            [scale.forward(x) for scale, x in zip(self.images, moved, strict=True)],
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
    """Puts packed observations on the device in the form of their space, for a user's encoder."""

    def __init__(self, layout: Packing) -> None:
        super().__init__()
        self.layout = layout

    def fit(self, packed: Bytes) -> None:
        """A user's encoder does its own scaling."""

    def forward(self, packed: Bytes, device: torch.device) -> Any:
        leaves = (torch.from_numpy(x).to(device) for x in self.layout.leaves(packed))
        widened = (x if x.dtype == torch.int64 else x.to(torch.float32) for x in leaves)
        return _nested(self.layout.space, widened)


def _nested(space: spaces.Space[Any], leaves: Iterator[Tensor]) -> Any:
    if not isinstance(space, spaces.Tuple | spaces.Dict):
        return next(leaves)
    nested = {key: _nested(part, leaves) for key, part in parts(space).items()}
    return nested if isinstance(space, spaces.Dict) else tuple(nested.values())


class Encoder(nn.Module):
    """Convolves the images, embeds the categories, and sums all parts into `width` features."""

    def __init__(self, layout: Packing, width: int, convolve_from: int) -> None:
        super().__init__()
        self.convolutions, features = nn.ModuleList(), layout.n_numbers
        for image in layout.images:
            (channels, height, breadth), layers = image.shape, nn.Sequential()
            for filters, kernel, stride in _convolutions(image, convolve_from):
                layers.extend([nn.Conv2d(channels, filters, kernel, stride), nn.ReLU(inplace=True)])
                height, breadth = ((side - kernel) // stride + 1 for side in (height, breadth))
                channels = filters
            layers.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
            self.convolutions.append(layers)
            features += channels * height * breadth
        if features:
            self.linear = nn.Linear(features, width)
        if layout.n_digits:
            self.embedding = nn.Embedding(layout.n_rows, width)
            nn.init.normal_(self.embedding.weight, 0, _EMBEDDING_DEVIATION / layout.n_digits**0.5)

    def forward(self, x: Parts) -> Tensor:
        features = [] if x.numbers is None else [x.numbers]
        for layers, image in zip(self.convolutions, x.images, strict=True):
            features.append((layers(image) if layers else image).permute(0, 2, 3, 1).flatten(1))
        terms: list[Tensor] = []
        if features:
            terms.append(self.linear(features[0] if len(features) == 1 else torch.cat(features, 1)))
        if x.rows is not None:
            terms.append(self.embedding(x.rows).sum(1))
        return sum(terms[1:], terms[0])


def _convolutions(image: Image, convolve_from: int) -> tuple[tuple[int, int, int], ...]:
    """36 pixels are the fewest that the Atari stack can take."""
    side = min(image.shape[1:])
    return () if side < convolve_from else ATARI_CONVOLUTIONS if side >= 36 else SMALL_CONVOLUTIONS


def own_encoder(factory: Callable[..., Any], layout: Packing) -> tuple[nn.Module, int]:
    """The user's encoder, and the number of its features, found by a trial on two observations."""
    try:
        encoder = factory(layout.space)
    except TypeError as error:
        raise InputError(f"cannot call `encoder` with the observation space: {error}") from error
    require(
        isinstance(encoder, nn.Module),
        f"`encoder` must return a torch.nn.Module, not {type(encoder).__name__}",
    )
    batch = AsInSpace(layout)(layout.blank(2), torch.device("cpu"))
    try:
        with torch.no_grad():
            features = encoder.cpu().eval()(batch)
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"`encoder` fails on a batch of {_shown(batch)}: {error}") from error
    fits = isinstance(features, Tensor) and features.dtype == torch.float32
    require(
        fits and features.ndim == 2 and len(features) == 2,
        f"`encoder` must give float32 [observations, features]; for 2 it gave {_shown(features)}",
    )
    return encoder, features.shape[1]


def _shown(x: Any) -> str:
    if isinstance(x, Tensor):
        return f"{str(x.dtype).removeprefix('torch.')} {list(x.shape)}"
    if isinstance(x, dict):
        return "{" + ", ".join(f"{key!r}: {_shown(part)}" for key, part in x.items()) + "}"
    return f"({', '.join(map(_shown, x))})" if isinstance(x, tuple) else type(x).__name__
