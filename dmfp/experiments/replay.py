"""Play a saved run's first episodes again, to see whether today's code and data still give them.

That shows a change wherever it lies: in a library, a data file or a variable of the environment.
"""

import random
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dmfp_agents.saving import describe
from dmfp_core.agent import Agent
from dmfp_core.run.history import History
from dmfp_core.storage.checkpoints import read_checkpoint
from dmfp_core.storage.digests import value_digest
from dmfp_core.storage.folder import CHECKPOINT, clear
from dmfp_core.storage.recorder import OPENING_STEPS, Opening, Recorder, can_resume
from dmfp_core.storage.records import read_history
from dmfp_core.wrapping.view import restore_env

from .environments import can_build
from .hearing import heard_warnings
from .runs import new_loop
from .settings import Settings
from .starting_log import StartingLog, is_at_hand

REPLAYED = "what the agent or the environment does in the first episodes"


class Verdict(NamedTuple):
    changed: bool = False
    resumes: bool = True
    """False if the run is known to take another course after a checkpoint is loaded."""


class _Played(NamedTuple):
    history: History
    actions: int | None
    luck: str | None = None
    """The generators that the run's seed need not reach, as they were left."""

    def agrees(self, other: "_Played") -> bool:
        """But for rounding, and for what either lacks."""
        mine, theirs = self.history, other.history
        if not np.array_equal(mine.steps, theirs.steps):
            return False
        x, y = (np.stack([z.returns, z.regret]) for z in (mine, theirs))
        differs = abs(x - y) > 1e-6 * np.nanmax(abs(x))
        return not differs.any() and other.actions in (None, self.actions)


def opening_of(folder: Path) -> Opening:
    return Opening(**read_checkpoint(folder / CHECKPOINT, arrays=False)["opening"])


def replay(folder: Path, settings: Settings) -> Verdict:
    """Nothing is learned of a run that cannot be made again, or that is never twice the same."""
    opening = opening_of(folder)
    is_made = isinstance(settings.objects.get("agent"), Agent)
    if is_made or not (opening.episodes and is_at_hand(settings) and can_build(settings)):
        return Verdict()
    then = Settings.read(folder)  # an agent's schedules may span the budget
    settings = replace(settings, episodes=then.episodes, steps=then.steps)
    steps = read_history(folder, min(opening.episodes, OPENING_STEPS)).steps.cumsum()
    count = min(max(int(steps.searchsorted(OPENING_STEPS)) + 1, 2), steps.size)
    saved = _Played(read_history(folder, count), opening.actions)
    breaks = count > 1 and settings.num_envs == 1

    with heard_warnings():  # the run has given them before
        for abandons in (False, True):
            play = partial(_played, settings, opening, abandons)
            first = play([count // 2] * breaks + [count])
            if first is None or first.agrees(saved):
                return Verdict(resumes=first is None or count > 1)
            whole: Any = play([count]) if breaks else first
            if whole.agrees(saved):
                return Verdict(resumes=False)
        again: Any = play([count])
        return Verdict(changed=whole.agrees(again) and whole.luck == again.luck)


def _played(
    settings: Settings, opening: Opening, abandons: bool, stops: list[int]
) -> _Played | None:
    """As a run that is resumed at each stop. None where Torch would round in another way.

    An earlier release's `train` began with `abandon_episode`, in which an agent may draw, and its
    `compare` did not. A folder does not say which it was, so `abandons` tries the former.
    """
    with tempfile.TemporaryDirectory() as name:
        return [_played_to(stop, Path(name), settings, opening, abandons) for stop in stops][-1]


def _played_to(
    stop: int, folder: Path, settings: Settings, opening: Opening, abandons: bool
) -> _Played | None:
    with new_loop(settings, videos=False) as loop:
        if opening.arithmetic not in (None, getattr(loop.agent, "arithmetic", None)):
            return None
        if not can_resume(folder):
            clear(folder)
            if abandons:
                loop.agent.abandon_episode()
            StartingLog(settings).teach(loop.agent)
            if opening.normalisers:
                restore_env(loop.env, opening.normalisers)
        recorder = Recorder(folder, loop, describe(loop.agent), same_task=False)
        recorder.run(stop, None, settings.regret_every)
    history = read_history(folder)
    if loop.agent.task.limit_is_bound:  # regret is measured again once the limit comes to light
        history = replace(history, regret=np.nan * history.regret)
    kinds = np.random.Generator, np.random.RandomState, random.Random
    own = [x for x in vars(loop.env.unwrapped).values() if isinstance(x, kinds)]
    luck = value_digest([random.getstate(), np.random.get_state(), own])  # noqa: NPY002
    return _Played(history, recorder.opening.actions, luck)
