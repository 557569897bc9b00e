"""Linear response for a finite horizon, one pass backwards.

At stage h a fluctuation has three sources, each an amplitude times unit noise z_h: the mean reward
of a pair, its row acting on the next values, and the remainder of a state's maximum.

    dQ_h(s, a) = reward noise + row noise + gamma Pbar . dV_{h+1}
    dV_h(s)    = p . dQ_h(s, .) + remainder

One MDP serves every stage, so the noise repeats and adds up coherently. The pass therefore carries
Cov(V, z) beside Cov V. A reward's z and a remainder's are the same at all stages. A row's z changes
with the values that it acts on: its correlation is exact between neighbouring stages, and is taken
as the product of those between others. With a layer for each stage, nothing repeats. As the horizon
grows under a discount, the first stage tends to the solution of `linear_response`.
"""

import numpy as np

from ..maxima.formulas import Moments
from .corrections import feedback, idle_variance, widened
from .linear_response import carried, linearise
from .problem import Problem, Solution


def staged_response(problem: Problem, moments: Moments) -> Solution:
    gamma, n, k = problem.gamma, problem.n_states, problem.n_actions
    mean, variance, best = np.empty((3, *problem.shape))
    states, repeats = np.arange(n), problem.layers == 1
    m, value_cov = np.zeros(n), np.zeros((n, n))
    # Cov(V(t), z), as [t, s, source]: s's k rewards, then its k rows, then its remainder.
    response = np.zeros((n, n, 2 * k + 1))
    visits, strength = np.zeros((n, n)), np.zeros(problem.shape[:2])
    summed, weight = np.zeros(n), 0.0
    later_m, later_indirect, later_row = m, np.zeros((n, k)), np.zeros((n, k))

    for stage, layer in problem.backwards():
        through, indirect = carried(layer, value_cov)
        row = np.sqrt(layer.covariance(gamma * m, gamma * m, paid=True) + gamma**2 * indirect)
        amplitude = np.hstack([np.sqrt(layer.reward_noise), row])
        cov = (layer.reward_noise + row**2)[:, :, None] * np.eye(k)
        cov += gamma**2 * through
        if repeats:
            shared = layer.covariance(gamma * m, gamma * later_m, paid=True)
            shared += gamma**2 * np.sqrt(indirect * later_indirect)
            both = row * later_row
            response[:, :, k:-1] *= np.divide(shared, both, out=np.zeros((n, k)), where=both > 0)
            returning = layer.mean.dense @ response[:, :, :-1].swapaxes(0, 1) * amplitude[:, None]
            echo = gamma * (returning[:, :, :k] + returning[:, :, k:])
            cov += echo + echo.mT
        later_m, later_indirect, later_row = m, indirect, row

        mean[stage] = layer.reward_mean + gamma * (layer.mean @ m)
        variance[stage] = np.maximum(np.diagonal(cov, axis1=1, axis2=2), 0)
        cov -= idle_variance(layer, gamma * m)
        m, best[stage], remainder = linearise(problem, moments, mean[stage], cov)

        chain = layer.mean.weighted(gamma * best[stage])
        own = np.column_stack([np.tile(best[stage], 2) * amplitude, np.sqrt(remainder)])
        value_cov = chain @ value_cov @ chain.T + np.diag((own * own).sum(axis=1))
        if repeats:
            response = (chain @ response.reshape(n, -1)).reshape(response.shape)
            cross = np.einsum("tsj,sj->ts", response, own)
            value_cov += cross + cross.T
            response[states, states] += own
            # The variance builds up over the later stages, so average their feedback too.
            summed = feedback(layer, gamma, best[stage], visits) + gamma * summed
            weight = 1 + gamma * weight
            strength[stage] = summed / weight
            if stage + 1 != problem.horizon:  # The last stage's rows act on nothing.
                visits = np.eye(n) + chain @ visits
    return Solution(mean, widened(variance, strength), best, feedback=strength)
