"""Rich states behind rare transitions."""

import numpy as np

from .drawn import Drawn, Outcome, tabulated


def vaults(rng: np.random.Generator) -> Drawn:
    """Each action of a hall may open a vault, where one action stays and pays.

    Rarer vaults tend to be richer, but the rarest is not always worth the wait.
    """
    n = int(rng.integers(3, 7))
    chance = rng.permutation(np.geomspace(0.8, rng.uniform(0.02, 0.08), n))
    pay, stays = rng.uniform(0.3, 1, n) * chance.min() / chance, rng.integers(n, size=n)

    def rule(s: int, a: int) -> list[Outcome]:
        if s == 0:
            return [Outcome(chance[a], a + 1), Outcome(1 - chance[a], 0)]
        return [Outcome(1, s, pay[s - 1]) if a == stays[s - 1] else Outcome(1, 0)]

    return Drawn(tabulated(n + 1, n, rule), 40, 400)


def ladder(rng: np.random.Generator) -> Drawn:
    """On each rung one action earns a wage that grows with the rung, one rarely climbs, and the
    others may slip a rung."""
    n, actions = int(rng.integers(3, 6)), int(rng.integers(3, 5))
    climb, growth = rng.uniform(0.06, 0.2, n), rng.uniform(2, 3.5)
    role = [rng.permutation(actions) for _ in range(n)]

    def rule(s: int, a: int) -> list[Outcome]:
        if role[s][a] == 0:
            return [Outcome(1, s, growth ** (s + 1 - n))]
        p, t = (climb[s], min(s + 1, n - 1)) if role[s][a] == 1 else (0.3, max(s - 1, 0))
        return [Outcome(p, t), Outcome(1 - p, s)]

    return Drawn(tabulated(n, actions, rule), 15 * n, 250)
