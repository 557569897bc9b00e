"""Tabular tasks for Gymnasium. Importing this package registers them under `dmfp/`."""

import importlib
from typing import Any

import gymnasium as gym

from .table_env import TableEnv
from .user_mdp import from_arrays

__all__ = ["from_arrays"]

_TASKS = {
    "FiveRooms": ("grid_world", "five_rooms"),
    "GridWorld": ("grid_world", "grid_world"),
    "DirichletMDP": ("dirichlet_mdp", "dirichlet_mdp"),
    "RiverSwim": ("chains", "river_swim"),
    "Chain": ("chains", "chain"),
    "DeepSea": ("deep_sea", "deep_sea"),
    "SixArms": ("six_arms", "six_arms"),
}

for _name, (_module, _function) in _TASKS.items():
    # Gymnasium reads the render modes from the entry point, before it has an environment.
    _build: Any = getattr(importlib.import_module(f".{_module}", __name__), _function)
    _build.metadata = TableEnv.metadata
    gym.register(f"dmfp/{_name}-v0", f"{__name__}.{_module}:{_function}")
