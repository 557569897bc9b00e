"""How alike the actions of a state are, learned by an analysis of variance.

If each action's law is a Dirichlet process of mass c about its state's, then the share

    rho = 1 / (c + 1)

of the variance of anything that follows an action lies between the actions. It is estimated for
where they lead and for what they pay, and the larger share counts. A pair seen once takes no part,
since nothing tells its luck from its nature.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats

_UNKNOWN = 0.5
_LEAST, _MOST = 1e-3, 1 - 1e-4


class Squares(NamedTuple):
    """Sums of squared deviations, over the pairs seen more than once."""

    within: Floats
    """For each pair, from its average."""
    between: Floats
    """For each state, of those averages from its own."""


def sharing_mass(visits: Floats, outcomes: Squares, rewards: Squares) -> Floats:
    """The c of each state, from the visits [states, actions] to those pairs."""
    rho = np.fmax(_share_between(visits, outcomes), _share_between(visits, rewards))
    return np.asarray(1 / np.nan_to_num(rho, nan=_UNKNOWN).clip(_LEAST, _MOST) - 1)


def _share_between(visits: Floats, squares: Squares) -> Floats:
    """Each state's rho, shrunk towards that of all states. NaN if no state tells."""
    n, k = visits.sum(axis=1), np.count_nonzero(visits, axis=1)
    within = squares.within.sum(axis=1)
    tells = (k > 1) & (within + squares.between > 0)
    if not tells.any():
        return np.full(len(visits), np.nan)
    n, others, within, between = (x[tells] for x in (n, k - 1, within, squares.between))
    counts = visits[tells]
    typical = (n - (counts**2).sum(axis=1) / n) / others
    luck = squares.within[tells] / np.maximum(counts - 1, 1) * (1 - counts / n[:, None])
    spread = (between - luck.sum(axis=1)) / (others * typical)
    noise, unit = within / (n - others - 1), (within + between) / (n - 1)

    def precision(rho: Floats | float) -> Floats:
        """Of a state's estimate, relative to rho itself."""
        return np.asarray(others / 2 * (typical * rho / (typical * rho + 1 - rho)) ** 2)

    overall = _UNKNOWN
    for _ in range(5):
        weight = precision(overall) / unit
        found = (weight @ spread + overall * _UNKNOWN) / (weight @ (spread + noise) + overall)
        overall = min(max(found, _LEAST), _MOST)
    own = spread.clip(0) / (spread.clip(0) + noise)
    weight = precision(np.maximum(own, overall))
    rho = np.full(len(visits), overall)
    rho[tells] = (overall + weight * own) / (1 + weight)
    return rho
