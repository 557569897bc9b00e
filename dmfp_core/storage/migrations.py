"""Bring the files of earlier formats to the present one, which is all that other code reads.

"format" keeps the number that the file has. None stands for what a format did not record.
"""

import ast
import functools
import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..agent import Agent, State
from ..belief.hierarchy import Hierarchy
from ..errors import require
from ..task import DEFAULT_HORIZON
from .digests import digest
from .format_1 import state_from_1
from .outputs import LISTING, OF_INSPECT, adopt

FORMAT = 3
"""Of run folders and checkpoints. Raising it needs a migration from the one before."""
Content = dict[str, Any]
_DEEP = {"shared_layers", "head_layers", "replay_size", "clip_rewards"}
_DEEP_AS_IN_1 = {"convolve_from": 5, "rescale": False, "grow_discount": False, "n_steps": 1}
"""The options under which a deep agent's network means what it meant in format 1."""
_DOCSTRING = ast.Expr, ast.Constant
_PAPER_MEANT = {
    **dict.fromkeys(("vbrb", "k-learning", "boss"), "unconfirmed"),
    **dict.fromkeys(("bayes-ucbvi", "incr-bayes-ucbvi"), "slides"),
}
_RETUNED: dict[str, Content] = {
    "dmfp": {"beta": 0.4},
    "boss": {"samples": 5},
    "opsrl": {"pseudo_count": 0.003},
    **{name: {"kappa": 0.95} for name in ("bayes-ucbvi", "incr-bayes-ucbvi")},
}
_OLD_SCALES = {"beb": 0.8, "vbrb": 2, "ucbvi": 0.005}
"""The defaults of format 2. An authors' setting has these too, and ignores them."""
_ONE_BELIEF = "its evidence is kept, but the learned prior and the optimism differ"


def migrated(content: Any, path: Path) -> Content:
    """A run's config or a checkpoint's header. The list of a comparison needs no change."""
    version: Any = content.get("format") if isinstance(content, dict) else None
    require(isinstance(version, int), f"{path} was not written by dmfp: it has no format version")
    require(0 < version <= FORMAT, f"{path} has format {version}; upgrade dmfp to open it")
    is_checkpoint = "state" in content
    if content["format"] < 2 and "options" in content:
        content |= _agent_from_1(content)
        content |= _header_from_1(content) if is_checkpoint else _config_from_1(content)
    if content["format"] < 3 and "options" in content:
        content["options"] = _options_from_2(content.get("agent"), content["options"])
        content |= _header_from_2(content, path) if is_checkpoint else _config_from_2(content)
    return dict(content)


def migrated_state(saved: Mapping[str, Any], agent: Agent) -> State:
    """That of a checkpoint, for an agent that has just been made."""
    state = state_from_1(saved, agent) if saved["format"] == 1 else dict(saved["state"])
    if saved["format"] < 3 and saved.get("agent") == "k-learning":  # it alone counted its starts
        index = {code: i for i, code in enumerate(state["codes"])}
        state["start_counts"] = [[index[code], n] for code, n in state["starts"].items()]
    if "scale.running" in state and "scale.costs" not in state:
        state |= _scale_from_2(state)
    if "prior_mass" in state:  # the prior and the lookahead are found again from the evidence
        belief = agent.belief  # type: ignore[attr-defined]
        unlearned = Hierarchy.unlearned(belief.layers, belief.n_actions)._asdict()
        state |= {f"learned_{name}": x for name, x in unlearned.items()} | {"lookahead": [0, 0, 0]}
    if "lookahead" in state and "rng" in state:  # plans went uncounted, and rounds come closest
        state.setdefault("outlook", [state["plans"]])
    return state


def adopt_outputs(folder: Path, config: Path) -> None:
    """Formats 1 and 2 kept no list of their tables and figures, so those go by their names.

    `config` is that of its run, or the list of its comparison, which format 1 did not have.
    """
    if config.exists() and json.loads(config.read_bytes())["format"] > 2:
        return
    files = [*folder.glob("*.*"), *folder.glob("*/*.*")]
    drawn = [x for x in files if re.fullmatch(r"(regret|return)(-by-.*)?\.(png|pdf)", x.name)]
    if config.name == "config.json":
        adopt(folder, folder / LISTING, [folder / "regret.png", folder / "return.png"])
        home = folder / "inspect"
        adopt(home, folder / OF_INSPECT, [home / x for x in ("q.csv", "q.png", "maps.png")])
    elif (folder / "summary.csv").exists():
        tables = [x for x in files if x.name in ("summary.csv", "scores.csv")]
        adopt(
            folder, folder / LISTING, tables + [x for x in drawn if x.with_suffix(".pdf").exists()]
        )


def _agent_from_1(content: Content) -> Content:
    """Model-based agents kept one policy an episode, and their modules lay a level higher."""
    options = content["options"]
    if "replan_every" in options:
        options = options | {"fixed_policy": True}
    if options.keys() >= _DEEP:
        own = {"grow_pseudo_weight": False} if "pseudo_weight" in options else {}
        options = options | _DEEP_AS_IN_1 | own
    agent = re.sub(r"^dmfp_agents\.(\w+):", r"dmfp_agents.tabular.\1:", content["agent"])
    return {"agent": agent, "options": options}


def _config_from_1(config: Content) -> Content:
    """An unknown limit was taken as 200 steps. Regret was that of the policy an agent reported."""
    options, env = config["options"], config["env"]
    change = "any regret now comes from the gaps of the actions taken"
    if "pseudo_weight" in options:
        change = "its values are kept, but optimism now follows counts, and any regret the gaps"
    elif options.get("constants") == "paper":
        change = "the paper's constants now come without our learned priors"
    elif "replan_every" in options:
        change = "it keeps one policy an episode, but the learned priors and DMFP's backup differ"
    return {
        "env": env + "-v0" * env.endswith("dmfp/SixArms"),  # which now means version 1
        "assumed_limit": DEFAULT_HORIZON,
        "regret": "policy" if "replan_every" in options else "mixed",
        "fingerprint": {},
        "changes": [],
        "begun_by": "0.1",
        "newer_method": change,
    }


def _header_from_1(header: Content) -> Content:
    meter, none = header.get("meter"), np.empty((2, 0))
    meter = meter and {"unsure": None, "horizon": None, "counts": none, "stakes": none} | meter
    return {"spaces": None, "limit_is_bound": False, "meter": meter}


def _options_from_2(agent: Any, options: Content) -> Content:
    """Without the names and values that had no effect, and the defaults that have changed."""
    if options.get("constants") == "paper":
        options = options | {"constants": _PAPER_MEANT.get(agent, "paper")}
    if options.keys() >= {"variance", "maximum", "novelty"}:
        options = {k: x for k, x in options.items() if k not in ("novelty", "bounded", "move_on")}
        options |= {"maximum": "clark"} if options["variance"] == "propagated" else {}
    old: Content = {"scale": _OLD_SCALES.get(agent)}  # what was a default follows the present one
    if options.keys() >= _DEEP and options["rescale"]:
        old |= {"n_steps": 1, "target_every": 4}
    elif options.keys() >= _DEEP:  # bsuite's setting, and the agents of format 1
        options = options | {"consistent": False}
    if _is_tuned_planner(options):
        old |= {"presumed_top": 1, "tail": 12} | _RETUNED.get(agent, {})
    return {k: x for k, x in options.items() if k not in old or x != old[k]}


def _is_tuned_planner(options: Content) -> bool:
    return "replan_every" in options and options.get("constants", "practical") == "practical"


def _scale_from_2(state: State) -> State:
    """The unit stays the largest reward or cost until the next cost, and the search is over."""
    return {
        "scale.running": [*state["scale.running"], 0.0],
        "scale.successes": state["scale.episodes"],
        "scale.usual_cost": state["scale.largest"],
        "scale.price": 0.0,
        "scale.costs": 0.0,
        "scale.costly": 0,
    }


def _newer_method(options: Content) -> str | None:
    """How today's agent differs from the one of format 2 that had these options."""
    if options.keys() >= _DEEP:
        is_plain = not options["rescale"] and options["n_steps"] == 1
        differs = not is_plain or "pseudo_weight" in options or options.get("optimiser")
        return "its networks and replay are kept, but its updates differ" if differs else None
    return _ONE_BELIEF if _is_tuned_planner(options) else None


def _config_from_2(config: Content) -> Content:
    """A notebook's code was digested in another way, and is left to the replay."""
    old = config.get("fingerprint") or {}
    fingerprint = {group: old[group] for group in old.keys() & {"task", "log", "file"}}
    if old:
        scaled = any("NormalizeReward" in x for x in config["wrapper"])
        fingerprint["dmfp"] = {"version": old["dmfp"]["version"] + ", with scaled returns" * scaled}
        fingerprint["source"] = {k: "edited" for k, x in old["source"].items() if _edited(k, x)}
    begun_by = "0.1" if any("begun_by" in x for x in config["changes"]) else None
    newer = _newer_method(config["options"])
    return {
        "fingerprint": fingerprint,
        "batch": 0,
        "any_bounds": bool(config.get("bins")),
        "begun_by": config.get("begun_by", begun_by or (newer and "0.2")),
        "newer_method": config.get("newer_method", newer),
    }


def _edited(module: str, digested: str) -> bool:
    """Format 2 digested a module's syntax tree, without its docstrings."""
    file = str(getattr(sys.modules.get(module), "__file__", None))
    if module.startswith("dmfp_") or not (file.endswith(".py") and Path(file).is_file()):
        return False
    return _tree_digest(Path(file).read_bytes()) != digested


@functools.lru_cache(256)
def _tree_digest(source: bytes) -> str:
    for node in ast.walk(tree := ast.parse(source)):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [x for x in body if (type(x), type(getattr(x, "value", 0))) != _DOCSTRING]
    return digest(ast.unparse(tree))


def _header_from_2(header: Content, path: Path) -> Content:
    """Only the config beside a run's checkpoint tells of its bins, and of how it began."""
    beside, config = path.with_name("config.json"), {}
    if "progress" in header and beside.exists():
        config = json.loads(beside.read_bytes())
    bins, ends = {}, config.get("bounds", [])
    if ends:
        bins["bounds"] = ends[:2] if ends == ends[:2] * (len(ends) // 2) else ends
    elif config.get("bins") and not config.get("wrapper") and ":" not in config["env"]:
        bins["own bounds"] = True
    flat = header.get("normalisers") or []  # means, variances and counts, and then running returns
    n = len(flat) % 3
    moments = [flat[i : i + 3] for i in range(0, len(flat) - n, 3)]
    running, split = [values for _, values in flat[len(flat) - n :]], len(moments) - n
    replays = header["format"] == 2 and config.get("num_envs") == 1 and not config["changes"]
    replays = replays and not _newer_method(header["options"])
    episodes = header["progress"]["episodes"] if replays and _began_fresh(header, config) else 0
    return {
        "bins": bins,
        "normalisers": {"observed": moments[:split], "paid": moments[split:], "running": running},
        "attributes": None,
        "opening": {"episodes": episodes, "actions": None, "is_open": False},
    }


def _began_fresh(header: Content, config: Content) -> bool:
    """An agent that the user had made has another seed, or more steps than its run."""
    state, seed = header["state"] or {}, np.random.SeedSequence(config["seed"], spawn_key=(1,))
    stream = np.random.PCG64(seed).state["state"]["inc"]
    is_seeded = "rng" not in state or str(stream) in str(state["rng"])
    return is_seeded and ("plans" not in state or state["clock"][0] == header["progress"]["steps"])
