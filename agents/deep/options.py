"""The settings of the deep agents. This module does not import torch."""

import math
import re
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from dmfp_core.checks import number, whole
from dmfp_core.errors import require
from dmfp_core.options import AS_TEXT, CODE

USUAL_GAMMA = 0.99
MAX_N_STEPS = 100


def _require_int(name: str, value: Any, low: int, high: float = math.inf) -> None:
    """`make_agent` turns 1e4 into an int, but options that are built directly keep their values."""
    whole(name, value, low, high)
    require(isinstance(value, Integral), f"{name} must be an int, got {value!r}")


@dataclass(frozen=True)
class DeepOptions:
    """The options that every deep agent takes. Each is also a flag, such as `--batch-size`."""

    device: str = field(default="cpu", metadata=AS_TEXT)
    """Where the networks run, by Torch's name for the device, such as cpu, cuda or cuda:1. The
    replay stays in main memory."""
    gamma: float = USUAL_GAMMA
    """The discount factor. The default is reached gradually; see `grow_discount`."""
    shared_layers: tuple[int, ...] = (64, 64)
    """The widths of the hidden layers that all heads share, after any convolutions. The first of
    them is layer-normalised."""
    head_layers: tuple[int, ...] = ()
    """The widths of the hidden layers that each head has to itself."""
    learning_rate: float = 1e-3
    """The optimiser's step size."""
    batch_size: int = 128
    """The number of transitions in one update."""
    replay_size: int = 200_000
    """The number of frames that the replay holds. A step adds one frame, and so does the first
    observation of an episode. In an image with its channels first, each channel is a frame."""
    warmup_steps: int = 64
    """The number of steps before the first update."""
    update_every: int = 2
    """The number of steps between updates, counted over all environments."""
    target_every: int = 12
    """The number of updates between copies of the trained network to the target network."""
    double_q: bool = True
    """Let the online network choose the next action and the target network value it."""
    clip_rewards: bool = False
    """Learn from rewards clipped to [-1, 1]. Recorded returns stay unclipped."""
    n_steps: int = 2
    """The most rewards that a target looks ahead, up to 100. It stops where the agent did not act
    as it would now. Each costs a pass through the networks."""
    consistent: bool = True
    """Value an action that leaves the observation as it was by taking it again, not by the best
    action, unless its cost is large. The best policy is the same, and a wasted step stands out from
    a network's errors."""
    grow_discount: bool | None = None
    """Start with as small a discount factor as the task allows, and let it grow to `gamma`. By
    default this is done only if `gamma` is 0.99."""
    rescale: bool = True
    """Learn values in units of the largest reward or the mean cost. Also centre the inputs, and
    scale the images, by what the first steps show."""
    convolve_from: int = 8
    """The shortest side, in pixels, of an image that gets convolutions. A smaller image is taken as
    a vector."""
    separate_networks: bool = False
    """Give each head a network of its own, with all of the layers but no convolutions or
    normalisation. With `encoder`, each head gets its own copy of that instead."""
    encoder: str | None = field(default=None, metadata=CODE)
    """Your own first layers, named as `module:factory`. The factory takes the observation space,
    and returns a `torch.nn.Module` that maps a batch of observations to features. In Python you may
    pass the factory or the module itself."""
    optimiser: str | None = field(default=None, metadata=CODE)
    """An optimiser in place of Adam, named as `module:factory`, such as `torch.optim:RMSprop`. It
    is called as `factory(parameters, lr=learning_rate)`. In Python you may pass the factory."""

    def __post_init__(self) -> None:
        require(
            re.fullmatch(r"[a-z]+(:\d+)?", str(self.device)),
            f"`device` must be a name such as cpu, cuda:1 or mps, not {self.device!r}",
        )
        number("gamma", self.gamma, 0, 1)
        number("learning_rate", self.learning_rate, 0)
        require(self.learning_rate > 0, "learning_rate must be positive")
        for name in ("batch_size", "replay_size", "update_every", "target_every"):
            _require_int(name, getattr(self, name), 1)
        _require_int("warmup_steps", self.warmup_steps, 0)
        _require_int("n_steps", self.n_steps, 1, MAX_N_STEPS)
        _require_int("convolve_from", self.convolve_from, 1)
        for name in ("shared_layers", "head_layers"):
            widths = getattr(self, name)
            require(isinstance(widths, tuple | list), f"{name} must be a tuple, not {widths!r}")
            object.__setattr__(self, name, tuple(widths))  # JSON gives a list
            for width in widths:
                _require_int(f"each of {name}", width, 1)
        require(self.shared_layers, "shared_layers needs at least one width")


@dataclass(frozen=True)
class DqnOptions(DeepOptions):
    """The options of `dqn`, beside those of every deep agent."""

    epsilon: float = 0.2
    """The probability of a random action, once it has finished falling."""
    epsilon_steps: int = 1_000
    """The number of steps over which the probability of a random action falls from 1."""

    def __post_init__(self) -> None:
        super().__post_init__()
        number("epsilon", self.epsilon, 0, 1)
        _require_int("epsilon_steps", self.epsilon_steps, 0)


@dataclass(frozen=True)
class BootDqnOptions(DeepOptions):
    """The options of `boot-dqn`, beside those of every deep agent."""

    double_q: bool = False
    """Let the online network choose the next action and the target network value it."""
    heads: int = 10
    """The number of heads, each of which estimates every action's value."""
    prior_scale: float = 1.0
    """The factor on a fixed random network whose output is added to each head; 0 for none."""
    mask_probability: float = 0.5
    """The probability that a head learns from a given transition."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_int("heads", self.heads, 1)
        number("prior_scale", self.prior_scale, 0)
        number("mask_probability", self.mask_probability, 0, 1)
        require(self.mask_probability > 0, "mask_probability must be positive")


@dataclass(frozen=True)
class BsuiteBootDqnOptions(BootDqnOptions):
    """The options of `boot-dqn-bsuite`. They mean what they do for `boot-dqn`.

    The defaults are those of `default_agent` in `bsuite/baselines/jax/boot_dqn/agent.py`.
    """

    shared_layers: tuple[int, ...] = (50, 50)
    replay_size: int = 10_000
    warmup_steps: int = 128
    update_every: int = 1
    target_every: int = 4
    heads: int = 20
    prior_scale: float = 5.0
    mask_probability: float = 1.0
    n_steps: int = 1
    consistent: bool = False
    grow_discount: bool | None = False
    rescale: bool = False
    separate_networks: bool = True


@dataclass(frozen=True)
class BayesUcbDqnOptions(DeepOptions):
    """The options of `bayes-ucbdqn`, beside those of every deep agent."""

    heads: int = 10
    """The number of heads, each of which estimates every action's value."""
    prior_scale: float = 0.0
    """The factor on a fixed random network whose output is added to each head; 0 for none."""
    kappa: float = 0.85
    """The level of the quantile over the heads that the agent acts on and backs up, from 0 to 1. A
    higher level is more optimistic."""
    pseudo_weight: float = 0.001
    """The weight of the imagined, optimistic visit that each state and action starts with. A real
    visit weighs 1, and 0 turns the imagined one off."""
    pseudo_target: float | None = None
    """The value that the imagined visit reports, in the units of the returns. By default it is
    learned from the returns seen."""
    grow_pseudo_weight: bool = True
    """Let the weight rise above `pseudo_weight`, up to 1. Where observations repeat, it grows with
    the visits per tried pair. Elsewhere it starts 100 times as large, and then falls."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_int("heads", self.heads, 1)
        number("prior_scale", self.prior_scale, 0)
        number("kappa", self.kappa, 0, 1)
        number("pseudo_weight", self.pseudo_weight, 0)
        if self.pseudo_target is not None:
            number("pseudo_target", self.pseudo_target)


PRESETS: dict[str, dict[str, Any]] = {
    "atari": {
        "shared_layers": (512,),
        "head_layers": (),
        "learning_rate": 1e-4,
        "batch_size": 32,
        "replay_size": 1_000_000,
        "warmup_steps": 20_000,
        "update_every": 4,
        "target_every": 2_000,
        "clip_rewards": True,
        "grow_discount": False,
        "epsilon": 0.01,
        "epsilon_steps": 250_000,
    },
    "minatar": {
        "shared_layers": (128,),
        "head_layers": (),
        "learning_rate": 5e-4,
        "batch_size": 32,
        "replay_size": 100_000,
        "warmup_steps": 5_000,
        "update_every": 4,
        "target_every": 100,
        "grow_discount": False,
        "epsilon": 0.1,
        "epsilon_steps": 20_000,
    },
}
"""Option defaults for a family of games. Each agent takes those that it has."""
