"""Action masks, in the conventions of Gymnasium, sb3-contrib, PettingZoo, RLlib and OpenSpiel."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from .checks import unmasked
from .errors import InputError, require
from .numerics.arrays import Bools
from .spaces import Codec, codec

MaskSource = Callable[[Any, dict[str, Any]], Any]
"""From an observation and its info, the mask."""
_REMEMBERED_SIZE = 1024


def checked_mask(mask: Any, actions: Codec) -> Bools:
    """One boolean for each action code, in a new array."""
    if type(mask) is np.ndarray and mask.dtype.kind in "biuf" and mask.size <= _REMEMBERED_SIZE:
        return _remembered(mask.tobytes(), mask.dtype, mask.shape, actions).copy()
    return _checked(mask, actions)


def _checked(mask: Any, actions: Codec) -> Bools:
    joint = _joint(mask, actions)
    require(joint.any(), "the action mask allows no action")
    return joint


@functools.lru_cache(4096)
def _remembered(data: bytes, dtype: Any, shape: tuple[int, ...], actions: Codec) -> Bools:
    """A task has few distinct masks, and checking one costs more than a step."""
    return _checked(np.frombuffer(data, dtype).reshape(shape), actions)


def mask_after(mask: Any, actions: Codec, terminated: bool, truncated: bool) -> Bools | None:
    """The mask of the state arrived in, if it says anything. An episode's last may be empty."""
    if mask is None or terminated or (truncated and not _joint(mask, actions).any()):
        return None
    return checked_mask(mask, actions)


def mask_source(env: gym.Env[Any, Any], observation: Any, info: dict[str, Any]) -> MaskSource:
    """Where this environment gives its masks, judged by what `reset` returned."""
    for key in ("action_mask", "action_masks"):
        if key in info:
            return lambda _, info: _entry(info, key)
    if env.has_wrapper_attr("action_masks"):
        method, actions = env.get_wrapper_attr("action_masks"), codec(env.action_space, "action")
        if callable(method):
            return lambda *_: _end_to_end(method(), actions)
    for key in ("action_mask", "action_masks", "mask"):
        if isinstance(observation, Mapping) and key in observation:
            return lambda observation, _: observation[key]
    space = env.action_space
    for key in ("legal_actions", "admissible_actions"):
        if key in info and isinstance(space, spaces.Discrete):
            return functools.partial(_from_list, key, space, {})
    raise InputError(
        "action masks were asked for, but the environment has no info['action_mask'], method "
        "action_masks(), observation['action_mask'], info['legal_actions'] or "
        "info['admissible_actions']"
    )


def _entry(info: dict[str, Any], key: str) -> Any:
    if info.get(key) is None:
        raise InputError(f"action masks were asked for, but this step's info has no {key!r}")
    return info[key]


def _from_list(key: str, space: Any, known: dict[Any, Any], _: Any, info: dict[str, Any]) -> Any:
    given = _entry(info, key)
    is_plain = type(given) in (list, tuple) and given and isinstance(given[0], int | np.integer)
    if not is_plain or len(given) > _REMEMBERED_SIZE or len(known) > 4096:
        return _listed(given, key, space)
    if (same := (type(given[0]), *given)) not in known:
        known[same] = _listed(given, key, space)
    return known[same].copy()


def _listed(actions: Any, key: str, space: spaces.Discrete[Any]) -> Any:
    """From a list of actions. Booleans are a mask, and so is a 0 or 1 for each action if they
    repeat or have Gymnasium's type for masks."""
    given, n = np.ravel(list(actions)), space.n
    listed = set(given.tolist())
    is_flags = given.size == n and listed <= {0, 1} and (len(listed) < n or given.dtype == np.int8)
    if is_flags or given.dtype == bool:
        return given
    if not listed <= set(range(space.start, space.start + n)):
        raise InputError(f"{key} {given.tolist()} are not all in {space}")
    mask = np.zeros(n, bool)
    mask[np.fromiter(listed, int) - space.start] = True
    return mask


def _end_to_end(mask: Any, actions: Codec) -> Any:
    """sb3-contrib's form, known as such by where it came from, as Gymnasium's."""
    if len(actions.radices) == 1 or not isinstance(mask, np.ndarray | list):
        return mask
    flat = np.concatenate(mask, axis=None)
    if flat.size != sum(actions.radices):
        return mask
    return tuple(part.astype(np.int8) for part in _split(_flags(flat), actions))


def _joint(mask: Any, actions: Codec) -> Bools:
    radices, n = actions.radices, actions.size
    mask = _in_order(mask, actions.space)
    if isinstance(mask, tuple | list) and mask and not np.isscalar(mask[0]):
        dimensions = [_flags(part).ravel() for part in _leaves(mask)]
        sizes = [part.size for part in dimensions]
        if isinstance(mask, tuple) or sizes == radices:
            joint_too = isinstance(mask, list) and radices == [2, 2] and not np.all(dimensions)
            require(not joint_too, _AMBIGUOUS)
            fits = sizes == radices or (len(sizes) != len(radices) and np.prod(sizes) == n)
            require(fits, f"the action mask has parts of sizes {sizes}, not {radices}")
            return _combined(dimensions)
    if isinstance(actions.space, spaces.MultiBinary) and np.size(mask) == len(radices):
        forced = np.ravel(mask)  # Gymnasium: 0 and 1 force a bit, and 2 leaves it free
        require(np.isin(forced, (0, 1, 2)).all() and 2 in forced, _AMBIGUOUS)
        return _combined([np.array([bit != 1, bit != 0]) for bit in forced])
    flags = _flags(mask)
    if len(radices) > 1 and flags.size == sum(radices) and list(flags.shape) != radices:
        require(flags.size != n or flags.all(), _AMBIGUOUS)
        return _combined(_split(flags.ravel(), actions))
    require(flags.size == n, f"the action mask has {flags.size} entries for {n} actions")
    return flags.ravel()


def _in_order(mask: Any, space: Any) -> Any:
    """With a tuple in the place of each dictionary, at any depth."""
    if isinstance(mask, Mapping) and isinstance(space, spaces.Dict):
        require(mask.keys() == space.keys(), "the action mask has other keys than actions")
        return tuple(_in_order(mask[key], part) for key, part in space.items())
    if isinstance(mask, tuple) and isinstance(space, spaces.Tuple) and len(mask) == len(space):
        return tuple(map(_in_order, mask, space))
    return mask


_AMBIGUOUS = (
    "the action mask could be read in two ways; give a tuple with one mask for each dimension, "
    "or an array with one axis for each"
)


def _flags(mask: Any) -> Bools:
    """Refuses what only looks like a mask: logits to add, or a list of the legal actions."""
    values = np.array(unmasked("the action mask", mask))
    if values.dtype != bool:
        if values.dtype.kind not in "iuf":
            raise InputError(f"the action mask {mask!r} is not an array of 0 and 1")
        low, high = values.min(initial=0), values.max(initial=0)
        listed = 1 < high < values.size and np.array_equal(
            np.sort(values, axis=None), np.arange(values.size)
        )
        if listed or not low >= 0:
            raise InputError(
                f"the action mask {values.ravel()[:8].tolist()} looks like "
                f"{'a list of actions' if listed else 'logits to add'}; give 1 for each allowed "
                "action and 0 for each other"
            )
    return values.astype(bool, copy=False)


def _leaves(mask: Any) -> list[Any]:
    nested = isinstance(mask, tuple | list) and len(mask) and not np.isscalar(mask[0])
    return [leaf for part in mask for leaf in _leaves(part)] if nested else [mask]


def _split(flags: Bools, actions: Codec) -> list[Bools]:
    return np.split(flags, np.cumsum(actions.radices)[:-1])


def _combined(dimensions: list[Bools]) -> Bools:
    return np.ravel(functools.reduce(np.logical_and.outer, dimensions))
