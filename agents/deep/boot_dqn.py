"""Bootstrapped DQN with randomised prior functions (Osband et al., 2016 and 2018)."""

import numpy as np

from dmfp_core.agent import State, Task
from dmfp_core.arrays import Floats

from .base import DeepAgent
from .observations import Singles
from .options import BootDqnOptions


class BootDqn(DeepAgent):
    """Each head learns from a random half of the data and its own targets; one plays an episode."""

    Options = BootDqnOptions  # type: ignore[assignment]

    def __init__(self, task: Task, options: BootDqnOptions, seed: int | None = None) -> None:
        super().__init__(task, options, seed, options.heads, options.prior_scale)
        self.head = int(self.rng.integers(self.heads))

    def draw_weights(self) -> Floats:
        return np.where(self.rng.random(self.heads) < 0.5, 2.0, 0.0)  # double or nothing

    def scores(self, q: Singles) -> Singles:
        return q[:, self.head]

    def abandon_episode(self) -> None:
        super().abandon_episode()
        self.head = int(self.rng.integers(self.heads))

    def state_dict(self) -> State:
        return {**super().state_dict(), "head": self.head}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.head = int(state["head"])
