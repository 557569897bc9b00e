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


@pytest.mark.parametrize(
    ("text", "keywords"),
    [
        ("TTTTT\nS...G", {}),
        ("#TT##\nS...G", {}),
        ("##T##\nS...G", {}),
        ("##T##\nS...g", {}),
        ("##T##\nS...X", {"rewards": {"X": 1}}),
        ("##T##\nS...X", {"terminal": "X"}),
        ("#TT##\nS....", {}),
    ],
)
def test_a_t_that_could_be_a_tree_must_be_named(text, keywords):
    with pytest.raises(InputError, match=r'name it in `walls`, or in `rewards` as {"T": 1}'):
        grid(text, **keywords)
    trees = grid(text, walls="T", **keywords).unwrapped.mdp
    assert (trees.n_states, trees.optimal_value(4)) == (5, 0)
    goals = grid(text, **keywords | {"rewards": keywords.get("rewards", {}) | {"T": 1}})
    assert goals.unwrapped.mdp.optimal_value(4) == 1


def test_a_t_that_is_named_or_the_only_goal_is_a_goal():
    assert grid("T.S.T", terminal="T").unwrapped.mdp.optimal_value(9) == 1
    assert grid("#S.LT", rewards={"L": -0.25}).unwrapped.mdp.optimal_value(9) == 0.75


def test_swamp_and_ground_must_be_named_to_be_starts_and_goals():
    with pytest.raises(InputError, match=r'S is swamp.*`rewards` as {"S": 0}'):
        grid(HEADER + "SSS..\n...GG")
    with pytest.raises(InputError, match=r'G is ground.*`rewards` as {"G": 1}'):
        grid(HEADER + "SSS..\n...GG", rewards={"S": 0})
    mdp = grid(HEADER + "SSS..\n...GG", rewards={"S": 0, "G": 1}).unwrapped.mdp
    assert mdp.optimal_value(4) == pytest.approx((0 + 1 + 2) / 3)
    assert grid(HEADER + "S....\n....T", rewards={"T": 1}).unwrapped.mdp.n_states == 10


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
