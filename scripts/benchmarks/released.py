"""Play an agent of release 0.1.0 in today's loop, from a copy of its source under other names."""

import importlib
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dmfp_core.agent import Agent, Task
from dmfp_core.errors import require

_PACKAGES = {"dmfp_core": "released_core", "agents": "released_agents"}


def copy_release(checkout: Path, folder: Path) -> None:
    require(
        (checkout / "dmfp_core" / "tabular.py").is_file(), f"{checkout} does not hold release 0.1.0"
    )
    for source, name in _PACKAGES.items():
        for path in (checkout / source).rglob("*.py"):
            copy = folder / name / path.relative_to(checkout / source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            text = re.sub(r"\bdmfp_(core|agents)\b", r"released_\1", path.read_text("utf-8"))
            if not copy.exists():  # Numba's cache goes by the time of the file
                copy.write_text(text, "utf-8")


class Released(Agent):
    @dataclass(frozen=True)
    class Options:
        folder: str = ""
        """As filled by `copy_release`."""
        agent: str = "psrl"
        """The release's name for the agent."""
        gamma: float | None = None
        """With a discount, it plans again at every step."""

    def __init__(self, task: Task, options: Options, seed: int | None = None) -> None:
        super().__init__(task, options, seed)
        if options.folder not in sys.path:
            sys.path.append(options.folder)
        core, agents = map(importlib.import_module, _PACKAGES.values())
        spaces = task.observation_space, task.action_space
        told = core.Task(*spaces, task.stated_limit, task.reward_range)
        discount = {"gamma": options.gamma, "replan_every": 1} if options.gamma else {}
        self._agent = agents.make_agent(options.agent, told, seed, **discount)

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        return self._agent.act(observation, action_mask)

    def observe(self, *transition: Any, **named: Any) -> None:
        self._agent.observe(*transition, **named)
