"""Find an agent by name, and build it for a task."""

import importlib.util
import pkgutil
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from dmfp_core.agent import Agent, Task
from dmfp_core.checks import whole
from dmfp_core.errors import InputError, how_to_install, require, unknown
from dmfp_core.options import build_options
from dmfp_core.run.members import OneOfVector, require_streams
from dmfp_core.user_code import import_user_module

MODEL_BASED = {
    "dmfp": "tabular.dmfp:Dmfp",
    "ce": "tabular.ce:CertaintyEquivalence",
    "psrl": "tabular.psrl:Psrl",
    "beb": "tabular.beb:Beb",
    "vbrb": "tabular.vbrb:Vbrb",
    "k-learning": "tabular.k_learning:KLearning",
    "bayes-ucbvi": "tabular.bayes_ucbvi:BayesUcbvi",
    "incr-bayes-ucbvi": "tabular.bayes_ucbvi:IncrementalBayesUcbvi",
    "ucbvi": "tabular.ucbvi:Ucbvi",
    "rlsvi": "tabular.rlsvi:Rlsvi",
    "opsrl": "tabular.opsrl:Opsrl",
    "boss": "tabular.boss:Boss",
}
MODEL_FREE = {
    "q-learning": "tabular.q_learning:QLearning",
    "ucb-q": "tabular.ucb_q:UcbQ",
    "ucb-advantage": "tabular.ucb_advantage:UcbAdvantage",
}
TABULAR = MODEL_BASED | MODEL_FREE
DEEP = {
    "bayes-ucbdqn": "deep.bayes_ucbdqn:BayesUcbDqn",
    "boot-dqn": "deep.boot_dqn:BootDqn",
    "boot-dqn-bsuite": "deep.boot_dqn:BsuiteBootDqn",
    "dqn": "deep.dqn:Dqn",
}
BUILT_IN = TABULAR | DEEP
SB3 = "sb3"
"""The name of all the classes that `from_sb3` makes. Their options tell them apart."""
_HOMES = BUILT_IN | {SB3: "deep.sb3:Sb3Agent"}
PUBLISHED = {
    "dmfp": ["tabular.dmfp_plain:PlainDmfp"],
    "psrl": ["tabular.psrl:PaperPsrl"],
    "beb": ["tabular.beb:PaperBeb"],
    "vbrb": ["tabular.vbrb:UnconfirmedVbrb"],
    "k-learning": ["tabular.k_learning:UnconfirmedKLearning"],
    "bayes-ucbvi": ["tabular.bayes_ucbvi:SlidesBayesUcbvi"],
    "incr-bayes-ucbvi": ["tabular.bayes_ucbvi:SlidesIncrementalBayesUcbvi"],
    "ucbvi": ["tabular.ucbvi:AzarUcbvi", "tabular.ucbvi:TiapkinUcbvi"],
    "rlsvi": ["tabular.rlsvi:RussoRlsvi", "tabular.rlsvi:TiapkinRlsvi"],
    "opsrl": ["tabular.opsrl:PaperOpsrl"],
    "boss": ["tabular.boss:UnconfirmedBoss"],
    "ucb-q": ["tabular.ucb_q:PaperUcbQ"],
    "ucb-advantage": ["tabular.ucb_advantage:PaperUcbAdvantage"],
}
"""An agent's other classes. Each says by which value of an option it is chosen."""
_NAMES = {
    f"{__package__}.{path}": name
    for name, home in _HOMES.items()
    for path in (home, *PUBLISHED.get(name, ()))
}


def agent_class(name: str | type) -> Any:
    """The class of a built-in agent, or the user's own, given as itself or as `module:Class`."""
    found = class_named(name) if isinstance(name, str) else name
    shown = getattr(name, "__name__", name)
    if not (isinstance(found, type) and issubclass(found, Agent)):
        raise InputError(f"the agent {shown} must be a subclass of dmfp_core.Agent")
    missing = ", ".join(sorted(found.__abstractmethods__))
    require(not missing, f"{shown} must define {missing}")
    return found


def class_named(name: str) -> Any:
    if name in _HOMES:
        require(
            name != SB3 or importlib.util.find_spec("stable_baselines3"),
            f"this agent needs Stable-Baselines3; {how_to_install('sb3')}",
        )
        require(
            name in TABULAR or importlib.util.find_spec("torch"),
            f"{name} needs PyTorch; {how_to_install('deep')}",
        )
        return pkgutil.resolve_name(f"{__package__}.{_HOMES[name]}")
    if ":" not in name:
        raise unknown("agent", name, BUILT_IN)
    path, attribute = name.rsplit(":", 1)
    module = import_user_module(path)
    if not hasattr(module, attribute):
        classes = [key for key, value in vars(module).items() if isinstance(value, type)]
        raise unknown(f"class of {path}", attribute, classes)
    return getattr(module, attribute)


def agent_name(cls: type) -> str:
    """The name that `agent_class` finds this class by."""
    path = f"{cls.__module__}:{cls.__qualname__}"
    return _NAMES.get(path, path)


def _chosen_class(cls: Any, options: Any) -> Any:
    """The class that the options choose, if `cls` is a built-in agent under its own name."""
    name = agent_name(cls)
    if name not in PUBLISHED or cls is not class_named(name):
        return cls
    others = (pkgutil.resolve_name(f"{__package__}.{path}") for path in PUBLISHED[name])
    return next((x for x in others if x.chosen_by.items() <= vars(options).items()), cls)


def options_class(name: str | type) -> Any:
    """The dataclass of an agent's options, found without importing torch."""
    if isinstance(name, str) and name in DEEP:
        from .deep import options

        return getattr(options, DEEP[name].split(":")[1] + "Options")
    return agent_class(name).Options


def setting_of(name: str, options: Mapping[str, Any]) -> str:
    """For tables and legends: "tuned", or the authors' setting. Empty if the agent has only one."""
    if name == SB3:
        return str(options.get("algorithm", "")).rpartition(":")[2].strip("<>")
    if name not in TABULAR or not hasattr(options_class(name), "constants"):
        return ""
    return str(options.get("constants", "practical")).replace("practical", "tuned")


def make_agent(
    name: str | type,
    env: gym.Env[Any, Any] | VectorEnv[Any, Any, Any] | Task,
    seed: int | None = None,
    known_rewards: Any = None,
    **options: Any,
) -> Any:
    """Build an agent, with the methods `act` and `observe`, for an environment.

    Args:
        name: a built-in agent such as "dmfp", a subclass of `Agent`, or `module:Class`.
        env: an environment or a `Task`. The agent is told only its spaces, its time limit and its
            declared reward range, and does not keep it.
        seed: seeds the agent's own random numbers.
        known_rewards: the mean rewards, [S, A] or [H, S, A]. A model-based agent then learns only
            the transitions.
        options: the agent's options, such as `gamma=0.95`.
    """
    seed = None if seed is None else whole("seed", seed, 0)
    cls = agent_class(name)
    name = name if isinstance(name, str) else agent_name(cls)
    if isinstance(env, VectorEnv):
        require_streams(cls, name)
        env = OneOfVector(env)
    task = env if isinstance(env, Task) else Task.of(env)
    built = build_options(cls.Options, options, f"option of {name}")
    agent = _chosen_class(cls, built)(task, built, seed)
    if known_rewards is not None:
        require(hasattr(agent, "belief"), f"{name} cannot use known rewards")
        agent.belief.fix_rewards(known_rewards)
    return agent
