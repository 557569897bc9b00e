"""Give an environment or a wrapper the switches and counts that were meant.

Python takes the text "false" as true, and 1e4 as no integer. A parameter's annotation, or else its
default, shows what it wants.
"""

import functools
import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any, TypeVar

from dmfp_core.checks import is_whole
from dmfp_core.errors import require

T = TypeVar("T")
_TRUE = ("true", "yes", "on", "1", "y", "t")
_FALSE = ("false", "no", "off", "0", "n", "f")
_SIMPLE = {"bool", "int", "float", "str", "Literal"}


def as_meant(
    maker: Any, arguments: Mapping[str, Any], registered: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """`registered` holds defaults from outside the signature. `maker` may be None."""
    kinds = {name: _kinds_of(x) for name, x in (registered or {}).items()}
    kinds |= _parameter_kinds(maker) | {"max_episode_steps": {"int"}}
    return {name: _value(name, x, kinds.get(name, set())) for name, x in arguments.items()}


def reading_arguments(build: Callable[..., T]) -> Callable[..., T]:
    """For an entry point, which `gymnasium.make` calls with keywords."""

    @functools.wraps(build)
    def read(*args: Any, **kwargs: Any) -> T:
        return build(*args, **as_meant(build, kwargs))

    return read


def _parameter_kinds(maker: Any) -> dict[str, set[str]]:
    """A class's **kwargs are taken to reach its bases."""
    kinds: dict[str, set[str]] = {}
    for owner in maker.__mro__ if isinstance(maker, type) else [maker]:
        with suppress(TypeError, ValueError):  # it has no signature
            parameters = inspect.signature(owner).parameters.values()
            found = {x.name: _annotated(x.annotation) or _kinds_of(x.default) for x in parameters}
            kinds = {name: x for name, x in found.items() if x} | kinds
            if not any(x.kind is x.VAR_KEYWORD for x in parameters):
                break
    return kinds


def _annotated(annotation: Any) -> set[str]:
    """As text, since many are never evaluated. The items of a container do not count."""
    text = re.sub(r"(Optional|Union)\[", "", inspect.formatannotation(annotation))
    return set(re.findall(r"\w+", re.sub(r"\[.*\]", "", text))) & _SIMPLE


def _kinds_of(default: Any) -> set[str]:
    """A default says less than an annotation: render=False may also take "human"."""
    found = {type(default).__name__} & _SIMPLE
    return found and found | {"guessed"}


def _value(name: str, value: Any, kinds: set[str]) -> Any:
    if not isinstance(value, str):
        is_count = "int" in kinds and "float" not in kinds and not isinstance(value, Integral)
        # A default such as reward=1 does not rule out a number too large for NumPy's integers.
        return int(value) if is_count and is_whole(value) and abs(value) < 2**63 else value
    word, takes_text = value.strip().lower(), kinds & {"str", "Literal"}
    if word in ("true", "false") and ("bool" in kinds or not takes_text):
        return word == "true"
    if takes_text:
        return value
    if "bool" in kinds and word in _TRUE + _FALSE:
        return word in _TRUE
    require(kinds != {"bool"}, f"{name} must be true or false, got {value!r}")
    # No annotation shows what is wanted, so text needs a second pair of quotes.
    if "bool" in kinds or word.strip("'") in _FALSE[:4]:
        require(
            re.fullmatch("'.*'", value, re.DOTALL),
            f"{name}={value!r} could be a switch or text; write true or false, or \"'{value}'\" "
            "for the text",
        )
        return value[1:-1]
    return value
