"""Ten heads of Bayes-UCBDQN against the one head of Stable-Baselines3's DQN, on one core."""

import gymnasium as gym

from dmfp_core.agent import Task

from .timing import Ratio, best_seconds

ENV, LAYERS, BATCH = "CartPole-v1", (64, 64), 64


def measure(quick: bool) -> list[Ratio]:
    """Seconds a step, environment included: same layers, same batch, one update a step."""
    import torch
    from stable_baselines3 import DQN

    from dmfp_agents.deep.bayes_ucbdqn import BayesUcbDqn
    from dmfp_agents.deep.options import BayesUcbDqnOptions

    steps, rounds = (200, 2) if quick else (1000, 7)
    env = gym.make(ENV)
    options = BayesUcbDqnOptions(
        heads=10, shared_layers=LAYERS, batch_size=BATCH, update_every=1, warmup_steps=BATCH
    )
    agent = BayesUcbDqn(Task.of(env), options, seed=0)
    peer = DQN(
        "MlpPolicy",
        gym.make(ENV),
        policy_kwargs={"net_arch": list(LAYERS)},
        batch_size=BATCH,
        train_freq=1,
        learning_starts=BATCH,
        device="cpu",
    )

    def ours() -> None:
        observation, _ = env.reset(seed=0)
        for _ in range(steps):
            action = agent.act(observation)
            following, reward, terminated, truncated, _ = env.step(action)
            agent.observe(observation, action, float(reward), following, terminated, truncated)
            observation = env.reset()[0] if terminated or truncated else following

    def theirs() -> None:
        peer.learn(steps, reset_num_timesteps=False)

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        # In turns, so that a busy spell slows both. The first round is the warm-up.
        times = [(best_seconds(ours, 1), best_seconds(theirs, 1)) for _ in range(1 + rounds)][1:]
    finally:
        torch.set_num_threads(threads)
    seconds, peer_seconds = (min(column) / steps for column in zip(*times, strict=True))
    name = "bayes-ucbdqn, 10 heads, one CartPole step"
    return [Ratio(name, "Stable-Baselines3 DQN, 1 head", seconds, peer_seconds, target=1.0)]
