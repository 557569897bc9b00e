"""Tabular tasks for Gymnasium. Importing this package registers them under `dmfp/`.

Their code is imported when the first one is made, so that registering stays quick.
"""

from typing import TYPE_CHECKING

import gymnasium as gym

from dmfp_core.lazy import exports

from .step_limit import OWN, OneLimit

if TYPE_CHECKING:
    from .user_mdp import from_arrays

__all__ = ["from_arrays"]
__getattr__ = exports(__name__, {".user_mdp": __all__, ".table_env": ["TableEnv"]})

_TASKS = {
    "FiveRooms": "five_rooms",
    "GridWorld": "grid_world",
    "DirichletMDP": "dirichlet_mdp",
    "RiverSwim": "river_swim",
    "Chain": "chain",
    "DeepSea": "deep_sea",
    "SixArms": "six_arms",
    "StrensChain": "strens_chain",
    "StrensLoop": "strens_loop",
}

for _name, _builder in _TASKS.items():
    gym.register(
        f"dmfp/{_name}-v0",
        f"{__name__}.builders:{_builder}",
        max_episode_steps=OWN,
        additional_wrappers=(OneLimit.wrapper_spec(),),
    )
