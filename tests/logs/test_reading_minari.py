"""Minari data sets, written here by Minari's own storage."""

import json
import sys

import minari
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from dmfp import InputError
from dmfp.logs.labels import UNNAMED
from dmfp.logs.reading import read_log


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Save two episodes over the same three observations; the first terminates."""
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def write(space, observations, form="hdf5", rewards=(0.5, 1.0)):
        folder = tmp_path / "toy-v0"
        folder.mkdir()
        storage = MinariStorage.new(folder / "data", space, spaces.Discrete(2), data_format=form)
        storage.update_metadata({"dataset_id": "toy-v0", "minari_version": minari.__version__})
        storage.update_episodes(
            EpisodeBuffer(
                observations=observations,
                actions=[1, 0],
                rewards=list(rewards),
                terminations=[False, ended],
                truncations=[False, not ended],
            )
            for ended in (True, False)
        )
        return folder

    return write


@pytest.mark.parametrize("form", ["hdf5", "arrow"])
@pytest.mark.parametrize(
    ("space", "observations", "states"),
    [
        (spaces.Discrete(3), [0, 1, 2], [0, 1, 2]),
        (spaces.Box(0, 9, (1, 2), int), np.arange(6).reshape(3, 1, 2), [(0, 1), (2, 3), (4, 5)]),
        (
            spaces.Dict(a=spaces.Discrete(3), b=spaces.Tuple([spaces.MultiDiscrete([2, 2])])),
            {"a": [0, 1, 2], "b": (np.array([[0, 1], [1, 1], [0, 0]]),)},
            [(0, 0, 1), (1, 1, 1), (2, 0, 0)],
        ),
    ],
)
def test_a_data_set_is_read_by_object_id_or_folder(space, observations, states, form, write):
    folder = write(space, observations, form)
    for source in (minari.load_dataset("toy-v0"), "toy-v0", folder):
        log = read_log(source)
        assert repr(log.states) == repr(states)
        assert log.episode.tolist() == [0, 0, 1, 1]
        assert log.action.tolist() == [1, 0, 1, 0]
        assert log.reward.tolist() == [0.5, 1, 0.5, 1]
        assert log.next_state.tolist() == [1, UNNAMED, 1, 2]
        assert log.terminated.tolist() == [False, True, False, False]


def test_continuous_observations_are_read(write):
    observations = np.array([[0.5, 1], [0.25, 2], [0, 3]], np.float32)
    log = read_log(write(spaces.Box(0, 3, (2,)), observations))
    assert [log.states[i] for i in log.state[:2]] == [(0.5, 1), (0.25, 2)]


def test_messages_name_the_step_the_id_and_the_extra(write, monkeypatch):
    folder = write(spaces.Discrete(3), [0, 1, 2], rewards=(0, np.nan))
    with pytest.raises(InputError, match="step 1 of episode 0"):
        read_log(folder)
    with pytest.raises(InputError, match="no file or local Minari data set"):
        read_log("other-v0")
    with pytest.raises(InputError, match="`state` does not apply"):
        read_log(folder, state="x")
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(InputError, match="the extra minari"):
        read_log(folder)


def test_the_code_that_a_data_set_names_is_not_run(write, here):
    (here / "named_env.py").write_text("")
    sys.path.insert(0, str(here))
    folder = write(spaces.Discrete(3), [0, 1, 2])
    file = folder / "data" / "metadata.json"
    metadata = json.loads(file.read_text())
    metadata["env_spec"] = EnvSpec("Toy-v0", "named_env:Toy").to_json()
    file.write_text(json.dumps(metadata))
    assert read_log(folder).states == [0, 1, 2]
    del metadata["action_space"]
    file.write_text(json.dumps(metadata))
    with pytest.raises(InputError, match="would run the code"):
        read_log(folder)
    assert "named_env" not in sys.modules
