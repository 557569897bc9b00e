"""`train` with a run folder: start it, go on with it, or replace it."""

import logging
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from dmfp_core.agent import Agent, is_built_in
from dmfp_core.errors import InputError, require
from dmfp_core.run.evaluation import EVALUATED
from dmfp_core.run.members import OneOfVector
from dmfp_core.storage.configs import read_config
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
from dmfp_core.storage.records import read_history, read_metric
from dmfp_core.storage.replacing import newest
from dmfp_core.wrapping.chain import time_limit

from .arguments import OnChange
from .environments import Env, state_digest
from .fingerprint import Code, Fingerprint, changes, listed, task_of
from .progress import on_stop_signals
from .recording import Decision, Recording, why_not_resumed
from .replay import REPLAYED, Verdict, replay
from .runs import evaluating, new_loop
from .settings import Settings
from .starting_log import StartingLog
from .trained import Stopped, Trained, as_trained, budget_bar, budget_used

logger = logging.getLogger("dmfp")


@dataclass(frozen=True)
class Destination:
    folder: Path
    resume: bool
    overwrite: bool
    on_change: OnChange
    progress: bool | None
    checkpoint_seconds: float


def train_in_folder(
    settings: Settings, env: Env | None, plan: Destination, log: StartingLog
) -> Trained:
    home, code, before = plan.folder, Code(settings), _stamp(plan.folder)
    code.require_current()
    options = settings.given("reset_options")
    attributes = env and state_digest(env, options)
    try:
        verdict = _verdict(settings, code.fingerprint | log.fingerprint, plan)
        with new_loop(settings, env) as loop, evaluating(settings, loop) as evaluation:
            rest = log.fingerprint | task_of(loop)

            def fingerprint() -> Fingerprint:
                return code.settled() | rest

            decision = _decided(settings, loop.agent, code.fingerprint | rest, verdict, plan)
            goes_on = plan.resume and not decision.replaces
            parts = settings, loop, fingerprint, decision, evaluation
            recording = Recording(home, *parts) if goes_on else None
            log.teach(loop.agent, recording.recorder.progress.episodes if recording else None)
            with locked(home):  # even a lock is a file, so all that may refuse comes first
                require(_stamp(home) == before, f"another process is using {home}")
                if before:
                    adopt_outputs(home, home / CONFIG)
                if recording is None:
                    (folder := home / DRAFT if decision.replaces else home).mkdir(exist_ok=True)
                    clear(folder)
                    recording = Recording(folder, *parts)
                recording.recorder.saves_at_error = is_built_in(type(loop.agent))
                stopped_by = _record(recording, settings, plan)
                seconds = recording.recorder.progress.seconds
                history = read_history(recording.folder)
                count = history.steps.size * bool(evaluation)
                greedy = read_metric(recording.folder, count, EVALUATED)
                run = as_trained(history, settings, loop, seconds, greedy)
    finally:
        code.settled()
    if env and state_digest(env, options) != attributes:  # as by a counter of its own
        del code.fingerprint["environment"]["attributes"]
    with locked(folder := recording.folder):
        recording.write_config()  # an environment may write its log as it closes
    if folder.name == DRAFT and not stopped_by:
        with locked(folder.parent):
            take_over(folder.parent, folder)
        folder = folder.parent
    run = replace(run, folder=folder, figure=_drawn(run, folder) if run.steps.size else None)
    if stopped_by:
        raise Stopped(run, stopped_by)
    return run


def _verdict(settings: Settings, now: Fingerprint, plan: Destination) -> Verdict:
    """Before the run's own environment is made, as there may be room for only one."""
    if not (plan.resume and can_resume(plan.folder)):
        return Verdict()
    done = progress_of(plan.folder).episodes
    require((settings.episodes or done) >= done, f"{plan.folder} has {done:,} episodes already")
    is_known = changes(read_config(plan.folder / CONFIG)["fingerprint"], now)
    return Verdict() if is_known else replay(plan.folder, settings)


def _decided(
    settings: Settings, agent: Agent, now: Fingerprint, verdict: Verdict, plan: Destination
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


def _record(recording: Recording, settings: Settings, plan: Destination) -> int:
    """Returns the signal that stopped the run early, or 0."""
    signals: list[int] = []
    loop = recording.recorder.loop
    if not (time_limit(loop.env) or isinstance(loop.env, OneOfVector)):
        logger.info(
            f"No time limit is known for {settings.env}: episodes that it does not end are "
            f"cut at {loop.limit:,} steps (see `horizon`)."
        )

    def stop(kind: int, _: object) -> None:
        if kind in signals:  # asked twice: do not wait for the episode to end
            raise KeyboardInterrupt
        signals.append(kind)
        recording.recorder.stop_requested = True

    with (
        budget_bar(settings, plan.progress, recording.recorder.progress) as bar,
        on_stop_signals(stop),
    ):

        def report(progress: Progress, regret: float | None) -> None:
            bar.set_postfix_str("" if regret is None else f"regret {regret:,.1f}", refresh=False)
            bar.update(budget_used(settings, progress) - bar.n)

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
