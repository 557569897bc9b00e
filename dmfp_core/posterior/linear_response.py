"""Linear response under a discount: keep the fluctuations that all values share.

Write V(s) = max_a Q(s, a) as its mean m, plus p . (Q - mu), plus a remainder of variance e, where
p are the argmax probabilities. Each pair adds independent noise of variance u, and the resolvent G
carries it everywhere:

    G       = (I - gamma sum_a p Pbar)^-1
    u(s, a) = reward noise + Var(P . (payoff + gamma m)) + gamma^2 trace(Cov P Cov V)
    Cov V   = G diag(sum_a p^2 u + e) G'
    X[a, b] = gamma p(s, a) u(s, a) sum_t Pbar(t | s, b) G(t, s)
    C(s)    = diag(u) + gamma^2 Pbar (Cov V) Pbar' + X + X'

m, p and e come from the correlated maximum of N(mu(s, .), C(s)), which closes the loop. They depend
only on differences between actions, so the iteration carries C less what the actions share.
`corrections` adjusts C before the maximum, and the variance that is reported.
"""

import numpy as np

from ..errors import require
from ..maxima.afonja import centred, quadratic
from ..maxima.formulas import Moments
from ..numerics.arrays import Floats
from .corrections import feedback, idle_variance, widened
from .fixed_point import Iterate, settle
from .layer import Layer
from .problem import Problem, Solution

MOST_STATES = 2_000
MOST_ENTRIES = 20_000_000


def require_size(problem: Problem) -> None:
    n, k = problem.n_states, problem.n_actions
    require(
        n <= MOST_STATES and n * k * max(n, k) <= MOST_ENTRIES,
        f"method 'linear-response' takes at most {MOST_STATES:,} states and {MOST_ENTRIES:,} "
        f"entries in a dense table, and belief has {n:,} states and {k:,} actions; "
        "'monte-carlo' takes more, and 'bracket' any learned belief",
    )


def linearise(
    problem: Problem, moments: Moments, mean: Floats, cov: Floats
) -> tuple[Floats, Floats, Floats]:
    """m, p and e of each state."""
    leads = centred(cov)
    value, variance, p = problem.maximise(moments, mean, leads)
    return value, p, np.maximum(variance - quadratic(leads, p), 0)


def carried(layer: Layer, value_cov: Floats) -> tuple[Floats, Floats]:
    """Pbar (Cov V) Pbar' between the actions of each state, and trace(Cov P Cov V)."""
    rows = layer.mean.dense
    through = (rows.reshape(-1, len(rows)) @ value_cov).reshape(rows.shape) @ rows.mT
    excess = rows @ np.diagonal(value_cov) - np.diagonal(through, axis1=1, axis2=2)
    return through, np.maximum(excess, 0) / (layer.total + 1)


def linear_response(problem: Problem, moments: Moments) -> Solution:
    layer, gamma = problem.layer, problem.gamma
    n, k = problem.shape
    rows = layer.mean.dense

    def step(point: Floats) -> Iterate:
        m, indirect, leads = np.split(point, [n, n + n * k])
        mu = layer.reward_mean + gamma * (layer.mean @ m)
        value, p, e = linearise(problem, moments, mu, _nearest_covariance(leads.reshape(n, k, k)))
        resolvent = np.asarray(np.linalg.inv(np.eye(n) - layer.mean.weighted(gamma * p)), float)
        u = layer.reward_noise + layer.covariance(gamma * m, gamma * m, paid=True)
        u += gamma**2 * np.maximum(indirect.reshape(n, k), 0)
        half = resolvent * np.sqrt((p * p * u).sum(axis=1) + e)
        through, new_indirect = carried(layer, half @ half.T)
        echo = gamma * (p * u)[:, :, None] * (rows @ resolvent.T[:, :, None]).mT
        cov = u[:, :, None] * np.eye(k) + gamma**2 * through + echo + echo.mT
        variance = np.maximum(np.diagonal(cov, axis1=1, axis2=2), 0)
        leads = centred(cov - idle_variance(layer, gamma * m))
        new_m = problem.newton(m, value, p) if layer.payoffs else m + resolvent @ (value - m)
        following = np.concatenate([new_m, new_indirect, leads], None)
        following[n:] = (following[n:] + point[n:]) / 2
        size = np.abs(value).max() + np.sqrt(variance.max())
        scale = np.full(len(point), size * np.sqrt(variance.max()))
        scale[:n] = size
        strength = feedback(layer, gamma, p, resolvent)
        solution = Solution(mu, widened(variance, strength), p, feedback=strength)
        return Iterate(solution, following, scale)

    leads = centred(layer.reward_variance[:, :, None] * np.eye(k))
    return settle(problem, step, np.concatenate([np.zeros(n + n * k), leads], None), memory=6)


def _nearest_covariance(matrices: Floats) -> Floats:
    """Extrapolation can leave a matrix slightly indefinite."""
    spectrum, axes = np.linalg.eigh(matrices)
    return np.asarray(axes * np.maximum(spectrum, 0)[:, None] @ axes.mT)
