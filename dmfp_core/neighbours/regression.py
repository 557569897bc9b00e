"""Two regressions on terms whose first is a constant, and is not shrunk."""

import numpy as np

from ..numerics.arrays import Bools, Floats

_RIDGES = 10.0 ** np.arange(4, -7.1, -0.5)
_COST_OF_FREEDOM = 1.4
"""Plain generalised cross-validation sometimes smooths far too little (Kim and Gu, 2004)."""
_TO_WIDEN = 4.0
"""More terms must gain this many variances beyond their cost."""
_LOGISTIC_RIDGES = 0.03, 1.0, 30.0
_SURE = 50.0
"""Log odds that round to certainty."""
_CURVATURE_ROWS = 1500


def ridge(
    terms: Floats, outputs: Floats, widths: tuple[int, ...] = (), gram: Floats | None = None
) -> Floats:
    """[terms, outputs]. For each output, generalised cross-validation chooses the ridge, and
    whether to use all the terms or only the first so many, for any of the `widths`."""
    n, found = len(terms), np.zeros((terms.shape[1], outputs.shape[1]))
    if not n:
        return found
    mean, average = terms.mean(axis=0), outputs[0] + (outputs - outputs[0]).mean(axis=0)
    if (outputs := outputs - average).any():
        gram = (terms.T @ terms if gram is None else gram) - n * np.outer(mean, mean)
        cross = terms.T @ outputs
        total = (outputs**2).sum(axis=0)
        best = np.full(len(average), np.inf)
        for width in (*widths, len(found)):
            sizes, axes = np.linalg.eigh(gram[:width, :width])
            sizes, along = np.maximum(sizes, 0), axes.T @ cross[:width]
            inverse = 1 / (sizes + _RIDGES[:, None] + 1e-13 * sizes[-1])
            left = np.maximum(total - (inverse * (2 - sizes * inverse)) @ along**2, 1e-12 * total)
            free = np.maximum(n - _COST_OF_FREEDOM * (inverse @ sizes + 1), 1e-6)
            scores = left / free[:, None] ** 2
            is_better = scores.min(axis=0) * (1 + _TO_WIDEN / n) < best
            fits = axes @ (along * inverse[scores.argmin(axis=0)].T)
            found[:width, is_better] = fits[:, is_better]
            best = np.where(is_better, scores.min(axis=0), best)
    found[0] += (average - mean @ found) / mean[0]
    return found


def logistic(terms: Floats, events: Bools, rng: np.random.Generator) -> Floats:
    """With the weakest ridge if that places the events. Else they are luck, which it would fit
    too, and Akaike's criterion chooses."""
    found, count = np.zeros(terms.shape[1]), int(events.sum())
    if count in (0, events.size):
        found[0] = (_SURE if count else -_SURE) / terms[0, 0]
        return found
    found[0] = np.log(count / (events.size - count)) / terms[0, 0]
    lots = rng.random(events.size)
    fits = []
    for size in _LOGISTIC_RIDGES:
        fits.append(_newton(terms, events, found, size, lots))
        if count < 10 or chance_of(terms[events] @ fits[-1][1]).mean() > 0.3:
            break
    return min(fits, key=lambda fit: fit[0])[1]


def _newton(
    terms: Floats, events: Bools, found: Floats, size: float, lots: Floats
) -> tuple[float, Floats]:
    """The criterion and the coefficients. The curvature is from a sample of the rows."""
    penalty = np.append(1e-6, np.full(found.size - 1, size))

    def loss(coefficients: Floats) -> float:
        odds = terms @ coefficients
        misfit = np.logaddexp(0, odds).sum() - odds[events].sum()
        return float(misfit + penalty @ coefficients**2 / 2)

    now = loss(found)
    for _ in range(10):
        chance, before = chance_of(terms @ found), now
        curvature = chance * (1 - chance) + 1e-300
        share = np.minimum(_CURVATURE_ROWS * curvature / curvature.sum(), 1)
        some = terms[lots < share] * np.sqrt(curvature / share)[lots < share, None]
        hessian = some.T @ some + np.diag(penalty)
        step = np.linalg.solve(hessian, terms.T @ (events - chance) - penalty * found)
        tries = ((loss(x), x) for x in (found + step / 3**k for k in range(8)))
        now, found = next((x for x in tries if x[0] < before), (now, found))
        if now > 0.99 * before:
            break
    freedom = found.size - np.linalg.inv(hessian).diagonal() @ penalty
    return now - penalty @ found**2 / 2 + _COST_OF_FREEDOM * freedom, found


def chance_of(odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(odds / 2))
