"""How much one column of a log says about another."""

import numpy as np
import pandas as pd

from dmfp_core.numerics.arrays import Bools, Floats, Ints

SURE = 6.0
"""The standard deviations that chance does not explain."""


def coarse(values: np.ndarray, most: int = 30) -> Ints:
    """Codes from 0. Many numbers are grouped by rank, and the rarest of many labels together."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    if len(distinct) <= most:
        return np.asarray(codes)
    if values.dtype != object:
        edges = np.nanquantile(values.astype(float), np.arange(1, 12) / 12)
        return np.asarray(
            pd.factorize(np.where(pd.isna(values), -1, edges.searchsorted(values)))[0]
        )
    return np.asarray(np.argsort(np.argsort(-np.bincount(codes)))[codes].clip(max=most - 1))


def _table(x: Ints, y: Ints) -> Floats:
    shape = x.max(initial=0) + 1, y.max(initial=0) + 1
    return np.bincount(x * shape[1] + y, minlength=shape[0] * shape[1]).reshape(shape).astype(float)


def information(x: Ints, y: Ints) -> tuple[float, float]:
    """The mutual information beyond that of chance, in nats and in standard deviations."""
    table = _table(x, y)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return 0.0, 0.0
    expected, free = np.outer(table.sum(axis=1), table.sum(axis=0)) / len(x), np.prod(table.shape)
    free -= sum(table.shape) - 1
    excess = 2 * (table * np.log(table.clip(1) / expected)).sum() - free
    return float(excess / (2 * len(x))), float(excess / np.sqrt(2 * free + 8))


def restarts(marked: Bools, moves: list[Ints]) -> bool:
    """Whether states start afresh after the marked rows: they forget the state before, and are not
    those that usually follow it. `moves` has the two, [2, rows], for each column of the state."""
    if not 3 <= marked.sum() <= 0.9 * len(marked):
        return False
    surprise = 0.0
    for before, after in moves:
        usual, fresh = information(before[~marked], after[~marked])[0], after[marked]
        if information(before[marked], fresh)[0] > usual / 2 + 0.05:
            return False
        width, counts = after.max() + 1, np.bincount(fresh, minlength=after.max() + 1)
        table = np.zeros((before.max() + 1, width))
        np.add.at(table, (before[~marked], after[~marked]), 1)
        table += (table.sum(axis=0) + 1) / (table.sum() + width)
        chance = table[before[marked], fresh] / table.sum(axis=1)[before[marked]]
        surprise += np.log((counts[fresh] - 1 + 1 / width) / len(fresh) / chance).sum()
    return bool(surprise > 2 * SURE + 0.1 * marked.sum())
