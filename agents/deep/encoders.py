"""The first layers of a network: ours for any space, or the user's own."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from dmfp_core.errors import InputError, require
from dmfp_core.spaces import one_line

from .inputs import AsInSpace, Parts
from .observations import Image, Packing

# (filters, kernel, stride), from Mnih et al. (2015) and Young and Tian (2019).
ATARI_CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
SMALL_CONVOLUTIONS = ((16, 3, 1),)

_EMBEDDING_DEVIATION = 0.03  # Small, so that a few updates outweigh a category's random start.
_MISTAKES = AttributeError, LookupError, RuntimeError, TypeError, ValueError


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
        for i, image in enumerate(x.images):
            features.append(self.convolutions[i](image).permute(0, 2, 3, 1).flatten(1))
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
    """The user's encoder, and the number of its features, found by a trial.

    It is a copy, since a factory may hand out one module, and each network needs its own.
    """
    try:
        encoder = factory(layout.space)
    except _MISTAKES as error:
        shown = one_line(layout.space)
        raise InputError(
            f"cannot call `encoder` with the observation space {shown}: {error}"
        ) from error
    require(
        isinstance(encoder, nn.Module),
        f"`encoder` must return a torch.nn.Module, not {type(encoder).__name__}",
    )
    encoder = copy.deepcopy(encoder).cpu()
    modes = {module: module.training for module in encoder.modules()}
    features = max(_features(encoder.eval(), layout, n) for n in (2, 1))
    for module, mode in modes.items():
        module.training = mode
    return encoder, features


def _features(encoder: nn.Module, layout: Packing, n: int) -> int:
    batch = AsInSpace(layout)([torch.from_numpy(x) for x in layout.leaves(layout.blank(n))])
    try:
        with torch.no_grad():
            features = encoder(batch)
    except _MISTAKES as error:
        raise InputError(f"`encoder` fails on a batch of {_shown(batch)}: {error}") from error
    fits = isinstance(features, Tensor) and features.dtype == torch.float32
    require(
        fits and features.ndim == 2 and len(features) == n,
        f"`encoder` must give float32 [observations, features]; for {n} it gave {_shown(features)}",
    )
    return int(features.shape[1])


def _shown(x: Any) -> str:
    if isinstance(x, Tensor):
        return f"{str(x.dtype).removeprefix('torch.')} {list(x.shape)}"
    if isinstance(x, dict):
        return "{" + ", ".join(f"{key!r}: {_shown(part)}" for key, part in x.items()) + "}"
    return f"({', '.join(map(_shown, x))})" if isinstance(x, tuple) else type(x).__name__
