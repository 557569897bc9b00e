"""Stable-Baselines3's DQN and PPO, with the settings of RL Baselines3 Zoo (Raffin, 2020)."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from dmfp_core.errors import require
from dmfp_core.numerics.arrays import Floats, Ints

Policy = Callable[[Any, int], Any]
"""From an observation and the step of the episode, an action."""
Maker = Callable[[], gym.Env[Any, Any]]


def _dqn(*values: float) -> dict[str, Any]:
    names = "learning_rate batch_size buffer_size learning_starts gamma target_update_interval"
    names += " train_freq gradient_steps exploration_fraction exploration_final_eps"
    return dict(zip(names.split(), values, strict=True), policy_kwargs={"net_arch": [256, 256]})


def _ppo(*values: float, **more: Any) -> dict[str, Any]:
    names = "envs", "n_steps", "gamma", "gae_lambda", "n_epochs"
    return dict(zip(names, values, strict=True), **more)


_SLOW_DQN = _dqn(6.3e-4, 128, 50_000, 0, 0.99, 250, 4, -1, 0.12, 0.1)
ZOO: dict[tuple[str, str], dict[str, Any]] = {
    ("dqn", "CartPole"): _dqn(2.3e-3, 64, 100_000, 1000, 0.99, 10, 256, 128, 0.16, 0.04),
    ("dqn", "MountainCar"): _dqn(4e-3, 128, 10_000, 1000, 0.98, 600, 16, 8, 0.2, 0.07),
    ("dqn", "Acrobot"): _SLOW_DQN,
    ("dqn", "LunarLander"): _SLOW_DQN,
    ("ppo", "CartPole"): _ppo(
        8,
        32,
        0.98,
        0.8,
        20,
        batch_size=256,
        learning_rate=lambda left: 1e-3 * left,
        clip_range=lambda left: 0.2 * left,
    ),
    ("ppo", "MountainCar"): _ppo(16, 16, 0.99, 0.98, 4, normalise=True),
    ("ppo", "Acrobot"): _ppo(16, 256, 0.99, 0.94, 4, normalise=True),
    ("ppo", "Pendulum"): _ppo(
        4, 1024, 0.9, 0.95, 10, learning_rate=1e-3, use_sde=True, sde_sample_freq=4
    ),
    ("ppo", "MountainCarContinuous"): _ppo(
        1,
        8,
        0.9999,
        0.9,
        10,
        normalise=True,
        batch_size=256,
        learning_rate=7.77e-5,
        ent_coef=0.00429,
        clip_range=0.1,
        max_grad_norm=5,
        vf_coef=0.19,
        use_sde=True,
        policy_kwargs={"log_std_init": -3.29, "ortho_init": False},
    ),
    ("ppo", "LunarLander"): _ppo(16, 1024, 0.999, 0.98, 4, ent_coef=0.01),
    # Without the Zoo's normalisation, under which Empty-8x8 is not learned in time.
    ("ppo", "MiniGrid"): _ppo(8, 128, 0.99, 0.95, 10, learning_rate=2.5e-4),
}
"""Any other task gets Stable-Baselines3's defaults."""


def train_peer(
    name: str, task: str, make: Maker, steps: int, seed: int, device: str = "cpu"
) -> tuple[Ints, Floats, Policy]:
    """The lengths and returns of the training episodes, and the greedy policy."""
    import stable_baselines3 as sb3
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    played: list[tuple[int, float]] = []

    def note(variables: dict[str, Any], _: dict[str, Any]) -> bool:
        ended = [info["episode"] for info in variables["infos"] if "episode" in info]
        played.extend((episode["l"], episode["r"]) for episode in ended)
        return True

    settings = dict(ZOO.get((name, task), {}))
    count, normalise = settings.pop("envs", 1), settings.pop("normalise", False)
    envs: Any = make_vec_env(make, count, seed=count * seed)
    envs = VecNormalize(envs, gamma=settings["gamma"]) if normalise else envs
    model = getattr(sb3, name.upper())(
        "MlpPolicy", envs, seed=count * seed, device=device, **settings
    )
    model.learn(steps, note)
    require(played, f"no episode of {name} has ended; raise --steps")

    def policy(observation: Any, _: int) -> Any:
        shown = envs.normalize_obs(observation) if normalise else observation
        return model.predict(shown, deterministic=True)[0][()]

    lengths, returns = np.reshape(played, (-1, 2)).T
    return lengths.astype(int), returns, policy


def returns_of(policy: Policy, env: gym.Env[Any, Any], episodes: int) -> Floats:
    """Every policy meets the same seeds."""
    scores = np.zeros(episodes)
    for episode in range(episodes):
        observation, step, ended = env.reset(seed=episode)[0], 0, False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(policy(observation, step))
            scores[episode] += float(reward)
            step, ended = step + 1, terminated or truncated
    return scores
