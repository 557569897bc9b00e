"""From an agent's options to its device, its network and its optimiser."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.backends import cudnn

from dmfp_core.errors import InputError, require, require_memory
from dmfp_core.turns import TURN, SharedSetting
from dmfp_core.user_code import find_callable

from .encoders import Encoder, own_encoder
from .network import Ensemble, QNetwork, SeparateNetworks
from .observations import Packing
from .options import DeepOptions

_BYTES_A_PARAMETER = 28  # Four networks, a gradient and Adam's two moments.


def find_device(name: str) -> torch.device:
    """Any device on which this build of Torch can compute. A GPU comes with its index."""
    try:
        trial = torch.ones(1, device=name)
        trial.add(1).item()
    except (AssertionError, ImportError, RuntimeError) as error:
        reason = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(
            f"the `device` {name} is not available: {reason}; any run also works with `device` cpu"
        ) from None
    return trial.device


@contextmanager
def seeded(rng: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Modules draw from Torch's global generators. Lend them a seed, and give their states back.

    Runs in other threads wait for the generators until then.
    """
    seed, cards = int(rng.integers(2**63)), [device.index] if device.type == "cuda" else []
    with TURN, torch.random.fork_rng(devices=cards):
        torch.default_generator.manual_seed(seed)
        for index in cards:
            torch.cuda.default_generators[index].manual_seed(seed)
        yield


def repeatable_convolutions(device: torch.device) -> AbstractContextManager[None]:
    """Left to itself, cuDNN sums a convolution's gradient in an order that varies from run to run.

    The switch is the whole process's, so it stays on until no thread is within this context.
    """
    return _DETERMINISTIC if device.type == "cuda" else nullcontext()


@contextmanager
def _deterministic() -> Iterator[None]:
    """`cudnn.flags` would also reset the user's other settings."""
    before, cudnn.deterministic = cudnn.deterministic, True
    try:
        yield
    finally:
        cudnn.deterministic = before


_DETERMINISTIC = SharedSetting(_deterministic)


def build_network(layout: Packing, options: DeepOptions, heads: int, actions: int) -> nn.Module:
    """On the CPU, so that a seed gives the same start on every device."""
    shared, own, separate = options.shared_layers, options.head_layers, options.separate_networks

    def ours() -> nn.Module:
        if separate:
            return SeparateNetworks(layout, shared + own, heads, actions)
        encoder = Encoder(layout, shared[0], options.convolve_from)
        return QNetwork(encoder, shared, own, heads, actions)

    def theirs(heads: int) -> nn.Module:
        encoder, features = own_encoder(_factory("encoder", options.encoder), layout)
        require_memory(_BYTES_A_PARAMETER * features * shared[0], "the layer after the `encoder`")
        encoder = nn.Sequential(encoder, nn.Linear(features, shared[0]))
        return QNetwork(encoder, shared, own, heads, actions)

    with torch.device("meta"):
        size = sum(parameter.numel() for parameter in ours().parameters())
    require_memory(_BYTES_A_PARAMETER * size, "the network and its optimiser")
    if options.encoder is None:
        return ours()
    return Ensemble(theirs(1) for _ in range(heads)) if separate else theirs(heads)


def build_optimiser(
    parameters: Iterable[nn.Parameter], options: DeepOptions, device: torch.device
) -> torch.optim.Optimizer:
    trained, rate = [x for x in parameters if x.requires_grad], options.learning_rate
    if options.optimiser is None:
        return torch.optim.Adam(trained, rate, fused=device.type in ("cpu", "cuda"))
    try:
        optimiser: torch.optim.Optimizer = _factory("optimiser", options.optimiser)(
            trained, lr=rate
        )
    except (TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"cannot call `optimiser` as f(parameters, lr={rate}): {error}") from error
    require(
        isinstance(optimiser, torch.optim.Optimizer),
        f"`optimiser` must return a torch.optim.Optimizer, not {type(optimiser).__name__}",
    )
    closure = inspect.signature(optimiser.step).parameters.get("closure")
    require(
        closure is None or closure.default is not closure.empty,
        f"the `optimiser` {type(optimiser).__name__} needs a closure, which is not supported",
    )
    return optimiser


def _factory(option: str, given: Any) -> Callable[..., Any]:
    if isinstance(given, nn.Module):
        return lambda _: given
    return find_callable(given, option) if isinstance(given, str) else given
