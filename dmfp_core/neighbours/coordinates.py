"""An observation as a vector of numbers, and the frame in which distances between them count."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from ..checks import MAX_REWARD
from ..errors import InputError, require
from ..numerics.arrays import Bools, Floats, Ints
from ..spaces import ARRAYS, Codec, has_reals, keyed_leaves, one_line, subscripts, unsupported

MAX_DIMENSIONS = 64
_CATEGORY_UNIT = 0.5
"""So two categories are at least as far apart as the two values of a flag."""


def is_vector(space: spaces.Space[Any]) -> bool:
    """Whether it can have `Coordinates`."""
    found = [leaf for _, leaf in keyed_leaves(space)]
    numbers = all(isinstance(leaf, ARRAYS) for leaf in found)
    return numbers and sum(math.prod(leaf.shape) for leaf in found) <= MAX_DIMENSIONS


class Coordinates(Codec):
    """A code is a vector, with the numbers in the space's order. Its bounds play no part."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        super().__init__(space, "observation")
        self._leaves = list(keyed_leaves(space))
        for path, leaf in self._leaves:
            if not isinstance(leaf, ARRAYS):
                raise unsupported(leaf, self.role, subscripts(path))
        sizes = [math.prod(leaf.shape) for _, leaf in self._leaves]
        require(
            0 < sum(sizes) <= MAX_DIMENSIONS,
            f"an observation holds {sum(sizes):,} numbers, and a model-based agent takes at most "
            f"{MAX_DIMENSIONS} where any is continuous; use the agent bayes-ucbdqn",
        )
        self.names = [
            "observation" + subscripts((*path, *at))
            for path, leaf in self._leaves
            for at in np.ndindex(leaf.shape)
        ]
        is_category = [isinstance(leaf, spaces.Discrete) for _, leaf in self._leaves]
        self.categories = np.repeat(is_category, sizes) & has_reals(space)

    def encode(self, element: Any) -> Any:
        found = []
        try:
            for path, leaf in self._leaves:
                part = element
                for key in path:
                    part = part[key]
                array = np.asarray(part)
                if array.shape != leaf.shape or array.dtype.kind not in "biuf":
                    raise self._outside(element)
                found += array.ravel().tolist()
        except (TypeError, LookupError, ValueError):
            raise self._outside(element) from None
        if not sum(map(abs, found)) < MAX_REWARD:
            raise InputError(
                f"the observation {one_line(element)} is not finite, or is above {MAX_REWARD:g}"
            )
        return np.array(found, float)


class Frame(NamedTuple):
    """The dimensions that count, each in units of its deviation."""

    columns: Ints
    centre: Floats
    unit: Floats

    @classmethod
    def of(cls, vectors: Floats, categories: Bools) -> "Frame":
        """Those that vary, or the first if none does."""
        varies = np.ptp(vectors, axis=0) > 1e-100
        columns = np.flatnonzero(varies) if varies.any() else np.zeros(1, int)
        unit = np.where(varies, vectors.std(axis=0), 1.0)
        unit[categories] = np.minimum(unit[categories], _CATEGORY_UNIT)
        return cls(columns, vectors.mean(axis=0)[columns], unit[columns])

    def points(self, vectors: Floats) -> Floats:
        return np.asarray((vectors.take(self.columns, axis=-1) - self.centre) / self.unit)

    def vectors(self, points: Floats) -> Floats:
        """Of its own `columns`."""
        return points * self.unit + self.centre

    def only(self, kept: Bools) -> "Frame":
        return Frame(self.columns[kept], self.centre[kept], self.unit[kept])

    @property
    def bandwidth(self) -> float:
        """The squared distance at which a transition counts as one visit: half a unit each way."""
        return self.columns.size / 4
