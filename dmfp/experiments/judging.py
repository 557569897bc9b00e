"""Whether a run has learned anything: its last returns beside those of random play."""

import math
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from dmfp_core.acting import TabularAgent
from dmfp_core.numerics.arrays import Floats
from dmfp_core.run.history import History
from dmfp_core.run.loop import Loop
from dmfp_core.run.random_play import RandomPlay
from dmfp_core.run.videos import stop_videos
from dmfp_core.task import Task
from dmfp_envs.arguments import as_meant

from .environments import build_env
from .settings import Settings

_MOST_STEPS, _MOST_EPISODES = 5000, 1000


class Judgement(NamedTuple):
    """How a run ended."""

    late_return: float
    """The mean over the last tenth of its episodes."""
    random_return: float | None
    """That of random play, on a new copy of the environment. None if that failed."""
    standing: str
    """It is "better", "worse" or "not clearly better", by two standard errors; or the error."""
    new_share: float | None
    """Of its last steps, those in states never seen before. None if the agent cannot tell."""
    ignored: list[str]
    """The numbers of an observation that the agent has found no use for."""

    def __str__(self) -> str:
        against = f"random play could not be measured ({self.standing})"
        if self.random_return is not None:
            against = f"{self.standing} than random play, which earns {self.random_return:.4g}"
        new = "the agent does not count the states that it has never seen before"
        if self.new_share is not None:
            new = f"{self.new_share:.0%} of its last steps were in states never seen before"
        ignored = f"\nit has found no use for {', '.join(self.ignored)}" * bool(self.ignored)
        return f"{against}\n{new}{ignored}"


def judged(history: History, agent: Any, settings: Settings, limit: int) -> Judgement:
    """`limit` is where the run's episodes were cut."""
    late, share = history.returns[-max(history.returns.size // 10, 1) :], agent.new_share()
    nearby = agent.by_neighbours if isinstance(agent, TabularAgent) else None
    seen = share, nearby.ignored() if nearby else []
    try:
        random = _random_returns(settings, limit, min(int(history.steps.sum()), _MOST_STEPS))
    except Exception as error:  # a task may refuse a random action, or a second copy of itself
        return Judgement(float(late.mean()), None, f"{type(error).__name__}: {error}", *seen)
    own, theirs = (x.var(ddof=1) if x.size > 1 else math.nan for x in (late, random))
    doubt = math.sqrt(np.fmax(own, theirs * (late.size < 5)) / late.size + theirs / random.size)
    gap = late.mean() - random.mean()
    standing = "not clearly better" if abs(gap) <= 2 * doubt else "better" if gap > 0 else "worse"
    return Judgement(float(late.mean()), float(random.mean()), standing, *seen)


def _random_returns(settings: Settings, limit: int, steps: int) -> Floats:
    """Of at least three episodes."""
    options, returns = settings.given("reset_options"), []
    with closing(build_env(settings)) as env:
        stop_videos(env)
        agent = RandomPlay(Task.of(env), settings.seed, limit)
        options = options and as_meant(None, options)
        loop = Loop(agent, env, settings.seed, settings.action_masks, False, options, None)
        for episode in islice(loop.episodes(10**8), _MOST_EPISODES):
            returns.append(episode.total_reward)
            if (steps := steps - episode.steps) <= 0 and len(returns) >= 3:
                break
    return np.array(returns)
