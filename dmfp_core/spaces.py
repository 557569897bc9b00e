"""Number the elements of a finite Gymnasium space 0, 1, 2, ... without listing them."""

import math
import operator
from typing import Any

import numpy as np
from gymnasium import spaces

from .errors import InputError

MAX_COMPONENTS = 4096
"""The most integers that one observation of a tabular agent may hold."""


class Codec:
    """A one-to-one map between a space's elements and the integers below `size`.

    Composite elements are read as digits, the first the most significant, so `size` may be far
    beyond what fits in memory. `role` is "observation" or "action", for error messages.
    """

    size: int

    def __init__(self, space: spaces.Space[Any], role: str) -> None:
        self.space, self.role = space, role

    def encode(self, element: Any) -> int:
        raise NotImplementedError

    def decode(self, code: int) -> Any:
        raise NotImplementedError

    def _outside(self, element: Any) -> InputError:
        shown = " ".join(f"{element!r} is outside its space {self.space}".split())
        return InputError(f"the {self.role} {shown}")


class _Scalar(Codec):
    def __init__(self, space: spaces.Discrete[Any], role: str) -> None:
        super().__init__(space, role)
        self.size, self._start = int(space.n), int(space.start)

    def encode(self, element: Any) -> int:
        try:
            code = operator.index(element) - self._start
        except TypeError:
            raise self._outside(element) from None
        if not 0 <= code < self.size:
            raise self._outside(element)
        return code

    def decode(self, code: int) -> int:
        return code + self._start


class _Array(Codec):
    def __init__(self, space: spaces.Space[Any], role: str, low: Any, high: Any) -> None:
        super().__init__(space, role)
        self._shape = space.shape or ()
        if math.prod(self._shape) > MAX_COMPONENTS:
            raise InputError(
                f"an {role} of shape {self._shape} holds more than {MAX_COMPONENTS} numbers, too "
                "many for a table; use the agent bayes-ucbdqn"
            )
        lows, highs = (np.broadcast_to(x, self._shape).ravel().tolist() for x in (low, high))
        self._digits = [(int(a), int(b) - int(a) + 1) for a, b in zip(lows, highs, strict=True)]
        self.size = math.prod(radix for _, radix in self._digits)

    def encode(self, element: Any) -> int:
        try:
            array = np.asarray(element)
        except ValueError:
            raise self._outside(element) from None
        if array.shape != self._shape or array.dtype.kind not in "biuf":
            raise self._outside(element)
        code = 0
        for value, (low, radix) in zip(array.ravel().tolist(), self._digits, strict=True):
            if not 0 <= value - low < radix or value % 1:
                raise self._outside(element)
            code = code * radix + int(value) - low
        return code

    def decode(self, code: int) -> Any:
        values = []
        for low, radix in reversed(self._digits):
            code, digit = divmod(code, radix)
            values.append(low + digit)
        return np.array(values[::-1], dtype=self.space.dtype).reshape(self._shape)


class _Composite(Codec):
    def __init__(self, space: Any, role: str) -> None:
        super().__init__(space, role)
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        self._parts: dict[Any, Codec] = {key: codec(part, role) for key, part in parts}
        self.size = math.prod(part.size for part in self._parts.values())

    def encode(self, element: Any) -> int:
        code = 0
        try:
            if len(element) != len(self._parts):
                raise self._outside(element)
            for key, part in self._parts.items():
                code = code * part.size + part.encode(element[key])
        except (TypeError, LookupError, InputError):
            raise self._outside(element) from None
        return code

    def decode(self, code: int) -> Any:
        values = {}
        for key, part in reversed(self._parts.items()):
            code, digit = divmod(code, part.size)
            values[key] = part.decode(digit)
        ordered = {key: values[key] for key in self._parts}
        return ordered if isinstance(self.space, spaces.Dict) else tuple(ordered.values())


def codec(space: spaces.Space[Any], role: str = "observation") -> Codec:
    """The codec of a finite space; any other space is refused."""
    if isinstance(space, spaces.Discrete):
        return _Scalar(space, role)
    if isinstance(space, spaces.MultiDiscrete):
        return _Array(space, role, space.start, space.start + (space.nvec - 1))
    if isinstance(space, spaces.MultiBinary):
        return _Array(space, role, 0, 1)
    if isinstance(space, spaces.Box) and np.dtype(space.dtype).kind in "biu":
        return _Array(space, role, space.low, space.high)
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return _Composite(space, role)
    shown = " ".join(str(space).split())
    if not isinstance(space, spaces.Box):
        raise InputError(f"the {role} space {shown} is not supported")
    if role == "action":
        raise InputError(f"continuous actions ({shown}) are not supported by any agent")
    raise InputError(
        f"the observations are continuous ({shown}): discretise them with --bins, "
        "or use the agent bayes-ucbdqn"
    )
