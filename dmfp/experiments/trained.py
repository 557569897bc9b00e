"""What `train` shows while it runs, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dmfp_core.errors import require
from dmfp_core.numerics.arrays import Floats
from dmfp_core.run.history import History
from dmfp_core.run.loop import Loop
from dmfp_core.storage.recorder import Progress

from .judging import Judgement, judged
from .progress import progress_bar
from .settings import Settings

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Trained(History):
    """The episodes of a run, from its first, and the agent that played them."""

    agent: Any
    """The agent, which can be evaluated, saved or trained further."""
    title: str
    """The names of the agent and the environment, as a figure shows them."""
    seconds: float
    """The time that the episodes took, without any evaluations."""
    optimal_value: float | None
    """V*, where the run has regret and starts as its table says."""
    folder: Path | None = None
    """The run folder, if the run was recorded."""
    figure: Path | None = None
    """The file with the learning curves, if the run was recorded."""
    _judge: Callable[[], Judgement] = field(repr=False, compare=False)
    _greedy: Floats = field(repr=False)
    """By episode, the return of an evaluation after it, or NaN."""

    @property
    def evaluations(self) -> "pd.DataFrame":
        """By `eval_every`: the `episode` and `steps` so far, and the greedy `return`."""
        import pandas as pd  # training does not need it

        at = np.flatnonzero(np.isfinite(self._greedy))
        steps = self.steps.cumsum()[at]
        return pd.DataFrame({"episode": at + 1, "steps": steps, "return": self._greedy[at]})

    def judge(self) -> Judgement:
        """Play at random on a new copy of the environment, and say how the run did beside that."""
        require(self.steps.size, "a run without episodes cannot be judged")
        return self._judge()


class Stopped(KeyboardInterrupt):
    """A signal ended the run after a whole episode, and it is saved."""

    def __init__(self, run: Trained, signal: int) -> None:
        super().__init__(f"stopped and saved in {run.folder}")
        self.run, self.signal = run, signal


def as_trained(
    history: History, settings: Settings, loop: Loop, seconds: float, greedy: Floats
) -> Trained:
    meter = loop.meter if np.isfinite(history.regret).any() else None
    return Trained(
        history.steps,
        history.returns,
        history.regret,
        meter.kind if meter else None,
        agent=loop.agent,
        title=settings.title,
        seconds=seconds,
        optimal_value=loop.optimal_value if meter else None,
        _greedy=greedy,
        _judge=partial(judged, history, loop.agent, settings, loop.limit),
    )


def budget_bar(settings: Settings, shown: bool | None, progress: Progress) -> Any:
    unit = "episodes" if settings.episodes else "steps"
    done = budget_used(settings, progress)
    return progress_bar(shown, getattr(settings, unit), unit, desc=settings.agent, initial=done)


def budget_used(settings: Settings, progress: Progress) -> int:
    return progress.episodes if settings.episodes else progress.steps
