"""Read sweeps from the command line: several values of an agent's option, and --env-grid."""

import ast
import json
import re
import typing
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any

from dmfp.experiments.names import safe_name
from dmfp.experiments.sweeps import Labelled
from dmfp_agents.registry import options_class
from dmfp_core.errors import InputError, require

from .flags import agent_options, flag_name, mapping, split_entry


def agents(entries: Sequence[str], shared: Sequence[str], also: Any = None) -> list[Labelled]:
    """Each agent written as "dmfp --beta 1", with a label that leaves out what it sweeps."""
    found = []
    for entry in entries:
        name, *words = split_entry(entry)
        try:
            common = _with_sweeps(name, shared, also)[0]
        except InputError as error:
            if shared:
                error.add_note('(An option for one agent goes in quotes: "dmfp --beta 1".)')
            raise
        own, fixed = _with_sweeps(name, words)
        label = safe_name(entry if fixed == words else " ".join([name, *fixed]))
        found.append(Labelled(label, (name, common | own)))
    require(found, "--agents needs at least one agent")
    return found


def env_grid(words: Sequence[str]) -> dict[str, Any]:
    grid: dict[str, Any] = {}
    # A shell splits "size=10, 20" into two words.
    for text in re.split(r"\s+(?=[A-Za-z_]\w*\s*=|\{)(?![^{\[]*[}\]])", " ".join(words).strip()):
        if match := re.fullmatch(r"(\w+)\s*=\s*(.*)", text, re.DOTALL):
            require(match[1] not in grid, f"--env-grid has {match[1]} twice")
            listed = _literal(match[2]) if match[2].startswith("[") else None
            items = re.split(r"[\s,]+", match[2].strip(" ,[]"))
            grid[match[1]] = (
                listed if isinstance(listed, list) else [_literal(x) for x in items if x]
            )
        elif text:
            require(text[0] == "{", f"--env-grid takes NAME=VALUE,VALUE or JSON, got {text}")
            grid |= mapping("--env-grid", text)
    return grid


def _with_sweeps(
    agent: str, words: Sequence[str], also: Any = None
) -> tuple[dict[str, Any], list[str]]:
    """The options, in which a sweep is a list; and the words that are no part of a sweep."""
    hints, groups = typing.get_type_hints(options_class(agent)), list[list[str]]()
    for word in words:
        groups += [[]] * (not groups or flag_name(word) is not None)
        groups[-1].append(word)
    fixed, swept = [], {}
    for first, *rest in groups:
        name, (flag, *joined) = flag_name(first), first.split("=", 1)
        values = _swept_values(agent, flag, hints[name], joined + rest) if name in hints else None
        if values is None:
            fixed += [first, *rest]
        else:
            swept[str(name)] = values
    options = agent_options(agent, fixed, also)
    # To `compare` a list is a sweep, and a tuple is one value.
    return {k: tuple(x) if isinstance(x, list) else x for k, x in options.items()} | swept, fixed


def _swept_values(agent: str, flag: str, hint: Any, words: list[str]) -> list[Any] | None:
    kinds = {typing.get_origin(x) or x for x in (hint, *typing.get_args(hint))}
    text = " ".join(words)
    if text.startswith("[") and (str not in kinds or len(words) > 1):
        values = _literal(text)
        require(isinstance(values, list), f"{flag} has no list such as [1, 2] in {text}")
        return list(values)
    if len(words) < 2 or kinds & {tuple, list, set, dict, bool} or is_dataclass(hint):
        return None
    return [agent_options(agent, [flag, x.rstrip(",")]).popitem()[1] for x in words]


def _literal(text: str) -> Any:
    """A value in JSON or Python; anything else is text."""
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            return read(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)
