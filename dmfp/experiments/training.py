"""`dmfp.train`."""

import secrets
import time
from pathlib import Path
from typing import Any, Unpack

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from dmfp_core.agent import Agent
from dmfp_core.errors import require
from dmfp_core.run.history import Episode
from dmfp_core.run.members import OneOfVector
from dmfp_core.storage.recorder import Progress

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
from .folder_training import Destination, train_in_folder
from .resuming import resumed
from .runs import evaluating, new_loop
from .settings import Settings
from .starting_log import StartingLog
from .trained import Trained, as_trained, budget_bar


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
            `horizon` and `eval_every`. `RunArguments` lists them.

    Returns:
        The steps, return and regret of each episode, the trained `agent`, and any `evaluations`.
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
    plan = Destination(folder, bool(resume), overwrite, on_change, progress, checkpoint_seconds)
    start = StartingLog(
        settings, folder if resume else None, log is not None or on_change == "redo"
    )
    return train_in_folder(settings, instance, plan, start)


def _new(given: dict[str, Any]) -> Settings:
    settings = settings_from(**given | budget(given["episodes"], given["steps"]))
    return settings if isinstance(given["agent"], Agent) else settings.completed()


def _train_in_memory(given: dict[str, Any], env: Env | None, progress: bool | None) -> Trained:
    none = given["episodes"] == 0  # a run folder needs one, but a caller's arithmetic may give 0
    settings = _new(given | {"episodes": 1} if none else given)
    greedy, aside = list[float](), 0.0
    with (
        new_loop(settings, env) as loop,
        evaluating(settings, loop) as evaluation,
        budget_bar(settings, progress, Progress()) as bar,
    ):

        def report(episode: Episode) -> None:
            nonlocal aside
            bar.update(1 if settings.episodes else episode.steps)
            if evaluation:
                began, value = time.perf_counter(), evaluation.after(len(greedy) + 1)
                greedy.append(np.nan if value is None else value)
                aside += time.perf_counter() - began

        StartingLog(settings).teach(loop.agent)
        start, episodes = time.perf_counter(), 0 if none else settings.episodes
        history = loop.learned(episodes, settings.steps, settings.regret_every, report)
        seconds = time.perf_counter() - start - aside
        return as_trained(history, settings, loop, seconds, np.array(greedy))
