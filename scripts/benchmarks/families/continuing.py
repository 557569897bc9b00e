"""Tasks that never end, and are reset only now and then."""

import numpy as np

from .drawn import Drawn, Outcome, tabulated


def garnet(rng: np.random.Generator) -> Drawn:
    """Each pair has a few random successors. Most pay little, and all may be noisy."""
    n, actions, branches = (int(x) for x in rng.integers([10, 2, 2], [31, 5, 5]))
    noise = rng.choice([0, 0.1, 0.5])

    def rule(s: int, a: int) -> list[Outcome]:
        row = zip(rng.dirichlet(np.ones(branches)), rng.permutation(n), strict=False)
        reward = rng.random() ** 3
        return [Outcome(p, t, reward, False, noise) for p, t in row]

    return Drawn(tabulated(n, actions, rule), 200, 60)


def rings(rng: np.random.Generator) -> Drawn:
    """Each action of a junction enters a ring that pays on its last step. In a ring one action
    goes on, one waits, and the rest fall back to the junction."""
    lengths = rng.integers(2, 9, rng.integers(3, 5))
    first, n = np.cumsum(lengths) - lengths + 1, int(lengths.sum()) + 1
    pay = lengths * rng.uniform(0.3, 1, lengths.size) / 8
    slip, noise = rng.choice([0, 0.1]), rng.choice([0, 0.2])
    role = [rng.permutation(lengths.size) for _ in range(n)]

    def rule(s: int, a: int) -> list[Outcome]:
        if s == 0:
            return [Outcome(1, first[a])]
        if role[s][a]:
            return [Outcome(1, s if role[s][a] == 1 else 0)]
        ring = int(np.searchsorted(first, s, "right")) - 1
        last = s + 1 == first[ring] + lengths[ring]
        onward = Outcome(1 - slip, 0, pay[ring], False, noise) if last else Outcome(1 - slip, s + 1)
        return [onward, Outcome(slip, s)]

    return Drawn(tabulated(n, lengths.size, rule), 200, 60)
