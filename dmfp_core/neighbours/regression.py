"""Two regressions on terms whose first is a constant, and is not shrunk."""

import numpy as np

from ..numerics.arrays import Bools, Floats

_RIDGES = 10.0 ** np.arange(4, -7.1, -0.5)
_COST_OF_FREEDOM = 1.4
"""Plain generalised cross-validation sometimes smooths far too little (Kim and Gu, 2004)."""
_LOGISTIC_RIDGE = 0.03
_SURE = 50.0
"""Log odds that round to certainty."""
_CURVATURE_ROWS = 1500


def ridge(terms: Floats, outputs: Floats, gram: Floats | None = None) -> Floats:
    """[terms, outputs]. Each output gets the ridge that generalised cross-validation prefers."""
    n, found = len(terms), np.zeros((terms.shape[1], outputs.shape[1]))
    if not n:
        return found
    mean, average = terms.mean(axis=0), outputs[0] + (outputs - outputs[0]).mean(axis=0)
    if (outputs := outputs - average).any():
        gram = terms.T @ terms if gram is None else gram
        sizes, axes = np.linalg.eigh(gram - n * np.outer(mean, mean))
        sizes, along = np.maximum(sizes, 0), axes.T @ (terms.T @ outputs)
        inverse, total = (
            1 / (sizes + _RIDGES[:, None] + 1e-13 * sizes[-1]),
            (outputs**2).sum(axis=0),
        )
        left = np.maximum(total - (inverse * (2 - sizes * inverse)) @ along**2, 1e-12 * total)
        free = np.maximum(n - _COST_OF_FREEDOM * (inverse @ sizes + 1), 1e-6)
        found = axes @ (along * inverse[(left / free[:, None] ** 2).argmin(axis=0)].T)
    found[0] += (average - mean @ found) / mean[0]
    return found


def logistic(terms: Floats, events: Bools, rng: np.random.Generator) -> Floats:
    """By Newton's method, with the curvature from a sample of the rows that have the most."""
    found, count = np.zeros(terms.shape[1]), int(events.sum())
    if count in (0, events.size):
        found[0] = (_SURE if count else -_SURE) / terms[0, 0]
        return found
    found[0] = np.log(count / (events.size - count)) / terms[0, 0]
    penalty, lots = (
        np.append(1e-6, np.full(found.size - 1, _LOGISTIC_RIDGE)),
        rng.random(events.size),
    )

    def loss(coefficients: Floats) -> float:
        odds = terms @ coefficients
        return float(
            np.logaddexp(0, odds).sum() - odds[events].sum() + penalty @ coefficients**2 / 2
        )

    for _ in range(10):
        chance, before = chance_of(terms @ found), loss(found)
        curvature = chance * (1 - chance) + 1e-300
        share = np.minimum(_CURVATURE_ROWS * curvature / curvature.sum(), 1)
        some = terms[lots < share] * np.sqrt(curvature / share)[lots < share, None]
        slope = terms.T @ (events - chance) - penalty * found
        step = np.linalg.solve(some.T @ some + np.diag(penalty), slope)
        tries = (found + step / 3**k for k in range(8))
        found = next((x for x in tries if loss(x) < before), found)
        if loss(found) > 0.99 * before:
            break
    return found


def chance_of(odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(odds / 2))
