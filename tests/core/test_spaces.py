import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from dmfp_agents import make_agent
from dmfp_core import InputError, Task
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


@given(st.lists(st.text(max_size=12), min_size=2, max_size=2, unique=True))
def test_text_has_a_code_of_its_own_whatever_its_characters(texts):
    numbering = codec(spaces.Tuple([spaces.Text(12), spaces.Discrete(3)]))
    codes = [numbering.encode((text, 2)) for text in texts]
    assert codes[0] != codes[1] and max(codes) < numbering.size
    assert [numbering.decode(code) for code in codes] == [(text, 2) for text in texts]


def test_bytes_have_the_same_code_in_any_type():
    numbering = codec(spaces.Box(0, 255, (3,), np.uint8))
    assert numbering.encode(np.array([1, 2, 3], np.uint8)) == numbering.encode([1, 2, 3]) == 66051


@pytest.mark.parametrize(
    ("agent", "part", "remedy"),
    [
        ("dmfp", spaces.Sequence(spaces.Discrete(2)), "FilterObservation"),
        ("dqn", spaces.Sequence(spaces.Discrete(2)), "FilterObservation"),
        ("q-learning", spaces.Box(0, 1, (2,)), "`bins`"),
        ("dmfp", spaces.MultiBinary(5000), "bayes-ucbdqn"),
    ],
)
def test_an_unsupported_part_is_named_with_a_remedy(agent, part, remedy):
    space = spaces.Dict(cell=spaces.Discrete(4), bag=spaces.Tuple([part]))
    with pytest.raises(InputError, match=rf"\['bag'\]\[0\].*{remedy}"):
        make_agent(agent, Task(space, spaces.Discrete(2)))
