from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_array

from dmfp_core.belief.tables import BeliefTables


@pytest.fixture
def learned():
    """Builds a belief with all that an agent's can have: termination, a prior, layers, masks."""

    def build(n=6, k=3, layers=1, visits=8, seed=0):
        rng = np.random.default_rng(seed)
        counts = rng.multinomial(visits, rng.dirichlet(np.full(n + 1, 0.5), (layers, n * k)))
        counts[:, 1] = 0
        allowed = rng.random((n, k)) < 0.7
        allowed[:, 0] |= ~allowed.any(axis=1)
        tables = BeliefTables(
            counts=[csr_array(layer.astype(float)) for layer in counts],
            prior=rng.uniform(0.1, 0.5, n + 1),
            reward_mean=rng.normal(size=(layers, n, k)),
            reward_variance=rng.uniform(0.05, 0.5, (layers, n, k)),
            allowed=allowed,
            states=list(range(10, 10 + n)),
        )
        return SimpleNamespace(tables=lambda: tables)

    return build
