import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

from dmfp_core.agent import Task
from dmfp_core.errors import InputError
from dmfp_envs.arcade import FreshStart, make_atari, make_minatar


def episode(env, seed, steps):
    observations = [env.reset(seed=seed)[0]]
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps):
        observation, _, terminated, truncated, _ = env.step(action)
        observations.append(observation)
        if terminated or truncated:
            break
    return np.array(observations)


def test_importing_the_module_loads_no_gpl_package():
    code = "import sys, dmfp_envs.arcade; sys.exit(bool({'ale_py', 'minatar'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("make", "module", "extra"),
    [(make_atari, "ale_py", "atari"), (make_minatar, "minatar.gym", "minatar")],
)
def test_a_missing_package_gives_the_install_command(monkeypatch, make, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'pip install "\.\[{extra}\]"'):
        make("Any-v0")


def test_fresh_start_forgets_the_sticky_action_and_narrows_the_seed():
    class Sticky(gym.Env):
        game = type("Game", (), {"last_action": 3})()

        def reset(self, *, seed=None, options=None):
            return (self.game.last_action, seed), {}

    assert FreshStart(Sticky()).reset(seed=2**40 + 5)[0] == (0, 5)


@pytest.mark.parametrize("game", ["Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"])
def test_a_minatar_episode_depends_on_its_seed_alone(game):
    pytest.importorskip("minatar")
    used, fresh = (make_minatar(f"MinAtar/{game}-v1", sticky_action_prob=0.8) for _ in range(2))
    episode(used, 1, 200)
    np.testing.assert_array_equal(episode(used, 2**50, 200), episode(fresh, 2**50, 200))
    assert Task.of(used).time_limit == 10_000


def test_pong_gives_overlapping_stacks_and_depends_on_its_seed_alone():
    pytest.importorskip("ale_py")
    pytest.importorskip("cv2")
    env = make_atari("ale_py:ALE/Pong-v5", max_episode_steps=40)
    stacks = episode(env, 2**50, 100)
    assert (stacks.shape, stacks.dtype) == ((41, 4, 84, 84), np.uint8)
    np.testing.assert_array_equal(stacks[1:, :-1], stacks[:-1, 1:])
    assert not np.array_equal(episode(env, 1, 100), stacks)
    np.testing.assert_array_equal(episode(env, 2**50, 100), stacks)


@pytest.mark.parametrize(
    ("env_id", "kwargs", "cause"),
    [
        ("MinAtar/Brekout-v1", {}, "MinAtar/Breakout-v1"),
        ("CartPole-v1", {}, "unknown MinAtar game"),
        ("MinAtar/Breakout-v1", {"colour": 1}, "colour"),
        ("MinAtar/Breakout-v1", {"max_episode_steps": 0}, "max_episode_steps"),
    ],
)
def test_a_bad_game_or_argument_is_refused(env_id, kwargs, cause):
    pytest.importorskip("minatar")
    with pytest.raises(InputError, match=cause):
        make_minatar(env_id, **kwargs)
