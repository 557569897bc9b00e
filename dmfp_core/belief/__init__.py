"""The belief about an MDP: its evidence, its priors, and the snapshot that planners read."""

from .belief import Belief
from .options import BeliefOptions

__all__ = ["Belief", "BeliefOptions"]
