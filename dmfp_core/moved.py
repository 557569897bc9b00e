"""Keep the module names of release 0.1.0 importable. They were internal, but people subclass."""

import importlib
import sys
import warnings
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_AGENTS = "bayes_ucbvi beb ce dmfp k_learning psrl rlsvi scaled ucbvi vbrb"
_TASKS = "deep_sea dirichlet_mdp grid_map six_arms"
_MOVED = {
    **{f"dmfp_agents.{x}": [f"dmfp_agents.tabular.{x}"] for x in _AGENTS.split()},
    **{f"dmfp_envs.{x}": [f"dmfp_envs.tasks.{x}"] for x in _TASKS.split()},
    "dmfp_envs.chains": ["dmfp_envs.tasks.river_swim", "dmfp_envs.tasks.chain"],
    "dmfp_envs.grid_world": ["dmfp_envs.tasks.grid_world", "dmfp_envs.tasks.five_rooms"],
    "dmfp_core.model": ["dmfp_core.belief.model"],
}


class MovedModules:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if name in _MOVED else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        homes = _MOVED[module.__name__]
        warnings.warn(f"{module.__name__} has moved to {' and '.join(homes)}", FutureWarning, 2)
        for home in map(importlib.import_module, homes):
            vars(module).update({k: v for k, v in vars(home).items() if not k.startswith("__")})


def install() -> None:
    sys.meta_path.append(MovedModules())
