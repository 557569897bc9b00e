"""Everything that decides a run's results, as `config.json` holds it."""

import functools
import importlib.metadata
import json
import math
import platform
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypedDict

import gymnasium as gym

from dmfp_agents.registry import SB3, options_class, setting_of
from dmfp_core.agent import Agent
from dmfp_core.errors import InputError, require
from dmfp_core.options import build_options, code_options, saved_options
from dmfp_core.run.members import MAX_ENVS
from dmfp_core.storage.configs import read_config, write_config
from dmfp_core.storage.folder import CONFIG
from dmfp_core.user_code import find_callable
from dmfp_envs.wrapping import find_wrapper, parse_call

BUDGET = ("episodes", "steps")
_LIBRARIES = ("dmfp", "gymnasium", "numba", "numpy", "scipy", "torch")
_RECORDS = (
    *("format", "versions", "fingerprint", "changes", "batch"),
    *("begun_by", "newer_method", "schedule"),
)
"""The keys of `config.json` that are no settings."""
_MAY_DIFFER = (*BUDGET, "regret", "any_bounds", "options", "unnamed", "objects")

version_of = functools.cache(importlib.metadata.version)
Wrapper = str | Callable[..., gym.Env[Any, Any]]


class EnvArguments(TypedDict, total=False):
    env_kwargs: Mapping[str, Any]
    """The arguments of the environment itself."""
    horizon: int | None
    """The steps in an episode. Default: the environment's time limit."""
    bins: int | Sequence[int]
    """Bin continuous observations, with one count for all dimensions or one for each."""
    bounds: Sequence[Any]
    """The low and high ends of those bins, once or for each dimension. Default: the space's,
    unless they reach 99,999, which is taken for infinity."""
    action_bins: int | Sequence[int]
    """Offer the centres of this many equal bins of each action, in the place of the default few."""
    wrapper: Wrapper | Sequence[Wrapper]
    """Wrappers, innermost first: functions, or texts such as "ClipReward(0, 1)"."""
    preset: Literal["atari", "minatar"] | None
    """The wrappers, and the deep agents' options, for a family of games."""


ENV_SETTINGS = tuple(EnvArguments.__annotations__)


@dataclass(frozen=True)
class Settings:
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
    preset: Literal["atari", "minatar"] | None = None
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
    any_bounds: bool = False
    """For a run begun in format 1 or 2: its bins may lie between bounds that stand for infinity."""
    task_seed: str | None = None
    """The argument of the environment that gets the run's seed."""
    log: str | None = None
    """The file of the log that the agent starts from; for a log in memory, its type."""
    num_envs: int = 1
    trust_wrappers: tuple[str, ...] = ()
    eval_every: int | None = None
    eval_episodes: int = 10
    unnamed: tuple[str, ...] = ()
    """The settings that were Python objects, which their names alone do not give again."""
    objects: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """What stands behind a setting in this process. It is never written."""

    def __post_init__(self) -> None:
        for name, most in (
            ("episodes", 10**8),
            ("steps", 10**12),
            ("horizon", 10**6),
            ("regret_every", 10**8),
            ("num_envs", MAX_ENVS),
            ("eval_every", 10**8),
            ("eval_episodes", 10**6),
        ):
            value = getattr(self, name)
            require(value is None or 0 < value <= most, f"`{name}` must be from 1 to {most:,}")
        require(self.seed >= 0, "`seed` must not be negative")
        require(self.bins or not self.bounds, "`bounds` needs `bins`")
        require(
            self.task_seed not in self.env_kwargs,
            f"{self.task_seed} is drawn by `task_seed`, so give it no value of its own",
        )

    @classmethod
    def read(cls, folder: Path) -> "Settings":
        return cls.of(read_config(folder / CONFIG), folder)

    @classmethod
    def of(cls, config: Mapping[str, Any], folder: Path) -> "Settings":
        require({"agent", "env"} <= config.keys(), f"{folder / CONFIG} names no agent or no env")
        saved = {key: value for key, value in config.items() if key not in (*_RECORDS, "objects")}
        return build_options(cls, saved, f"setting in {folder / CONFIG}")

    def write(self, folder: Path, **records: Any) -> None:
        saved = {key: value for key, value in vars(self).items() if key != "objects"}
        write_config(folder / CONFIG, {**saved, "versions": _versions(), **records})

    def given(self, name: str) -> Any:
        """A setting as it is used: its object if it has one, and otherwise its saved value."""
        if name in self.objects:
            return self.objects[name]
        saved = getattr(self, name)
        if name not in self.unnamed:
            return saved
        home, _, attribute = str(saved).partition(":")
        if home == "__main__" and hasattr(sys.modules[home], attribute):
            return getattr(sys.modules[home], attribute)
        raise InputError(
            f"this run's {name}, {saved}, was an object in Python that has no name to import; "
            "open the run from Python, and pass that object again"
        )

    def completed(self) -> "Settings":
        """With the preset's options, the horizon, the budget, and every default spelled out."""
        options = dict(self.options)
        cls = options_class(self.agent_source)
        if self.preset:
            from dmfp_agents.deep.options import PRESETS

            options = {k: v for k, v in PRESETS[self.preset].items() if hasattr(cls, k)} | options
        if self.horizon and hasattr(cls, "horizon") and not options.get("replan_every"):
            own = options["horizon"] = options.get("horizon") or self.horizon
            require(own == self.horizon, f"{self.agent} has a horizon other than `horizon`")
        told = any(options.get(f"total_{name}") is not None for name in BUDGET)
        if hasattr(cls, "steps_in_all") and options.get("constants") == "paper" and not told:
            name = "episodes" if self.episodes else "steps"
            options[f"total_{name}"] = getattr(self, name)
        return self.with_options(options)

    def with_options(self, options: Mapping[str, Any]) -> "Settings":
        """Checked and spelled out, so that new defaults cannot alter the run."""
        checked = build_options(
            options_class(self.agent_source), options, f"option of {self.agent}"
        )
        code = {k: x for k, x in code_options(type(checked), options).items() if callable(x)}
        objects = self.objects | {"options": self.objects.get("options", {}) | code}
        try:
            saved = json.loads(json.dumps(saved_options(checked)))
            return replace(self, options=saved, objects=objects)
        except TypeError as error:
            raise InputError(f"the options of {self.agent} must fit JSON: {error}") from None

    @property
    def title(self) -> str:
        setting = setting_of(self.agent, self.options)
        return f"{self.agent}{setting and f' ({setting})'} on {self.env}"

    @property
    def agent_source(self) -> Any:
        """The agent's name or class."""
        agent = self.given("agent")
        return agent if isinstance(agent, str | type) else type(agent)

    @property
    def option_functions(self) -> dict[str, Any]:
        """The options that are code, such as a deep agent's encoder."""
        agent, cls = self.objects.get("agent"), options_class(self.agent_source)
        given = self.options | self.objects.get("options", {})
        if isinstance(agent, Agent):
            given = {name: getattr(agent.options, name, None) for name in self.options}
        code = code_options(cls, given).items()
        return {k: find_callable(x, k) if isinstance(x, str) else x for k, x in code}

    @property
    def wrapper_functions(self) -> list[Any]:
        given = self.given("wrapper")
        return [find_wrapper(parse_call(x)[0]) if isinstance(x, str) else x for x in given]

    @property
    def env_is_instance(self) -> bool:
        return "env" in self.unnamed and ":" not in self.env

    def differences(self, other: "Settings") -> list[str]:
        """The names of the settings and options that differ, but for budgets and regret."""
        mine, theirs = self._comparable(), other._comparable()
        options = [k for k, v in self.options.items() if v != other.options.get(k, v)]
        # An instance has no arguments to compare. Its fingerprint shows that it differs.
        free = _MAY_DIFFER + ENV_SETTINGS * any(x.env_is_instance for x in (self, other))
        free += ("trust_wrappers",) * bool(other.regret and not other.trust_wrappers)
        settings = [k for k in mine if k not in free and mine[k] != theirs[k]]
        if self.agent == SB3:  # its schedules span the budget, so a longer run is another one
            settings += [k for k in BUDGET if (mine[k] or math.inf) < (theirs[k] or math.inf)]
        return list(dict.fromkeys(options + settings))

    def _comparable(self) -> dict[str, Any]:
        """The fingerprint shows whether a log or an object is the same, wherever it now is."""
        own = {"wrapper": [*map(parse_call, self.wrapper)], "log": self.log is None}
        for name in {"env_kwargs", "reset_options"} & set(self.unnamed):
            own[name] = re.sub(r' \w{16}>"', "", json.dumps(getattr(self, name), sort_keys=True))
        return vars(self) | own


@functools.cache
def _versions() -> dict[str, str]:
    found = {}
    for library in _LIBRARIES:
        with suppress(importlib.metadata.PackageNotFoundError):
            found[library] = version_of(library)
    return found | {"python": platform.python_version()}
