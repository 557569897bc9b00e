"""`dmfp.evaluate`."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from dmfp_core.agent import Agent
from dmfp_core.checks import whole
from dmfp_core.errors import require
from dmfp_core.run.history import History
from dmfp_core.run.loop import Loop
from dmfp_core.storage.checkpoints import read_checkpoint
from dmfp_core.storage.folder import CHECKPOINT
from dmfp_core.wrapping.chain import trusting
from dmfp_envs.arguments import as_meant

from ..report.video import Viewer
from .arguments import EnvSource
from .environments import Env, make_env
from .runs import open_run

EPISODES, WATCHED_EPISODES = 100, 3


def evaluate(
    agent: Agent | str | Path,
    env: Env | EnvSource | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    action_masks: bool = False,
    *,
    reset_options: Mapping[str, Any] | None = None,
    regret: Literal["auto", "gaps"] = "auto",
    trust_wrappers: str | Sequence[str] = (),
    video: str | Path | None = None,
    render: bool = False,
    device: str | None = None,
) -> History:
    """Play the policy that the agent believes best, without exploring or learning.

    Normalising wrappers use the statistics that the agent learned with, and are left as they were.

    Args:
        agent: a trained agent, or a run folder, which is not changed.
        env: an environment, its name, or a function that makes it. For a run folder it is by
            default the run's own.
        episodes: how many to play. The default is 100, or 3 with `video` or `render`.
        seed: seeds the environment.
        action_masks: obey the environment's action masks. A run that was trained with them does so
            in any case.
        reset_options: the `options` of every `reset`.
        regret: "gaps" measures regret by the gaps of the actions taken, even where "auto" would
            evaluate the policy on the table.
        trust_wrappers: class names of wrappers whose own `step` changes nothing, so that regret can
            be measured. A run's own environment keeps those that it was trained with.
        video: a GIF or MP4 file in which to record the episodes.
        render: show the episodes as they are played.
        device: the Torch device on which to load the deep agent of a run folder.

    Returns:
        The steps, return and regret of each episode.
    """
    seed = None if seed is None else whole("`seed`", seed, 0)
    usual = WATCHED_EPISODES if video or render else EPISODES
    episodes = whole("`episodes`", usual if episodes is None else episodes, 0, 10**8)
    viewer, trusted = Viewer(video, render), True
    names = [trust_wrappers] if isinstance(trust_wrappers, str) else [*trust_wrappers]
    with ExitStack() as stack:
        if isinstance(env, str) or (callable(env) and not isinstance(env, gym.Env)):
            env = stack.enter_context(closing(make_env(env)))
        if isinstance(agent, str | Path):
            folder, options = Path(agent).expanduser(), {"device": device} if device else {}
            is_own = env is None
            settings, env, agent = stack.enter_context(open_run(folder, env, **options))
            action_masks = action_masks or settings.action_masks
            reset_options = reset_options or settings.given("reset_options")
            if is_own:
                names += settings.trust_wrappers
                meter = read_checkpoint(folder / CHECKPOINT, arrays=False).get("meter")
                trusted = not meter or meter["trusted"]  # training saw more of the task
        else:
            require(env is not None, "evaluate needs an env, unless it is given a run folder")
            require(not device, "`device` is for a run folder; give an agent's to make_agent")
        stack.enter_context(trusting(env, names))
        shown, watch = stack.enter_context(viewer.watching(env))
        reset_options = reset_options and as_meant(None, reset_options)
        loop = Loop(agent, shown, seed, action_masks, False, reset_options, regret)
        loop.watch = (lambda _: watch()) if watch else None
        with loop.as_learned():
            history = loop.history(episodes)
    if trusted:
        return history
    return replace(history, regret=np.full(episodes, np.nan), regret_kind=None)
