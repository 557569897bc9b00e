"""Greedy play between the episodes of a run, which leaves no trace in the learning."""

from dataclasses import dataclass

from .loop import Loop
from .luck import luck_kept

EVALUATED = "eval/return"


@dataclass(frozen=True)
class Evaluation:
    loop: Loop
    """The run's agent on a copy of its environment."""
    every: int
    episodes: int

    def after(self, episodes: int) -> float | None:
        """The mean return, if one is due. Each time has seeds of its own, alike for all agents."""
        if episodes % self.every:
            return None
        loop, first = self.loop, (episodes // self.every - 1) * self.episodes
        drawn = loop.agent.rng.bit_generator.state  # a user's `exploit` may break ties with it
        with luck_kept(), loop.as_learned():
            returns = [loop.play(first + i).total_reward for i in range(self.episodes)]
        loop.agent.rng.bit_generator.state = drawn
        return sum(returns) / len(returns)
