"""Arguments and Gymnasium spaces as JSON, so that they can be made again without a pickle."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from ..spaces import is_text

_Other = Callable[[Any], Any]
_ARGUMENTS: dict[Any, tuple[str, ...]] = {
    spaces.Box: ("low", "high", "shape", "dtype"),
    spaces.Discrete: ("n", "start", "dtype"),
    spaces.MultiDiscrete: ("nvec", "start", "dtype"),
    spaces.MultiBinary: ("n",),
    spaces.Tuple: ("spaces",),
}


def _refused(value: Any) -> Any:
    raise TypeError(value)


def as_literal(value: Any, other: _Other = _refused) -> Any:
    """What is no plain value becomes a dictionary of one entry, whose key says what it is."""

    def of(x: Any) -> Any:
        if x is None or type(x) in (bool, int, float, str):
            return x
        if isinstance(x, np.generic):
            return x.item()
        if type(x) in (list, tuple):
            return [*map(of, x)] if type(x) is list else {"tuple": [*map(of, x)]}
        if type(x) is dict:
            return {"dict": [[of(key), of(part)] for key, part in x.items()]}
        if isinstance(x, np.dtype) or (isinstance(x, type) and issubclass(x, np.generic)):
            return {"dtype": np.dtype(x).name}
        if isinstance(x, np.ndarray) and x.dtype.kind in "biuf":
            flat = x.ravel()[:1] if x.size and (x == x.flat[0]).all() else x.ravel()
            return {"array": [flat.tolist(), x.shape, x.dtype.name]}
        if isinstance(x, spaces.Dict):
            return {"Dict": of(dict(x.spaces))}
        if isinstance(x, spaces.Text):
            return {"Text": [x.max_length, x.min_length, x.characters]}
        for kind, names in _ARGUMENTS.items():
            if isinstance(x, kind):
                return {kind.__name__: of({name: getattr(x, name) for name in names})}
        if isinstance(x, spaces.Space) and is_text(x):
            return {"sentence": None}
        return {"other": other(x)}

    return of(value)


def from_literal(value: Any, other: _Other = _refused) -> Any:
    def of(x: Any) -> Any:
        if not isinstance(x, dict):
            return [*map(of, x)] if isinstance(x, list) else x
        ((kind, content),) = x.items()
        makers: dict[str, Callable[[], Any]] = {
            "tuple": lambda: tuple(of(content)),
            "dict": lambda: dict(of(content)),
            "dtype": lambda: np.dtype(content).type,
            "array": lambda: np.resize(np.array(content[0], content[2]), content[1]),
            "Dict": lambda: spaces.Dict(list(of(content).items())),
            "Text": lambda: spaces.Text(content[0], min_length=content[1], charset=content[2]),
            "sentence": lambda: spaces.Space(dtype=str),
            "other": lambda: other(content),
        }
        known = {x.__name__: x for x in _ARGUMENTS}
        return makers[kind]() if kind in makers else known[kind](**of(content))

    return of(value)
