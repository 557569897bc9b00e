"""Time ours against a peer in the same run."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Ratio:
    """Seconds for the same unit of work; `target` is the least speed-up that we aim for."""

    name: str
    peer_name: str
    seconds: float
    peer_seconds: float
    target: float | None = None

    @property
    def speedup(self) -> float:
        return self.peer_seconds / self.seconds


def best_seconds(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.process_time
) -> float:
    """The least time over `repeats` calls. Compile before calling this."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)
