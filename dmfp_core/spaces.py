"""Number the elements of a finite Gymnasium space 0, 1, 2, ... without listing them."""

import math
import operator
from array import array as packed
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import spaces

from .errors import InputError, require
from .numerics.arrays import Floats, Ints

ARRAYS = spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary
MAX_COMPONENTS = 4096
"""The most integers that one observation of a tabular agent may hold."""
MAX_TEXT_BYTES = 4096
"""The longest text in an observation of a tabular agent."""
_LEVELS = {1: 5, 2: 3, 3: 3}
"""For each continuous action, by how many there are."""
_ENDLESS_ACTION = 1e9
_SENTENCE_BYTES = 512
"""For a space of strings that states no length, such as MiniGrid's missions."""


class Codec:
    """A one-to-one map between a space's elements and the integers below `size`.

    Composite elements are read as digits, the first the most significant, so `size` may be far
    beyond what fits in memory. `role` is "observation" or "action", for error messages.
    """

    size: int
    radices: list[int]
    """How many values each digit has."""

    def __init__(self, space: spaces.Space[Any], role: str) -> None:
        self.space, self.role = space, role

    def encode(self, element: Any) -> int:
        raise NotImplementedError

    def decode(self, code: int) -> Any:
        raise NotImplementedError

    def encode_all(self, elements: list[Any]) -> Ints:
        """For a space whose codes fit in 64 bits."""
        return np.array(list(map(self.encode, elements)))

    def _outside(self, element: Any) -> InputError:
        shown = one_line(f"{element!r} is outside its space {self.space}")
        return InputError(f"the {self.role} {shown}")


class _Scalar(Codec):
    def __init__(self, space: spaces.Discrete[Any], role: str) -> None:
        super().__init__(space, role)
        self.size, self._start = int(space.n), int(space.start)
        self.radices = [self.size]

    def encode(self, element: Any) -> int:
        try:
            code = operator.index(element) - self._start
        except TypeError:
            raise self._outside(element) from None
        if not 0 <= code < self.size:
            raise self._outside(element)
        return code

    def encode_all(self, elements: list[Any]) -> Ints:
        with suppress(TypeError, OverflowError):
            codes = packed("Q", elements)
            if not self._start and max(elements) < self.size:
                return np.frombuffer(codes, np.int64)
        return super().encode_all(elements)

    def decode(self, code: int) -> int:
        return code + self._start


class _Array(Codec):
    def __init__(self, space: spaces.Space[Any], role: str, low: Any, high: Any, path: str) -> None:
        super().__init__(space, role)
        self._shape = space.shape or ()
        if math.prod(self._shape) > MAX_COMPONENTS:
            raise InputError(
                f"an {role}{path} of shape {self._shape} holds more than {MAX_COMPONENTS} numbers, "
                "too many for a table; use the agent bayes-ucbdqn"
            )
        lows, highs = (np.broadcast_to(x, self._shape).ravel().tolist() for x in (low, high))
        self._digits = [(int(a), int(b) - int(a) + 1) for a, b in zip(lows, highs, strict=True)]
        self.radices = [radix for _, radix in self._digits]
        self.size = math.prod(self.radices)
        self._is_bytes = set(self._digits) == {(0, 256)}

    def encode(self, element: Any) -> int:
        try:
            array = np.asarray(element)
        except ValueError:
            raise self._outside(element) from None
        if array.shape != self._shape or array.dtype.kind not in "biuf":
            raise self._outside(element)
        if self._is_bytes and array.dtype == np.uint8:
            return int.from_bytes(array.tobytes())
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


class Levels(Codec):
    """A few evenly spaced values of each continuous action, with its ends and its middle."""

    def __init__(self, space: spaces.Box, role: str, path: str) -> None:
        super().__init__(space, role)
        low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
        remedy = "map a finite space on to them" if path else "choose some with `action_bins`"
        if not np.all(np.maximum(abs(low), abs(high)) < _ENDLESS_ACTION):
            raise InputError(
                f"the continuous actions{path} ({one_line(space)}) have no bounds, or ones that "
                "stand for infinity; give them bounds with a wrapper of your own"
            )
        require(
            low.size in _LEVELS,
            f"there are {low.size} continuous actions{path}, and only up to {max(_LEVELS)} get "
            f"levels by default; {remedy}",
        )
        self.radices = np.where(low < high, _LEVELS[low.size], 1).tolist()
        self.size = math.prod(self.radices)
        self._low = low
        self._gap = (high - low) / (_LEVELS[low.size] - 1)
        values = low + self._gap * np.indices(self.radices).reshape(low.size, -1).T
        self._values = values.clip(low, high).astype(space.dtype).reshape(-1, *space.shape)
        self._codes = {x.tobytes(): code for code, x in enumerate(self._values)}

    def encode(self, element: Any) -> int:
        is_ours = isinstance(element, np.ndarray) and element.dtype == self._values.dtype
        if is_ours and (code := self._codes.get(element.tobytes())) is not None:
            return code
        code, place = self.nearest(element)
        if abs(place - place.round()).max() > 1e-3:
            levels = one_line(self._values.squeeze().tolist())
            raise InputError(f"the action {one_line(element)} is none of the levels {levels:.80}")
        return code

    def nearest(self, element: Any) -> tuple[int, Floats]:
        """The nearest level's code, and the action's digits, which may be fractions."""
        try:
            given = np.asarray(element, float).reshape(self._low.shape)
        except (TypeError, ValueError):
            raise self._outside(element) from None
        place = (given - self._low) / np.where(self._gap > 0, self._gap, 1)
        if not np.all((place > -1e-3) & (place < np.subtract(self.radices, 1 - 1e-3))):
            raise self._outside(element)
        return int(np.ravel_multi_index(place.round().astype(int), self.radices)), place

    def decode(self, code: int) -> Any:
        return self._values[code, ...].copy()


class _Text(Codec):
    """Reads a string's UTF-8 bytes as digits. Spaces seldom list every character that occurs."""

    def __init__(self, space: spaces.Space[Any], role: str) -> None:
        super().__init__(space, role)
        stated = 4 * space.max_length if isinstance(space, spaces.Text) else _SENTENCE_BYTES
        self._most = min(max(stated, _SENTENCE_BYTES), MAX_TEXT_BYTES)
        self.size = 2 * 256**self._most
        self.radices = [self.size]

    def encode(self, element: Any) -> int:
        if not isinstance(element, str):
            raise self._outside(element)
        data = element.encode(errors="surrogatepass")
        if len(data) > self._most:
            raise InputError(f"the text {element[:20]!r}... is over {self._most:,} bytes long")
        return int.from_bytes(b"\x01" + data)

    def decode(self, code: int) -> str:
        return code.to_bytes(code.bit_length() // 8 + 1)[1:].decode(errors="surrogatepass")


class _Composite(Codec):
    def __init__(self, space: Any, role: str, path: str) -> None:
        super().__init__(space, role)
        self._parts = {key: codec(x, role, f"{path}[{key!r}]") for key, x in parts(space).items()}
        self.radices = [radix for part in self._parts.values() for radix in part.radices]
        self.size = math.prod(self.radices)

    def encode(self, element: Any) -> int:
        code = 0
        try:
            if len(element) != len(self._parts):
                raise self._outside(element)
            for key, part in self._parts.items():
                try:
                    code = code * part.size + part.encode(element[key])
                except InputError as error:
                    raise InputError(f"{error}, at [{key!r}]") from None
        except (TypeError, LookupError):
            raise self._outside(element) from None
        return code

    def decode(self, code: int) -> Any:
        values = {}
        for key, part in reversed(self._parts.items()):
            code, digit = divmod(code, part.size)
            values[key] = part.decode(digit)
        ordered = {key: values[key] for key in self._parts}
        return ordered if isinstance(self.space, spaces.Dict) else tuple(ordered.values())


def codec(space: spaces.Space[Any], role: str = "observation", path: str = "") -> Codec:
    """That of a finite space, or of levels of actions. `path` leads to it in a larger space."""
    if isinstance(space, spaces.Discrete):
        return _Scalar(space, role)
    if isinstance(space, spaces.MultiDiscrete):
        return _Array(space, role, space.start, space.start + (space.nvec - 1), path)
    if isinstance(space, spaces.MultiBinary):
        return _Array(space, role, 0, 1, path)
    if isinstance(space, spaces.Box) and np.dtype(space.dtype).kind in "biu":
        return _Array(space, role, space.low, space.high, path)
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return _Composite(space, role, path)
    if is_text(space) and role == "observation":
        return _Text(space, role)
    if not isinstance(space, spaces.Box):
        raise unsupported(space, role, path)
    if role == "action":
        return Levels(space, role, path)
    remedy = "discretise them with `bins`"
    if path:
        remedy = f"{_DROP}, or add `wrapper='FlattenObservation'` and {remedy}"
    raise InputError(
        f"the observations{path} are continuous ({one_line(space)}): {remedy}, "
        "or use a model-based agent such as dmfp, or bayes-ucbdqn"
    )


_DROP = "keep only the other keys with `wrapper='FilterObservation(filter_keys=[...])'`"


def unsupported(space: spaces.Space[Any], role: str, path: str) -> InputError:
    remedy = f"map it to a finite space with a wrapper such as Transform{role.title()}"
    if path and role == "observation":
        remedy = f"{_DROP}, or {remedy}"
    return InputError(f"the {role} space{path}, {one_line(space)}, is not supported: {remedy}")


def keyed_leaves(space: spaces.Space[Any], path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, Any]]:
    """The spaces within any Tuple or Dict, each after the keys that lead to it."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for key, part in parts(space).items():
            yield from keyed_leaves(part, (*path, key))
    else:
        yield path, space


def subscripts(path: tuple[Any, ...]) -> str:
    return "".join(f"[{key!r}]" for key in path)


def has_reals(space: spaces.Space[Any]) -> bool:
    boxes = (leaf for _, leaf in keyed_leaves(space) if isinstance(leaf, spaces.Box))
    return any(np.dtype(box.dtype).kind == "f" for box in boxes)


def is_text(space: spaces.Space[Any]) -> bool:
    """Gymnasium's Text, and others whose elements are strings, like MiniGrid's MissionSpace."""
    return space.dtype is not None and np.dtype(space.dtype).kind == "U"


def parts(space: Any) -> dict[Any, spaces.Space[Any]]:
    """Of a Tuple or a Dict, by position or key."""
    return dict(space.items() if isinstance(space, spaces.Dict) else enumerate(space))


def one_line(thing: object) -> str:
    return " ".join(str(thing).split())
