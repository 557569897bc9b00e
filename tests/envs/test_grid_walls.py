import gymnasium as gym
import pytest

from dmfp_core import InputError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
HEADER = "type octile\r\nheight 2\r\nwidth 5\r\nmap\r\n"


def grid(text, **keywords):
    return gym.make("dmfp/GridWorld-v0", map=text, success=1, render_mode="ansi", **keywords)


@pytest.mark.parametrize(
    ("text", "keywords"),
    [
        ("T@T#T\nS...G", {"walls": "T@"}),
        ("XXXXX\nS...G", {"walls": ["X"]}),
        (HEADER + "T@OWT\r\nS...G", {}),
    ],
)
def test_other_symbols_block_as_walls_do(text, keywords):
    env = grid(text, **keywords)
    mdp = env.unwrapped.mdp
    assert (mdp.n_states, mdp.optimal_value(4), mdp.optimal_value(6)) == (5, 0, 2)
    env.reset()
    assert env.render() == "#####\n@...G\n"


def test_symbols_with_two_meanings_warn_until_one_is_named():
    for text, keywords in ("TTTTT\nS...G", {}), ("@@T@@\nS...G", {"walls": "@"}):
        with pytest.warns(UserWarning, match="name it in `walls`"):
            assert grid(text, **keywords).unwrapped.mdp.optimal_value(4) == 1
        grid(text, terminal="T", **keywords)
    grid("T.S.T")
    with pytest.warns(UserWarning, match="S is swamp"):
        grid(HEADER + "SSS..\n....G")
    assert grid(HEADER + "SSS..\n....T", rewards={"S": 0, "T": 1}).unwrapped.mdp.n_states == 10


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        ("S@G", {}, "name it in `walls`"),
        ("S.G", {"walls": "S"}, "cannot hold 'S'"),
        ("S.G", {"walls": ["TT"]}, "not a single"),
        ("S.G", {"walls": 1}, "must be a string"),
        ("S.T", {"walls": "T", "rewards": {"T": 2}}, "and also in"),
        (HEADER + "S...G", {}, "has 1 rows of 5 cells"),
        (HEADER + "S...G\n..x..", {}, "line 6 of the map"),
    ],
)
def test_bad_walls_are_named(text, keywords, message):
    with pytest.raises(InputError, match=message):
        grid(text, **keywords)
