"""Expected maxima, the Bayesian belief about an MDP, the posterior over Q*, and the training loop.

Names are imported on first use, so that a command which needs none of them starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import moved

if TYPE_CHECKING:
    from .agent import Agent, Task
    from .belief.belief import Belief
    from .errors import InputError
    from .maxima import correlated_expected_max, expected_max, max_moments
    from .mdp import Mdp
    from .posterior import q_posterior
    from .run.loop import evaluate, train
    from .tabular import BonusAgent, ModelFreeAgent, TabularAgent

__all__ = [
    "Agent",
    "Belief",
    "BonusAgent",
    "InputError",
    "Mdp",
    "ModelFreeAgent",
    "TabularAgent",
    "Task",
    "correlated_expected_max",
    "evaluate",
    "expected_max",
    "max_moments",
    "q_posterior",
    "train",
]

moved.install()

_HOMES = ("errors", "agent", "belief", "mdp", "tabular", "run.loop", "maxima", "posterior")


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        module = importlib.import_module(f".{home}", __name__)
        if hasattr(module, name):
            globals()[name] = getattr(module, name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
