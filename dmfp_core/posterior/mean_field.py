"""DMFP as the paper has it (Eq 2). Q*(s, a) keeps the variance nu of its mean reward, and

    mu(s, a) = r(s, a) + gamma sum_t Pbar(t | s, a) m(t),      m(t) = E max_b Q*(t, b).

With p the gradient of the maximum, Newton's step on m solves (I - gamma sum_a p Pbar) d = residual.
For certainty equivalence (Eq 17) nu is 0, and that step is policy iteration.
"""

from collections.abc import Callable

import numpy as np

from ..maxima.bounds import jensen
from ..maxima.formulas import Formula, exact
from ..numerics.arrays import Floats
from .fixed_point import Iterate, settle
from .problem import Problem, Solution

Maximum = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""From all means and variances [N, A]: the value of each state, and its gradient."""


def certainty_equivalent(problem: Problem) -> Solution:
    solution = iterate(problem, lambda mean, variance: problem.maximise(jensen, mean, variance))
    return solution._replace(variance=np.zeros(problem.shape))


def believed(problem: Problem, stage: int | None) -> Solution:
    """The values of the mean MDP. An action's chance to be best, at `stage` or at all, is that of
    having the largest target if those values are right."""
    solution = certainty_equivalent(problem)
    means = solution.mean.reshape(-1, *problem.allowed.shape)
    best = solution.probability_best.reshape(means.shape)
    values = problem.gamma * np.where(problem.allowed, means, -np.inf).max(axis=2)
    later = [*values[1:], np.zeros(problem.n_states)] if problem.horizon else values
    for h, layer in problem.backwards() if problem.horizon else [(0, problem.layer)]:
        if stage in (None, h):
            variance = layer.reward_noise + layer.covariance(later[h], later[h], paid=True)
            best[h] = problem.maximise(exact, means[h], np.sqrt(variance.clip(0)))[2]
    return solution._replace(probability_best=best.reshape(problem.shape))


def mean_field(problem: Problem, formula: Formula) -> Solution:
    solution = iterate(problem, lambda mean, nu: problem.maximise(formula, mean, np.sqrt(nu)))
    # A bound's gradient is no probability, so take those from the normal laws themselves.
    stages = (-1, problem.n_states, problem.n_actions)
    moments = zip(solution.mean.reshape(stages), solution.variance.reshape(stages), strict=True)
    best = [problem.maximise(exact, mean, np.sqrt(nu))[2] for mean, nu in moments]
    return solution._replace(probability_best=np.reshape(best, problem.shape))


def iterate(problem: Problem, maximum: Maximum) -> Solution:
    """Solve the mean's equation; `probability_best` is the gradient of `maximum`."""
    gamma, value = problem.gamma, np.zeros(problem.n_states)
    if problem.horizon:
        mean, variance, gradient = np.empty((3, *problem.shape))
        for stage, layer in problem.backwards():
            mean[stage] = layer.reward_mean + gamma * (layer.mean @ value)
            variance[stage] = layer.reward_variance
            value, gradient[stage] = maximum(mean[stage], variance[stage])
        return Solution(mean, variance, gradient)

    layer = problem.layer

    def step(value: Floats) -> Iterate:
        mean = layer.reward_mean + gamma * (layer.mean @ value)
        image, gradient = maximum(mean, layer.reward_variance)
        following = problem.newton(value, image, gradient)
        scale = np.abs(image).max() + np.sqrt(layer.reward_variance.max())
        return Iterate(Solution(mean, layer.reward_variance, gradient), following, scale)

    return settle(problem, step, value)
