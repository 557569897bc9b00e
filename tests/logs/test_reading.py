"""Reading a data frame: columns, names, episodes and allowed actions."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import tyro

from dmfp import InputError, fit
from dmfp.logs import labels, sheet
from dmfp.logs.columns import Columns
from dmfp.logs.labels import UNNAMED
from dmfp.logs.reading import read_log

pytestmark = pytest.mark.filterwarnings("error")


def frame(*without, **changes):
    columns = {
        "episode": [7, 7, 7, 2, 2],
        "state": ["b", "a", "b", "a", "c"],
        "action": ["None", "NA", "NA", "None", "NA"],
        "reward": [0.5, 1, 2, 3, 4],
        "next_state": ["a", "b", "end", "c", "d"],
        "terminated": [False, False, True, False, False],
    }
    return pd.DataFrame(columns | changes).drop(columns=list(without))


def rows(log):
    names = [*log.states, None]
    arrays = log.episode, log.state, log.action, log.reward, log.next_state, log.terminated
    return [
        (e, names[s], log.actions[a], r, names[n], t)
        for e, s, a, r, n, t in zip(*arrays, strict=True)
    ]


def test_a_log_is_numbered_by_its_sorted_names():
    log = read_log(frame())
    assert (log.states, log.actions) == (["a", "b", "c", "d"], ["NA", "None"])
    assert rows(log) == [
        (0, "b", "None", 0.5, "a", False),
        (0, "a", "NA", 1, "b", False),
        (0, "b", "NA", 2, None, True),
        (1, "a", "None", 3, "c", False),
        (1, "c", "NA", 4, "d", False),
    ]
    assert {x.dtype for x in (log.episode, log.state, log.action, log.next_state)} == {
        np.dtype("i4")
    }
    assert read_log(log) is log


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (frame().rename(columns={"next_state": " Next-State", "state": "STATE"}), {}),
        (frame().rename(columns={"state": "At", "next_state": "next at"}), {"state": "at"}),
        (frame().rename(columns={"terminated": "done"}), {"terminated": "done"}),
        (frame().set_axis(range(6), axis=1), dict(zip(frame(), range(6), strict=True))),
        (frame().set_index("episode"), {}),
        (frame().astype("category"), {}),
        (frame(tags=[{1}] * 5, huge=pd.Series([10**400] * 5, dtype=object)), {}),
        (frame().convert_dtypes(), {}),
        (frame().astype(str), {}),
        (frame().reindex([0, 1, 9, 2, 3, 4]), {}),
        (frame().iloc[[0, 3, 1, 4, 2]], {}),
        (frame(step=[1, 2, 10, 0, 1]).iloc[[2, 4, 0, 3, 1]], {}),
        (frame(t=pd.date_range("2024", periods=5, tz="CET")).iloc[[2, 4, 0, 3, 1]], {"step": "t"}),
        (frame(step=[f"2024-01-0{i}" for i in "12345"]).iloc[[2, 4, 0, 3, 1]], {}),
        (frame("episode"), {}),
        (frame(episode=1), {"episode": ""}),
        (frame(episode=["x", "x ", "X", "y", "y"]), {"letter_case": "ignore"}),
        (frame(state=["b", " a", "B\u00a0", "a", "c"]), {"letter_case": "ignore"}),
        (frame(terminated=["n", "FALSE", " Yes", False, 0]), {}),
        (frame(terminated=["", " ", "true", None, np.nan]), {}),
        (frame(state=["\ufeffb", "a\u200b", "b", "a", "c"]), {}),
        (frame(reward=["0,5", 1.0, "2", 3, "4,0"]), {}),
        (frame("terminated", truncated=[0, 0, 0, 0, 1]), {"episodes_end": "terminated"}),
    ],
)
def test_other_forms_give_the_same_log(data, options):
    before, log, clean = data.copy(), read_log(data, **options), read_log(frame())
    assert (rows(log), log.states) == (rows(clean), clean.states)
    pd.testing.assert_frame_equal(data, before)


@pytest.mark.parametrize("following", [[2.0, 0.0, np.nan, 1.0, None], ["2", "0.0", "end", 1, ""]])
def test_a_number_is_one_state_whatever_its_type(following):
    log = read_log(frame(state=[0, 2, 0, 2, 1], next_state=following))
    assert repr(log.states) == "[0, 1, 2]"
    assert log.next_state.tolist() == [2, 0, UNNAMED, 1, UNNAMED]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["2", "1", "2", "1", "1"], ["1", "2"]),
        ([True, False, True, True, True], [False, True]),
        ([0.5, 1.0, 0.5, 1.0, 1.0], [0.5, 1]),
        (["x", 1, "x", "1", 1], ["x", 1]),
        (["1.1", "1.10", "v", "v", "v"], ["1.1", "1.10", "v"]),
        ([np.array([1, 0]), [0, 1], (0, 1), (1, 0), (1, 0)], [(0, 1), (1, 0)]),
        (pd.cut([1, 1, 3, 3, 3], [0, 2, 4, 6]), ["(0, 2]", "(2, 4]"]),
    ],
)
def test_names_are_plain_values(names, expected):
    assert repr(read_log(frame("next_state", state=names)).states) == repr(expected)


def test_a_databases_decimals_are_numbers():
    values = [Decimal("1.250"), Decimal("2.000")]
    log = read_log(pd.DataFrame({"state": values, "action": 0, "reward": values}))
    assert (repr(log.states), log.reward.tolist()) == ("[1.25, 2]", [1.25, 2])


def test_names_in_another_case_can_be_kept_apart():
    assert read_log(frame(action=list("aAaAa")), letter_case="keep").actions == ["A", "a"]


def test_several_columns_make_tuples():
    data = frame(x=[1, 0, 1, 0, 0], next_x=[0, 1, None, 0, 5], dose=[1, 1, 2, 2, 2])
    log = read_log(data, state=["x", "state"], action=("action", "dose"))
    assert log.states == [(0, "a"), (0, "c"), (1, "b"), (5, "d")]
    assert log.next_state.tolist() == [0, 2, UNNAMED, 1, 3]
    assert log.actions == [("NA", 1), ("NA", 2), ("None", 1), ("None", 2)]
    assert (log.state_columns, log.action_columns) == (("x", "state"), ("action", "dose"))


def test_next_states_follow_from_the_order_within_an_episode():
    log = read_log(frame("next_state").iloc[[0, 3, 1, 4, 2]])
    assert [row[4] for row in rows(log)] == ["a", "b", None, "c", None]
    assert log.terminated.tolist() == [False, False, True, False, False]


@pytest.mark.parametrize(
    ("data", "episodes"),
    [
        (frame("episode", terminated=0), [0, 0, 0, 1, 1]),
        (frame("episode", "next_state", truncated=[1, 0, 0, 0, 0]), [0, 1, 1, 2, 2]),
        (frame("episode", "next_state", terminated=0, step=[0, 1, 0, 1, 0]), [0, 0, 1, 1, 2]),
        (frame("episode", "next_state", "terminated"), [0] * 5),
    ],
)
def test_episodes_follow_from_flags_breaks_and_steps(data, episodes):
    assert read_log(data).episode.tolist() == episodes


@pytest.mark.parametrize("data", [frame().drop(1), frame("next_state", step=[0, 2, 3, 0, 1])])
def test_a_gap_in_an_episode_is_refused(data):
    with pytest.raises(InputError, match=r"row 0 .*`step"):
        read_log(data)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (frame("terminated"), {}, "`episodes_end='terminated'`.*`episodes_end='truncated'`"),
        (frame(), {"episodes_end": "truncated"}, "does not apply"),
        (frame(), {"episodes_end": "done"}, "must be one of"),
        (frame("terminated", Done=0), {}, "`terminated='Done'`"),
        (frame("next_state", next_stat="a"), {}, "`next_state='next_stat'`"),
        (frame("reward", rewrd=1), {}, "`reward='rewrd'`"),
        (frame(State=1), {"state": "STATE"}, "2 columns named"),
        (frame(), {"stat": "x"}, "nearest is 'state'"),
        (frame(), {"action": "state"}, "named twice"),
        (frame(x=1), {"state": ["state", "x"]}, "no column 'next_x'"),
        (frame(x=1, next_x=[1, 1, 1, None, 1]), {"state": ["state", "x"]}, "row 3 .*partly blank"),
        (frame(reward=[1, 2, np.inf, None, 1]), {}, r"row 2 .*\(and 1 more\): reward inf"),
        (frame(reward=[1, "x", 1, 1, 1]).set_axis(list("pqrst")), {}, "row 'q' .*'x' is not"),
        (frame(reward="1,234"), {}, "row 0 .*`decimal=','`"),
        (frame(state=["b", " ", "b", "a", "c"]), {}, "row 1 .*state is blank"),
        (frame(action=[1, 2, 1, None, 1]), {}, "row 3 .*action is blank"),
        (frame(episode=[1, 1, 1, None, 2]), {}, "row 3 .*episode is blank"),
        (frame(next_state=["a", None, "", "c", ""]), {}, "row 1 .*next state is blank"),
        (frame(next_state=list("aBecd")), {}, "row 1 .*'B' differs from 'b'"),
        (frame(episode=list("xxXyy")), {}, "row 2 .*`letter_case='ignore'`"),
        (frame(terminated=[0, 0, 2, 0, 0]), {}, "row 2 .*not a flag"),
        (frame("next_state", episode=1), {}, "row 3 .*already ended, at row 2"),
        (frame(step=[0, 1, 1, 0, 1]), {}, "row 2 .*already, at row 1"),
        (frame(step="01/02/2024"), {}, "row 0 .*neither a number nor a time"),
        (frame().iloc[:0], {}, "no rows"),
        ([1, 2], {}, "got list"),
        (frame(), {"allowed": {"a": ["NA"]}}, "row 3 .*'None' is taken in the state 'a'"),
        (frame().iloc[[0, 3, 1, 4, 2]], {"allowed": {"a": ["None"]}}, "row 1 .*'NA'"),
        (frame(), {"allowed": {"d": []}}, "row 4 .*leads to 'd'"),
        (frame(), {"allowed": {"a": "NA"}}, "list of actions"),
        (frame(), {"allowed": {"z": ["NA"]}}, "no state of the log"),
        (frame(), {"allowed": ["NA"]}, "must be a mapping"),
    ],
)
def test_a_bad_log_gets_one_line_that_names_the_cause(data, options, message):
    with pytest.raises(InputError, match=message) as error:
        read_log(data, **options)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_PAIRS", "MAX_STATES"])
def test_limits(limit, monkeypatch):
    monkeypatch.setattr(sheet, limit, 3)
    with pytest.raises(InputError, match=r"more than 3 .*limit"):
        fit(frame())


def test_a_state_may_have_many_columns():
    cells = {f"{x}cell{i}": [1 + bool(x), 2] for i in range(149) for x in ("", "next_")}
    data = pd.DataFrame(cells).assign(action=0, reward=1)
    assert read_log(data, state=list(cells)[::2]).states == [(1,) * 149, (2,) * 149]


def test_allowed_actions_in_each_form(tmp_path):
    given = {"c": ["NA", "Go"], "d": ["Go"], "unseen": ["NA"]}
    pairs = pd.DataFrame([(s, a) for s in given for a in given[s]], columns=["State", "action"])
    pairs.to_csv(tmp_path / "pairs.csv", sep=";", index=False)
    for allowed in (given, given.get, pairs, tmp_path / "pairs.csv"):
        log = read_log(frame(), allowed=allowed)
        assert log.actions == ["Go", "NA", "None"]
        assert log.allowed.tolist() == [[1, 1, 1], [1, 1, 1], [1, 1, 0], [1, 0, 0]]
        assert rows(log) == rows(read_log(frame()))


def test_a_name_is_found_however_it_is_typed():
    names = [3, "Low", (1, "a"), "q", "Q"]
    assert labels.positions(names, ["3.0", " low", ["1", "a"], "Q", 4]) == [0, 1, 2, 4, UNNAMED]


def test_columns_are_flags_and_need_no_pandas():
    flags = tyro.cli(Columns, args=["--state", "state", "--decimal", ",", "--step", ""])
    assert rows(read_log(frame(), **vars(flags))) == rows(read_log(frame()))
    code = "import sys, dmfp.logs.columns; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
