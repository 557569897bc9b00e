"""Complete the fingerprint of some code with the task that it builds and the files it reads."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import numpy as np

from dmfp_core.run.loop import Loop
from dmfp_core.run.wrappers import wrappers
from dmfp_core.task import Task
from dmfp_core.user_files import Opened

from .fingerprint import DRAWN, Fingerprint, modules_of
from .settings import Settings
from .sources import digest, file_digest, is_followed, is_our_file, source_file, with_imports

_read_before: dict[str, dict[str, str]] = defaultdict(dict)
"""The files that each setting has read in this process. Its code may still hold their contents."""


class Witness:
    """`folder` is that of the run. Without one, this is a trial that only builds the task."""

    def __init__(self, code: Fingerprint, settings: Settings, folder: Path | None = None) -> None:
        self._known = {group: dict(parts) for group, parts in code.items()}
        self._opened, self._read = Opened(), dict[str, str]()
        self._folder = folder and folder.absolute()
        self._is_input: dict[str, bool] = {}
        task = settings.env, settings.env_kwargs, settings.task_seed and settings.seed
        own = (sorted(code[group].items()) for group in ("source", "agent", "environment"))
        self._before = _read_before[digest(Path.cwd(), task, settings.agent, *own)]

    @contextmanager
    def watching(self) -> Iterator["Witness"]:
        with self._opened.watching():
            yield self
        files = self.fingerprint["file"]
        for name in self._before.keys() - self._read.keys() if self._folder else ():
            if file_digest(name) != files[name]:
                warnings.warn(
                    f"{name} has changed and was not read again; if your code keeps a copy of it, "
                    "restart Python",
                    stacklevel=1,
                )
        self._before |= self._read

    def see(self, loop: Loop) -> None:
        task = {"time limit": str(loop.limit), DRAWN[1]: str(Task.of(loop.env).reward_range)}
        modules = modules_of(map(type, [*wrappers(loop.env), loop.env.unwrapped]))
        if loop.meter:
            mdp = loop.meter.mdp
            mask = () if mdp.allowed is None else (mdp.allowed,)
            arrays = chain([mdp.start], mdp.table, mask)
            task["table"] = digest(mdp.layers, (np.ascontiguousarray(x).data for x in arrays))
            modules = set(filter(is_followed, modules))
        self._known["task"] = task
        self._known["source"] |= with_imports(modules - self._known["source"].keys())

    def inherit(self, saved: Fingerprint) -> None:
        """Keep watching the files that another process has read for this run."""
        here = {Path(name).name for name in self.fingerprint["file"]}
        earlier = (name for name in saved.get("file", ()) if Path(name).name not in here)
        self._known["file"] |= {name: file_digest(name) for name in earlier}

    @property
    def fingerprint(self) -> Fingerprint:
        inputs = filter(self._counts, self._opened.inputs(outside=self._folder))
        self._read = {name: self._read.get(name) or file_digest(name) for name in inputs}
        before = self._before if self._folder else {}
        whole = self._known | {"file": self._known["file"] | before | self._read}
        return {group: dict(sorted(parts.items())) for group, parts in sorted(whole.items())}

    def _counts(self, name: str) -> bool:
        """A Python file counts here if no import statement names it."""
        if name.endswith(".py") and name not in self._is_input:
            named = map(source_file, self._known["source"])
            self._is_input[name] = not is_our_file(name) and Path(name).absolute() not in named
        return self._is_input.get(name, True)
