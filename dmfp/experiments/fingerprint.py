"""What defines a run beyond its settings, so that runs which differ are never mixed.

A fingerprint holds digests by group and name:

    dmfp         our version, and the code that all agents share
    source       each module of the user's, the agent's own, and those of a task without a table
    agent        each part of an agent that has no module, as in a notebook
    environment  the same for the environment and its wrappers
    assigned     each value of a module that has been replaced from outside
    task         the table, the time limit and the declared range
    log          the rows of the log that the agent started from, if any
    file         each other file of the user's that was read
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from dmfp_agents.registry import agent_class
from dmfp_core.errors import InputError
from dmfp_core.user_code import READ_AT_IMPORT, import_user_module
from dmfp_envs.loading import creator_of, find_maker

from .assignments import assignments
from .environments import state_digest
from .live_code import Reach
from .names import can_import
from .settings import Settings, version_of
from .sources import core_digest, digest, file_digest, is_followed, is_ours, outdated, with_imports

Fingerprint = dict[str, dict[str, str]]
DRAWN = ("table", "declared range")
"""The parts of the group "task" that differ when a task is drawn anew."""
_NOT_A_TASK = (
    "builtins",
    "abc",
    "typing",
    "gymnasium.core",
    "gymnasium.utils",
    "gymnasium.wrappers",
)
_NO_CODE = ("attributes", "registered arguments")
_own_doing: dict[tuple[str, str], str | None] = {}
"""For a variable that runs themselves have changed, such as a counter, its digest before them."""


class Code:
    """The code behind a run's agent and environment, as this process holds it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        agent, env = self._reaches()
        self.unimportable = agent.unimportable | env.unimportable
        self._sources = with_imports(agent.modules | env.modules)
        if stale := outdated(self._sources):
            raise InputError(
                f"{stale[0]}, or what it imports or reads, has changed since Python imported it; "
                f"restart Python, or call importlib.reload on {', then '.join(stale)}"
            )
        self._live = self._in_memory(agent, env)
        files = [file for name in self._sources for file in READ_AT_IMPORT.get(name, ())]
        self.fingerprint: Fingerprint = {
            "dmfp": ours(),
            "source": self._sources,
            **{group: _before_runs(parts) for group, parts in self._live.items()},
            "file": {file: file_digest(file) for file in files},
        }

    def note_own_changes(self) -> None:
        """To be called after running, so that what the runs changed does not count as an edit."""
        for group, parts in self._in_memory(*self._reaches()).items():
            for name, value in parts.items():
                if value != self._live[group].get(name):
                    _own_doing[name, value] = self.fingerprint[group].get(name)

    def _in_memory(self, agent: Reach, env: Reach) -> Fingerprint:
        assigned = assignments(self._sources)
        return {"agent": agent.parts, "environment": env.parts, "assigned": assigned}

    def _reaches(self) -> tuple[Reach, Reach]:
        agent, env, settings = Reach(), Reach(), self._settings
        cls = agent_class(settings.agent_source)
        agent.add("class", cls)
        agent.modules |= modules_of([cls])
        for name, code in settings.option_functions.items():
            agent.add(f"the {name}", code)
        source = settings.given("env")
        if isinstance(source, gym.Env):
            state = state_digest(source, env)
            env.parts = {"attributes": digest(state, sorted(env.parts.items()))}
        elif not settings.preset:
            maker = find_maker(source) if isinstance(source, str) else source
            env.add("function", creator_of(maker) if isinstance(maker, EnvSpec) else maker)
            if isinstance(maker, EnvSpec) and maker.kwargs:
                env.add("registered arguments", maker.kwargs)
            if home := "env" not in settings.unnamed and settings.env.rpartition(":")[0]:
                env.add("module", import_user_module(home))
        for i, wrapper in enumerate(settings.wrapper_functions, 1):
            env.add(f"wrapper {i}", wrapper)
        for name in {"env_kwargs", "reset_options"} & set(settings.unnamed):
            for key, value in settings.given(name).items():
                env.add(f"the argument {key}", value)
        return agent, env


def ours() -> dict[str, str]:
    return {"version": version_of("dmfp"), "code": core_digest()}


def changes(saved: Fingerprint, now: Fingerprint) -> list[str]:
    """In words, what differs in the groups that both have. Files are read again if need be."""
    found = []
    for group in (x for x in saved if x in now and x != "file"):
        old, new = saved[group], now[group]
        found += [in_words(group, x) for x in sorted(old | new) if old.get(x) != new.get(x)]
    for name, value in saved.get("file", {}).items():
        if value not in _present_digests(name, now.get("file", {})):
            found.append(in_words("file", name))
    return found


def _present_digests(name: str, files: dict[str, str]) -> list[str]:
    """Of the file as just read; else of its namesakes, as a project may move; else on disk."""
    if name in files:
        return [files[name]]
    namesakes = [value for other, value in files.items() if Path(other).name == Path(name).name]
    return namesakes or [file_digest(name)]


def in_words(group: str, name: str) -> str:
    return {
        "dmfp": f"the {name} of dmfp",
        "source": f"the source of {name}",
        "task": f"the environment's {name}",
        "log": f"the {name} of the log",
        "file": f"the file {name}",
        "assigned": f"the value assigned to {name.replace(':', '.')}",
        "environment": f"the environment's {name}" if name.startswith(_NO_CODE) else "",
    }.get(group) or f"{name} in the {group}'s code"


def listed(changed: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(changed))
    return ", ".join(distinct[:6]) + f" and {len(distinct) - 6} more" * (len(distinct) > 6)


def _before_runs(parts: dict[str, str]) -> dict[str, str]:
    earlier = {name: _own_doing.get((name, value), value) for name, value in parts.items()}
    return {name: value for name, value in earlier.items() if value}


def modules_of(classes: Iterable[Any]) -> set[str]:
    """Those that define these classes and their bases, installed or not, but for our core."""
    names = {base.__module__ for cls in classes for base in cls.__mro__ if can_import(base)}
    theirs = {x for x in names if not is_ours(x) and not x.startswith(_NOT_A_TASK)}
    return theirs | set(filter(is_followed, names))
