import json
import signal
import sys
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from commands import dmfp, episodes, scalars, snapshot, start, wait_for_rows
from toy_envs import Corridor

from dmfp import train
from dmfp_agents import load_agent, make_agent, save_agent
from dmfp_agents.registry import agent_class
from dmfp_core import InputError
from dmfp_core.errors import DivergenceError
from dmfp_core.run.loop import Loop
from dmfp_core.storage.folder import locked

pytestmark = pytest.mark.usefixtures("here")
TASK = "--env dmfp/Chain-v0"


def finish_and_compare(flags):
    """Resumes `cut` past where it stopped, and compares it with an unbroken run."""
    total = episodes("cut").count("\n") + 20
    assert dmfp(f"train --resume cut --episodes {total}") == 0
    assert dmfp(f"train {flags} --episodes {total} --out whole") == 0
    assert episodes("cut") == episodes("whole")
    assert [step for step, _ in scalars("cut")["regret/cumulative"]] == list(range(1, total + 1))


@pytest.mark.parametrize(
    "agent",
    [
        *("dmfp", "psrl", "incr-bayes-ucbvi", "boss", "q-learning", "ucb-advantage"),
        "k-learning --temperature optimised",
    ],
)
def test_sigkill_loses_nothing(agent):
    flags = f"--agent {agent} {TASK}"
    process = start(f"train {flags} --episodes 10000000 --checkpoint-seconds 0 --out cut")
    wait_for_rows("cut", 3, process)
    process.kill()
    process.communicate()
    with Path("cut/episodes.csv").open("a") as file:
        file.write("9999,10,0.3")  # as if cut off in the middle of a line
    finish_and_compare(flags)


@pytest.mark.skipif(sys.platform == "win32", reason="there, a signal that is sent kills at once")
@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_signal_saves_and_prints_how_to_resume(kind):
    process = start(f"train {TASK} --episodes 10000000 --out cut")
    wait_for_rows("cut", 1, process)
    assert dmfp("train --resume cut") == 2  # a second process is turned away
    process.send_signal(kind)
    assert "dmfp train --resume cut" in process.communicate()[0]
    assert process.returncode == 128 + kind
    finish_and_compare(TASK)


def test_a_full_disk_spoils_nothing():
    pytest.importorskip("resource")
    assert dmfp(f"train {TASK} --episodes 5 --out cut") == 0
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))"
    process = start("train --resume cut --episodes 5000", limit)
    output = process.communicate()[0]
    assert process.returncode == 1
    assert "File too large" in output
    assert "Traceback" not in output
    finish_and_compare(TASK)


@pytest.mark.parametrize(
    ("fault", "episode", "is_saved", "helps"),
    [
        (ConnectionError(), 2, True, True),
        (KeyboardInterrupt(), 2, True, True),
        (signal.SIGINT, 2, True, True),
        (DivergenceError(), 2, True, False),
        (InputError(), 2, True, False),
        (ConnectionError(), 0, True, False),
        (ConnectionError(), 2, False, False),
        (signal.SIGINT, 2, False, False),
    ],
)
def test_resuming_is_advised_only_where_it_can_help(
    fault, episode, is_saved, helps, monkeypatch, capsys
):
    def failing(loop, number, *args):
        if number == episode:
            if fault is not signal.SIGINT:
                raise fault
            signal.raise_signal(fault)
        return play(loop, number, *args)

    play, line = Loop.play, f"train --agent ce {TASK} --episodes 9 --checkpoint-seconds 0 --out run"
    monkeypatch.setattr(Loop, "play", failing)
    if not is_saved:
        monkeypatch.setattr(agent_class("ce"), "state_dict", lambda _: None)
    assert dmfp(line) != 0
    assert ("dmfp train --resume run" in "".join(capsys.readouterr())) == helps
    assert dmfp(line) == 2
    assert ("--resume" in capsys.readouterr().err) == (is_saved and episode > 0)


def flip_a_byte(data):
    at = data.index(b"state/visits.npy") + 200
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize("damage", [flip_a_byte, lambda data: data[:-100], lambda data: b""])
def test_a_damaged_checkpoint_is_named_and_nothing_is_changed(damage, capsys):
    assert dmfp(f"train {TASK} --episodes 5 --out run") == 0
    path = Path("run/checkpoint.npz")
    path.write_bytes(damage(path.read_bytes()))
    before = snapshot("run")
    assert dmfp("train --resume run --episodes 9") == 2
    assert "checkpoint.npz is damaged" in capsys.readouterr().err
    assert snapshot("run") == before


def test_a_pickle_in_a_checkpoint_is_not_loaded():
    assert dmfp(f"train {TASK} --episodes 2 --out run") == 0
    with (
        zipfile.ZipFile("run/checkpoint.npz", "a") as archive,
        archive.open("state/x.npy", "w") as file,
    ):
        np.save(file, np.array([{}]), allow_pickle=True)
    with pytest.raises(InputError, match="damaged"):
        load_agent("run", gym.make("dmfp/Chain-v0"))


def test_what_would_spoil_a_run_is_refused(capsys):
    assert dmfp(f"train {TASK} --episodes 5 --out run") == 0
    before = snapshot("run")
    with locked(Path("run")):
        assert dmfp("train --resume run --episodes 9") == 2
    assert dmfp("train --resume run --seed 4 --beta 2") == 2
    error = capsys.readouterr().err
    assert "another process is using run" in error
    assert "leave out --beta, --seed" in error
    assert snapshot("run") == before

    config = Path("run/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format": 4}))
    assert dmfp("train --resume run") == 2
    assert "has format 4; upgrade dmfp" in capsys.readouterr().err


def test_a_changed_environment_is_not_resumed(capsys):
    Path("map.txt").write_text("S..G")
    flags = """--env dmfp/GridWorld-v0 --env-kwargs '{"map_file": "map.txt"}'"""
    assert dmfp(f"train {flags} --episodes 3 --out run") == 0
    before = snapshot("run")
    for changed in ("S..g", "S...G"):
        Path("map.txt").write_text(changed)
        assert dmfp("train --resume run --episodes 5") == 2
        assert "the environment has changed" in capsys.readouterr().err
    assert snapshot("run") == before


def test_a_checkpoint_keeps_huge_codes_and_refuses_keys_that_json_would_change():
    space = gym.spaces.Box(0, 255, (32, 32, 3), np.uint8)
    env = Corridor(space, lambda cell: np.full(space.shape, 255 - cell, np.uint8))
    agent = make_agent("k-learning", env, 0, horizon=4, temperature="optimised")
    train(agent, env, 2, seed=0)
    save_agent(agent, "agent.npz")
    assert load_agent("agent.npz", env).belief.codes == agent.belief.codes
    agent.state_dict = lambda: {"q": {0: [1.0]}}
    with pytest.raises(InputError, match="string keys"):
        save_agent(agent, "agent.npz")
