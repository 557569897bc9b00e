import numpy as np
import pytest
from scipy import stats

from dmfp_core.errors import InputError
from dmfp_core.maxima import distribution_expected_max

CLOSED_FORMS = {
    "uniform": ([stats.uniform()] * 3, 3 / 4),
    "beta": ([stats.beta(0.5, 1), stats.beta(2, 1)], 2.5 / 3.5),
    "infinite density": ([stats.beta(0.1, 0.3)], 1 / 4),
    "kink": ([stats.triang(0.3)], 1.3 / 3),
    "exponential": ([stats.expon()] * 3, 1 + 1 / 2 + 1 / 3),
    "infinite variance": ([stats.pareto(1.5)] * 2, 4.5),
    "large means": ([stats.norm(1e6)] * 2, 1e6 + np.pi**-0.5),
    "unequal scales": ([stats.norm(0, 1e-8), stats.norm()], (2 * np.pi) ** -0.5),
    "random variables": ([stats.Normal()] * 2, np.pi**-0.5),
    "bernoulli": ([stats.bernoulli(0.3)] * 2, 1 - 0.7**2),
    "geometric": ([stats.geom(0.5)] * 2, 8 / 3),
    "listed atoms": ([stats.rv_discrete(values=([0.5, 2.25], [0.5, 0.5]))] * 2, 1.8125),
    "mixed": ([stats.bernoulli(0.5), stats.uniform()], 3 / 4),
    "constant": ([stats.bernoulli(1)], 1),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_closed_forms(name):
    laws, expected = CLOSED_FORMS[name]
    assert distribution_expected_max(laws) == pytest.approx(expected, rel=0, abs=1e-9)


@pytest.mark.parametrize(
    ("laws", "message"),
    [
        ([], "distributions must be a list"),
        ([stats.norm(), 3], r"distributions\[1\] must be a scipy"),
        ([stats.beta], "with its parameters"),
        ([stats.cauchy()], "finite mean"),
        ([stats.norm(0, -1)], "valid parameters"),
        ([stats.norm([0, 1])], "one variable"),
        ([stats.randint(0, 10**6)], "too many atoms"),
    ],
)
def test_bad_input_is_named(laws, message):
    with pytest.raises(InputError, match=message):
        distribution_expected_max(laws)
