"""Expected maxima are right at any scale and at mixed scales, or are refused."""

import numpy as np
import pytest
from scipy import stats

from dmfp_core.errors import InputError
from dmfp_core.maxima import (
    correlated_expected_max,
    distribution_expected_max,
    expected_max,
    max_moments,
    sampled_expected_max,
)
from dmfp_core.maxima.formulas import FORMULAS, INDEPENDENT
from dmfp_core.maxima.identical import FACTORS

SCALES = np.append(10.0 ** np.random.default_rng(0).uniform(-300, 300, 8), [1e-300, 1e300, 1])
OF_TWO = np.pi**-0.5


def assert_scales(values, scales):
    """The last scale is 1."""
    np.testing.assert_allclose(values / scales, values[-1], rtol=1e-9)


@pytest.mark.parametrize("method", FORMULAS)
def test_every_formula_scales_with_its_arguments(method):
    rng = np.random.default_rng(1)
    for k in 2, 4:
        mean, std = np.ones((2, k)) if method in FACTORS else rng.uniform(0.1, 2, (2, k))
        assert_scales(expected_max(np.outer(SCALES, mean), np.outer(SCALES, std), method), SCALES)


@pytest.mark.parametrize("method", INDEPENDENT)
def test_variances_and_probabilities_scale_too(method):
    roots = np.sqrt(SCALES)
    found = max_moments(np.outer(roots, [0, 1, 0.5]), np.outer(roots, [1, 0.3, 2]), method)
    assert_scales(found.variance, SCALES)
    assert abs(found.probabilities - found.probabilities[-1]).max() < 1e-10
    tiny = max_moments([0, 1e-300, 5e-301], [1e-300, 3e-301, 2e-300], method)
    assert tiny.probabilities == pytest.approx(found.probabilities[-1])
    with pytest.raises(InputError, match="variance of the maximum is too large"):
        max_moments([0, 0], 1e160, method)


def test_covariances_and_samples_scale():
    roots, mean = np.sqrt(SCALES), np.array([0, 1, 0.5])
    cov = np.array([[1, 0.2, -0.3], [0.2, 2, 0.9], [-0.3, 0.9, 1.5]])
    for method in "exact", "clark":
        found = correlated_expected_max(np.outer(roots, mean), SCALES[:, None, None] * cov, method)
        assert_scales(found, roots)
    drawn = np.array([sampled_expected_max(x * mean, x, samples=50) for x in SCALES])
    assert_scales(drawn[:, 0], SCALES)
    assert_scales(drawn[:, 1], SCALES)
    value, error = sampled_expected_max([0, 0], cov=1e305 * np.eye(2), samples=5000)
    assert abs(value - OF_TWO * 1e305**0.5) < 4 * error < 0.1 * value


@pytest.mark.parametrize("method", INDEPENDENT)
def test_a_far_and_wide_variable_adds_its_tail_and_drowns_no_other(method):
    far = expected_max([0, 0, -1e300], [1e-300, 1e-300, 1e200], method)
    assert far / 1e-300 == pytest.approx(OF_TWO, 1e-12)
    assert max_moments([1e300] * 2, 1e-100, method).variance * 1e200 == pytest.approx(1 - 1 / np.pi)
    # The moments of (Z - 10)+, worked to 30 digits.
    value, variance, p = max_moments([1, -1e31], [0, 1e30], method)
    wanted = 1 + 7.474560254589328e5, 1.4529276957119802e35, 7.619853024160526e-24
    assert (value, variance, p[1]) == pytest.approx(wanted, rel=1e-9, abs=0)


def test_a_far_and_wide_variable_drowns_no_correlated_or_other_law():
    cov = [[1e-300, -1e-300, 0], [-1e-300, 1e-300, 0], [0, 0, 1e300]]
    assert correlated_expected_max([0, 0, -1e300], cov) * 1e150 == pytest.approx(2**0.5 * OF_TWO)
    laws = [stats.norm(0, 1e-300)] * 2 + [stats.norm(-1e300, 1e200)]
    assert distribution_expected_max(laws) * 1e300 == pytest.approx(OF_TWO)


@pytest.mark.parametrize("gap", [1e9, 1e20, 1e100])
def test_a_bound_is_not_lost_in_the_rounding_of_a_far_mean(gap):
    """With s = 1 and a gap g, a term of Bertsimas's is 1 / 4g."""
    for method, wanted in ("tight", 1 / gap), ("max", 0.5), ("min", 0.5):
        found = expected_max([0, -gap], 1, f"bertsimas-{method}")
        assert found == pytest.approx(wanted, rel=1e-8, abs=0)
    assert 0 <= expected_max([0, -gap], 1, "ross") < 1e-300
    assert expected_max([1, -gap], 1, "ross", ross_c=-gap / 2) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: expected_max([1e308, -1e308], 1), "mean must be at most 1e"),
        (lambda: expected_max(np.full(9999, 1e305), 1, "ross", ross_c=0), "too large for a float"),
        (lambda: max_moments([0, 1e-300, 0], [1e100, 0, 1e-300]), "give their probabilities"),
        (lambda: max_moments([0, 0, 0], [1e-200, 2e-200, 1], "clark"), "give their probabilities"),
        (lambda: distribution_expected_max([stats.pareto(1.5, scale=1e300)]), "does not converge"),
    ],
)
def test_what_floats_cannot_hold_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
