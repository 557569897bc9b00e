"""The flags that `train` and `compare` share, and those of the agents."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from dmfp.experiments.names import safe_name
from dmfp_agents.registry import options_class
from dmfp_core.errors import InputError, require

from .parsing import field_of, given, parse
from .words import flag_and_values, flag_name, grouped, mapping, split_entry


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
    wrapper: tuple[str, ...] = ()
    """Gymnasium wrappers, innermost first: "ClipReward(0, 1)" or module:Name. May be repeated."""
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
    task_seed: str | None = None
    """The environment's argument that gets each run's seed, such as layout_seed. Each seed then
    has a task of its own, and mean regret is Bayesian regret."""
    on_change: Literal["refuse", "redo", "keep"] = "refuse"
    """For saved runs whose code or files have changed since: stop, start them again, or go on."""
    checkpoint_seconds: float = 30
    """Seconds between checkpoints."""

    def arguments(self) -> dict[str, Any]:
        """Every flag, as a keyword of the public function."""
        options = self.reset_options and mapping("--reset-options", self.reset_options)
        kwargs = mapping("--env-kwargs", self.env_kwargs)
        return vars(self) | {"env_kwargs": kwargs, "reset_options": options or None}


def split(cls: Any, words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The flags of `cls` with their values, and all the other words."""
    own: list[str] = []
    other: list[str] = []
    wrappers: list[str] = []  # the flag may be repeated, and tyro would keep only the last
    for group in grouped(words):
        name = field_of(cls, group[0])
        if flag_name(group[0]) and not name:
            other += group
        elif name == "wrapper":
            wrappers += flag_and_values(group)[1]
        else:
            own += group
    return own + ["--wrapper"] * bool(wrappers) + wrappers, other


def require_free_flags(agent: Any, cls: Any, words: Sequence[str]) -> None:
    """Refuse a flag that is both the command's and an option of the agent. `horizon` is one."""
    both = {x.name for x in fields(options_class(agent))} - {"horizon"}
    for name in both & {field_of(cls, group[0]) for group in grouped(words)}:
        raise InputError(f"`{name}` is both the command's flag and the agent's; rename the option")


def agent_options(name: str, words: Sequence[str], also: Any = None) -> dict[str, Any]:
    """The options that these flags set."""
    cls = options_class(name)
    options = parse(cls, words, name, also) if words else None
    return {field: getattr(options, field) for field in given(cls, words)}


def agent_entries(entries: Sequence[str]) -> dict[str, tuple[str, dict[str, Any]]]:
    """Agents written as "dmfp --beta 1", by a label that is safe as a folder name and a cell."""
    agents = {}
    for entry in entries:
        (name, *words), label = split_entry(entry), safe_name(entry)
        require(label not in agents, f"the agent {entry!r} is listed twice")
        agents[label] = name, agent_options(name, words)
    require(agents, "--agents needs at least one agent")
    return agents
