"""`dmfp.train`."""

import logging
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from dmfp_core.agent import Agent, is_built_in
from dmfp_core.errors import InputError, require
from dmfp_core.run.loop import Episode, History, Loop
from dmfp_core.run.vector import OneOfVector
from dmfp_core.storage.files import read_config
from dmfp_core.storage.folder import (
    CHECKPOINT,
    CONFIG,
    DRAFT,
    clear,
    discard,
    is_used,
    locked,
    take_over,
)
from dmfp_core.storage.migrations import adopt_outputs
from dmfp_core.storage.outputs import publishing
from dmfp_core.storage.recorder import Progress, can_resume, has_episodes, progress_of
from dmfp_core.storage.records import read_history
from dmfp_core.storage.replacing import newest
from dmfp_core.wrapper_chain import is_transparent, time_limit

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
from .fingerprint import Code, Fingerprint, changes, listed, task_of
from .progress import on_stop_signals, progress_bar
from .recording import Decision, Recording, why_not_resumed
from .replay import REPLAYED, Verdict, replay
from .resuming import resumed
from .runs import new_loop
from .settings import Settings
from .starting_log import StartingLog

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
        overwrite: replace the run that `out` already holds, once the new one has finished.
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
        given |= by_name(env, None, rebuild=False, **env_arguments(given))
        return _train_in_memory(given, instance, progress)
    folder = Path(resume or out or "").expanduser()
    if env is not None:
        given |= by_name(env, given.get("reset_options"), **env_arguments(given))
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


def _train_in_folder(settings: Settings, env: Env | None, plan: _Plan, log: StartingLog) -> Trained:
    home, code, before = plan.folder, Code(settings), _stamp(plan.folder)
    code.require_current()
    try:
        verdict = _verdict(settings, code.fingerprint | log.fingerprint, plan)
        with new_loop(settings, env) as loop:
            loop.agent.abandon_episode()
            rest = log.fingerprint | task_of(loop)

            def fingerprint() -> Fingerprint:
                return code.settled() | rest

            decision = _decided(settings, loop.agent, code.fingerprint | rest, verdict, plan)
            goes_on = plan.resume and not decision.replaces
            recording = Recording(home, settings, loop, fingerprint, decision) if goes_on else None
            log.teach(loop.agent, recording.recorder.progress.episodes if recording else None)
            with locked(home):  # even a lock is a file, so all that may refuse comes first
                require(_stamp(home) == before, f"another process is using {home}")
                if before:
                    adopt_outputs(home, home / CONFIG)
                if recording is None:
                    (folder := home / DRAFT if decision.replaces else home).mkdir(exist_ok=True)
                    clear(folder)
                    recording = Recording(folder, settings, loop, fingerprint, decision)
                recording.recorder.saves_at_error = is_built_in(type(loop.agent))
                stopped_by = _record(recording, settings, plan)
                history, seconds = (
                    read_history(recording.folder),
                    recording.recorder.progress.seconds,
                )
                run = _trained(history, settings, loop, seconds)
    finally:
        code.settled()
    folder = recording.folder
    if folder.name == DRAFT and not stopped_by:
        with locked(folder.parent):
            take_over(folder.parent, folder)
        folder = folder.parent
    run = replace(run, folder=folder, figure=_drawn(run, folder) if run.steps.size else None)
    if stopped_by:
        raise Stopped(run, stopped_by)
    return run


def _verdict(settings: Settings, now: Fingerprint, plan: _Plan) -> Verdict:
    """Before the run's own environment is made, as there may be room for only one."""
    if not (plan.resume and can_resume(plan.folder)):
        return Verdict()
    done = progress_of(plan.folder).episodes
    require((settings.episodes or done) >= done, f"{plan.folder} has {done:,} episodes already")
    is_known = changes(read_config(plan.folder / CONFIG)["fingerprint"], now)
    return Verdict() if is_known else replay(plan.folder, settings)


def _decided(
    settings: Settings, agent: Agent, now: Fingerprint, verdict: Verdict, plan: _Plan
) -> Decision:
    folder = plan.folder
    if not plan.resume:
        if not is_used(folder):
            return Decision()
        require(_is_run(folder), f"{folder} is not empty and holds no run; choose another `out`")
        other = "continue it with `resume`" if can_resume(folder) else "choose another `out`"
        require(
            plan.overwrite, f"{folder} is not empty; {other}, or replace it with `overwrite=True`"
        )
        return Decision(replaces=True, batch=secrets.randbits(32))
    config = read_config(folder / CONFIG)
    changed = changes(config["fingerprint"], now) or [REPLAYED] * verdict.changed
    if changed and has_episodes(folder) and plan.on_change == "refuse":
        of_log = config["fingerprint"].get("log") != now.get("log")
        what = "log" if of_log else "code or the environment"
        raise InputError(
            f"the {what} has changed since {folder} was saved: {listed(changed)}. "
            "Nothing was written; start the run again with `on_change='redo'`, or go on knowingly "
            "with `on_change='keep'`"
        )
    if changed and plan.on_change == "redo":
        return Decision(replaces=True, batch=secrets.randbits(32))
    decision = Decision(False, tuple(changed), verdict.resumes, config["batch"])
    if can_resume(folder) and (reason := why_not_resumed(folder, agent, decision)):
        require(agent is not settings.objects.get("agent"), f"{folder} cannot resume: {reason}")
        logger.info(f"The run starts again, because {reason}.")
        return decision._replace(replaces=True)
    return decision


def _is_run(folder: Path) -> bool:
    with suppress(InputError):
        return bool(Settings.read(folder))
    return False


def _drawn(run: Trained, folder: Path) -> Path:
    from ..report.curves import plot_run

    name = "regret.png" if run.regret_kind else "return.png"
    with publishing(folder) as new:
        plot_run(run, run.title, new / name)
    return newest(folder / name)


def _stamp(folder: Path) -> list[int]:
    files = (folder / CONFIG, folder / CHECKPOINT)
    return [newest(file).stat().st_mtime_ns for file in files if file.exists()]


def _record(recording: Recording, settings: Settings, plan: _Plan) -> int:
    """Returns the signal that stopped the run early, or 0."""
    signals: list[int] = []
    loop = recording.recorder.loop
    if not (time_limit(loop.env) or isinstance(loop.env, OneOfVector)):
        logger.info(
            f"{settings.env} states no time limit: episodes that it does not end are "
            f"cut at {loop.limit:,} steps (see `horizon`)."
        )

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
            _note_what_is_kept(error, recording.folder)
            raise
    is_complete = recording.recorder.progress.reached(settings.episodes, settings.steps)
    return signals[0] if signals and not is_complete else 0


def _note_what_is_kept(error: BaseException, folder: Path) -> None:
    """A resumed run replays the same episodes, so only a cause from outside can have gone."""
    if can_resume(folder):
        is_outside = isinstance(error, OSError | KeyboardInterrupt)
        advice = f" Continue with: `resume={str(folder)!r}`" if is_outside else ""
        error.add_note(f"(The last good checkpoint is kept in {folder}.{advice})")
    elif folder.name == DRAFT:
        discard(folder)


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
