"""A file gives the log that was written to it, or a message that names the line."""

import sys

import numpy as np
import pandas as pd
import pytest

from dmfp import InputError
from dmfp.logs import delimited
from dmfp.logs.labels import UNNAMED
from dmfp.logs.reading import read_log

pytestmark = pytest.mark.filterwarnings("error")

NAMES = [
    [0, 1, 2, 3],
    [-1, 0.25, 2, 10],
    ["NA", "None", "a, b; c", "café"],
    ["007", "08", "1", "x"],
    [2**62, 2**62 + 1, 2**62 + 2, 2**62 + 3],
]
HEADER = "state,action,reward\n"


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        (tmp_path / "log.csv").write_bytes(text.encode(saved_as))
        return read_log(tmp_path / "log.csv", **options)

    return read


@pytest.mark.parametrize("seed", range(30))
def test_a_random_log_survives_every_form(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(delimited, "CHUNK", rng.choice([40, 10_000]))
    states, actions = NAMES[seed % 5], NAMES[rng.integers(5)]
    episode = np.repeat(np.arange(5), rng.integers(2, 6, 5))
    n, last = len(episode), np.append(np.diff(episode) > 0, True)
    state, action = (rng.permutation(np.arange(n) % 4) for _ in range(2))
    terminated = last & (rng.random(n) < 0.5)
    following = np.where(last, UNNAMED, np.roll(state, -1))
    reward = rng.integers(-9999, 9999, n) / 4
    step = np.arange(n) - np.searchsorted(episode, episode)
    mark, separator = [".,", ",;", ".\t", ",,", ".|", ". "][seed % 6]

    def spelt(names, codes):
        return [str([*names, ""][i]).replace(".", mark) for i in codes]

    data = pd.DataFrame(
        {
            "Episode": episode + 2**62,
            "state": spelt(states, state),
            "ACTION": spelt(actions, action),
            "reward": reward,
            "Next State": spelt(states, following),
            "terminated": np.where(terminated, *[("TRUE", "false"), ("yes", "no"), "10"][seed % 3]),
            "note": "two\nlines",
        }
    )
    if rng.random() < 0.5 or separator == " ":
        del data["Next State"]
    data = data.iloc[np.argsort(step, kind="stable")] if rng.random() < 0.5 else data
    data = data.astype({"Episode": object}).reindex([*data.index[:3], -1, *data.index[3:]])
    path = tmp_path / rng.choice(["log.csv", "log.txt"])
    text = data.to_csv(index=False, sep=separator, decimal=mark)
    title = rng.choice(["", "\ufeff", "State and reward, by action\n\n"])
    path.write_text(title + text + "\n", encoding="utf-8", newline=rng.choice(["\n", "\r\n"]))

    log = read_log(path)
    assert repr((log.states, log.actions)) == repr((states, actions))
    found = log.episode, log.state, log.action, log.reward, log.next_state, log.terminated
    np.testing.assert_array_equal(found, [episode, state, action, reward, following, terminated])


@pytest.mark.parametrize("name", ["log.csv.gz", "log.zip", "log.parquet"])
def test_compressed_and_parquet_files(name, tmp_path):
    data = pd.DataFrame({"state": ["b", "a"], "action": [1, 0], "reward": [0.5, 2], "episode": 1})
    data = data.set_index("episode")
    (data.to_parquet if "parquet" in name else data.to_csv)(tmp_path / name)
    log = read_log(str(tmp_path / name))
    assert (log.states, log.state.tolist(), log.reward.tolist()) == (["a", "b"], [1, 0], [0.5, 2])
    (tmp_path / name).write_text("damaged")
    with pytest.raises(InputError, match="cannot read"):
        read_log(tmp_path / name)


def test_lists_in_parquet_become_tuples(tmp_path):
    data = pd.DataFrame({"state": [[1, 0], [0, 1]], "action": 0, "reward": 0})
    data.to_parquet(tmp_path / "log.pq")
    assert read_log(tmp_path / "log.pq").states == [(0, 1), (1, 0)]


def test_a_missing_extra_or_file_is_named(tmp_path, monkeypatch):
    (tmp_path / "log.parquet").touch()
    with pytest.raises(InputError, match="no file"):
        read_log(tmp_path / "log.csv")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match="the extra parquet"):
        read_log(tmp_path / "log.parquet")


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1.234", "1.000,5"], {}, [1234, 1000.5]),
        (["1,234", "0.5"], {}, [1234, 0.5]),
        (["1 234,5", "\u22122"], {}, [1234.5, -2]),
        (["1.234"], {"decimal": "."}, [1.234]),
        (["1.234"], {"decimal": ","}, [1234]),
        (["1"] * 300 + ["1.234", "0,5"], {}, [1] * 300 + [1234, 0.5]),
    ],
)
def test_decimal_marks(cells, options, expected, read):
    text = "state;action;reward\n" + "".join(f"a;b;{cell}\n" for cell in cells)
    assert read(text, **options).reward.tolist() == expected


@pytest.mark.parametrize(
    ("text", "states"),
    [
        (HEADER + "3,a,1\n3.0,a,1\n\uff13,a,1\n 3 ,a,1\n", [3]),
        (HEADER + '"1,1",a,1\n"1,10",a,1\n', ["1,1", "1,10"]),
        (HEADER + "TRUE,a,1\nfalse,a,1\n", [False, True]),
        (HEADER + "1,a,1\n" * 300 + "goal,a,1\n" * 2, ["1", "goal"]),
        ("state;action;reward\n1.000;a;0,5\n1;a;1\n1 000;a;1\n", [1, 1000]),
        ("state,action,reward,next_state\n1,a,1,2\n2,a,1,NA\n", [1, 2]),
    ],
)
def test_the_types_of_names(text, states, read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK", 300)
    assert repr(read(text).states) == repr(states)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1O,0,1,1,no,", "state '1O' is text among numbers"),
        ("1,O,1,1,no,", "action 'O' is text among numbers"),
        ("1,0,1,yes", "4 cells, and the header has 6"),
        ("1,0,1,1,,", "terminated is blank, but other rows"),
        ("1,0,1,9,1,no,", "7 cells, and the header has 6"),
        ("01,0,1,1,no,", "state '01' differs from '1' only by zeros"),
        ('1,0",1,1,no,', "only by zeros or marks"),
        ("Total,Total,60,,yes,", "state 'Total' is text among numbers|action 'Total' is text"),
        ("60,0,60,60,no,", "a row of totals"),
        ('1,0,1,1,no,"\n1,0,1,1,no,"', "a stray quote"),
    ],
)
def test_a_slip_that_could_be_meant_is_refused_with_its_line(line, message, read):
    text = "state,action,reward,next_state,terminated,note\n" + "1,0,1,1,no,\n" * 60
    with pytest.raises(InputError, match=f"line 62 of .*({message})"):
        read(text + line)


@pytest.mark.parametrize("totals", [["Total,Total,25"], ["Subtotal,b,25"] * 2, ["z,b,25"]])
def test_totals_among_words_are_refused_but_a_large_reward_is_not(totals, read):
    rows = "a,b,1\n" * 25
    with pytest.raises(InputError, match=r"line 27 of .*totals"):
        read(HEADER + "".join(f"{rows}{x}\n" for x in totals))
    assert read(HEADER + rows + "a,b,25\n" + "total,b,1\n" * 2).states == ["a", "total"]


def test_measurements_are_read_exactly_or_refused(read):
    values = np.random.default_rng(0).normal(0, 1000, 50)
    rows = [f"{x!r};a;1\n".replace(".", ",") for x in values.tolist()]
    text = "state;action;reward\n" + "".join(rows)
    assert read(text).states == sorted(values)
    with pytest.raises(InputError, match=r"line 52 .*'<0,1' is not a finite number"):
        read(text + "<0,1;a;1\n" * 3)


def test_a_separator_may_end_every_row(read):
    assert read(HEADER + "a,b,1,\n" * 3).reward.tolist() == [1] * 3


def test_spaces_cannot_separate_a_blank_cell(read):
    with pytest.raises(InputError, match=r"line 3 of .* has 4 cells"):
        read("state action reward next_state terminated\na x 1 b no\nb x 1  yes\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("x;y;z\n1;2;3\n", "no column 'action' among 'x', 'y', 'z'"),
        ("Title\n\n" + HEADER + '"a\nb",c,1\n\n,,\na,b,\n', "line 8 .*reward is blank"),
        (HEADER + "a,b,1\na,b,inf\n", "line 3 .*not a finite number"),
        (HEADER + "1,b,1\n#N/A,b,1\n", "line 3 .*missing"),
        (HEADER + "a,b,1\na,b,0,5\n", "line 3 .*cells, and the header has 3"),
        (HEADER + "a,b,1\n" * 300 + "a,b,0,5,5,5\n", "line 302 .*cells, and the header has 3"),
        (HEADER + "a,b,1\n" * 303 + "a,b,0,5,5,5\n", "line 305 .*cells, and the header has 3"),
        (HEADER + 'a,b,1\n"a,b,1\na,b,1\n', "line 3 .*quote"),
        (HEADER + 'a,b,1\na,b,"1\n', "line 3 .*never closed"),
        ("action,reward\n" + "a,1\nb,2\n" * 9 + "Average,1.5\n", "line 20 .*totals"),
        (HEADER + 'a,b,1\na,b,"1,234"\n', "line 3 .*`decimal=','`"),
        ("state;action;reward\na;b;1\na;b;1.234\n", "line 3 .*`decimal=','`"),
        ("state;action;reward\n1;b;1\n1.000;b;1\n", "line 3 .*`decimal=','`"),
        ("state;action;reward\na;b;0,5\na;b;0.5\n", "line 3 .*decimal mark"),
        ("state;action;reward\n1,1;b;0,5\n1,10;b;1\n", "line 3 .*two pairs"),
    ],
)
def test_a_bad_file_names_the_line(text, message, read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK", 300)
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(encoding, read):
    with pytest.raises(InputError, match="`encoding="):
        read(HEADER + "café,b,1\n", encoding)
    assert read(HEADER + "café,b,1\n", encoding, encoding=encoding).states == ["café"]
