"""`dmfp.train`."""

import logging
import secrets
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from dmfp_core.agent import Agent
from dmfp_core.errors import InputError, require
from dmfp_core.run.loop import Episode, History, Loop
from dmfp_core.run.vector import OneOfVector
from dmfp_core.run.wrappers import is_transparent
from dmfp_core.storage.files import read_config
from dmfp_core.storage.folder import CHECKPOINT, CONFIG, FIGURES, clear, is_used, locked
from dmfp_core.storage.recorder import Progress, can_resume
from dmfp_core.storage.records import read_history
from dmfp_core.storage.replacing import newest, remove_output
from dmfp_core.task import time_limit

from .arguments import (
    AgentEntry,
    EnvSource,
    OnChange,
    RunArguments,
    budget,
    check_arguments,
    env_arguments,
    settings_from,
    split_entry,
)
from .environments import Env, by_name
from .fingerprint import Code, changes
from .progress import on_stop_signals, progress_bar
from .resuming import resumed
from .runs import Recording, new_loop
from .settings import Settings
from .starting_log import StartingLog
from .witness import Witness

logger = logging.getLogger("dmfp")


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


class Stopped(KeyboardInterrupt):
    """A signal ended the run after a whole episode, and it is saved."""

    def __init__(self, run: Trained, signal: int) -> None:
        super().__init__(f"stopped and saved in {run.folder}")
        self.run, self.signal = run, signal


def train(
    agent: Agent | AgentEntry | None = None,
    env: Env | VectorEnv[Any, Any, Any] | EnvSource | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    action_masks: bool | None = None,
    *,
    steps: int | None = None,
    log: Any = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    resume: str | Path | None = None,
    on_change: OnChange = "refuse",
    progress: bool | None = None,
    checkpoint_seconds: float = 30,
    **arguments: Unpack[RunArguments],
) -> Trained:
    """Let one agent learn on one environment, in memory or into a run folder.

    Args:
        agent: a name, a class, a pair of either and its options, or an agent from `make_agent`,
            which goes on from what it knows.
        env: an environment, its name, or a function that makes it. A deep agent also takes a vector
            environment.
        episodes: the budget in episodes. It is 2,000 unless `steps` is given.
        seed: seeds the environment, and the agent unless it is already made. Without one, a
            recorded run takes 0 and any other a fresh one.
        action_masks: obey the environment's action masks.
        steps: the budget in steps. The run ends with the episode that reaches it.
        log: logged transitions, as a file or a data frame. A tabular agent first learns from them,
            as by `warm_start`.
        out: a folder in which to record the run, so that it can be resumed, evaluated and watched
            in TensorBoard.
        overwrite: replace the run that `out` already holds.
        resume: the folder of a run to continue. The other arguments may then repeat its settings or
            raise its budget, which counts from the run's first episode.
        on_change: what to do if the code or files of that run have changed. "refuse" raises an
            error, "redo" starts again, and "keep" goes on.
        progress: whether to show a progress bar. By default it shows in a terminal or a notebook.
        checkpoint_seconds: the time between the checkpoints of a recorded run.
        arguments: the keywords that `compare` also takes, such as `options`, `env_kwargs`,
            `horizon` and `num_envs`. `RunArguments` lists them.

    Returns:
        The steps, return and regret of each episode, and the trained `agent`.
    """
    check_arguments(arguments, on_change, checkpoint_seconds)
    require(resume or (agent is not None and env is not None), "train needs an agent and an env")
    given: dict[str, Any] = {**arguments, "episodes": episodes, "steps": steps, "seed": seed}
    given["agent"], own = split_entry(agent)
    given |= {"options": {**(arguments.get("options") or {}), **own}, "action_masks": action_masks}
    given["log"] = log
    env = OneOfVector(env) if isinstance(env, VectorEnv) else env
    instance = env if isinstance(env, gym.Env) else None
    if not (resume or out):
        given["seed"] = secrets.randbits(32) if seed is None else seed
        given |= by_name(env, rebuild=False, **env_arguments(given))
        return _train_in_memory(given, instance, progress)
    folder = Path(resume or out or "").expanduser()
    if env is not None:
        given |= by_name(env, **env_arguments(given))
    if resume:
        same = out is None or Path(out).expanduser() == folder
        require(same and not overwrite, "`resume` takes no `out` or `overwrite`")
        settings = resumed(Settings.read(folder), given, instance is not None)
    else:
        settings = _new(given)
    plan = _Plan(folder, bool(resume), overwrite, on_change, progress, checkpoint_seconds)
    start = StartingLog(
        settings, folder if resume else None, log is not None or on_change == "redo"
    )
    return _train_in_folder(settings, instance, plan, start)


@dataclass(frozen=True)
class _Plan:
    folder: Path
    resume: bool
    overwrite: bool
    on_change: OnChange
    progress: bool | None
    checkpoint_seconds: float


def _new(given: dict[str, Any]) -> Settings:
    settings = settings_from(**given | budget(given["episodes"], given["steps"]))
    return settings if isinstance(given["agent"], Agent) else settings.completed()


def _train_in_memory(given: dict[str, Any], env: Env | None, progress: bool | None) -> Trained:
    none = given["episodes"] == 0  # a run folder needs one, but a caller's arithmetic may give 0
    settings = _new(given | {"episodes": 1} if none else given)
    with new_loop(settings, env) as loop, _bar(settings, progress, Progress()) as bar:

        def report(episode: Episode) -> None:
            bar.update(1 if settings.episodes else episode.steps)

        StartingLog(settings).teach(loop.agent)
        start, episodes = time.perf_counter(), 0 if none else settings.episodes
        history = loop.learned(episodes, settings.steps, settings.regret_every, report)
        return _trained(history, settings, loop, time.perf_counter() - start)


def _train_in_folder(
    settings: Settings, env: Env | None, plan: _Plan, start: StartingLog
) -> Trained:
    folder, code = plan.folder, Code(settings)
    try:
        with (
            Witness(code.fingerprint | start.fingerprint, settings, folder).watching() as witness,
            new_loop(settings, env) as loop,
        ):
            witness.see(loop)
            loop.agent.abandon_episode()
            before, recording = _stamp(folder), _checked(settings, loop, witness, plan)
            start.teach(loop.agent, recording.recorder.progress.episodes if recording else None)
            with locked(folder):
                require(_stamp(folder) == before, f"another process is using {folder}")
                if recording is None:
                    clear(folder)
                    recording = Recording(folder, settings, loop, witness)
                if not (time_limit(loop.env) or isinstance(loop.env, OneOfVector)):
                    logger.info(
                        f"{settings.env} states no time limit: episodes that it does not end are "
                        f"cut at {loop.limit:,} steps (see `horizon`)."
                    )
                stopped_by = _record(recording, settings, plan)
                history, seconds = read_history(folder), recording.recorder.progress.seconds
                run = replace(_trained(history, settings, loop, seconds), folder=folder)
    finally:
        code.note_own_changes()
    if run.steps.size:
        from ..report.curves import plot_run

        figure = folder / FIGURES[run.regret_kind is None]
        remove_output(folder / FIGURES[run.regret_kind is not None])
        plot_run(run, run.title, figure)
        run = replace(run, figure=newest(figure))
    if stopped_by:
        raise Stopped(run, stopped_by)
    return run


def _checked(settings: Settings, loop: Loop, witness: Witness, plan: _Plan) -> Recording | None:
    """The run to go on with, or None to start one. Even a lock is a file, so this comes first."""
    folder = plan.folder
    if not plan.resume:
        if is_used(folder) and not plan.overwrite:
            other = "continue it with `resume`" if can_resume(folder) else "choose another `out`"
            raise InputError(f"{folder} is not empty; {other}, or replace it with `overwrite=True`")
        return None
    saved = read_config(folder / CONFIG).get("fingerprint") or {}
    if plan.on_change == "redo" and changes(saved, witness.fingerprint):
        return None
    recording = Recording(folder, settings, loop, witness, plan.on_change == "keep")
    done = recording.recorder.progress.episodes
    require((settings.episodes or done) >= done, f"{folder} has {done:,} episodes already")
    return recording


def _stamp(folder: Path) -> list[int]:
    files = (folder / CONFIG, folder / CHECKPOINT)
    return [newest(file).stat().st_mtime_ns for file in files if file.exists()]


def _record(recording: Recording, settings: Settings, plan: _Plan) -> int:
    """Returns the signal that stopped the run early, or 0."""
    signals: list[int] = []

    def stop(kind: int, _: object) -> None:
        if kind in signals:  # asked twice: do not wait for the episode to end
            raise KeyboardInterrupt
        signals.append(kind)
        recording.recorder.stop_requested = True

    with _bar(settings, plan.progress, recording.recorder.progress) as bar, on_stop_signals(stop):

        def report(progress: Progress, regret: float | None) -> None:
            bar.set_postfix_str("" if regret is None else f"regret {regret:,.1f}", refresh=False)
            bar.update(_done(settings, progress) - bar.n)

        try:
            recording.run(plan.checkpoint_seconds, report)
        except BaseException as error:
            _note_what_is_kept(error, plan.folder)
            raise
    is_complete = recording.recorder.progress.reached(settings.episodes, settings.steps)
    return signals[0] if signals and not is_complete else 0


def _note_what_is_kept(error: BaseException, folder: Path) -> None:
    """A resumed run replays the same episodes, so only a cause from outside can have gone."""
    if can_resume(folder):
        is_outside = isinstance(error, OSError | KeyboardInterrupt)
        advice = f" Continue with: `resume={str(folder)!r}`" if is_outside else ""
        error.add_note(f"(The last good checkpoint is kept in {folder}.{advice})")


def _bar(settings: Settings, shown: bool | None, progress: Progress) -> Any:
    unit = "episodes" if settings.episodes else "steps"
    done = _done(settings, progress)
    return progress_bar(shown, getattr(settings, unit), unit, desc=settings.agent, initial=done)


def _done(settings: Settings, progress: Progress) -> int:
    return progress.episodes if settings.episodes else progress.steps


def _trained(history: History, settings: Settings, loop: Loop, seconds: float) -> Trained:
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
    )
