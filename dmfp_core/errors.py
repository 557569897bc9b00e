"""The errors that a user can cause, and the checks that raise them."""

import difflib
import sys
from collections.abc import Iterable

MEMORY_LIMIT = 16 * 2**30
"""The most bytes that one request may ask for."""


class InputError(ValueError):
    """The `ValueError` for a bad argument, file or environment. Its message names the cause.

    A message puts an argument in backticks, as `bins` or `overwrite=True`, where the command line
    should show its flag instead.
    """


class DivergenceError(ArithmeticError):
    """An agent's numbers are no longer finite, so its state must not be saved."""


class RunError(RuntimeError):
    """Runs have failed, and left no result to return."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one."""
    nearest = difflib.get_close_matches(str(name).lower(), list(choices), n=1, cutoff=0)
    hint = f"; the nearest is {nearest[0]!r}" if nearest else ""
    return InputError(f"unknown {kind} {name!r}{hint}")


def how_to_install(extra: str) -> str:
    """Works without a clone. This Python's pip has dmfp, and so looks for no other of that name."""
    return f'run: {sys.executable} -m pip install "dmfp[{extra}]"'


def require_memory(n_bytes: float, what: str) -> None:
    """Refuse a request before it allocates."""
    require(
        n_bytes <= MEMORY_LIMIT,
        f"{what} would take {n_bytes / 2**30:,.0f} GiB of memory; "
        f"the limit is {MEMORY_LIMIT // 2**30} GiB",
    )
