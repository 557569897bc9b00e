"""`boot-dqn` draws a head whenever an episode is abandoned, so every way must start it alike."""

import pytest

import dmfp
from dmfp_agents.deep.boot_dqn import BootDqn

pytestmark = pytest.mark.usefixtures("here")
SMALL = {"shared_layers": (8,), "replay_size": 200}


def trained(episodes, out=None):
    return dmfp.train(("boot-dqn", SMALL), "CartPole-v1", episodes, seed=0, out=out).steps.tolist()


@pytest.fixture(autouse=True)
def no_figure(monkeypatch):
    monkeypatch.setattr("dmfp.report.curves.plot_run", lambda _, __, path: path.touch())


def test_a_seed_is_the_same_in_memory_resumed_and_compared():
    compared = dmfp.compare([("boot-dqn", SMALL)], "CartPole-v1", seeds=1, episodes=6, workers=1)
    trained(4, "run")
    resumed = dmfp.train(resume="run", episodes=6).steps.tolist()
    assert trained(6) == resumed == compared.episodes.steps.tolist()


def test_a_run_that_an_earlier_release_began_with_one_more_draw_resumes(monkeypatch):
    with monkeypatch.context() as patch:
        make = BootDqn.__init__
        patch.setattr(
            BootDqn, "__init__", lambda x, *a, **k: make(x, *a, **k) or x.abandon_episode()
        )
        whole = trained(6)
        trained(4, "run")
    assert whole[:4] != trained(4)
    assert dmfp.train(resume="run", episodes=6).steps.tolist() == whole
