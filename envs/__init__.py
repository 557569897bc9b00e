"""Tabular tasks for Gymnasium. Importing this package registers them under `dmfp/`."""

import importlib
from typing import Any

import gymnasium as gym

from .step_limit import OWN, OneLimit
from .table_env import TableEnv
from .user_mdp import from_arrays

__all__ = ["from_arrays"]

_TASKS = {
    "FiveRooms": "five_rooms",
    "GridWorld": "grid_world",
    "DirichletMDP": "dirichlet_mdp",
    "RiverSwim": "river_swim",
    "Chain": "chain",
    "DeepSea": "deep_sea",
    "SixArms": "six_arms",
}

for _name, _builder in _TASKS.items():
    # Gymnasium reads the render modes from the entry point, before it has an environment.
    _build: Any = getattr(importlib.import_module(f".tasks.{_builder}", __name__), _builder)
    _build.metadata = TableEnv.metadata
    gym.register(
        f"dmfp/{_name}-v0",
        f"{__name__}.tasks.{_builder}:{_builder}",
        max_episode_steps=OWN,
        additional_wrappers=(OneLimit.wrapper_spec(),),
    )
