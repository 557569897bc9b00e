"""What a checkpoint holds of the spaces, so that an agent is never loaded on others."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from ..spaces import is_text, parts
from ..task import Task


def record_spaces(task: Task) -> dict[str, Any]:
    pair = task.observation_space, task.action_space
    return {"spaces": [described(x) for x in pair], "sizes": [_size(x) for x in pair]}


def same_spaces(saved: Mapping[str, Any], present: Mapping[str, Any]) -> bool:
    """Format 1 holds only the sizes."""
    key = "spaces" if "spaces" in saved else "sizes"
    return bool(saved[key] == present[key])


def described(space: spaces.Space[Any]) -> str:
    """All that decides how elements are numbered or scaled."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return "(" + ", ".join(f"{key!r}: {described(x)}" for key, x in parts(space).items()) + ")"
    if isinstance(space, spaces.Discrete):
        return f"Discrete({space.n}, start={space.start})"
    if isinstance(space, spaces.MultiDiscrete):
        return f"MultiDiscrete({_numbers(space.nvec)}, start={_numbers(space.start)})"
    if isinstance(space, spaces.Box):
        kind = "real" if np.dtype(space.dtype).kind == "f" else "whole"
        return f"Box({_numbers(space.low)}, {_numbers(space.high)}, {space.shape}, {kind})"
    if isinstance(space, spaces.Text):
        return f"Text({space.max_length})"
    return "Text" if is_text(space) else f"{type(space).__name__}({space.shape})"


def _numbers(array: Any) -> str:
    if array.size <= 16:
        return str(array.tolist())
    digest = hashlib.sha256(array.astype("<f8").tobytes()).hexdigest()[:12]
    return f"<{array.shape} numbers {digest}>"


def _size(space: spaces.Space[Any]) -> int | None:
    try:
        return int(spaces.flatdim(space))
    except (NotImplementedError, ValueError):  # a space that cannot be flattened
        return None
