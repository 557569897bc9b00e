"""Send the user's code to another process: a notebook's objects, and modules of one file."""

import functools
import importlib
import io
import sys
import tempfile
import threading
import typing
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import cloudpickle
from gymnasium.envs.registration import EnvSpec

from dmfp_agents.registry import agent_class, options_class
from dmfp_core.errors import InputError
from dmfp_envs.loading import creator_of, find_maker

from .names import can_import, is_importable
from .settings import Settings
from .sources import is_outdated, is_users, source_file

_installing = threading.Lock()


def portable(settings: Settings) -> Settings:
    """With objects for the names that mean something only here: paths, and ids registered here."""
    agent, env = settings.agent_source, settings.given("env")
    objects = {"agent": agent_class(agent) if isinstance(agent, str) and ":" in agent else agent}
    if isinstance(env, str) and not settings.preset:
        env = find_maker(env)
        if isinstance(env, EnvSpec) and str(env.entry_point).startswith("__main__:"):
            env = replace(env, entry_point=creator_of(env))
    objects["wrapper"] = settings.wrapper_functions
    objects["options"] = settings.option_functions
    for base in options_class(agent).__mro__:
        if not can_import(base):  # its annotations may be text about a namespace that stays behind
            hints = typing.get_type_hints(base)
            base.__annotations__ = {name: hints[name] for name in base.__annotations__}
    return replace(settings, objects=settings.objects | objects | {"env": env})


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """A function under `functools.cache` would go by its name."""
        if isinstance(value, functools._lru_cache_wrapper) and not can_import(value):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def packed(value: Any, used: Iterable[str]) -> bytes:
    """Of the modules that it uses, those that another process would not find are sent along."""
    names = {*used} & sys.modules.keys() - cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in names if not is_importable(sys.modules[name])]
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        _Pickler(data := io.BytesIO()).dump(value)
        return data.getvalue()
    except Exception as error:
        raise InputError(
            f"the agent or the environment cannot be sent to a worker ({error}); "
            "define it in a module, or use `workers=1`"
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def single_files(modules: Iterable[str]) -> dict[str, bytes]:
    """The sources of those that are the user's own and belong to no package."""
    files = (source_file(name) for name in modules if "." not in name and is_users(name))
    return {
        x.stem: x.read_bytes() for x in files if x and x.suffix == ".py" and x.stem != "__init__"
    }


def install(sources: Mapping[str, bytes]) -> None:
    """On a cluster's worker, which outlives edits: make these the modules of their names."""
    with _installing:
        if all(_holds(name, source) for name, source in sources.items()):
            return
        folder = Path(tempfile.mkdtemp(dir=_scratch().name))
        for name, source in sources.items():
            (folder / f"{name}.py").write_bytes(source)
            sys.modules.pop(name, None)
        sys.path.insert(0, str(folder))
        importlib.invalidate_caches()


def _holds(name: str, source: bytes) -> bool:
    """Whether the module has this source, on the disk and as it was loaded."""
    file = source_file(name)
    return bool(file and file.read_bytes() == source and not is_outdated(name))


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="dmfp-modules-")
