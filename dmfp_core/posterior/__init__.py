"""The posterior over Q* that a belief about an MDP implies."""

from .methods import q_posterior
from .result import QPosterior
from .stability import mean_field_jacobian, spectral_radius

__all__ = ["QPosterior", "mean_field_jacobian", "q_posterior", "spectral_radius"]
