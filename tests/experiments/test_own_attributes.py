"""A user's agent that is resumed equals an unbroken one, whatever it keeps."""

import logging
from collections import Counter, deque
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from fading import Fading
from hypothesis import given
from hypothesis import strategies as st
from keeping import Aliased, Annealing, Careful, Careless, Enclosed, Forgetful, Keeping, Opaque

import dmfp
from dmfp_agents.registry import BUILT_IN, agent_class
from dmfp_core.storage.checkpoints import read_checkpoint

RIVER = "dmfp/RiverSwim-v0"


@pytest.mark.parametrize(
    ("agent", "starts_again"),
    [(x, 0) for x in (Fading, Keeping, Forgetful, Careful)]
    + [(x, 1) for x in (Opaque, Aliased, Enclosed, Careless, Annealing)],
)
def test_an_extended_run_equals_an_unbroken_one(agent, starts_again, caplog):
    caplog.set_level(logging.INFO, "dmfp")
    wanted = dmfp.train(agent, RIVER, 60, seed=0).regret.tolist()
    dmfp.train(agent, RIVER, 30, out="run")
    assert dmfp.train(agent, resume="run", episodes=60).regret.tolist() == wanted
    assert caplog.text.count("The run starts again") == starts_again
    for episodes in (30, 60):
        result = dmfp.compare(agent, RIVER, seeds=1, episodes=episodes, workers=1, out="out")
    assert result.episodes.regret.tolist() == wanted


def test_an_agent_that_has_lost_an_attribute_is_evaluated_but_not_loaded():
    dmfp.train(Opaque, RIVER, 3, out="run")
    assert dmfp.evaluate("run", episodes=1).steps.tolist() == [20]
    with pytest.raises(dmfp.InputError, match="could not hold the agent's other"):
        dmfp.load_agent("run", gym.make(RIVER))


@pytest.mark.parametrize("kind", [Fading, Opaque])
def test_a_run_of_an_agent_that_had_learned_before_goes_on_or_is_refused(kind):
    def learned():
        return dmfp.train(kind, RIVER, 2, seed=7).agent

    dmfp.train(learned(), RIVER, 3, out="run")
    if kind is Opaque:
        with pytest.raises(dmfp.InputError, match=r"cannot resume: .* other"):
            dmfp.train(resume="run", episodes=6)
    else:
        wanted = dmfp.train(learned(), RIVER, 6, seed=0).regret
        assert dmfp.train(resume="run", episodes=6).regret.tolist() == wanted.tolist()


class Tuned(Fading):
    @dataclass(frozen=True)
    class Options(Fading.Options):
        rate: float = 1.0

    def __init__(self, task, options, seed):
        super().__init__(task, options, seed)
        self.rate = options.rate


def test_a_new_option_is_not_overruled_by_a_saved_attribute():
    agent = dmfp.train(Tuned, RIVER, 3, out="run").agent
    loaded = dmfp.load_agent("run", gym.make(RIVER), rate=2)
    assert (loaded.rate, loaded.calls) == (2, agent.calls)


@pytest.mark.parametrize("name", BUILT_IN)
def test_nothing_of_our_own_is_taken_for_the_users(name):
    options = {"shared_layers": (4,), "warmup_steps": 8} if "dqn" in name else {}
    agent = dmfp.train((type("Mine", (agent_class(name),), {}), options), RIVER, 2).agent
    dmfp.evaluate(agent, RIVER, 1)
    dmfp.save_agent(agent, "agent.npz")
    saved = read_checkpoint(Path("agent.npz"))["attributes"]
    assert (saved["values"].keys() - {"gamma"}, saved["digests"]) == ({"rng"}, {})


KEYS = st.integers() | st.text(max_size=3) | st.tuples(st.integers(), st.booleans())
ARRAYS = st.builds(np.full, st.sampled_from([(), (0, 2), (1001,)]), st.sampled_from([True, 3, 0.1]))
VALUES = st.recursive(
    KEYS | st.none() | st.floats(allow_nan=False) | ARRAYS | st.builds(np.float32, st.just(0.1)),
    lambda x: (
        st.lists(x, max_size=3)
        | st.dictionaries(KEYS, x, max_size=3)
        | st.builds(deque, st.lists(x, max_size=2), st.just(2))
        | st.builds(Counter, st.lists(KEYS))
        | st.sets(KEYS, max_size=1)
    ),
)


@given(value=VALUES)
def test_plain_data_comes_back_as_it_was(value, tmp_path_factory):
    env, path = gym.make(RIVER), tmp_path_factory.getbasetemp() / "agent.npz"
    agent = dmfp.make_agent(Fading, env)
    agent.kept = value
    dmfp.save_agent(agent, path)
    assert repr(dmfp.load_agent(path, env).kept) == repr(value)
