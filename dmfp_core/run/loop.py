"""A series of episodes: their seeds, their budget, and the meter that measures them."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from ..acting import FiniteAgent
from ..agent import Agent
from ..checks import whole
from ..errors import InputError, unknown
from ..masks import MaskSource, mask_source
from ..task import STEP_BOUND, require_single
from ..wrapping.chain import is_transparent
from ..wrapping.gym_api import checked_reset
from ..wrapping.taps import scored, tapped
from ..wrapping.view import View, frozen
from .coasting import Coaster
from .cutting import bounded, stepped
from .env_table import has_missing_actions, in_outer_actions
from .episode import Played, kept, play_episode
from .history import Episode, History
from .regret import RegretMeter, Rules
from .videos import videos_apart


class Loop:
    """Plays numbered episodes, truncating them at the time limit so that none can hang.

    Each episode's reset gets a seed of its own, so it needs nothing from earlier episodes: a run
    can resume from any of them, and agents compared on one seed meet the same luck.
    """

    def __init__(
        self,
        agent: Agent,
        env: gym.Env[Any, Any],
        seed: int | None,
        action_masks: bool = False,
        learn: bool = True,
        reset_options: Mapping[str, Any] | None = None,
        regret: str | None = "auto",
    ) -> None:
        require_single(env)
        if regret not in ("auto", "gaps", None):
            raise unknown("regret", regret, ("auto", "gaps"))
        _share_view(agent, View.of(env), learn)
        action_masks = action_masks or has_missing_actions(env)
        self.agent, self.env, self.action_masks, self.learn = agent, env, action_masks, learn
        own = getattr(agent.options if isinstance(agent, FiniteAgent) else agent, "horizon", None)
        stated = min(filter(None, (own, agent.task.stated_limit)), default=None)
        task = bounded(replace(agent.task, time_limit=stated, limit_is_bound=False), env)
        self.limit = task.time_limit or STEP_BOUND
        self._stepped = stepped(env, self.limit)
        is_plain = learn and not (action_masks or reset_options) and self._stepped is env.unwrapped
        self._coast = Coaster.of(agent, env, self.limit) if is_plain else None
        rules = Rules(self.limit, task.limit_is_bound, action_masks, not learn, regret == "gaps")
        self.meter = RegretMeter.of(env, agent, rules) if regret else None
        seed = None if seed is None else whole("seed", seed, 0)
        key = np.random.SeedSequence(seed, spawn_key=(2 if learn else 3,))
        self._first_seed, self._reset_options = int(key.generate_state(1)[0]), reset_options
        self._scored, self._scores = scored(env), list[float]()
        self.last_actions: list[Any] = []
        """Those of the latest episode."""
        self._mask: MaskSource | None = None
        self.watch: Callable[[Any], object] | None = None
        """Called with the observation of each reset and each step."""

    @property
    def exact(self) -> bool:
        """Whether the regrets given so far hold."""
        return self.meter is not None and self.meter.trusted

    @property
    def optimal_value(self) -> float | None:
        """V*, where it is known and episodes start as the table says."""
        is_usual = not self._reset_options and is_transparent(self.env)
        return self.meter.optimal_value if self.meter and self.meter.is_sure and is_usual else None

    @property
    def has_unreported(self) -> bool:
        """Whether more episodes have ended than `play` has given."""
        return False

    def play(self, number: int, measure: bool = True) -> Episode:
        if self._scored is None:
            return self._measured(number, measure)
        with tapped(self._scored, lambda _, result: self._scores.append(result[1])):
            episode = self._measured(number, measure)
        return episode._replace(total_reward=sum(map(float, self._scores)))

    def episodes(
        self,
        episodes: int | None,
        steps: int | None = None,
        regret_every: int = 1,
        report: Callable[[Episode], None] = lambda _: None,
    ) -> Iterator[Episode]:
        """Play until either budget is reached, always ending an episode."""
        most = 10**8 if episodes is None and steps else episodes
        if most is None or not 0 <= most <= 10**8:
            raise InputError(f"episodes must be from 0 to 1e8, got {episodes}")
        left = steps or math.inf
        for number in range(whole("episodes", most, 0)):
            episode = self.play(number, number % regret_every == 0)
            report(episode)
            yield episode
            if (left := left - episode.steps) <= 0 and not self.has_unreported:
                return

    def history(self, *budget: Any) -> History:
        """Of `episodes(*budget)`, corrected for what came to light."""
        history = History.of(self.episodes(*budget))
        if not (self.meter and self.exact):
            history.regret[:] = np.nan
            return history
        if history.steps.size:
            self.meter.warn_of_doubts()
        history.regret[: len(self.meter.revised)] = np.array(self.meter.revised, float)
        return replace(history, regret_kind=self.meter.kind)

    def learned(self, *budget: Any) -> History:
        """The `history`, with the agent at the start of an episode after any error."""
        try:
            return self.history(*budget)
        except BaseException:
            self.agent.abandon_episode()
            raise

    @contextmanager
    def as_learned(self) -> Iterator[None]:
        """Play under the agent's own statistics, and leave the wrappers as they are."""
        with frozen(self.env), videos_apart(self.env):
            View.of(self.env).restore(self.agent.task.view.statistics())
            yield

    def _measured(self, number: int, measure: bool) -> Episode:
        meter, regret = self.meter, None
        if meter and meter.trusted:
            with meter.watching():
                played = self._episode(number, meter, measure)
            regret = meter.finish(played, measure) if meter.trusted else None
        else:
            played = self._episode(number, None, False)
        self.last_actions = played.actions
        return Episode(len(played.rewards), sum(played.rewards), regret)

    def _episode(self, number: int, meter: RegretMeter | None, measure: bool) -> Played:
        env = self.env if self.watch or self.action_masks else self._stepped  # they read wrappers
        (observation, mask), watch = self._reset(number), self.watch
        if watch:
            watch(observation)
        if meter and measure:
            meter.begin(observation)
        step = _followed_by(watch, env.step) if watch else env.step
        check, keep = (meter.check_mask, True) if meter else (None, False)
        rules = self.limit, self.learn, self._mask, check, keep, None if watch else self._coast
        return play_episode(self.agent, step, observation, mask, *rules)

    def _reset(self, number: int) -> tuple[Any, Any]:
        seed = (self._first_seed + number) % 2**32
        if self._coast:
            return self._coast.reset(seed), None
        result = checked_reset(self.env, seed, self._reset_options, is_first=not number)
        observation, self._scores = kept(result[0]), []
        if self.action_masks and not self._mask:
            self._mask = in_outer_actions(mask_source(self.env, *result), self.env)
        return observation, self._mask(observation, result[1]) if self._mask else None


def _followed_by(
    watch: Callable[[Any], object], step: Callable[[Any], Any]
) -> Callable[[Any], Any]:
    def watched(action: Any) -> Any:
        result = step(action)
        watch(result[0])
        return result

    return watched


def _share_view(agent: Agent, view: View, learn: bool) -> None:
    """An agent that goes on learning in a new environment brings its statistics along."""
    view.require_bins(agent.task.view.bins)
    if learn:
        if not any(view.statistics().values()):
            view.restore(agent.task.view.statistics())
        agent.task = replace(agent.task, view=view)
