"""What `train` shows while it runs, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dmfp_core.errors import require
from dmfp_core.run.history import History
from dmfp_core.run.loop import Loop
from dmfp_core.storage.recorder import Progress
from dmfp_core.wrapping.chain import is_transparent

from .judging import Judgement, judged
from .progress import progress_bar
from .settings import Settings


@dataclass(frozen=True, kw_only=True)
class Trained(History):
    """The episodes of a run, from its first, and the agent that played them."""

    agent: Any
    """The agent, which can be evaluated, saved or trained further."""
    title: str
    """The names of the agent and the environment, as a figure shows them."""
    seconds: float
    """The time that the episodes took."""
    optimal_value: float | None
    """V*, where the run has regret and starts as its table says."""
    folder: Path | None = None
    """The run folder, if the run was recorded."""
    figure: Path | None = None
    """The file with the learning curves, if the run was recorded."""
    _judge: Callable[[], Judgement] = field(repr=False, compare=False)

    def judge(self) -> Judgement:
        """Play at random on a new copy of the environment, and say how the run did beside that."""
        require(self.steps.size, "a run without episodes cannot be judged")
        return self._judge()


class Stopped(KeyboardInterrupt):
    """A signal ended the run after a whole episode, and it is saved."""

    def __init__(self, run: Trained, signal: int) -> None:
        super().__init__(f"stopped and saved in {run.folder}")
        self.run, self.signal = run, signal


def as_trained(history: History, settings: Settings, loop: Loop, seconds: float) -> Trained:
    meter = loop.meter if np.isfinite(history.regret).any() else None
    usual_start = not settings.reset_options and is_transparent(loop.env)
    return Trained(
        history.steps,
        history.returns,
        history.regret,
        meter.kind if meter else None,
        agent=loop.agent,
        title=settings.title,
        seconds=seconds,
        optimal_value=meter.optimal_value if meter and usual_start else None,
        _judge=partial(judged, history, loop.agent, settings, loop.limit),
    )


def budget_bar(settings: Settings, shown: bool | None, progress: Progress) -> Any:
    unit = "episodes" if settings.episodes else "steps"
    done = budget_used(settings, progress)
    return progress_bar(shown, getattr(settings, unit), unit, desc=settings.agent, initial=done)


def budget_used(settings: Settings, progress: Progress) -> int:
    return progress.episodes if settings.episodes else progress.steps
