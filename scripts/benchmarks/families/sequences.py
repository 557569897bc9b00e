"""Goals behind long sequences of actions."""

import numpy as np

from .drawn import Drawn, Outcome, tabulated


def lock(rng: np.random.Generator) -> Drawn:
    """One action opens each tumbler, though it may stick. A wrong one undoes some, or all."""
    n, actions = int(rng.integers(10, 21)), int(rng.integers(3, 6))
    right, back = rng.integers(actions, size=n), rng.choice([0, 1, 3, n], (n, actions))
    stick, cost = rng.choice([0, 0.15]), rng.choice([0, 0.01])

    def rule(s: int, a: int) -> list[Outcome]:
        if a != right[s]:
            return [Outcome(1, max(s - back[s, a], 0), -cost)]
        opens = s + 1 == n
        return [Outcome(1 - stick, s + 1, 1 if opens else -cost, opens), Outcome(stick, s, -cost)]

    mdp = tabulated(n + 1, actions, lambda s, a: rule(s, a) if s < n else [Outcome(1, n, 0, True)])
    return Drawn(mdp, 2 * n, 300)


def key_door(rng: np.random.Generator) -> Drawn:
    """Pick up a key in one corner of a room, and use it in another. Half the rooms are slippery."""
    width, height = rng.integers(4, 7, 2).tolist()
    cells = width * height
    key, door = rng.permutation([width - 1, cells - width, cells - 1])[:2]
    slip, (cost, prize) = rng.choice([0, 0.1]), rng.choice([(0, 1), (1, -1), (0.1, 2)])

    def moved(s: int, a: int) -> int:
        y, x = divmod(s % cells, width)
        x, y = x + (a == 1) - (a == 0), y + (a == 3) - (a == 2)
        return s - s % cells + y * width + x if 0 <= x < width and 0 <= y < height else s

    def rule(s: int, a: int) -> list[Outcome]:
        if a < 4:
            return [Outcome(slip / 4 + (1 - slip) * (b == a), moved(s, b), -cost) for b in range(4)]
        if a == 5 and s == cells + door:
            return [Outcome(1, s, prize, True)]
        return [Outcome(1, s + cells * (a == 4 and s == key), -cost)]

    return Drawn(tabulated(2 * cells, 6, rule), 3 * (width + height), 300)
