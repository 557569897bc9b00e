import numpy as np
import pytest
from gymnasium import spaces

from dmfp_core import InputError
from dmfp_core.spaces import codec

NESTED = spaces.Dict(
    a=spaces.Tuple([spaces.Discrete(2, start=-1), spaces.MultiBinary(2)]), b=spaces.Discrete(3)
)


@pytest.mark.parametrize(
    ("space", "size"),
    [
        (spaces.Discrete(5, start=-2), 5),
        (spaces.MultiDiscrete([2, 3], start=[1, -1]), 6),
        (spaces.MultiBinary([2, 2]), 16),
        (spaces.Box(-1, 1, (2,), np.int8), 9),
        (spaces.Box(0, 255, (), np.uint8), 256),
        (NESTED, 24),
    ],
)
def test_codes_and_elements_are_one_to_one(space, size):
    numbering = codec(space)
    elements = [numbering.decode(code) for code in range(size)]
    assert numbering.size == size
    assert all(space.contains(element) for element in elements)
    assert [numbering.encode(element) for element in elements] == list(range(size))


def test_sizes_beyond_64_bits_stay_exact():
    numbering = codec(spaces.MultiDiscrete([10**6] * 5))
    assert numbering.encode([10**6 - 1] * 5) == 10**30 - 1


@pytest.mark.parametrize(
    ("space", "element"),
    [
        (spaces.Discrete(3, start=1), 0),
        (spaces.Discrete(3), 1.5),
        (spaces.Discrete(3), None),
        (spaces.MultiDiscrete([2, 2]), [0, 2]),
        (spaces.MultiDiscrete([2, 2]), [0, np.nan]),
        (spaces.MultiDiscrete([2, 2]), [0]),
        (NESTED, {"b": 0, "c": 0}),
        (NESTED, 3),
    ],
)
def test_elements_outside_are_refused(space, element):
    with pytest.raises(InputError, match="outside its space"):
        codec(space).encode(element)
