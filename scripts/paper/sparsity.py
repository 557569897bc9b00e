"""Figures 6 to 9: the error of each method, sweep by sweep, as the transitions get sparse.

The first panel of a figure is the paper's: one pair, against plain Monte Carlo. The others average
over all pairs and use a control variate, without which the dense cases show only sampling noise.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from matplotlib import colormaps

from dmfp.report.curves import finish
from dmfp_core.belief import Belief
from dmfp_core.numerics.arrays import Floats
from dmfp_core.posterior import q_posterior
from dmfp_core.posterior.control import reward_control
from dmfp_core.posterior.monte_carlo import dirichlet

from .report import Effort, Report, Row, mean_and_error, panels, standard_belief

GAMMA = 0.95
ALPHAS = (10, 1, 0.1, 0.05, 0.01, 0.005, 0.001)
TRUE_ALPHAS = (10, 1, 0.1, 0.01, 0.001)
OBSERVED = 20  # Transitions seen from each pair. The paper states neither this nor the prior.


@dataclass(frozen=True)
class Case:
    """Dirichlet(alpha) rows, or with a `prior` the posterior after observing one such MDP."""

    effort: Effort
    alpha: float
    prior: float | None

    @property
    def sweeps(self) -> int:
        return 30 if self.effort.quick else 150

    def belief(self) -> Belief:
        n = self.effort.states
        if self.prior is None:
            return standard_belief(n, 2, self.alpha)
        rng = np.random.default_rng(self.effort.seed)
        truth = dirichlet(rng, np.full(2 * n * n, float(self.alpha)), np.arange(2 * n + 1) * n)
        return standard_belief(n, 2, rng.multinomial(OBSERVED, truth.reshape(n, 2, n)) + self.prior)


@cache
def _sampled(case: Case, batch: int) -> Floats:
    """One pair's Q, and the controlled average over pairs, as [2, samples, sweep].

    Batches bound the memory, and let Figures 8 and 9 reuse the draws of 6 and 7.
    """
    samples, seed = case.effort.samples(100), 10 * case.effort.seed + batch + 1
    belief = case.belief()
    found = q_posterior(
        belief, GAMMA, "monte-carlo", horizon=case.sweeps, samples=samples, seed=seed
    )
    assert found.samples is not None
    q = found.samples[:, ::-1]
    control = reward_control(q[:, 0], GAMMA, case.sweeps)
    return np.array([q[:, :, 0, 0], q.mean(axis=(2, 3)) - control])


@cache
def _predicted(case: Case, method: str) -> Floats:
    """One pair's mean, and the average over pairs, as [2, sweep]."""
    means = q_posterior(case.belief(), GAMMA, method, horizon=case.sweeps).iterates
    return np.array([means[:, 0, 0], means.mean(axis=(1, 2))])


def _figure(number: int, method: str, batches: int, observed: bool, effort: Effort) -> Report:
    priors = (1.0, 1 / effort.states) if observed else (None,)
    alphas, name = (TRUE_ALPHAS, "true alpha") if observed else (ALPHAS, "alpha")
    views = [(method, 0), (method, 1), ("linear-response", 1)]
    title = f"Figure {number}: Monte Carlo less each method, ± 2 SE"
    title += f" ({effort.states} states, {effort.samples(100) * batches:,} samples)"
    figure, grid = panels(title, (len(priors), len(views)), (10, 0.6 + 3 * len(priors)))
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(alphas)))
    rows: list[Row] = []
    methods = [f"{shown}, last sweep" for shown, averaged in views if averaged]
    ends = [[name, *["prior"] * observed, *methods, "standard error"]]
    for prior, line in zip(priors, grid, strict=True):
        for alpha, colour in zip(alphas, colours, strict=True):
            case = Case(effort, alpha, prior)
            draws = np.concatenate([_sampled(case, batch) for batch in range(batches)], axis=1)
            sweeps = np.arange(1, case.sweeps + 1)
            ends.append([f"{x:g}" for x in (alpha, prior) if x is not None])
            for (shown, averaged), axes in zip(views, line, strict=True):
                gap, error = mean_and_error(draws[averaged] - _predicted(case, shown)[averaged])
                axes.plot(sweeps, gap, color=colour, label=f"{alpha:g}")
                axes.fill_between(
                    sweeps, gap - 2 * error, gap + 2 * error, color=colour, alpha=0.2, lw=0
                )
                pairs = "all pairs" if averaged else "one pair"
                axes.set_title(f"{shown}, {pairs}", fontsize=10)
                row = {"method": shown, "pairs": pairs, "alpha": alpha, "prior": prior}
                for sweep, value, se in zip(sweeps, gap, error, strict=True):
                    rows.append(row | {"sweep": sweep, "ours": value, "standard_error": se})
                if averaged:
                    ends[-1].append(f"{gap[-1]:.3f}")
            ends[-1].append(f"{error[-1]:.3f}")  # of the draws, so the same for every method
        finish(line[0], "Sweep", f"Error, prior {prior:g}" if observed else "Error")
        for axes in line[1:]:
            axes.sharey(line[0])
            finish(axes, "Sweep", "")
        line[0].autoscale()
    lines = grid[0, 0].get_lines()
    figure.legend(handles=lines, title=name, frameon=False, loc="outside right center")
    return Report(rows, figure, ends)


figure6 = partial(_figure, 6, "mean-field", 10, False)
figure7 = partial(_figure, 7, "mean-field", 10, True)
figure8 = partial(_figure, 8, "certainty-equivalent", 4, False)
figure9 = partial(_figure, 9, "certainty-equivalent", 4, True)
