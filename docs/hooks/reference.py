"""The Markdown of the reference: a page for each public name, and one for each agent."""

import ast
import dataclasses
import importlib
import importlib.util
import inspect
import pkgutil
import re
import typing
from pathlib import Path
from typing import Any, NamedTuple

import docstring_parser

from dmfp_agents.registry import BUILT_IN, DEEP, options_class

PACKAGES = (
    "dmfp",
    "dmfp_agents",
    "dmfp_envs",
    "dmfp_core",
    "dmfp_core.belief",
    "dmfp_core.maxima",
    "dmfp_core.posterior",
)
"""An object that several of these export has its page under the first."""

UNEXPORTED = (
    "dmfp.experiments.arguments:RunArguments",
    "dmfp.experiments.trained:Trained",
    "dmfp.experiments.saved_policy:SavedPolicy",
    "dmfp.experiments.judging:Judgement",
    "dmfp_core.run.history:History",
    "dmfp.experiments.inspecting:Inspection",
    "dmfp.logs.columns:Columns",
    "dmfp.logs.model:FittedModel",
    "dmfp.logs.smooth.rules:DecisionRules",
    "dmfp.logs.advice:Advice",
    "dmfp_core.posterior.value:ValuePosterior",
    "dmfp_core.maxima.normals:MaxMoments",
    "dmfp_core.maxima.normals:Estimate",
)
"""What the public functions take and return. A program meets them, and need not import them."""

MEMBERS = {
    "Agent": "act observe abandon_episode exploit metrics state_dict load_state_dict "
    "frozen_options new_share",
    "TabularAgent": "plan solve belief horizon objective plans reward_span",
    "BonusAgent": "bonus pointwise reward_span",
    "ModelFreeAgent": "choose update tables add_table q visits allowed greedy key",
    "Belief": "from_arrays add fix_rewards restrict neutral reward_range",
    "Model": "visits reward_mean reward_variance expect variance transition_variance transitions "
    "start sample concentration n_seen",
    "Mdp": "n_states n_actions start mean_reward optimal_value optimal_values optimal_q evaluate",
    "History": "steps returns regret regret_kind",
    "Trained": "steps returns regret regret_kind agent title seconds optimal_value folder figure "
    "evaluations judge",
    "SavedPolicy": "__call__ observation_space action_space",
    "FittedModel": "value recommend support states logged_policy belief",
    "DecisionRules": "conditions actions",
    "ValuePosterior": "mean std interval probability_above",
    "QPosterior": "method mean variance std interval probability_best iterates converged states "
    "allowed samples standard_error feedback at_stage",
}
"""The members that are shown, of the classes whose other ones serve the library itself."""

TOPICS = {
    "Experiments": ("experiments.md", ("dmfp.experiments", "dmfp_core.run", "dmfp_core.errors")),
    "Environments": ("your-own.md#an-mdp-from-arrays", ("dmfp_envs", "dmfp_core.mdp")),
    "Logs": ("logs.md", ("dmfp.logs", "dmfp_core.posterior.value")),
    "Making agents": ("your-own.md", ("dmfp_core.belief.model",)),
    "Beliefs and posteriors": ("posterior.md", ("dmfp_core.belief", "dmfp_core.posterior")),
    "Expected maxima": ("mathematics.md", ("dmfp_core.maxima",)),
}
"""Each has its guide, and the modules that it covers. The rest belongs to making agents."""


class Entry(NamedTuple):
    name: str
    path: str
    summary: str
    markdown: str


def sections() -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = {title: [] for title in TOPICS}
    for thing, name in objects().items():
        covering = (x for x, (_, homes) in TOPICS.items() if thing.__module__.startswith(homes))
        title = next(covering, "Making agents")
        found[title].append(_object_page(thing, name, TOPICS[title][0]))
    return found | {"Built-in agents": [_agent_page(name) for name in BUILT_IN]}


def objects() -> dict[Any, str]:
    """Each documented function or class, and the name on its page."""
    names = {}
    for package in map(importlib.import_module, PACKAGES):
        for name in sorted(package.__all__, key=lambda name: name[0].isupper()):
            names.setdefault(getattr(package, name), f"{package.__name__}.{name}")
    for thing in map(pkgutil.resolve_name, UNEXPORTED):
        names.setdefault(thing, thing.__name__)
    return names


def _object_page(thing: Any, name: str, guide: str) -> Entry:
    options: dict[str, Any] = {"heading": name, "toc_label": name}
    if thing.__name__ in MEMBERS:
        options["members"] = MEMBERS[thing.__name__].split()
    if "." not in name or thing.__name__ in ("Results", "QPosterior", "Mdp"):  # no user calls these
        options["merge_init_into_class"] = False
    if name == "Columns":  # its fields are keywords, so their defaults matter
        options["show_attribute_values"] = True
    settings = "".join(f"      {key}: {value}\n" for key, value in options.items())
    markdown = f"::: {thing.__module__}.{thing.__qualname__}\n    options:\n{settings}\n"
    markdown += f"See also [the guide](../{guide}).\n"
    return Entry(name, f"reference/{name}.md", _summary(thing.__doc__), markdown)


def _agent_page(name: str) -> Entry:
    """From the source of the agent's module, since importing a deep one would need Torch."""
    module, _, cls = BUILT_IN[name].partition(":")
    source = importlib.util.find_spec(f"dmfp_agents.{module}").origin
    tree = ast.parse(Path(source).read_text(encoding="utf-8"))
    own = (x for x in tree.body if isinstance(x, ast.ClassDef) and x.name == cls)
    texts = [text for node in (tree, *own) if (text := ast.get_docstring(node))]
    about = re.sub(r"docs/([\w-]+\.md)", r"[\1](../../\1)", "\n\n".join(texts))
    guide = "[Deep agents](../../deep.md)" if name in DEEP else "[Agents](../../agents.md)"
    markdown = (
        f"# {name}\n\n{about}\n\nSee also {guide}.\n\n## Options\n\n"
        f'Each option is a keyword of `dmfp.make_agent("{name}", env, ...)`. It is also a flag of '
        f"`dmfp train --agent {name}`, with hyphens for underscores.\n\n"
    )
    if hasattr(options_class(name), "constants"):
        markdown += (
            "The defaults are those of our tuned agent. `constants` chooses "
            "[an authors' setting](../../agents.md#the-authors-settings), "
            "which has some defaults of its own.\n\n"
        )
    markdown += "| option | default | meaning |\n|---|---|---|\n"
    markdown += "".join("| `{}` | `{}` | {} |\n".format(*row) for row in option_rows(name))
    return Entry(name, f"reference/agents/{name}.md", " ".join(map(_summary, texts)), markdown)


def option_rows(name: str) -> list[tuple[str, str, str]]:
    """The name, default and meaning of each option. The agent's own come before those it shares."""
    cls = options_class(name)
    meanings = {
        parameter.arg_name: parameter.description
        for base in reversed(cls.__mro__[:-1])
        for parameter in docstring_parser.parse_from_object(base).params
    }
    order = [option for base in cls.__mro__ for option in inspect.get_annotations(base)]
    hints, rows = typing.get_type_hints(cls), []
    for field in sorted(dataclasses.fields(cls), key=lambda field: order.index(field.name)):
        meaning, hint = _cell(meanings.get(field.name) or ""), hints[field.name]
        if typing.get_origin(hint) is typing.Literal:
            meaning += " One of " + ", ".join(f"`{x!r}`" for x in typing.get_args(hint)) + "."
        rows.append((field.name, repr(field.default), meaning))
    return rows


def _summary(docstring: str) -> str:
    return _cell(re.split(r"(?<!\bal)\.\s|\n\n", docstring + " ")[0].strip(":. ") + ".")


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "&#124;")
