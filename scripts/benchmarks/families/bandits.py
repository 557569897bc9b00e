"""Bandits, and rewards that come rarely."""

import numpy as np

from .drawn import Drawn, Outcome, tabulated


def rare_bandit(rng: np.random.Generator) -> Drawn:
    """Each arm pays 1 or nothing, and the best pays at most one time in five."""
    arms = int(rng.integers(5, 16))
    chance = rng.uniform(0.04, 0.2) * rng.random(arms) ** 2

    def rule(s: int, a: int) -> list[Outcome]:
        return [Outcome(chance[a], 0, 1), Outcome(1 - chance[a], 0)]

    return Drawn(tabulated(1, arms, rule), 20, 600)


def offers(rng: np.random.Generator) -> Drawn:
    """Customers of a few kinds arrive at random. The dearer an offer, the rarer a sale."""
    kinds, prices = int(rng.integers(2, 7)), np.sort(rng.uniform(1, 10, rng.integers(4, 9)))
    chance = rng.uniform(0.2, 0.9, (kinds, 1)) * np.exp(-prices / rng.uniform(1, 8, (kinds, 1)))

    def rule(s: int, a: int) -> list[Outcome]:
        sales = (chance[s, a], prices[a]), (1 - chance[s, a], 0)
        return [Outcome(p / kinds, t, paid) for p, paid in sales for t in range(kinds)]

    return Drawn(tabulated(kinds, prices.size, rule), 20, 600)
