"""Run a loop to its budget inside a run folder, so that a crash at any moment loses little.

The rows of `episodes.csv` reach the disk before the checkpoint that counts them. Resuming cuts
the file back to that count and replays the rest, which gives the same rows again.
"""

import math
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, cast

from ..errors import DivergenceError, InputError, require
from ..run.evaluation import EVALUATED, Evaluation
from ..run.history import Episode
from ..run.loop import Loop
from ..run.vector import VectorLoop
from ..run.videos import continue_videos
from ..wrapping.view import env_statistics, restore_env
from .agents import read_agent, require_same_task, write_agent
from .checkpoints import read_checkpoint
from .folder import CHECKPOINT
from .records import EPISODES, GAPS, Records, check_records, read_episodes
from .watching import Painter, explored, is_mapped, next_sampled

OPENING_STEPS = 500


@dataclass
class Opening:
    """A run's first episodes, by which a later process can tell whether it still plays alike.

    They are at least two, and end with the one that reaches `OPENING_STEPS`.
    """

    episodes: int = 0
    actions: int | None = 0
    """Their checksum."""
    is_open: bool = True
    """Whether the next episode is one of them."""
    normalisers: Any = None
    """As they were before the first."""
    arithmetic: str | None = None


@dataclass
class Progress:
    episodes: int = 0
    steps: int = 0
    seconds: float = 0.0
    timed_episodes: int = 0
    """A process's first episode loads compiled code, so it is left out of `seconds`."""

    def reached(self, episodes: int | None, steps: int | None) -> bool:
        return self.episodes >= (episodes or math.inf) or self.steps >= (steps or math.inf)


def progress_of(folder: Path) -> Progress:
    if not (folder / CHECKPOINT).exists():
        return Progress()
    return Progress(**read_checkpoint(folder / CHECKPOINT, arrays=False)["progress"])


def has_episodes(folder: Path) -> bool:
    """Whether starting the run again would lose any that a checkpoint counts, or once counted."""
    if (folder / CHECKPOINT).exists():
        return progress_of(folder).episodes > 0
    return (folder / EPISODES).exists() and any(read_episodes(folder))


def can_resume(folder: Path) -> bool:
    """Whether its checkpoint holds an agent that has played some episodes."""
    try:
        saved = read_checkpoint(folder / CHECKPOINT, arrays=False)
    except InputError:
        return False
    return saved["state"] is not None and bool(saved.get("progress", {}).get("episodes"))


class Recorder:
    """Continues from the folder's checkpoint if it has one. `header` goes into each checkpoint.

    Whatever refuses the folder does so here, and nothing is written before `run`. With
    `same_task` false, the caller knows that the environment's values may have changed.
    """

    def __init__(
        self,
        folder: Path,
        loop: Loop,
        header: Mapping[str, Any],
        same_task: bool = True,
        painter: Painter | None = None,
    ) -> None:
        self.folder, self.loop, self.header, self.progress = folder, loop, header, Progress()
        arithmetic = getattr(loop.agent, "arithmetic", None)
        self.opening = Opening(normalisers=env_statistics(loop.env), arithmetic=arithmetic)
        self.stop_requested = False
        self.saves_at_error = False
        """Keep the steps of an episode that fails, after which no run equals an unbroken one."""
        self.before_saving: Callable[[], object] = lambda: None
        self.evaluation: Evaluation | None = None
        self.explores = False
        """Record the agent's exploration."""
        self._painter, self._sampled = painter, 0
        self._records: Records
        if not has_episodes(folder):
            return
        path = folder / CHECKPOINT
        require(path.exists(), f"{folder} has episodes but no {CHECKPOINT}; nothing was changed")
        saved = read_checkpoint(path, arrays="meter")
        self.progress, self.opening = Progress(**saved["progress"]), Opening(**saved["opening"])
        check_records(folder, self.progress.episodes)
        require_same_task(path, saved, loop.agent.task)
        name = type(loop.agent).__name__
        require(saved["state"] is not None, f"{name} defines no state_dict(), so it cannot resume")
        if loop.meter and saved["meter"]:
            loop.meter.load_state_dict(saved["meter"], same_task)
            now, then = loop.meter.optimal_value, saved["meter"]["optimal_value"]
            require(
                not same_task or None in (now, then) or math.isclose(now or 0, then, abs_tol=1e-9),
                f"the environment has changed since {folder} was saved; nothing was changed",
            )
        read_agent(path, loop.agent)
        restore_env(loop.env, saved["normalisers"])
        if painter:
            painter.restore(saved.get("places"))
        continue_videos(loop.env, self.progress.episodes, self.progress.steps)
        if isinstance(loop, VectorLoop) or self.opening.arithmetic != arithmetic:
            self.opening.is_open = False

    def run(
        self,
        episodes: int | None,
        steps: int | None,
        regret_every: int = 1,
        checkpoint_seconds: float = 30,
        report: Callable[[Progress, float | None], None] = lambda *_: None,
    ) -> None:
        """Play until a budget is reached or `stop_requested` is set, always ending an episode."""
        loop, progress, clock = self.loop, self.progress, time.perf_counter
        exact, self._sampled = loop.exact, next_sampled(progress.episodes)
        kept = progress.episodes, exact or loop.meter is None
        self._records = Records(self.folder, *kept, goes_on=not progress.reached(episodes, steps))
        last_episode, last_step = (episodes or math.inf) - 1, steps or math.inf
        try:
            if not progress.episodes:
                self._save()
            save_at, report_at, before = clock() + checkpoint_seconds, 0.0, None
            while progress.episodes <= last_episode and (
                not (self.stop_requested or progress.steps >= last_step) or loop.has_unreported
            ):
                try:
                    episode = loop.play(progress.episodes, progress.episodes % regret_every == 0)
                except (DivergenceError, MemoryError):
                    raise
                except Exception:
                    loop.agent.abandon_episode()
                    if self.saves_at_error:
                        self.opening.is_open = False
                        self._save()
                    raise
                if progress.episodes >= last_episode or progress.steps + episode.steps >= last_step:
                    self._sampled = progress.episodes + 1
                aside = self._record(episode, exact)
                exact = loop.exact
                progress.episodes += 1
                progress.steps += episode.steps
                if self.opening.is_open:
                    self._extend_opening()
                now = clock()
                if before is not None:
                    progress.seconds += now - before - aside
                    progress.timed_episodes += 1
                before = now
                if now >= report_at:
                    self._records.flush()
                    report(progress, self._records.cumulative)
                    report_at = now + 0.2
                if now >= save_at:
                    self._save()
                    # A large replay must not spend more than a twentieth of the run being saved.
                    save_at = clock() + max(checkpoint_seconds, 20 * (clock() - now))
            self._save()
            if self._painter and progress.episodes and not is_mapped(progress.episodes):
                self._records.show(self._painter.maps())
            report(progress, self._records.cumulative)
            if loop.meter and progress.episodes:
                loop.meter.warn_of_doubts()
        finally:
            with suppress(OSError):  # a full disk has been reported by the write that met it
                self._records.close()

    def _record(self, episode: Episode, was_exact: bool) -> float:
        """Add an episode, after correcting the earlier rows for what it has shown.

        Returns the seconds that went to an evaluation.
        """
        meter, metrics = self.loop.meter, self.loop.agent.metrics()
        if meter and was_exact and (meter.revised or not meter.trusted):
            self._records.close()
            done = self.progress.episodes
            self._records = Records(self.folder, done, meter.trusted, meter.revised)
            meter.revised = []
        if meter and meter.kind == "policy" and episode.regret is not None:
            metrics = {**metrics, GAPS: cast(float, meter.last_gaps)}
        number, aside = self.progress.episodes + 1, 0.0
        if number == self._sampled and self.explores:
            metrics, self._sampled = explored(self.loop) | metrics, next_sampled(number)
        if self.evaluation:
            start, value = time.perf_counter(), self.evaluation.after(number)
            aside = time.perf_counter() - start
            metrics = metrics if value is None else {**metrics, EVALUATED: value}
        self._records.add(episode, metrics)
        if self._painter and is_mapped(number):
            self._records.show(self._painter.maps())
        return aside

    def _extend_opening(self) -> None:
        opening, progress = self.opening, self.progress
        opening.actions = zlib.crc32(str(self.loop.last_actions).encode(), opening.actions or 0)
        opening.episodes = progress.episodes
        opening.is_open = progress.steps < OPENING_STEPS or progress.episodes < 2

    def _save(self) -> None:
        self._records.flush(to_disk=True)
        self.before_saving()
        own = {
            "progress": asdict(self.progress),
            "opening": asdict(self.opening),
            "meter": self.loop.meter and self.loop.meter.state_dict(),
            "normalisers": env_statistics(self.loop.env),
            "places": self._painter and self._painter.state(),
        }
        agent = self.loop.agent
        write_agent(self.folder / CHECKPOINT, agent, agent.state_dict(), {**self.header, **own})
