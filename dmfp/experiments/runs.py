"""A run's settings, and the wiring from them to an environment, an agent and a run folder."""

import importlib.metadata
import json
import platform
import sys
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym

from dmfp_agents import load_agent
from dmfp_agents.registry import make_agent, options_class
from dmfp_agents.saving import describe
from dmfp_core.agent import Agent
from dmfp_core.errors import InputError, require
from dmfp_core.options import build_options
from dmfp_core.run.env_table import known_rewards
from dmfp_core.run.loop import Loop, bounded
from dmfp_core.run.wrappers import unreadable
from dmfp_core.storage.files import read_checkpoint, read_config, write_config
from dmfp_core.storage.folder import CHECKPOINT, CONFIG
from dmfp_core.storage.normalisers import restore_normalisers
from dmfp_core.storage.recorder import Recorder
from dmfp_core.task import Task, time_limit
from dmfp_envs.bins import discretised, with_binned_actions
from dmfp_envs.loading import load_env
from dmfp_envs.wrapping import parse_call, wrapped

BUDGET = ("episodes", "steps")
_LIBRARIES = ("dmfp", "gymnasium", "numba", "numpy", "scipy")


@dataclass(frozen=True)
class Settings:
    """Everything that decides a run's results. It is what `config.json` holds."""

    agent: str
    env: str
    seed: int = 0
    options: dict[str, Any] = field(default_factory=dict)
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    episodes: int | None = None
    steps: int | None = None
    horizon: int | None = None
    bins: tuple[int, ...] = ()
    bounds: tuple[float, ...] = ()
    preset: str | None = None
    action_masks: bool = False
    known_rewards: bool = False
    regret_every: int = 1
    wrapper: tuple[str, ...] = ()
    action_bins: tuple[int, ...] = ()
    reset_options: dict[str, Any] | None = None
    regret: Literal["auto", "policy", "gaps", "mixed"] | None = "auto"
    """The kind asked for; in a run folder, the kind recorded. None: the run has no table. "mixed":
    gaps, after episodes of format 1 that were measured by the policy which the agent reported."""
    assumed_limit: int | None = None
    """For a run begun in format 1, the limit of an environment that states none."""

    def __post_init__(self) -> None:
        for name, most in (
            ("episodes", 10**8),
            ("steps", 10**12),
            ("horizon", 10**6),
            ("regret_every", 10**8),
        ):
            value, flag = getattr(self, name), name.replace("_", "-")
            require(value is None or 0 < value <= most, f"--{flag} must be from 1 to {most:,}")
        require(self.seed >= 0, "--seed must not be negative")
        require(self.bins or not self.bounds, "--bounds needs --bins")

    @classmethod
    def read(cls, folder: Path) -> "Settings":
        config = read_config(folder / CONFIG)
        require({"agent", "env"} <= config.keys(), f"{folder / CONFIG} names no agent or no env")
        saved = {key: value for key, value in config.items() if key not in ("format", "versions")}
        return build_options(cls, saved, f"setting in {folder / CONFIG}")

    def write(self, folder: Path) -> None:
        libraries = (*_LIBRARIES, *({"torch"} & sys.modules.keys()))
        versions = {name: importlib.metadata.version(name) for name in libraries}
        versions["python"] = platform.python_version()
        write_config(folder / CONFIG, {**asdict(self), "versions": versions})

    def completed(self) -> "Settings":
        """With every option spelled out, so that new defaults cannot alter the run."""
        cls, options = options_class(self.agent), dict(self.options)
        if self.preset:
            from dmfp_agents.deep.options import PRESETS

            options = {k: v for k, v in PRESETS[self.preset].items() if hasattr(cls, k)} | options
        if self.horizon and hasattr(cls, "horizon") and not options.get("replan_every"):
            own = options["horizon"] = options.get("horizon") or self.horizon
            require(own == self.horizon, f"{self.agent} has a horizon other than --horizon")
        checked = build_options(cls, options, f"option of {self.agent}")
        return replace(self, options=json.loads(json.dumps(asdict(checked))))

    def differences(self, other: "Settings") -> list[str]:
        """The names of the settings and options that differ, but for budgets and regret."""
        mine, theirs = (
            {**s.options, **asdict(s), "options": None, "wrapper": [*map(parse_call, s.wrapper)]}
            for s in (self, other)
        )
        return [
            k for k in mine if k not in (*BUDGET, "regret") and mine[k] != theirs.get(k, mine[k])
        ]


def make_env(settings: Settings) -> gym.Env[Any, Any]:
    if settings.preset:
        from dmfp_envs import arcade

        require(not (settings.horizon or settings.bins), "a preset sets its own limit and frames")
        make = {"atari": arcade.make_atari, "minatar": arcade.make_minatar}[settings.preset]
        env = make(settings.env, **settings.env_kwargs)
    else:
        env = load_env(settings.env, settings.env_kwargs, settings.horizon)
    if settings.wrapper and settings.horizon and not time_limit(env):  # a wrapper may look for it
        env = gym.wrappers.TimeLimit(env, settings.horizon)
    for text in settings.wrapper:
        env = wrapped(env, text)
    if settings.bins:
        env = discretised(env, settings.bins, settings.bounds)
    return with_binned_actions(env, settings.action_bins) if settings.action_bins else env


@contextmanager
def new_loop(settings: Settings) -> Iterator[Loop]:
    """A fresh agent on its environment. Any setting that cannot work is refused here."""
    with closing(make_env(settings)) as env:
        task = Task.of(env)
        limit = settings.horizon or task.time_limit or settings.assumed_limit
        task = bounded(replace(task, time_limit=limit), env)
        if settings.known_rewards and settings.wrapper and (hiding := unreadable(env)):
            raise InputError(f"--known-rewards cannot tell what the wrapper {hiding[0]} changes")
        rewards = known_rewards(env) if settings.known_rewards else None
        agent = make_agent(settings.agent, task, settings.seed, rewards, **settings.options)
        regret = "gaps" if settings.regret in ("gaps", "mixed") else "auto"
        masks, options = settings.action_masks, settings.reset_options
        yield Loop(agent, env, settings.seed, masks, True, options, regret)


def recorder(folder: Path, settings: Settings, loop: Loop) -> Recorder:
    """Ready to start or continue the run in a folder that the caller has locked."""
    try:
        ready = Recorder(folder, loop, describe(loop.agent))
    except KeyError as error:
        raise InputError(
            f"the checkpoint in {folder} is not of this run: it lacks {error}"
        ) from None
    if ready.format == 1:
        warnings.warn(f"{_NEWER_METHOD}: {_CHANGE[settings.regret == 'mixed']}", stacklevel=1)
    kind: Any = loop.meter and ("mixed" if settings.regret == "mixed" else loop.meter.kind)
    replace(settings, regret=kind).write(folder)
    return ready


_NEWER_METHOD = "this run was begun by dmfp 0.1 and goes on under a newer method"
_CHANGE = (
    "it keeps one policy an episode, but the learned priors and DMFP's backup have changed",
    "any regret now comes from the gaps of the actions taken",
)


def open_run(folder: Path, **options: Any) -> tuple[Settings, gym.Env[Any, Any], Agent]:
    """A run's settings, its environment, and its agent as last saved. Nothing is written."""
    settings = Settings.read(folder)
    options_class(settings.agent)  # imports a user's agent from the path that it was given by
    env = make_env(settings)
    restore_normalisers(env, read_checkpoint(folder / CHECKPOINT, arrays=False).get("normalisers"))
    return settings, env, load_agent(folder, env, **options)
