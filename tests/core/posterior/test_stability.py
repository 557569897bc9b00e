import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dmfp_core.belief import Belief
from dmfp_core.errors import InputError
from dmfp_core.maxima import expected_max
from dmfp_core.posterior import mean_field_jacobian, q_posterior, spectral_radius

CONTRACTIONS = ["exact", "jensen", "aven", "ross", "bertsimas-tight", "bertsimas-max"]


def random_map(seed, maximum):
    """A belief, and its mean-field map at gamma 0.9."""
    rng = np.random.default_rng(seed)
    rows, reward, std = rng.dirichlet(np.full(4, 0.3), (4, 3)), *rng.uniform(0.1, 2, (2, 4, 3))
    belief = Belief.from_arrays(rows, reward, std**2)
    return belief, lambda mu: reward + 0.9 * rows @ expected_max(mu, std, maximum)


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.sampled_from(CONTRACTIONS), st.floats(0.01, 10))
def test_the_map_is_a_gamma_contraction(seed, maximum, spread):
    _, apply = random_map(seed, maximum)
    mu, step = np.random.default_rng(seed + 1).normal(0, spread, (2, 4, 3))
    assert np.abs(apply(mu + step) - apply(mu)).max() <= 0.9 * np.abs(step).max() + 1e-10
    np.testing.assert_allclose(apply(mu + spread) - apply(mu), 0.9 * spread, atol=1e-10)


@pytest.mark.parametrize("maximum", CONTRACTIONS)
def test_the_jacobian_matches_finite_differences_and_has_radius_gamma(maximum):
    belief, apply = random_map(0, maximum)
    mu = q_posterior(belief, 0.9, "mean-field", maximum=maximum).mean
    np.testing.assert_allclose(apply(mu), mu, atol=1e-8)
    columns = [(apply(mu + h) - apply(mu - h)).ravel() for h in 1e-5 * np.eye(12).reshape(12, 4, 3)]
    jacobian = mean_field_jacobian(belief, 0.9, maximum=maximum)
    np.testing.assert_allclose(jacobian, np.transpose(columns) / 2e-5, atol=1e-6)
    assert spectral_radius(jacobian) == pytest.approx(0.9, abs=1e-10)
    assert spectral_radius(mean_field_jacobian(belief, 0.9, at=mu**2)) == pytest.approx(0.9)


def test_equation_21_has_an_unstable_fixed_point():
    rows = np.eye(2)[[[1, 0, 0], [0, 1, 1]]]
    belief = Belief.from_arrays(rows, [[-5, 0, 0]] * 2, np.ones((2, 3)))
    radius = spectral_radius(mean_field_jacobian(belief, 0.9, maximum="bertsimas-min"))
    assert radius == pytest.approx(2.66, abs=0.005)


def test_ross_at_a_fixed_c_has_no_fixed_point_and_says_so():
    belief = Belief.from_arrays(np.ones((3, 2, 3)), np.zeros((3, 2)), np.ones((3, 2)))
    with pytest.warns(RuntimeWarning, match="did not converge"):
        found = q_posterior(belief, 0.95, "mean-field", maximum="ross", ross_c=2)
    assert not found.converged
    with pytest.raises(InputError, match="no fixed point"):
        mean_field_jacobian(belief, 0.95, maximum="ross", ross_c=2)
