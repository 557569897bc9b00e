"""The leaves of a nested observation space, and what each may hold."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from dmfp_core.spaces import ARRAYS, is_text, keyed_leaves, parts, subscripts, unsupported

from .text import TEXT_NUMBERS


def leaves(space: spaces.Space[Any]) -> Iterator[spaces.Space[Any]]:
    for path, leaf in keyed_leaves(space):
        if not (isinstance(leaf, ARRAYS) or is_text(leaf)):
            raise unsupported(leaf, "observation", subscripts(path))
        yield leaf


def splitter(space: spaces.Space[Any]) -> Callable[[Any], list[Any]]:
    """A function that gives the parts of an observation, in the order of `leaves`."""
    if not isinstance(space, spaces.Tuple | spaces.Dict):
        return lambda value: [value]
    splitters = [(key, splitter(part)) for key, part in parts(space).items()]

    def split(value: Any) -> list[Any]:
        if len(value) != len(splitters):
            raise ValueError(f"it has {len(value)} parts")
        return [leaf for key, inner in splitters for leaf in inner(value[key])]

    return split


def categories(leaf: spaces.Space[Any]) -> list[int]:
    if isinstance(leaf, spaces.Discrete):
        return [int(leaf.n)]
    return leaf.nvec.ravel().tolist() if isinstance(leaf, spaces.MultiDiscrete) else []


def bounds_of(leaf: spaces.Space[Any]) -> NDArray[np.float64]:
    if is_text(leaf):
        return np.outer([-1.0, 1.0], np.ones(TEXT_NUMBERS))
    low, high = (leaf.low, leaf.high) if isinstance(leaf, spaces.Box) else (0, 1)
    return np.array([np.broadcast_to(x, leaf.shape or ()).ravel() for x in (low, high)], float)


def checked(leaf: spaces.Space[Any], value: Any) -> NDArray[Any]:
    """Real numbers may leave their bounds, as they do in many environments; integers may not."""
    array = np.asarray(value)
    if array.shape != leaf.shape or array.dtype.kind not in "biuf":
        raise ValueError(f"got {array.dtype} of shape {array.shape}")
    fits: bool | np.bool_
    if isinstance(leaf, spaces.Discrete):
        fits = array.dtype.kind in "iu" and 0 <= int(array) - int(leaf.start) < int(leaf.n)
    elif isinstance(leaf, spaces.MultiDiscrete):
        fits = np.all((array >= leaf.start) & (array - leaf.start < leaf.nvec) & (array % 1 == 0))
    elif np.dtype(leaf.dtype).kind == "f":
        fits = float(np.abs(array).max(initial=0)) < 1e30
    elif isinstance(leaf, spaces.Box) and array.dtype == leaf.dtype:
        fits = True
    else:
        low, high = bounds_of(leaf)
        fits = np.all((array.ravel() >= low) & (array.ravel() <= high) & (array.ravel() % 1 == 0))
    if not fits:
        raise ValueError(f"got {np.array2string(array, threshold=8)}")
    return array
