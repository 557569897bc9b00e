import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dmfp_core.errors import InputError
from dmfp_core.maxima import expected_max, max_moments, sampled_expected_max
from dmfp_core.maxima.formulas import FORMULAS, formula
from dmfp_core.maxima.identical import FACTORS

GENERAL = [name for name in FORMULAS if name not in FACTORS]
MEAN, STD = [0.1, 0.5, 0.3, 0.9, 0.7], [0.9, 0.2, 0.6, 0.4, 0.8]

quickly = settings(max_examples=60, deadline=None, derandomize=True, database=None)
deviations = st.one_of(st.just(0.0), st.floats(1e-6, 3))
families = st.lists(st.tuples(st.floats(-3, 3), deviations), min_size=1, max_size=8).map(
    np.transpose
)


@pytest.mark.parametrize(
    ("method", "ross_c", "expected"),
    [
        ("exact", None, 1.2867680077),
        ("afonja", None, 1.2867680077),
        ("jensen", None, 0.9),
        ("ross", None, 1.4168739874),
        ("ross", 1.0198721550, 1.4168739874),
        ("ross", 2, 2.0239380061),
        ("bertsimas-tight", None, 1.7499795363),
        ("bertsimas-max", None, 1.8282484645),
        ("bertsimas-min", None, 1.9113166943),
        ("aven", None, 2.1680693987),
    ],
)
def test_worked_example(method, ross_c, expected):
    assert expected_max(MEAN, STD, method, ross_c=ross_c) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("k", "exact", "gumbel"),
    [(2, 0.5641895835, 0.723433), (18, 1.8200318790, 1.879209), (1000, 3.2414357691, 3.261661)],
)
def test_identical_variables(k, exact, gumbel):
    def standardised(method):
        return (expected_max(np.full(k, 3.0), 2, method) - 3) / 2

    assert standardised("identical") == pytest.approx(exact, abs=1e-10)
    assert standardised("exact") == pytest.approx(exact, abs=1e-10)
    assert standardised("gumbel") == pytest.approx(gumbel, abs=1e-6)
    assert standardised("kamath-lower") - 1e-10 <= exact <= standardised("kamath-upper")
    for method in ("aven", *(name for name in FORMULAS if name.startswith("bertsimas"))):
        assert standardised(method) == pytest.approx(np.sqrt(k - 1))


@quickly
@given(families, st.floats(-5, 5))
def test_bounds_are_ordered(family, c):
    chain = [expected_max(*family, name) for name in ("jensen", "exact", "ross", "bertsimas-tight")]
    assert (np.diff(chain) >= -1e-10).all()
    for method in ("aven", "bertsimas-max", "bertsimas-min"):
        assert chain[-1] <= expected_max(*family, method) + 1e-10
    assert chain[2] <= expected_max(*family, "ross", ross_c=c) + 1e-10


@quickly
@given(families, st.floats(-1e3, 1e3), st.randoms(use_true_random=False))
def test_shift_and_permutation(family, shift, random):
    mean, std = family
    order = random.sample(range(len(mean)), len(mean))
    for method in set(GENERAL) - {"afonja"}:
        value = expected_max(mean, std, method)
        assert expected_max(mean + shift, std, method) == pytest.approx(value + shift, abs=1e-9)
        if method != "clark":
            assert expected_max(mean[order], std[order], method) == pytest.approx(value, abs=1e-9)


@pytest.mark.parametrize(
    ("method", "ross_c"), [*((m, None) for m in GENERAL if m != "clark"), ("ross", 1)]
)
def test_gradients_match_finite_differences(method, ross_c):
    rng = np.random.default_rng(0)
    mean, std = rng.normal(size=(20, 4)), rng.uniform(0.1, 2, (20, 4))
    function = formula("method", method, ross_c)
    slopes = [function(mean + h, std)[0] - function(mean - h, std)[0] for h in 1e-5 * np.eye(4)]
    np.testing.assert_allclose(function(mean, std)[1], np.transpose(slopes) / 2e-5, atol=1e-6)


@pytest.mark.parametrize("method", FORMULAS)
def test_one_variable_is_its_own_maximum(method):
    assert expected_max([2.5], [3], method) == 2.5


def test_monte_carlo_reports_its_own_error():
    mean = np.tile(np.add(MEAN, 1e6), (400, 1))
    value, error = sampled_expected_max(mean, STD, samples=2000, seed=1)
    exact, variance, _ = max_moments(mean[0], STD)
    assert error.mean() == pytest.approx(np.sqrt(variance / 2000), rel=0.01)
    assert np.sqrt((((value - exact) / error) ** 2).mean()) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("method", FACTORS)
def test_identical_formulas_refuse_other_variables(method):
    with pytest.raises(InputError, match=f"'{method}'.*mean"):
        expected_max([0, 1], 1, method)
    with pytest.raises(InputError, match=f"'{method}'.*std"):
        expected_max([0, 0], [1, 2], method)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: expected_max([0, np.nan], 1), "mean must be finite"),
        (lambda: expected_max([0, 0], [1, np.inf]), "std must be finite"),
        (lambda: expected_max([0, 0], [1, -1]), "std must not be negative"),
        (lambda: expected_max([0, 0], [1, 1, 1]), "std of shape"),
        (lambda: expected_max(np.zeros((2, 3)), np.ones((4, 3))), "std of shape"),
        (lambda: expected_max([], []), "mean needs"),
        (lambda: expected_max(["a"], 1), "mean must be an array of real"),
        (lambda: expected_max([0], 1, "exakt"), "'exakt'.*'exact'"),
        (lambda: expected_max([0], 1, ross_c=2), "ross_c"),
        (lambda: expected_max([0], 1, "ross", ross_c=np.nan), "ross_c"),
        (lambda: max_moments([0], 1, "aven"), "'aven' gives no variance"),
        (lambda: sampled_expected_max([0]), "std or cov"),
        (lambda: sampled_expected_max([0], 1, samples=1), "samples"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
