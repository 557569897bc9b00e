"""Turn command-line words into dataclasses, and share the flags of `train` and `compare`."""

import ast
import io
import json
import re
import shlex
import typing
from collections.abc import Collection, Sequence
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeVar

import tyro

from dmfp.experiments.names import safe_name
from dmfp_core.errors import InputError, require, unknown
from dmfp_core.options import choices

T = TypeVar("T")


@dataclass(frozen=True)
class RunFlags:
    env_kwargs: str = "{}"
    """The environment's arguments, as JSON: '{"map_name": "8x8"}'."""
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


def flag_name(word: str) -> str | None:
    """The field that a word such as --env-kwargs=X sets; None for a value."""
    match = re.match(r"--([A-Za-z][\w-]*)(=|$)", word)
    return match[1].replace("-", "_") if match else None


def split(
    cls: Any, words: Sequence[str], leave: Collection[str] = ()
) -> tuple[list[str], list[str]]:
    """The flags of `cls` with their values, but for those to `leave`; and all the other words."""
    own: list[str] = []
    other: list[str] = []
    wrappers: list[str] = []  # the flag may be repeated, and tyro would keep only the last
    group = own
    for word in words:
        if (name := flag_name(word)) in leave:
            group = other
        elif name == "wrapper" and _field(cls, name):
            group = wrappers
            group += word.split("=", 1)[1:]
            continue
        elif name:
            group = own if name == "help" or _field(cls, name) else other
        group.append(word)
    return own + ["--wrapper"] * bool(wrappers) + wrappers, other


def given(cls: Any, words: Sequence[str]) -> set[str]:
    return {field for word in words if (field := _field(cls, flag_name(word) or ""))}


def parse(cls: type[T], words: Sequence[str], prog: str, also: Any = None) -> T:
    """An unknown flag or choice gets one line with the nearest valid one, here or in `also`."""
    hints = typing.get_type_hints(cls)
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if (name := flag_name(word)) in (None, "help"):
            continue
        if not (field := _field(cls, name or "")):
            known = [*hints, *(typing.get_type_hints(also) if also else ())]
            flags = [f"--{name.replace('_', '-')}" for name in known]
            raise unknown(f"option of {prog}", word.partition("=")[0], flags)
        value, valid = word.partition("=")[2] or following, choices(hints[field])
        if valid and value[:1].isalpha() and value not in (*valid, "None"):
            raise unknown(field, value, valid)
    try:
        with redirect_stderr(io.StringIO()) as box:
            return tyro.cli(cls, args=list(words), prog=prog)
    except SystemExit as stop:
        if not stop.code:
            raise
        text = re.sub(r"\x1b\[[\d;]*m|[\u2500-\u257f]", "", box.getvalue())
        raise InputError(
            text.strip().partition("\n")[2].partition("For full helptext")[0]
        ) from None


def agent_options(name: str, words: Sequence[str], also: Any = None) -> dict[str, Any]:
    """The options that these flags set."""
    from dmfp_agents.registry import options_class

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


def split_entry(entry: str) -> list[str]:
    with suppress(ValueError):
        if words := shlex.split(entry.replace("\\", "\\\\")):
            return words
    raise InputError(f"cannot read the agent {entry!r}")


def _field(cls: Any, name: str) -> str | None:
    defaults = {f.name: f.default for f in fields(cls)}
    if isinstance(defaults.get(name.removeprefix("no_")), bool):
        return name.removeprefix("no_")
    return name if name in defaults else None


def mapping(flag: str, text: str) -> dict[str, Any]:
    """JSON, or the Python dictionary that people often type for it."""
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError):
            if isinstance(value := json.loads(json.dumps(read(text.strip() or "{}"))), dict):
                return value
    raise InputError(f"""{flag} must be a JSON object such as '{{"size": 20}}', got {text}""")
