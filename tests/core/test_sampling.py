import numpy as np
import pytest
from scipy import stats
from twins import dense, random_belief

from dmfp_core.numerics.draws import fill_gamma, new_stream


@pytest.mark.parametrize("shape", [0.05, 0.7, 1.0, 3.5, 1e6])
def test_gamma_draws_have_the_gamma_law(shape):
    """At a large shape this tests the normal draws underneath, tails included."""
    draws, law = np.empty(400_000), stats.gamma(shape)
    fill_gamma(new_stream(np.random.default_rng(0)), np.full(draws.size, shape), draws)
    assert stats.kstest(draws, law.cdf).pvalue > 1e-3
    assert 20 <= (draws > law.isf(1e-4)).sum() <= 65


@pytest.mark.parametrize(
    ("prior_mass", "endings", "lent"),
    [(None, 0, 0.05), (None, 0, 30), (0.1, 0, 0), (1.5, 0, 0), (1.5, 2, 0), (40.0, 0, 0)],
)
def test_sampled_mdps_have_the_dirichlets_moments(prior_mass, endings, lent):
    belief = random_belief(1, endings=endings, prior_mass=prior_mass)
    belief.hierarchy.mass[:] = lent
    model, rng, n = belief.model(stand_ins=16), np.random.default_rng(0), 6000
    order = [*belief.codes, *sorted(set(range(7)) - set(belief.codes))]
    alpha, mean, variance = (x[0][order].swapaxes(0, 1) for x in dense(belief))
    alpha = alpha[..., [*order, 7]].reshape(21, 8)

    p, rewards = np.zeros((n, 21, 8)), np.empty((n, 1, 3, 7))
    for i in range(n):
        drawn = model.sample(rng)
        rows, rewards[i] = drawn.rows, drawn.reward_mean
        owner = np.repeat(range(21), np.diff(rows.start))
        np.add.at(p[i], (owner, rows.successor), rows.probability)

    total = alpha.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(p.sum(axis=2), 1)
    second = alpha * (alpha + 1) / (total * (total + 1))
    cross = alpha[:, 0] * alpha[:, 1] / (total * (total + 1))[:, 0]
    for sample, wanted, slack in (
        (p, alpha / total, 0),
        (p**2, second, 4e-4),
        (p[..., 0] * p[..., 1], cross, 4e-4),
    ):
        error = np.sqrt(np.maximum(sample.var(axis=0), wanted**2) / n)
        assert (abs(sample.mean(axis=0) - wanted) < 4.5 * error + slack + 1e-4).all()
    z = (rewards[:, 0] - mean) / np.sqrt(variance)
    np.testing.assert_allclose([z.mean(axis=0), z.std(axis=0) - 1], 0, atol=0.07)
    assert not prior_mass or stats.kstest(z.ravel(), "norm").pvalue > 1e-3
