"""Digests of what defines a run beyond its settings, so that runs which differ are never mixed.

A fingerprint holds them by group and name. What they miss is left to `replay`.

    dmfp         our version, and the code that all agents share
    source       the files of the agent, of the user's environment and wrappers, and of helpers
    Python 3.x   the user's functions and constants in memory, whose bytecode is that version's
    environment  the attributes of an instance, and arguments that are objects
    task         the table, the time limit and the declared range
    log          the rows of the log that the agent started from
    file         each file that a setting or the user's code names
"""

import copy
import os
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from dmfp_agents.registry import SB3, agent_class
from dmfp_core.errors import require
from dmfp_core.run.loop import Loop
from dmfp_core.storage.digests import digest, file_digest, value_digest
from dmfp_core.task import Task
from dmfp_core.wrapping.chain import wrappers
from dmfp_envs.loading import creator_of, find_maker
from dmfp_envs.wrapping import parse_call

from .definitions import Definitions
from .environments import state_digest
from .settings import Settings, version_of
from .sources import core_digest, is_outdated, is_users, source_digest, source_file, with_helpers

Fingerprint = dict[str, dict[str, str]]
CODE = "Python {}.{}".format(*sys.version_info)
DRAWN = ("table", "declared range", "time limit")
"""The parts of the group "task" that differ when a task is drawn anew."""
_variables: set[str] = set()
"""Names in the user's code that have changed while a run was going, such as counters."""


class Code:
    """The code and files behind a run, as this process holds them before it builds anything."""

    def __init__(self, settings: Settings) -> None:
        source, self._roots = settings.given("env"), _roots(settings)
        objects: dict[str, str | None] = {"attributes": "as made"}
        if isinstance(source, gym.Env):
            objects["attributes"] = state_digest(source, settings.given("reset_options"))
        for name in {"env_kwargs", "reset_options"} & set(settings.unnamed):
            objects |= {f"argument {k}": value_digest(x) for k, x in settings.given(name).items()}
        found = Definitions(self._roots)
        modules = {x for x in found.modules if is_users(x) or x.startswith("dmfp_agents.")}
        if "env" not in settings.unnamed and (home := settings.env.rpartition(":")[0]):
            modules |= set(filter(is_users, [Path(home).name.removesuffix(".py")]))
        self.modules = with_helpers(modules)
        given = settings.options, settings.env_kwargs, settings.reset_options
        texts = found.texts | set(_texts([given, [*map(parse_call, settings.wrapper)]]))
        groups: dict[str, Any] = {
            "dmfp": {"version": version_of("dmfp"), "code": core_digest()},
            "source": {name: source_digest(name) for name in self.modules},
            CODE: {k: x for k, x in found.digests.items() if k not in _variables},
            "environment": objects,
            "file": {name: file_digest(name) for name in _paths(texts, self.modules)},
        }
        self.fingerprint: Fingerprint = {
            group: {name: x for name, x in sorted(parts.items()) if x}
            for group, parts in groups.items()
        }

    def require_current(self) -> None:
        stale = ", ".join(filter(is_outdated, self.modules))
        require(
            not stale,
            f"{stale} has changed since Python imported it; restart Python, or call "
            "importlib.reload on it and then on the modules that import it",
        )

    def settled(self, expected: Fingerprint | None = None) -> Fingerprint:
        """Without what has changed since this was made, as a counter or a log of steps does.

        A worker takes the code from what its caller `expected`, of which it may hold only a part.
        """
        now, known = Definitions(self._roots).digests, self.fingerprint
        _variables.update(name for name, x in known[CODE].items() if now.get(name) != x)
        known["file"] = {name: x for name, x in known["file"].items() if file_digest(name) == x}
        code = {k: x for k, x in (expected or known).get(CODE, {}).items() if k not in _variables}
        return copy.deepcopy(known) | {"source": (expected or known)["source"], CODE: code}


def task_of(loop: Loop) -> Fingerprint:
    task = {DRAWN[1]: str(Task.of(loop.env).reward_range), "time limit": str(loop.limit)}
    if loop.meter:
        mdp = loop.meter.mdp
        arrays = chain([mdp.start], mdp.table, () if mdp.allowed is None else (mdp.allowed,))
        task["table"] = digest(mdp.layers, (np.ascontiguousarray(x).data for x in arrays))
    return {"task": task}


def changes(saved: Fingerprint, now: Fingerprint) -> list[str]:
    """In words, what both have and what differs."""
    return [
        in_words(group, name)
        for group, parts in sorted(saved.items(), key=lambda x: x[0] == "file")
        for name, value in parts.items()
        if now.get(group, {}).get(name, value) != value
    ]


def in_words(group: str, name: str) -> str:
    return {
        "dmfp": f"the {name} of dmfp",
        "source": f"the source of {name}",
        "task": f"the environment's {name}",
        "environment": f"the environment's {name}",
        "log": f"the {name} of the log",
        "file": f"the file {name}",
    }.get(group) or name.removeprefix("__main__:").replace(":", ".")


def listed(changed: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(changed))
    return ", ".join(distinct[:6]) + f" and {len(distinct) - 6} more" * (len(distinct) > 6)


def _roots(settings: Settings) -> list[Any]:
    """The classes and functions that the settings stand for."""
    roots = [agent_class(settings.agent_source), *settings.option_functions.values()]
    roots += filter(callable, roots[0].objects.values()) if settings.agent == SB3 else ()
    roots += [*settings.wrapper_functions, *settings.given("env_kwargs").values()]
    if isinstance(source := settings.given("env"), gym.Env):
        for layer in *wrappers(source), source.unwrapped:
            roots += [type(layer), *filter(callable, vars(layer).values())]
    elif not settings.preset:
        maker = find_maker(source) if isinstance(source, str) else source
        roots.append(creator_of(maker) if isinstance(maker, EnvSpec) else maker)
    return [part for root in roots for part in (root, type(root))]


def _paths(texts: set[str], modules: list[str]) -> set[str]:
    """Each text as a file: here, beside a module, or in a folder there that a text names."""
    here, files = Path.cwd(), map(source_file, filter(is_users, modules))
    folders = {here, *(file.parent for file in files if file)}
    texts = {os.path.expanduser(x) for x in texts if 0 < len(x) < 4096}  # noqa: PTH111
    folders |= set(filter(os.path.isdir, (home / x for home in folders for x in texts)))
    paths = filter(os.path.isfile, (home / x for home in folders for x in texts))
    return {str(x.relative_to(here) if x.is_relative_to(here) else x) for x in paths}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
