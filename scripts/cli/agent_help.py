"""The part of `--help` that lists every agent's options."""

import textwrap
import typing
from collections.abc import Sequence
from dataclasses import fields

import docstring_parser

from dmfp_agents.registry import BUILT_IN, DEEP, MODEL_BASED, TABULAR, options_class
from dmfp_core.options import choices


def print_agent_options(own_agents: Sequence[str] = ()) -> None:
    """Each option appears once, under the agents that share its default and its meaning."""
    owners: dict[str, list[str]] = {}
    for agent in (*BUILT_IN, *own_agents):
        cls = options_class(agent)
        meanings = {
            parameter.arg_name: parameter.description
            for base in reversed(cls.__mro__[:-1])
            for parameter in docstring_parser.parse_from_object(base).params
        }
        for field in fields(cls):
            valid = choices(typing.get_type_hints(cls)[field.name])
            values = " {" + ",".join(valid) + "}" if valid else ""
            default = "" if field.default in (None, False) else f" (default: {field.default})"
            meaning = textwrap.fill(" ".join((meanings.get(field.name) or "").split()), 90)
            flag = f"  --{field.name.replace('_', '-')}{values}{default}"
            owners.setdefault(f"{flag}\n{textwrap.indent(meaning, ' ' * 6)}", []).append(agent)
    groups: dict[str, list[str]] = {}
    for text, agents in owners.items():
        title = ", ".join(agents).replace(", ".join(TABULAR), "every tabular agent")
        title = title.replace(", ".join(MODEL_BASED), "every model-based agent")
        groups.setdefault(title.replace(", ".join(DEEP), "every deep agent"), []).append(text)
    for title, texts in groups.items():
        print(f"\nOptions of {title}:", *texts, sep="\n")
