"""Files of format 2, which 52eb4c2 wrote. They are never written again.

`expected.json` holds what that release computed from them.
"""

import json
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from commands import ROOT, scalars, snapshot, table

import dmfp
from dmfp.experiments.runs import open_run
from dmfp_core.storage.configs import read_config
from dmfp_core.storage.migrations import migrated_state

pytestmark = pytest.mark.usefixtures("here")
DATA, RIVER = ROOT / "tests/data", "dmfp/RiverSwim-v0"
EXPECTED = json.loads((DATA / "format-2-agents/expected.json").read_text())
UNUSED = "state/reward_cubes"
ON_CHANGE = "refuse", "keep"


@pytest.mark.filterwarnings("ignore:going on after a change", "ignore:this run was begun")
@pytest.mark.parametrize("folder", sorted((DATA / "format-2").iterdir()), ids=lambda p: p.name)
def test_a_run_opens_whole_evaluates_and_resumes(folder, monkeypatch):
    monkeypatch.setattr("dmfp.report.curves.plot_run", lambda _, __, path: path.write_text("new"))
    shutil.copytree(folder, "run")
    rows, before = table("run/episodes.csv"), snapshot("run")
    with open_run(Path("run")) as (_, _, agent), np.load("run/checkpoint.npz") as saved:
        state = agent.state_dict()
        for name in (x for x in saved if x.startswith("state/") and x != UNUSED):
            np.testing.assert_array_equal(state[name.removeprefix("state/")], saved[name])
    assert dmfp.evaluate("run", episodes=2).steps.size == 2
    assert snapshot("run") == before
    if is_scaled := folder.name == "normalised":  # its returns were not the task's scores
        with pytest.raises(dmfp.InputError, match="has changed"):
            dmfp.train(resume="run", episodes=len(rows) + 3)
    is_same = not read_config(Path("run/config.json"))["newer_method"]
    has_changed = hasattr(agent, "belief") or hasattr(agent, "network")
    assert is_same == (not has_changed or folder.name.endswith("paper"))
    run = dmfp.train(resume="run", episodes=len(rows) + 3, on_change=ON_CHANGE[is_scaled])
    assert table("run/episodes.csv")[:-3] == rows
    if wanted := EXPECTED["returns of 9 episodes"].get(folder.name) if is_same else None:
        assert run.returns == pytest.approx(wanted)
    assert len(scalars("run")["return/episode"]) == len(rows) + 3
    assert json.loads(Path("run/config.json").read_text())["format"] == 3
    assert [path.read_text() for path in Path("run").glob("*.png")] == ["new"]


def test_a_comparison_loads_and_takes_more_seeds_and_episodes():
    shutil.copytree(DATA / "format-2-comparison", "out")
    wanted = pd.read_csv("out/summary.csv")[["agent", "beta", "mean", "worst", "return"]]
    pd.testing.assert_frame_equal(dmfp.load_results("out").summary[list(wanted)], wanted)
    agents, before = [("dmfp", {"beta": [0.2, 1]}), "q-learning"], snapshot("out")
    given = {"seeds": 3, "episodes": 8, "workers": 1}
    with pytest.warns(UserWarning, match="newer method"):
        longer, fresh = (dmfp.compare(agents, RIVER, **given, out=out) for out in ("out", None))
    same = longer.episodes.agent == "q-learning"
    pd.testing.assert_frame_equal(longer.episodes[same], fresh.episodes[same])
    assert (longer.summary.mixed == (longer.summary.agent == "dmfp")).all()
    assert Path("out/regret.png").read_bytes() != before[Path("out/regret.png")]
    assert not list(Path("out").glob("*newer*"))


@pytest.mark.parametrize("name", ["bayes-ucbdqn", "boot-dqn"])
def test_a_deep_agents_defaults_become_the_present_ones(name):
    with open_run(DATA / "format-2" / name) as (_, env, agent):
        saved, fresh = vars(agent.options), vars(dmfp.make_agent(name, env).options)
    for option in "n_steps", "target_every", "consistent":
        assert saved[option] == fresh[option]


def test_new_seeds_beside_runs_of_an_older_method_are_marked_as_mixed():
    shutil.copytree(DATA / "format-2-comparison", "out")
    agents = [("dmfp", {"beta": [0.2, 1]}), "q-learning"]
    episodes = int(dmfp.load_results("out").episodes.episode.max())
    summary = dmfp.compare(agents, RIVER, seeds=3, episodes=episodes, workers=1, out="out").summary
    assert (summary.mixed == (summary.agent == "dmfp")).all()


@pytest.mark.parametrize("name", ["dmfp", "psrl", "incr-bayes-ucbvi", "ucbvi-paper", "vbrb-paper"])
def test_options_that_were_defaults_become_the_present_ones(name):
    with open_run(DATA / "format-2" / name) as (_, env, agent):
        saved = vars(agent.options)
        setting = {x: saved[x] for x in saved.keys() & {"constants"}}
        fresh = vars(dmfp.make_agent(name.removesuffix("-paper"), env, **setting).options)
    for option in "tail", "presumed_top", "scale", "kappa":
        assert saved.get(option) == fresh.get(option)


@pytest.mark.parametrize(("addition", "is_edit"), [("# a comment", False), ("LATE = 1", True)])
def test_a_file_that_was_digested_in_the_old_way_is_still_checked(addition, is_edit, monkeypatch):
    shutil.copytree(DATA / "format-2/own", "run")
    Path("fading.py").write_text((ROOT / "tests/support/fading.py").read_text() + addition)
    monkeypatch.delitem(sys.modules, "fading", raising=False)
    with pytest.raises(dmfp.InputError, match="source of fading") if is_edit else nullcontext():
        assert dmfp.train(resume="run", episodes=7).steps.size == 7


def test_saved_agents_have_their_values():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    agent = dmfp.load_agent(DATA / "format-2-agents/firm-lake.npz", env)
    assert dmfp.evaluate(agent, env, 1, seed=0).steps.tolist() == [6]
    agent = dmfp.load_agent(DATA / "format-2-agents/river.npz", gym.make(RIVER))
    np.testing.assert_allclose(agent.q_values(range(6)), EXPECTED["river"], atol=1e-6)


def test_bins_and_statistics_come_from_the_run():
    for run, name, given in (
        ("format-2/bins", "Pendulum-v1", {"bins": 4, "action_bins": 3}),
        ("format-1/bins", "MountainCar-v0", {"bins": (4, 6), "bounds": (-1, 1)}),
    ):
        with pytest.raises(dmfp.InputError, match="other bins"):
            dmfp.load_agent(DATA / run, dmfp.make_env(name, **given))
    env = dmfp.make_env("CartPole-v1", wrapper=["NormalizeObservation", "NormalizeReward"])
    dmfp.load_agent(DATA / "format-2/normalised", env)
    assert (env.env.obs_rms.count, env.return_rms.count) == pytest.approx((87.0001, 81.0001))


def test_the_starts_that_k_learning_had_counted_become_the_beliefs():
    agent = dmfp.make_agent("k-learning", gym.make(RIVER), temperature="optimised")
    for first in 4, 2, 2, 2:
        agent.observe(first, 0, 0.0, 0, False, True)
    old = agent.state_dict() | {"starts": {"0x2": 3, "0x4": 1}}
    del old["start_counts"]
    agent.load_state_dict(migrated_state({"format": 2, "agent": "k-learning", "state": old}, agent))
    assert agent.belief.model().start.tolist() == [0.25, 0, 0.75, 0]
