"""The belief about an MDP: its evidence, its priors, and the snapshot that planners read."""

from .belief import Belief, BeliefOptions

__all__ = ["Belief", "BeliefOptions"]
