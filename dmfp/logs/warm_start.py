"""`dmfp.warm_start`."""

from collections.abc import Hashable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from dmfp_core.acting import FiniteAgent, TabularAgent
from dmfp_core.agent import Agent
from dmfp_core.checks import checked_reward
from dmfp_core.errors import InputError, require
from dmfp_core.neighbours.coordinates import Coordinates
from dmfp_core.numerics.arrays import Bools, Ints
from dmfp_core.spaces import Codec, Levels, codec, has_reals

from .elements import element_of
from .labels import UNNAMED
from .log import Log
from .reading import read_log
from .sheet import require_pairs

_ROWS_AT_ONCE = 65_536
_OTHERS = "(any other action)"


def warm_start(agent: Agent, log: Any, **columns: Any) -> None:
    """Let a tabular agent learn from logged transitions, before it goes on online.

    A log that does not fit the agent's spaces is refused before anything is learned. Its states
    have a column for each number. With continuous observations, a continuous action may lie
    between its levels.

    Unlike steps that are passed to `observe`, logged ones do not move the agent's hope, and the
    step at which a logged episode was cut is not taken for a time limit.

    Our model-free agents solve for the fixed point of their update on the log, because one pass
    carries a reward back by only one step. UCB-Q and UCB-Advantage count it as at most five
    horizons' visits of a pair, or they would be too slow to unlearn their first optimism. A
    `ModelFreeAgent` of your own has the log replayed up to 20 times, or once if it keeps other
    tables beside `q`. Any other `Agent` gets each row through `observe`.

    Args:
        agent: an agent from `make_agent`, which is changed in place.
        log: a data frame, a file or a Minari data set. Its states and actions must be those of the
            agent's environment.
        columns: the keywords of `fit` that name the columns, and `allowed`, which gives the actions
            that exist in each state.
    """
    _require_tabular(agent)
    log, space = _read(log, **columns).evenly_known(), agent.task.observation_space
    states = Coordinates(space) if has_reals(space) else codec(space)
    actions = codec(agent.task.action_space, "action")
    is_near = isinstance(agent, TabularAgent) and has_reals(space)
    takes_any_action = is_near and isinstance(actions, Levels)
    arrivals = np.where(log.terminated, UNNAMED, log.next_state)
    visited = {"state": log.state, "next state": arrivals}
    observations = _elements(log.states, log.state_columns, states, visited)
    choices = _elements(
        log.actions, log.action_columns, actions, {"action": log.action}, takes_any_action
    )
    checked_reward(log.reward[abs(log.reward).argmax()])
    masks = _masks(log, observations, choices, actions)
    agent.abandon_episode()
    by_code = [(states.encode(observations[state]), mask) for state, mask in masks.items()]
    with agent.taking_in_log(by_code) if isinstance(agent, FiniteAgent) else nullcontext():
        _show(agent, log, observations, choices, {} if isinstance(agent, FiniteAgent) else masks)


def _require_tabular(agent: object) -> None:
    require(isinstance(agent, Agent), f"warm_start needs an agent from make_agent, got {agent!r}")
    require(
        not any(cls.__module__.startswith("dmfp_agents.deep.") for cls in type(agent).__mro__),
        f"only a tabular agent can start from a log, and {type(agent).__name__} is a deep one",
    )


def _read(source: Any, allowed: Any = None, **columns: Any) -> Log:
    """The agent may have actions that are named nowhere. One more action stands for them, which
    only the states that `allowed` leaves out will have."""
    log = read_log(source, **columns)
    if allowed is None:
        return log
    require_pairs(len(log.states), len(log.actions))
    first = log.actions[0]
    others = (_OTHERS,) * len(first) if isinstance(first, tuple) else _OTHERS
    return read_log(replace(log, actions=[*log.actions, others]), allowed=allowed, **columns)


def _elements(
    names: list[Hashable],
    columns: tuple[str, ...],
    space: Any,
    uses: dict[str, Ints],
    between_levels: bool = False,
) -> dict[int, Any]:
    """By index, the elements that the names stand for. A row with any other name is refused."""

    def checked(element: Any) -> Any:
        code = space.nearest(element) if between_levels else space.encode(element)
        return space.decode(code) if isinstance(code, int) else element

    found = (element_of(name, columns, space, checked) for name in names)
    codes = {i: element for i, element in enumerate(found) if element is not None}
    outside = np.array([i not in codes for i in range(len(names))] + [False])  # UNNAMED is last
    wrong = outside[np.column_stack(list(uses.values()))]
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        role = list(uses)[column]
        raise InputError(
            f"row {row + 1:,} of the log has the {role} {names[uses[role][row]]!r}, which is not "
            f"in the agent's {space.role} space, {' '.join(str(space.space).split())}"
        )
    return codes


def _masks(
    log: Log, observations: dict[int, Any], choices: dict[int, Any], actions: Codec
) -> dict[int, Bools]:
    """By the index of a state, over the agent's actions. A state that bars none has no mask."""
    if log.allowed is None:
        return {}
    restricted = np.asarray(log.allowed.any(axis=1) & ~log.allowed.all(axis=1))
    for action in np.flatnonzero(log.allowed[restricted].any(axis=0)):
        require(
            action in choices,
            f"`allowed` has the action {log.actions[action]!r}, which is not in the agent's space",
        )
    masks = np.zeros((len(log.states), actions.size), bool)
    masks[:, list(map(actions.encode, choices.values()))] = log.allowed[:, list(choices)]
    return {state: masks[state] for state in observations if restricted[state]}


def _show(
    agent: Agent,
    log: Log,
    observations: dict[int, Any],
    choices: dict[int, Any],
    masks: dict[int, Bools],
) -> None:
    """Through `observe`, which is where a subclass expects every transition."""
    for state, action, reward, arrived, terminated, truncated in _rows(log):
        if terminated or arrived != UNNAMED:
            here, mask = observations[state], [masks[arrived]] if arrived in masks else []
            there = observations.get(arrived, here)  # a log need not say where an episode ended
            agent.observe(here, choices[action], reward, there, terminated, truncated, *mask)
        elif isinstance(agent, FiniteAgent):  # the rows after it keep their steps
            agent.episode_clock.tick(False, truncated)
        else:
            agent.abandon_episode()


def _rows(log: Log) -> Iterator[tuple[Any, ...]]:
    """An episode that did not terminate is truncated at its last row with a known outcome."""
    last = np.append(np.diff(log.episode) != 0, True)
    unknown = ~log.known
    cut = (last | np.roll(last & unknown, -1)) & ~log.terminated
    columns = log.state, log.action, log.reward, log.next_state, log.terminated, cut
    for first in range(0, last.size, _ROWS_AT_ONCE):
        yield from zip(*(x[first : first + _ROWS_AT_ONCE].tolist() for x in columns), strict=True)
