"""The settings of the deep agents. This module does not import torch."""

import re
from dataclasses import dataclass
from typing import Any

from dmfp_core.checks import number, whole
from dmfp_core.errors import require


@dataclass(frozen=True)
class DeepOptions:
    """What the three agents share."""

    device: str = "cpu"
    """Where the network runs: cpu, cuda or cuda:N. The replay stays in main memory."""
    gamma: float = 0.99
    """The discount."""
    shared_layers: tuple[int, ...] = (64, 64)
    """Widths of the hidden layers that all heads share, after any convolutions."""
    head_layers: tuple[int, ...] = ()
    """Widths of the hidden layers that each head has to itself."""
    learning_rate: float = 1e-3
    """Adam's step size."""
    batch_size: int = 128
    """Transitions in one update."""
    replay_size: int = 200_000
    """Frames that the replay holds: one a step, and the first observation of each episode."""
    warmup_steps: int = 64
    """Steps before the first update."""
    update_every: int = 2
    """Steps between updates."""
    target_every: int = 4
    """Updates between copies to the target network."""
    double_q: bool = True
    """Let the online network choose the next action and the target network value it."""
    clip_rewards: bool = False
    """Learn from rewards clipped to [-1, 1]. Recorded returns stay unclipped."""

    def __post_init__(self) -> None:
        require(
            re.fullmatch(r"cpu|cuda(:\d+)?", str(self.device)),
            f"device must be cpu, cuda or cuda:N, not {self.device!r}",
        )
        number("gamma", self.gamma, 0, 1)
        number("learning_rate", self.learning_rate, 0)
        require(self.learning_rate > 0, "learning_rate must be positive")
        for name in ("batch_size", "replay_size", "update_every", "target_every"):
            whole(name, getattr(self, name), 1)
        whole("warmup_steps", self.warmup_steps, 0)
        for name in ("shared_layers", "head_layers"):
            widths = getattr(self, name)
            require(isinstance(widths, tuple | list), f"{name} must be a tuple, not {widths!r}")
            object.__setattr__(self, name, tuple(widths))  # JSON gives a list
            for width in widths:
                whole(f"each of {name}", width, 1)
        require(self.shared_layers, "shared_layers needs at least one width")


@dataclass(frozen=True)
class DqnOptions(DeepOptions):
    epsilon: float = 0.2
    """The final chance of a random action."""
    epsilon_steps: int = 1_000
    """Steps over which that chance falls from 1."""

    def __post_init__(self) -> None:
        super().__post_init__()
        number("epsilon", self.epsilon, 0, 1)
        whole("epsilon_steps", self.epsilon_steps, 0)


@dataclass(frozen=True)
class BootDqnOptions(DeepOptions):
    double_q: bool = False
    """Let the online network choose the next action and the target network value it."""
    heads: int = 10
    """The size of the ensemble."""
    prior_scale: float = 3.0
    """The size of the fixed random function added to each head; 0 for none."""

    def __post_init__(self) -> None:
        super().__post_init__()
        whole("heads", self.heads, 1)
        number("prior_scale", self.prior_scale, 0)


@dataclass(frozen=True)
class BayesUcbDqnOptions(DeepOptions):
    heads: int = 10
    """The size of the ensemble."""
    prior_scale: float = 2.0
    """The size of the fixed random function added to each head; 0 for none."""
    kappa: float = 0.85
    """The level of the quantile over heads that the agent acts on and backs up."""
    pseudo_weight: float = 0.001
    """The weight of a pair's optimistic pseudo-target, a real visit being 1; 0 for none."""
    pseudo_target: float | None = None
    """Its value. By default, the top reward earned forever: top / (1 - gamma)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        whole("heads", self.heads, 1)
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
        "epsilon": 0.1,
        "epsilon_steps": 20_000,
    },
}
"""Option defaults for a family of games. Each agent takes those that it has."""
