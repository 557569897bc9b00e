"""The distinct states or actions of a log, held as a column for each of their parts."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from dmfp_core.numerics.arrays import Bools, Ints


class _Named(tuple[Any, ...]):
    __names__: tuple[str, ...]

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self.__names__.index(key) if isinstance(key, str) else key)


@dataclass(frozen=True, eq=False)
class Points:
    names: tuple[str, ...]
    """Of the columns. A log without a state has none."""
    columns: list[np.ndarray]
    """Numbers, or else objects."""

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 1

    def __iter__(self) -> Iterator[Hashable]:
        """Plain values, or tuples of them unless there is just one column."""
        parts = [
            map(_whole, x.tolist()) if x.dtype.kind == "f" else x.tolist() for x in self.columns
        ]
        return iter(parts[0] if len(parts) == 1 else zip(*parts, strict=True) if parts else [()])

    def named(self) -> Iterator[Hashable]:
        """As iterating does, but the parts of a tuple can also be got by their columns' names."""
        if len(self.names) < 2:
            return iter(self)
        parts: dict[str, Any] = {x: property(itemgetter(x)) for x in self.names if x[:2] != "__"}
        return map(type("State", (_Named,), parts | {"__names__": self.names}), self)

    def take(self, which: Ints | Bools) -> "Points":
        return Points(self.names, [x[which] for x in self.columns])

    def differ(self, one: Ints, other: Ints) -> Bools:
        """Fractions that agree to six digits are alike, as one may have been rounded."""
        found: Bools = one != other
        if any(map(has_fractions, self.columns)):
            one, other = one[found], other[found]
            alike = [
                np.isclose(x[one], x[other], 1e-6, 0) if has_fractions(x) else x[one] == x[other]
                for x in self.columns
            ]
            found[found] = ~np.all(alike, axis=0)
        return found


def has_fractions(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and bool((values % 1 > 0).any())


def _whole(number: float) -> Any:
    return int(number) if number.is_integer() else number
