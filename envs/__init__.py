"""Tabular tasks for Gymnasium. Importing this package registers them under `dmfp/`."""

from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from .step_limit import OWN, OneLimit
from .table_env import TableEnv
from .user_mdp import from_arrays

__all__ = ["from_arrays"]

_TASKS = {
    "FiveRooms": "five_rooms:five_rooms",
    "GridWorld": "grid_world:grid_world",
    "DirichletMDP": "dirichlet_mdp:dirichlet_mdp",
    "RiverSwim": "river_swim:river_swim",
    "Chain": "chain:chain",
    "DeepSea": "deep_sea:deep_sea",
    "SixArms": "six_arms:six_arms",
    "StrensChain": "strens:strens_chain",
    "StrensLoop": "strens:strens_loop",
}

for _name, _builder in _TASKS.items():
    # Gymnasium reads the render modes from the entry point, before it has an environment.
    _entry_point = f"{__name__}.tasks.{_builder}"
    _build: Any = load_env_creator(_entry_point)
    _build.metadata = TableEnv.metadata
    gym.register(
        f"dmfp/{_name}-v0",
        _entry_point,
        max_episode_steps=OWN,
        additional_wrappers=(OneLimit.wrapper_spec(),),
    )
