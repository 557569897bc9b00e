"""Plain dense NumPy forms of the compiled planners, and random beliefs to try them on."""

import numpy as np

from dmfp_core import Belief
from dmfp_core.belief import BeliefOptions


def random_belief(seed, n_states=7, n_actions=3, layers=1, masks=False, endings=1, **options):
    """Some pairs are visited often, some never. Two states are never acted in, and `endings` of
    those have ended an episode."""
    rng = np.random.default_rng(seed)
    belief = Belief(n_states, n_actions, BeliefOptions(**options), layers)
    codes = rng.permutation(n_states)[: n_states - 2].tolist()
    for _ in range(25 * layers):
        state, successor = rng.choice(codes, 2).tolist()
        action, layer = int(rng.integers(n_actions)), int(rng.integers(layers))
        belief.add(state, action, rng.normal(), successor if rng.random() < 0.85 else None, layer)
    for code in sorted(set(range(n_states)) - set(codes))[:endings]:
        belief.experience.ended_in(code)
    if masks:
        belief.restrict(codes[0], np.arange(n_actions) != 0)
        belief.restrict(codes[1], np.arange(n_actions) == 2)
    belief.learn_prior()
    return belief


def dense(belief):
    """Concentration [L, S, A, S + 1], reward mean (-inf if masked) and variance, by state code."""
    tables = belief.tables()
    layers = [tables.concentration(layer) for layer in range(len(tables.counts))]
    alpha = np.reshape(layers, (*tables.reward_mean.shape, -1))
    return alpha, np.where(tables.allowed, tables.reward_mean, -np.inf), tables.reward_variance


def backward(backup, horizon, layers, start):
    """Calls backup(previous, layer, steps after this one); returns all stages, the last first."""
    stages = [start]
    for k in range(horizon):
        stages.append(backup(stages[-1], (horizon - 1 - k) % layers, k))
    return stages[1:]


def padded(value):
    return np.append(value, 0.0)


def greedy_q(p, reward, gamma, horizon, spread=0.0):
    def backup(q, layer, k):
        v = padded(q.max(axis=1))
        deviation = np.sqrt(np.maximum(p[layer] @ v**2 - (p[layer] @ v) ** 2, 0))
        return reward[layer] + gamma * (p[layer] @ v + spread * deviation)

    return backward(backup, horizon, len(p), np.zeros(reward.shape[1:]))


def assert_plays_best(table, belief, scores):
    """`scores` are [S, A] by steps to go; the table must choose exactly their maxima."""
    for k, score in enumerate(scores):
        chosen = table[min(k, len(table) - 1)].T[: len(belief.codes)]
        score = score[belief.codes]
        gap = score.max(axis=1, keepdims=True) - score
        assert chosen.any(axis=1).all()
        assert (gap[chosen] < 1e-6).all()
        assert chosen[gap == 0].all()
