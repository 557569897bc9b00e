"""Expected maxima: exact formulas, approximations and bounds."""

from .distributions import distribution_expected_max
from .normals import correlated_expected_max, expected_max, max_moments, sampled_expected_max

__all__ = [
    "correlated_expected_max",
    "distribution_expected_max",
    "expected_max",
    "max_moments",
    "sampled_expected_max",
]
