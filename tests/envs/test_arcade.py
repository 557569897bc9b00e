import subprocess
import sys
import tracemalloc
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace

import gymnasium as gym
import imageio.v3 as iio
import numpy as np
import pytest
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation

import dmfp
from dmfp_core.agent import Task
from dmfp_core.errors import InputError
from dmfp_envs.arcade import FreshStart, make_atari, make_minatar


@pytest.fixture
def ale():
    if sys.platform == "darwin":  # it has no wheel for Intel Macs
        pytest.importorskip("ale_py")
    import ale_py

    return ale_py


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
    with pytest.raises(InputError, match=rf'pip install "dmfp\[{extra}\]"'):
        make("Any-v0")


def test_fresh_start_forgets_the_sticky_action_and_narrows_the_seed():
    class Sticky(gym.Env):
        game = type("Game", (), {"last_action": 3})()

        def reset(self, *, seed=None, options=None):
            return (self.game.last_action, seed), {}

    assert FreshStart(Sticky()).reset(seed=2**40 + 5)[0] == (0, 5)


@pytest.mark.parametrize("game", ["Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"])
def test_a_minatar_episode_depends_on_its_seed_alone(game):
    used, fresh = (make_minatar(f"MinAtar/{game}-v1", sticky_action_prob=0.8) for _ in range(2))
    episode(used, 1, 200)
    np.testing.assert_array_equal(episode(used, 2**50, 200), episode(fresh, 2**50, 200))
    assert Task.of(used).time_limit == 10_000


def test_pong_gives_overlapping_stacks_and_depends_on_its_seed_alone(ale, monkeypatch):
    env = make_atari("ale_py:ALE/Pong-v5", max_episode_steps=40)
    monkeypatch.delattr(ale.AtariEnv, "load_game")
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
    with pytest.raises(InputError, match=cause):
        make_minatar(env_id, **kwargs)


def test_a_used_console_plays_as_one_whose_rom_was_just_loaded(ale):
    given = {"repeat_action_probability": 0.0, "mode": 1, "difficulty": 1}
    ours = make_atari("ALE/SpaceInvaders-v5", **given)
    stock = AtariPreprocessing(gym.make("ALE/SpaceInvaders-v5", frameskip=1, **given))
    episode(ours, 1, 60)
    wanted = episode(FrameStackObservation(stock, 4), 2, 60)
    np.testing.assert_array_equal(episode(ours, 2, 60), wanted)


@pytest.mark.parametrize(("game", "chance"), [("ALE/Pong-v5", 0.25), ("PongNoFrameskip-v4", 0)])
def test_each_frame_keeps_the_last_action_with_the_games_own_chance(ale, game, chance):
    env, taken = make_atari(game), []
    env.reset(seed=0)
    screen = env.unwrapped.ale.getScreenRGB()
    env.unwrapped.step = lambda action: (taken.append(action) or screen, 0, False, False, {})
    asked = 1 + np.arange(600) % 5
    for action in asked:
        env.step(action)
    late = np.reshape(taken, (-1, 4)) != asked[:, None]
    np.testing.assert_allclose(late.mean(axis=0), chance ** np.arange(1, 5), atol=0.16 * chance)


class Scribe(dmfp.Agent):
    """Plays at random, and keeps the transitions of each environment's episodes."""

    def __init__(self, task, options, seed):
        super().__init__(task, options, seed)
        self.stream, self.open, self.episodes = 0, defaultdict(list), []

    def act(self, observation, action_mask=None):
        return int(self.rng.integers(self.task.action_space.n))

    def exploit(self, observation, step=0, action_mask=None):
        return 0

    def act_many(self, observations, action_masks, streams):
        return [self.act(x) for x in observations]

    @contextmanager
    def attending(self, stream):
        self.stream = stream
        yield

    def observe(self, observation, action, reward, arrived, terminated, truncated, mask=None):
        self.open[self.stream].append((observation, action, reward, arrived, terminated, truncated))
        if terminated or truncated:
            self.episodes.append(self.open.pop(self.stream))


def scribed(game, episodes, num_envs, seed=0, wrapper=(), **kwargs):
    given = {"preset": "atari", "num_envs": num_envs, "wrapper": wrapper, "env_kwargs": kwargs}
    return dmfp.train(Scribe, game, episodes, seed, **given)


def test_only_our_limit_cuts_a_game(ale, monkeypatch):
    spec = gym.spec("ALE/Pong-v5")
    brief = replace(spec, id="Brief-v0", kwargs=spec.kwargs | {"max_num_frames_per_episode": 60})
    monkeypatch.setitem(gym.registry, "Brief-v0", brief)
    assert scribed("Brief-v0", 1, 1, max_episode_steps=30).steps.tolist() == [30]


class Waits(gym.Wrapper):
    frames = 0

    def reset(self, **arguments):
        result = self.env.reset(**arguments)
        for _ in range(self.frames):
            self.env.step(0)
        return result


def test_ales_vector_environment_shows_what_gymnasiums_wrappers_do(ale, monkeypatch):
    given, limit = {"repeat_action_probability": 0.0, "full_action_space": True}, 50
    with monkeypatch.context() as patch:
        patch.setattr(ale.AtariEnv, "step", None)
        run = scribed("ALE/Asterix-v5", 4, 2, max_episode_steps=limit, **given)
    waits = Waits(gym.make("ALE/Asterix-v5", frameskip=1, **given))
    stock = FrameStackObservation(AtariPreprocessing(waits, noop_max=0), 4)
    assert run.agent.task == replace(Task.of(stock), time_limit=limit)
    loaded = stock.unwrapped.clone_state()

    def follows(steps, no_ops):
        stock.unwrapped.restore_state(loaded)
        waits.frames = no_ops
        seen = stock.reset()[0]
        for before, action, reward, after, terminated, _ in steps:
            if not np.array_equal(before, seen):
                return False
            seen, *rest = stock.step(action)[:3]
            if not np.array_equal(after, seen) or rest != [reward, terminated]:
                return False
        return True

    for steps, total in zip(run.agent.episodes, run.returns, strict=True):
        assert [step[-1] for step in steps] == [False] * (limit - 1) + [True]
        assert total == sum(step[2] for step in steps)
        assert (steps[0][0] == steps[0][0][-1]).all()
    assert run.returns.max() >= 50
    assert any(follows(run.agent.episodes[run.returns[:2].argmax()], n) for n in range(31))


def test_ales_vector_environment_repeats_with_its_seed_while_games_end_at_different_times(ale):
    one, again = (scribed("ALE/Breakout-v5", 3, 2, seed=5).agent.episodes for _ in range(2))
    np.testing.assert_equal(one, again)
    assert len({len(steps) for steps in one}) == 3
    for steps in one:
        assert steps[-1][-2:] == (True, False) and len(steps) > 100  # five lives
        assert (steps[0][0] == steps[0][0][-1]).all()


@pytest.mark.parametrize("given", [{"difficulty": 1}, {"wrapper": "ClipReward(0, 1)"}])
def test_what_ales_vector_environment_lacks_is_played_on_copies(ale, monkeypatch, given):
    monkeypatch.delattr(ale.vector_env, "AtariVectorEnv")
    assert scribed("ALE/Pong-v5", 2, 2, max_episode_steps=3, **given).steps.tolist() == [3, 3]


def test_reset_options_reach_every_copy_of_an_atari_game(ale, monkeypatch):
    got, reset = [], ale.AtariEnv.reset
    monkeypatch.setattr(ale.AtariEnv, "reset", lambda x, **k: got.append(k) or reset(x, **k))
    given = {"env_kwargs": {"max_episode_steps": 2}, "reset_options": {"level": 1}}
    dmfp.train(Scribe, "ALE/Pong-v5", 2, preset="atari", num_envs=2, **given)
    assert [x["options"] for x in got].count({"level": 1}) == 2


def test_a_video_keeps_every_frame_and_holds_none_in_memory(tmp_path):
    env, drawn = gym.make("MountainCar-v0", max_episode_steps=99), []
    env.render = lambda: drawn.append(1) or np.full((200, 200, 3), len(drawn), np.uint8)
    agent = dmfp.make_agent(Scribe, env)
    dmfp.evaluate(agent, env, 1, video=tmp_path / "first.gif")  # loads what it needs
    tracemalloc.start()
    dmfp.evaluate(agent, env, 1, video=tmp_path / "long.gif")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert iio.imread(tmp_path / "long.gif")[:, 0, 0, 0].tolist() == list(range(101, 201))
    assert peak < 30 * 200 * 200 * 3


def test_minatars_video_shows_the_occupied_cells(tmp_path):
    env = make_minatar("MinAtar/Breakout-v1", max_episode_steps=1)
    dmfp.evaluate(dmfp.make_agent(Scribe, env), env, 1, video=tmp_path / "game.gif")
    last = iio.imread(tmp_path / "game.gif")[-1]
    assert last.shape == (240, 240, 3)
    np.testing.assert_array_equal(
        last[::24, ::24].max(axis=2) > 40, env.unwrapped.game.state().any(2)
    )


@pytest.mark.parametrize(("shade", "byte"), [(0.2, 51), (True, 255), (200.0, 200), (1, 1)])
def test_a_video_reads_floats_up_to_one_as_shares_of_white(tmp_path, shade, byte):
    env = gym.make("CartPole-v1", max_episode_steps=1)
    env.render = lambda: np.full((4, 4, 3), shade)
    dmfp.evaluate(dmfp.make_agent(Scribe, env), env, 1, video=tmp_path / "plain.gif")
    assert (iio.imread(tmp_path / "plain.gif") == byte).all()
