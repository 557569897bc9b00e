import json
from pathlib import Path

import numpy as np
import pytest

from dmfp_core.errors import InputError
from dmfp_core.maxima import correlated_expected_max, max_moments, sampled_expected_max
from dmfp_core.maxima.afonja import afonja
from dmfp_core.maxima.clark import clark

DATA = Path(__file__).parents[2] / "data" / "expected_max_correlated.json"


@pytest.mark.parametrize("case", json.loads(DATA.read_text()), ids=lambda case: case["name"])
def test_reference_values(case):
    mean, cov, expected = case["mean"], case["cov"], case["expected_max"]
    assert correlated_expected_max(mean, cov) == pytest.approx(expected, abs=1e-12)
    slack = 1e-12 if len(mean) == 2 else 0.04
    assert correlated_expected_max(mean, cov, "clark") == pytest.approx(expected, abs=slack)
    value, error = sampled_expected_max(mean, cov=cov, samples=20_000)
    assert abs(value - expected) < 4 * error


@pytest.mark.parametrize("k", [1, 3, 6])
def test_all_moments_under_one_common_factor(k):
    """Given the factor the variables are independent, so average those moments over it."""
    rng = np.random.default_rng(k)
    mean, load, std = rng.normal(size=k), rng.normal(size=k) / 2, rng.uniform(0.6, 1.5, k)
    z, weight = np.polynomial.hermite_e.hermegauss(80)
    weight /= weight.sum()
    value, variance, p = max_moments(mean + np.outer(z, load), std)
    found = afonja(mean[None], (np.outer(load, load) + np.diag(std**2))[None])
    expected = weight @ value, weight @ (variance + value**2) - (weight @ value) ** 2, weight @ p
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours[0], theirs, atol=1e-9)


@pytest.mark.parametrize("mean", [[0, 0, 0, 0, 0], [0.3, 1, 0.9, -1, 0.2]])
def test_a_covariance_of_rank_one(mean):
    load, z = np.array([-2, 0, 0.5, 1, 1]), np.linspace(-9, 9, 180_001)
    weight = np.exp(-z * z / 2)
    expected = (mean + np.outer(z, load)).max(axis=1) @ weight / weight.sum()
    assert correlated_expected_max(mean, np.outer(load, load)) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("method", ["exact", "clark"])
def test_copies_and_a_shared_shift_change_nothing(method):
    copies = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1.0]])
    values = correlated_expected_max([0, 0, 0], [copies, copies + 1e4, 0 * copies + 1], method)
    np.testing.assert_allclose(values, [np.pi**-0.5, np.pi**-0.5, 0], atol=1e-10)


def test_clark_carries_the_covariance_to_the_third_variable():
    """One of the first two always wins, so folding them in loses nothing."""
    cov = np.array([[[1, 0.2, -0.3], [0.2, 2, 0.9], [-0.3, 0.9, 1.5]]])
    mean = np.array([[-50, 0.0, 0.4]])
    for ours, exact in zip(clark(mean, cov), afonja(mean, cov), strict=True):
        np.testing.assert_allclose(ours, exact, atol=1e-10)


@pytest.mark.parametrize(
    ("mean", "cov", "method", "message"),
    [
        ([0, 0], [[1, 2], [2, 1]], "exact", "cov must be positive semi-definite"),
        ([0, 0], [[1, 0.5], [0, 1]], "exact", "cov must be symmetric"),
        ([0, 0], [[1, np.nan], [np.nan, 1]], "exact", "cov must be finite"),
        ([0, 0], np.eye(3), "exact", "cov of shape"),
        ([0, 0], np.eye(2), "aven", "'aven' takes no covariances"),
        (np.zeros(9), np.eye(9), "exact", "at most 8 variables"),
    ],
)
def test_bad_input_is_named(mean, cov, method, message):
    with pytest.raises(InputError, match=message):
        correlated_expected_max(mean, cov, method)
