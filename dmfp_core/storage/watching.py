"""What a run records beside its episodes, and when."""

from typing import Any, Protocol

from ..acting import TabularAgent
from ..acting.reporting import exploration
from ..run.loop import Loop

OPTIMAL = "explore/optimal_value"
_TAGS = {OPTIMAL, *(f"explore/{x}" for x in ("states", "pairs_tried", "plans", "optimism"))}
_MAPPED = frozenset(first * 10**k for first in (1, 3) for k in range(9))
"""TensorBoard keeps about ten pictures of a tag."""


class Painter(Protocol):
    def maps(self) -> dict[str, bytes]:
        """PNG files by tag."""

    def state(self) -> Any:
        """For a checkpoint, as JSON holds it."""

    def restore(self, state: Any) -> None: ...


def is_mapped(episode: int) -> bool:
    return episode in _MAPPED


def next_sampled(episode: int) -> int:
    """The next episode whose exploration is recorded: a round one, at most 5% further on."""
    unit: int = 10 ** (len(str(episode // 20)) - 1)
    gap = max(x * unit for x in (1, 2, 5) if x * unit <= max(episode // 20, 1))
    return episode // gap * gap + gap


def is_passed_over(episode: int, tag: str) -> bool:
    """Whether it was recorded only because a run ended there."""
    return tag in _TAGS and next_sampled(episode - 1) != episode


def explored(loop: Loop) -> dict[str, float]:
    if not isinstance(loop.agent, TabularAgent):
        return {}
    optimal = loop.optimal_value
    return exploration(loop.agent) | ({} if optimal is None else {OPTIMAL: optimal})
