"""How alike the actions of a state are, learned by an analysis of variance.

If each action's law is a Dirichlet process of mass c about its state's, then the share

    rho = 1 / (c + 1)

of the variance of anything that follows an action lies between the actions. It is estimated for
the outcomes, and for the reward plus the outcome's value under the habits seen; the larger counts.
A pair seen once takes no part, since nothing tells its luck from its nature. With several layers,
each layer of a state counts as a state.
"""

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.jit import fast_kernel, kernel
from .evidence import END, Evidence

_UNKNOWN = 0.5
_LEAST, _MOST = 1e-3, 1 - 1e-4
_SWEEPS = 100
_ROUNDING = 1e-12


def sharing_mass(seen: Evidence, shape: tuple[int, int, int], gamma: float) -> Floats:
    """The c of each state and layer, and last that of a state without evidence.

    `shape` is [states, layers, actions].
    """
    states, layers, n_actions = shape
    visits = seen.visits[: states * layers * n_actions].reshape(-1, n_actions)
    visits = np.where(visits > 1, visits, 0.0)
    values = _usual_values(seen, states, layers * n_actions, gamma)
    squares = _of_outcomes(seen, visits, states), _of_targets(seen, visits, values)
    rho = np.fmax(*(_share_between(visits, *x) for x in squares))
    return np.asarray(1 / np.nan_to_num(rho, nan=_UNKNOWN).clip(_LEAST, _MOST) - 1)


@fast_kernel
def _usual_values(seen: Evidence, n: int, width: int, gamma: float) -> Floats:
    """Roughly gamma V, if each state's actions are taken as often as they have been."""
    start, visits, reward = np.zeros(n + 1, np.int64), np.zeros(n), np.zeros(n)
    size = seen.distinct[: n * width].sum()
    successor, count, e = np.empty(size, np.uint32), np.empty(size), 0
    for s in range(n):
        for pair in range(s * width, (s + 1) * width):
            visits[s] += seen.visits[pair]
            reward[s] += seen.visits[pair] * seen.reward_average[pair]
            edge = seen.newest_edge[pair]
            while edge:
                successor[e] = n if seen.outcome[edge] == END else seen.outcome[edge]
                count[e], edge, e = seen.outcome_count[edge], seen.older_edge[edge], e + 1
        start[s + 1] = e
    later, now, acted = np.zeros(n + 1), np.zeros(n + 1), max(np.count_nonzero(visits), 1)
    for _ in range(_SWEEPS):
        mean = 0.0
        for s in range(n):
            total = reward[s]
            for e in range(start[s], start[s + 1]):
                total += count[e] * later[successor[e]]
            now[s] = gamma * total / visits[s] if visits[s] else 0.0
            mean += now[s] / acted
        for s in range(n):
            later[s] = now[s] if visits[s] else mean
    return later


@kernel
def _of_outcomes(seen: Evidence, visits: Floats, n_states: int) -> tuple[Floats, Floats]:
    """Sums of squared deviations: within each pair, and between the pairs of each state.

    They are those of the indicators of all outcomes, added up.
    """
    n, n_actions = visits.shape
    within, between = np.zeros(visits.shape), np.zeros(n)
    times, owner = np.zeros(n_states + 1), np.full(n_states + 1, -1)
    for s in range(n):
        apart = together = 0.0
        for a in range(n_actions):
            edge, squares = seen.newest_edge[s * n_actions + a] if visits[s, a] else 0, 0.0
            while edge:
                t, count = seen.outcome[edge], seen.outcome_count[edge]
                before = times[t] if owner[t] == s else 0.0
                times[t], owner[t] = before + count, s
                together += count * (count + 2 * before)
                squares, edge = squares + count**2 / visits[s, a], seen.older_edge[edge]
            within[s, a], apart = visits[s, a] - squares, apart + squares
        between[s] = apart - together / max(visits[s].sum(), 1)
        between[s] *= between[s] > _ROUNDING * apart
    return within, between


@kernel
def _of_targets(seen: Evidence, visits: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The same for the reward plus the outcome's value."""
    n, n_actions = visits.shape
    within, between, mean = np.zeros(visits.shape), np.zeros(n), np.empty(n_actions)
    for s in range(n):
        centre = size = 0.0
        for a in range(n_actions):
            edge, so_far = seen.newest_edge[s * n_actions + a] if visits[s, a] else 0, 0.0
            mean[a] = 0.0
            while edge:
                count, reward = seen.outcome_count[edge], seen.outcome_reward[edge]
                target, so_far = reward + values[seen.outcome[edge]], so_far + count
                gap, size = target - mean[a], max(size, abs(target), abs(reward))
                mean[a] += gap * (count / so_far)
                within[s, a] += count * gap * (target - mean[a]) + seen.outcome_squares[edge]
                edge = seen.older_edge[edge]
            centre += visits[s, a] * mean[a]
        centre, negligible = centre / max(visits[s].sum(), 1), (_ROUNDING * size) ** 2
        for a in range(n_actions):
            within[s, a] *= within[s, a] > visits[s, a] * negligible
            if (mean[a] - centre) ** 2 > negligible:
                between[s] += visits[s, a] * (mean[a] - centre) ** 2
    return within, between


def _share_between(visits: Floats, by_pair: Floats, between: Floats) -> Floats:
    """Each state's rho, shrunk towards that of all states, which comes last. NaN if none tells."""
    n, k, within = visits.sum(axis=1), np.count_nonzero(visits, axis=1), by_pair.sum(axis=1)
    tells = np.flatnonzero((k > 1) & (within + between > 0))
    if not tells.size:
        return np.full(len(visits) + 1, np.nan)
    n, others, within, between = (x[tells] for x in (n, k - 1, within, between))
    counts = visits[tells]
    typical = (n - (counts**2).sum(axis=1) / n) / others
    luck = by_pair[tells] / np.maximum(counts - 1, 1) * (1 - counts / n[:, None])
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
    rho = np.full(len(visits) + 1, overall)
    rho[tells] = (overall + weight * own) / (1 + weight)
    return rho
