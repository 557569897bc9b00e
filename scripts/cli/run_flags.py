"""The flags that `train` and `compare` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import tyro

from .literals import mapping
from .parsing import flags_in, joined


@dataclass(frozen=True)
class RunFlags:
    env_kwargs: str = "{}"
    """The environment's arguments, as JSON or a Python dictionary: "{'map_name': '8x8'}"."""
    episodes: int | None = None
    """Episodes in all. Default: 2000, unless --steps is given."""
    steps: int | None = None
    """Stop at the end of the episode in which this many steps have been taken."""
    horizon: int | None = None
    """Steps in an episode. Default: the environment's time limit, else learned."""
    bins: tuple[int, ...] = ()
    """Bin continuous observations: one count for all dimensions, or one for each."""
    bounds: tuple[float, ...] = ()
    """LOW HIGH of the bins, once or for each dimension. Default: the space's."""
    action_bins: tuple[int, ...] = ()
    """Bin continuous actions: one count for all dimensions, or one for each."""
    wrapper: tyro.conf.UseAppendAction[tuple[tuple[str, ...], ...]] = ()
    """Gymnasium wrappers, innermost first: "ClipReward(0, 1)" or module:Name."""
    reset_options: str | None = None
    """The options of every reset, as JSON."""
    preset: Literal["atari", "minatar"] | None = None
    """The wrappers and the deep agents' options for a family of games."""
    num_envs: int = 1
    """Step this many copies of the environment side by side, for a deep agent. Without regret."""
    action_masks: bool = False
    """Obey the environment's action masks, in acting and in backups."""
    known_rewards: bool = False
    """Hand the table's mean rewards to a tabular agent, which then learns only transitions."""
    regret: Literal["auto", "gaps"] = "auto"
    """auto evaluates the policy where it is fixed, and otherwise sums the actions' gaps."""
    trust_wrappers: tuple[str, ...] = ()
    """Class names of wrappers whose own step changes nothing, so that regret can be measured."""
    regret_every: int = 1
    """Measure regret in every Nth episode only; the cumulative column is then empty."""
    eval_every: int | None = None
    """After every so many episodes, record the greedy return on a copy of the environment."""
    eval_episodes: int = 10
    """The episodes of each such evaluation."""
    task_seed: str | None = None
    """The environment's argument that gets each run's seed, so that mean regret is Bayesian."""
    on_change: Literal["refuse", "redo", "keep"] = "refuse"
    """For saved runs whose code or files have changed since: stop, start them again, or go on."""
    checkpoint_seconds: float = 30
    """Seconds between checkpoints."""

    def arguments(self) -> dict[str, Any]:
        """Every flag, as a keyword of the public function."""
        options = self.reset_options and mapping("--reset-options", self.reset_options)
        return vars(self) | {
            "env_kwargs": mapping("--env-kwargs", self.env_kwargs),
            "reset_options": options or None,
            "wrapper": sum(self.wrapper, ()),
        }

    @classmethod
    def split(cls, words: Sequence[str]) -> tuple[list[str], list[str]]:
        """The command's words, and the agent's.

        Tyro's unknown words would not do: `--beta 1 --seeds 3 5` would become a sweep of `beta`.
        """
        flags = flags_in(cls, words)
        other = [x for x in flags if not x.name and x.words[0].startswith("--")]
        return joined(x for x in flags if x not in other), joined(other)
