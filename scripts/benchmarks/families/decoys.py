"""A small early reward that hides a large one."""

import numpy as np

from .drawn import Drawn, Outcome, tabulated


def river(rng: np.random.Generator) -> Drawn:
    """Like RiverSwim, with a drawn length, current and decoy, and actions shuffled by state."""
    n, ahead, back = int(rng.integers(5, 13)), rng.uniform(0.3, 0.7), rng.uniform(0, 0.1)
    decoy, upstream = 10 ** rng.uniform(-2.3, -1), rng.integers(2, size=n)

    def rule(s: int, a: int) -> list[Outcome]:
        if a != upstream[s]:
            return [Outcome(1, max(s - 1, 0), decoy * (s == 0))]
        moves = (ahead, min(s + 1, n - 1)), (back, max(s - 1, 0)), (1 - ahead - back, s)
        return [Outcome(p, t, float(s == n - 1)) for p, t in moves]

    return Drawn(tabulated(n, 2, rule), 4 * n, 400)


def treasures(rng: np.random.Generator) -> Drawn:
    """Dive in three lanes at a cost. Each depth has a treasure that ends the dive, and the deeper
    ones are far richer."""
    depth, slip, growth = int(rng.integers(5, 11)), rng.choice([0, 0.15]), rng.uniform(1.4, 2)
    lane, cost = rng.integers(3, size=depth), rng.uniform(0, 0.01)

    def rule(s: int, a: int) -> list[Outcome]:
        y, x = divmod(s, 3)
        if a == 3 and x == lane[y]:
            return [Outcome(1, s, growth ** (y + 1 - depth), True)]
        target = (3 * y + max(x - 1, 0), 3 * y + min(x + 1, 2), s + 3 * (y + 1 < depth), s)[a]
        return [Outcome(1 - slip, target, -cost), Outcome(slip, s - 3 * (y > 0), -cost)]

    return Drawn(tabulated(3 * depth, 4, rule), 3 * depth, 400)
