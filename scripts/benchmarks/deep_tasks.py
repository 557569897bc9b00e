"""The tasks of `dmfp benchmark deep`."""

from typing import Literal, NamedTuple

Name = Literal["bayes-ucbdqn", "boot-dqn", "boot-dqn-bsuite", "dqn", "ppo"]
Preset = Literal["atari", "minatar"] | None


class Sea(NamedTuple):
    size: int
    stochastic: bool = False
    agents: tuple[Name, ...] = ("bayes-ucbdqn", "boot-dqn", "boot-dqn-bsuite")


class Curve(NamedTuple):
    env: str
    steps: int
    agents: tuple[Name, ...] = ("bayes-ucbdqn",)
    evaluations: int = 20
    preset: Preset = None
    action_bins: int | None = None


class Pace(NamedTuple):
    env: str
    steps: int
    preset: Preset = None
    agents: tuple[Name, ...] = ("bayes-ucbdqn",)


_GRIDS = {"Empty-8x8": 30, "DoorKey-5x5": 100, "MultiRoom-N2-S4": 100, "KeyCorridorS3R1": 100}
_ON_GRIDS: tuple[Name, ...] = ("bayes-ucbdqn", "boot-dqn", "dqn", "ppo")
_ON_SWING: tuple[Name, ...] = ("bayes-ucbdqn", "boot-dqn-bsuite")
TASKS: dict[str, Sea | Curve | Pace] = {
    **{f"deep-sea-{size}": Sea(size) for size in (10, 14, 20, 30, 50)},
    **{f"stochastic-deep-sea-{size}": Sea(size, True) for size in (10, 20, 30)},
    **{
        f"MiniGrid-{name}": Curve(f"minigrid:MiniGrid-{name}-v0", 1000 * k, _ON_GRIDS, 50)
        for name, k in _GRIDS.items()
    },
    "CartPole-v1": Curve("CartPole-v1", 100_000),
    "MountainCar-v0": Curve("MountainCar-v0", 50_000),
    "Acrobot-v1": Curve("Acrobot-v1", 30_000),
    "MountainCarContinuous-v0": Curve("MountainCarContinuous-v0", 30_000, action_bins=3),
    "swing-up": Curve(f"{__package__}.swing_up:SwingUp", 100_000, _ON_SWING, 10),
    **{
        game: Curve(game, 100_000, ("bayes-ucbdqn", "dqn"), preset="minatar")
        for game in ("MinAtar/Breakout-v1", "MinAtar/Asterix-v1", "MinAtar/Freeway-v1")
    },
    "speed-CartPole": Pace("CartPole-v1", 5000),
    "speed-Pong": Pace("ALE/Pong-v5", 1200, "atari"),
}
