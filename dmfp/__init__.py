"""Bayesian exploration for Gymnasium: agents, experiments and their results.

Importing this registers the tasks under `dmfp/`. Each name is imported on first use.
"""

from typing import TYPE_CHECKING

import dmfp_envs  # noqa: F401
from dmfp_core.lazy import exports

if TYPE_CHECKING:
    from dmfp_agents import load_agent, make_agent, save_agent
    from dmfp_core import (
        Agent,
        Belief,
        BonusAgent,
        InputError,
        Mdp,
        ModelFreeAgent,
        TabularAgent,
        Task,
        correlated_expected_max,
        expected_max,
        max_moments,
        q_posterior,
    )
    from dmfp_envs import from_arrays

    from .experiments.comparing import compare
    from .experiments.environments import make_env
    from .experiments.evaluating import evaluate
    from .experiments.inspecting import inspect
    from .experiments.results import Results, load_results
    from .experiments.training import train
    from .logs.fitting import fit
    from .logs.support import SupportWarning
    from .logs.warm_start import warm_start

__all__ = [
    "Agent",
    "Belief",
    "BonusAgent",
    "InputError",
    "Mdp",
    "ModelFreeAgent",
    "Results",
    "SupportWarning",
    "TabularAgent",
    "Task",
    "compare",
    "correlated_expected_max",
    "evaluate",
    "expected_max",
    "fit",
    "from_arrays",
    "inspect",
    "load_agent",
    "load_results",
    "make_agent",
    "make_env",
    "max_moments",
    "q_posterior",
    "save_agent",
    "train",
    "warm_start",
]

__getattr__ = exports(
    __name__,
    {
        ".experiments.comparing": ["compare"],
        ".experiments.environments": ["make_env"],
        ".experiments.evaluating": ["evaluate"],
        ".experiments.inspecting": ["inspect"],
        ".experiments.results": ["Results", "load_results"],
        ".experiments.training": ["train"],
        ".logs.fitting": ["fit"],
        ".logs.support": ["SupportWarning"],
        ".logs.warm_start": ["warm_start"],
        "dmfp_agents": ["load_agent", "make_agent", "save_agent"],
        "dmfp_envs": ["from_arrays"],
        "dmfp_core": __all__,  # the rest
    },
)


def __dir__() -> list[str]:
    return __all__
