import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from dmfp_core.maxima import expected_max, max_moments
from dmfp_core.maxima.exact import exact_moments
from dmfp_core.numerics.normal import pdf_cdf

CASES = json.loads((Path(__file__).parents[2] / "data" / "expected_max.json").read_text())


def test_pdf_and_cdf_match_scipy():
    x = np.concatenate([np.linspace(-14, 14, 5601), [-np.inf, np.inf, 1e300, -1e-300]])
    pdf, cdf = np.transpose([pdf_cdf(value) for value in x])
    np.testing.assert_allclose(pdf, stats.norm.pdf(x.clip(-50, 50)), rtol=0, atol=1e-15)
    np.testing.assert_allclose(cdf, stats.norm.cdf(x), rtol=0, atol=1e-15)
    np.testing.assert_allclose(cdf[x > -12], stats.norm.cdf(x[x > -12]), rtol=1e-7)
    assert np.isnan(pdf_cdf(np.nan)).all()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reference_values(case):
    value, variance, p = max_moments(case["mean"], case["std"])
    unit, rounding = max(case["std"]), np.spacing(np.abs(case["mean"]).max())
    assert abs(value - case["expected_max"]) <= 1e-10 * unit + rounding
    assert abs(variance - case["variance_of_max"]) <= 1e-10 * unit**2
    np.testing.assert_allclose(p, case["argmax_probability"], rtol=0, atol=1e-10)
    assert expected_max(case["mean"], case["std"]) == value


@pytest.mark.parametrize("case", [c for c in CASES if len(c["mean"]) <= 2], ids=lambda c: c["name"])
def test_clark_is_exact_for_two(case):
    value, variance, p = max_moments(case["mean"], case["std"], "clark")
    assert value == pytest.approx(case["expected_max"], rel=1e-14, abs=1e-13)
    assert variance == pytest.approx(case["variance_of_max"], abs=1e-13)
    np.testing.assert_allclose(p, case["argmax_probability"], atol=1e-14)


def test_clark_agrees_with_a_numpy_twin():
    rng = np.random.default_rng(0)
    mean, std = rng.normal(size=(50, 5)), rng.uniform(0.1, 2, (50, 5))
    m, v = mean[:, 0], std[:, 0] ** 2
    for other, s in zip(mean.T[1:], std.T[1:], strict=True):
        theta = np.sqrt(v + s**2)
        p, bump = stats.norm.cdf((m - other) / theta), theta * stats.norm.pdf((m - other) / theta)
        square = (m**2 + v) * p + (other**2 + s**2) * (1 - p) + (m + other) * bump
        m = m * p + other * (1 - p) + bump
        v = square - m**2
    found = max_moments(mean, std, "clark")
    np.testing.assert_allclose([found.expected_max, found.variance], [m, v], atol=1e-12)


@pytest.mark.parametrize("method", ["exact", "clark", "afonja"])
def test_tied_point_masses_share_the_win(method):
    value, variance, p = max_moments([1, 4, 4, -2, 4], 0, method)
    assert (value, variance) == (4, 0)
    np.testing.assert_allclose(p, [0, 1 / 3, 1 / 3, 0, 1 / 3], atol=1e-12)


def test_a_mean_of_minus_infinity_rules_a_variable_out():
    p = np.empty(5)
    value, _ = exact_moments(np.array([-np.inf, 0, 0, -np.inf, 0]), np.ones(5), p)
    assert value == pytest.approx(1.5 / np.sqrt(np.pi), abs=1e-11)
    np.testing.assert_allclose(p, [0, 1 / 3, 1 / 3, 0, 1 / 3], atol=1e-12)


def test_batches_keep_their_shape_and_broadcast():
    rng = np.random.default_rng(1)
    mean, std = rng.normal(size=(4, 3, 2)).T, rng.uniform(size=4)
    value, variance, p = max_moments(mean, std)
    assert value.shape == variance.shape == (2, 3) and p.shape == (2, 3, 4)
    assert value[1, 2] == expected_max(mean[1, 2], std)
    assert isinstance(expected_max([0, 0], 1), float)
    assert expected_max(np.zeros((0, 3)), 1).shape == (0,)


def test_the_planners_import_nothing_slow_from_scipy():
    code = "import sys, dmfp_core.maxima.exact; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy.stats", "scipy.special", "scipy.integrate"} & set(loaded)
