"""Choose a method for the posterior over Q*, check what it is given, and run it."""

import math
import warnings
from typing import Any

import numpy as np

from .. import checks
from ..belief.tables import OwnEvidence
from ..errors import require, require_memory, unknown
from ..maxima.formulas import CORRELATED, formula, moments_formula
from .bracket import ABOVE, bracket, has_top
from .corrections import TRUSTED_FEEDBACK
from .linear_response import linear_response, require_size
from .mean_field import believed, certainty_equivalent, iterate, mean_field
from .monte_carlo import monte_carlo
from .problem import Problem, Solution, Tabulated
from .result import QPosterior
from .reward_laws import RewardLaws
from .staged_response import staged_response

METHODS = ("certainty-equivalent", "mean-field", "linear-response", "monte-carlo", "bracket")
_EXACT_CORRELATED_ACTIONS = 4


def q_posterior(
    belief: Tabulated,
    gamma: float = 1.0,
    method: str | None = None,
    *,
    horizon: int | None = None,
    stage: int | None = None,
    maximum: str | None = None,
    ross_c: float | None = None,
    rewards: Any = None,
    samples: int = 1000,
    seed: int = 0,
    tolerance: float = 1e-9,
    max_iterations: int = 500,
) -> QPosterior:
    """The posterior over the optimal action values, for a discount, a horizon, or both.

    Args:
        belief: a `Belief`, such as the `belief` of a model from `fit` or of a trained agent.
        gamma: the discount. Without a horizon it must be below 1, unless episodes have been seen to
            end and every pair may end one.
        method: the default is "bracket" for a belief that was learned from a log or a run. For one
            whose prior you gave, it is "linear-response" (up to 2,000 states), or "monte-carlo"
            (solves MDPs drawn from the belief) where that would fail. The others are
            "certainty-equivalent" (the mean MDP, no variance) and "mean-field" (the paper's).
        horizon: the steps in an episode, or None for a future without end.
        stage: gives only this step of the episode, as `at_stage` does, and saves a bracket time.
        maximum: the formula for the maximum over actions. Mean-field takes any method of
            `expected_max`, with `ross_c`; linear response takes "exact" or "clark".
            The default is "exact", but "clark" for linear response with more than 4 actions.
        ross_c: the constant of the maximum "ross", as in `expected_max`.
        rewards: a frozen continuous `scipy.stats` distribution with parameters [S, A], which
            replaces the belief's normal laws over the mean rewards. Mean-field or Monte Carlo only.
        samples: how many MDPs Monte Carlo draws.
        seed: seeds those draws, and the probes of a large bracket.
        tolerance: the relative change at which an iteration stops.
        max_iterations: an iteration that has not stopped after this many, or that runs away, warns
            and sets `converged` to False.
    """
    if method not in (None, *METHODS):
        raise unknown("method", method, METHODS)
    problem = Problem(belief, gamma, horizon, tolerance, max_iterations)
    observed = problem.tables.observed
    is_chosen = method is not None or maximum is not None
    method = method or ("bracket" if observed else "linear-response")
    for name, given, takers in (
        ("maximum", maximum, ("mean-field", "linear-response")),
        ("ross_c", ross_c, ("mean-field",)),
        ("rewards", rewards, ("mean-field", "monte-carlo")),
    ):
        require(
            given is None or method in takers,
            f"{name} does not apply to method {method!r}, only to {', '.join(takers)}",
        )
    require(
        rewards is None or (maximum in (None, "exact") and ross_c is None),
        f"maximum {maximum!r} is for normal beliefs; with rewards it must be 'exact'",
    )
    samples, seed = checks.whole("samples", samples, 2), checks.whole("seed", seed, 0)
    if stage is not None:
        require(horizon, "stage: only a posterior with a horizon has stages")
        stage = checks.whole("stage", stage, 0, (horizon or 1) - 1)
    arrays = 24 if method == "bracket" and stage is None else 6
    require_memory(arrays * 8 * math.prod(problem.shape), f"a posterior with horizon {horizon}")
    laws = None
    if rewards is not None:
        require(problem.layers == 1, "rewards needs a belief that does not depend on the stage")
        laws = RewardLaws(rewards, problem.allowed)
        problem.layer.reward_mean, problem.layer.reward_variance = laws.mean, laws.variance
        problem.layer.payoffs, problem.ceiling = None, math.inf

    if method == "linear-response" and not (is_chosen or problem.tables.reward_variance.any()):
        method = "monte-carlo"  # all doubt lies in rare transitions, so Q* is far from normal
    if method == "bracket":
        require(observed, "method 'bracket' needs a learned prior; pass belief.neutral(gamma)")
        solution = believed(problem, stage)
    elif method == "monte-carlo":
        solution = monte_carlo(problem, samples, seed, laws)
    elif laws is not None:
        solution = iterate(problem, laws.maximum)
    else:
        with np.errstate(over="ignore", invalid="ignore"):  # Reported below as a failure.
            solution = _moments(problem, method, maximum, ross_c)
    if not np.isfinite(solution.mean + solution.variance).all():
        solution = solution._replace(converged=False)
    if method == "linear-response" and not (is_chosen or _is_linear(problem, solution)):
        method, solution = "monte-carlo", monte_carlo(problem, samples, seed, None)
    if fault := _fault(problem, method, solution):
        warnings.warn(f"q_posterior: method {method!r} {fault}", RuntimeWarning, stacklevel=2)
    posterior = _present(problem, method, solution, laws)
    if observed and laws is None:
        posterior = posterior.within(*problem.limits(observed.ranges))
        if method == "bracket":
            return _bracketed(problem, observed, posterior, stage, seed)
    return posterior if stage is None else posterior.at_stage(stage)


def _bracketed(
    problem: Problem, observed: OwnEvidence, posterior: QPosterior, stage: int | None, seed: int
) -> QPosterior:
    ends = bracket(problem, observed, stage, seed)
    if not has_top(problem, observed, posterior.mean[0] if problem.horizon else posterior.mean):
        low, high = problem.limits(observed.ranges)
        ends.centre[ABOVE], posterior = np.inf, posterior.within(low, high + np.inf)
    return (posterior if stage is None else posterior.at_stage(stage)).bracketed(ends)


def _is_linear(problem: Problem, solution: Solution) -> bool:
    """Whether linear response holds."""
    assert solution.feedback is not None
    return bool(
        not _fault(problem, "linear-response", solution)
        and solution.feedback.max() <= TRUSTED_FEEDBACK
    )


def _fault(problem: Problem, method: str, solution: Solution) -> str | None:
    """Why the result cannot be trusted, if that can be seen."""
    advice = "; 'monte-carlo' holds however uncertain the transitions are"
    feeds_back = method == "linear-response"
    if not solution.converged:
        return "did not converge" + (advice if feeds_back else "")
    largest = solution.mean[..., problem.allowed].max()
    if feeds_back and largest - 0.1 * abs(largest) > _ceiling(problem):
        return "gives values above what the rewards allow" + advice
    return None


def _moments(problem: Problem, method: str, maximum: str | None, ross_c: float | None) -> Solution:
    if method == "certainty-equivalent":
        return certainty_equivalent(problem)
    if method == "mean-field":
        return mean_field(problem, formula("maximum", maximum or "exact", ross_c))
    require_size(problem)
    # For two actions Clark's formula is the exact one, and quicker.
    default = "exact" if 2 < problem.n_actions <= _EXACT_CORRELATED_ACTIONS else "clark"
    moments = moments_formula("maximum", maximum or default, CORRELATED)
    return (staged_response if problem.horizon else linear_response)(problem, moments)


def _present(problem: Problem, method: str, found: Solution, laws: RewardLaws | None) -> QPosterior:
    allowed = problem.allowed
    mean = np.where(allowed, found.mean, -np.inf)
    if found.iterates is None:
        iterates = mean[::-1] if problem.horizon else mean[None]
    else:
        iterates = np.where(allowed, found.iterates, -np.inf)
    if found.samples is not None:
        found.samples[..., ~allowed] = -np.inf
    return QPosterior(
        method=method,
        mean=mean,
        variance=np.where(allowed, found.variance, 0.0),
        probability_best=found.probability_best,
        iterates=iterates,
        converged=found.converged,
        states=list(problem.tables.states),
        allowed=allowed,
        samples=found.samples,
        feedback=found.feedback,
        _laws=laws,
    )


def _ceiling(problem: Problem) -> float:
    """No E Q* exceeds the expected largest mean reward, earned at every step."""
    mean, variance = problem.tables.reward_mean, problem.tables.reward_variance
    largest = max(mean.max() + math.sqrt(2 * math.log(mean.size) * variance.max()), 0.0)
    steps = problem.horizon or math.inf
    return float(largest * (steps if problem.gamma == 1 else min(steps, 1 / (1 - problem.gamma))))
