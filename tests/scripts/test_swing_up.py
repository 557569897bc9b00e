"""The swing-up against the laws of motion and bsuite's rules for reward and ending."""

import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv

from dmfp_scripts.benchmarks.swing_up import SwingUp


def test_it_moves_as_gymnasiums_cart_pole_does():
    env, peer = SwingUp(), CartPoleEnv()
    env.reset(seed=0)
    peer.reset(seed=0)
    peer.state, peer.tau = np.array([env.x, env.speed, env.angle, env.spin]), 0.01
    for action in np.random.default_rng(0).integers(3, size=300).tolist():
        peer.force_mag, peer.steps_beyond_terminated = 10.0 * (action - 1), None
        peer.step(1)
        x, speed, angle, spin = peer.state
        expected = x / 3, speed / 3, np.sin(angle), np.cos(angle), spin
        np.testing.assert_allclose(env.step(action)[0][:5], expected, atol=1e-5)


def test_rest_is_free_for_ten_seconds():
    env = SwingUp()
    env.reset(seed=0)
    steps = [env.step(1) for _ in range(1001)]
    assert [step[1:3] for step in steps] == [(0, False)] * 1000 + [(0, True)]


@pytest.mark.parametrize(
    ("x", "angle", "spin", "paid"), [(0.4, 1, 0, 1), (0.6, 1, 0, 0), (0, 1.1, 0, 0), (0, 0, 2, 0)]
)
def test_it_pays_while_central_high_and_slow(x, angle, spin, paid):
    env = SwingUp(level=10)
    env.reset(seed=0)
    env.x, env.angle, env.spin = x, angle, spin
    assert env.step(2)[1] == pytest.approx(paid - 0.1)
