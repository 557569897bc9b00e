"""Find a log's columns in its header."""

import difflib
import re
from collections.abc import Hashable, Sequence

from dmfp_core.errors import InputError, require

from .columns import Columns

Roles = dict[str, list[int]]
"""For each field of `Columns` that the log has, and for `SPARE`, the positions of its columns."""
SPARE = "spare"
"""The role of the columns that are neither used nor ruled out."""

REQUIRED = ("state", "action", "reward")
OPTIONAL = ("episode", "next_state", "terminated", "truncated", "step")
OTHER_NAMES = {
    "episode": ("ep", "episode_id", "episode_number", "episode_index", "trajectory", "traj_id"),
    "state": ("s", "obs", "observation"),
    "action": ("a",),
    "reward": ("r",),
    "next_state": ("next_obs", "next_observation", "state_next", "next_s", "s'", "s_next"),
    "terminated": ("done", "is_done", "terminal", "is_terminal", "termination", "ended"),
    "truncated": ("timeout", "truncation"),
}


def plain(name: Hashable) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def asked(columns: Columns, role: str) -> list[Hashable]:
    """The names given for a role, which may be one name or several."""
    names = getattr(columns, role)
    return [] if names is None else list(names) if isinstance(names, tuple | list) else [names]


def matches(header: Sequence[Hashable], columns: Columns) -> int:
    """How many of the wanted names a row holds."""
    wanted = {plain(x) for role in REQUIRED + OPTIONAL for x in asked(columns, role) or [role]}
    return len(wanted & set(map(plain, header)) - {""})


def find_roles(header: Sequence[Hashable], columns: Columns, what: str, pairs: bool) -> Roles:
    """The columns of a log, or with `pairs` only those of the state and the action."""
    names = [plain(name) for name in header]
    wanted = {
        role: asked(columns, role) for role in (REQUIRED[:2] if pairs else REQUIRED + OPTIONAL)
    }
    for role in REQUIRED[:2]:  # state_0, state_1 and so on stand for a state of several numbers
        parts = {int(x[1]): x[0] for name in names if (x := re.fullmatch(rf"{role}_(\d+)", name))}
        if parts and wanted[role] == [role] and role not in names:
            wanted[role] = [parts[number] for number in sorted(parts)]
    unnamed = wanted["state"] == ["state"] and not pairs and "next_state" not in names
    if unnamed and _nearest("state", "state", dict(zip(names, header, strict=True)), 0.85) is None:
        wanted["state"] = [""]
    for name in asked(columns, "ignore") * (not pairs):
        require(plain(name) in names, f"{what} has no column {name!r} to ignore")
    taken = {plain(name) for name in asked(columns, "ignore")}
    taken |= {plain(name) for given in wanted.values() for name in given}
    defaults = [role for role in OPTIONAL if wanted.get(role) == []]
    for role in defaults:
        following = [f"next_{plain(name)}" for name in wanted["state"]]
        if role == "next_state" and set(following) & set(names) - taken:
            wanted[role] = list(following)
        elif role in names and role not in taken:
            wanted[role] = [role]
    taken |= {plain(name) for given in wanted.values() for name in given}
    spare = {name: x for name, x in zip(names, header, strict=True) if name not in taken}

    roles: Roles = {}
    for role, given in wanted.items():
        if (role in OPTIONAL and not given) or (role not in REQUIRED[1:] and given == [""]):
            continue
        require(given, f"`{role}` needs the name of a column")
        for name in given:
            found = [i for i, x in enumerate(header) if x == name]
            found = found or [i for i, x in enumerate(names) if x == plain(name)]
            if not found:
                raise _absent(name, role, header, spare, what)
            require(len(found) == 1, f"{what} has {len(found)} columns named {name!r}")
            roles.setdefault(role, []).append(found[0])
        several = role in ("state", "action", "next_state")
        require(several or len(given) == 1, f"`{role}` takes one column, got {given}")

    for role in defaults:
        settled = role in roles or role == "step" or (role == "terminated" and columns.episodes_end)
        if not settled and (near := _nearest(role, role, spare, 0.82)) is not None:
            raise InputError(
                f"{what} has no column {role!r}, but has {near!r}: pass `{role}={near!r}` to use "
                f"it, or `{role}=''` to do without"
            )
    used = [i for group in roles.values() for i in group]
    for i in used:
        both = [role for role, group in roles.items() if i in group]
        require(
            used.count(i) == 1, f"the column {header[i]!r} is named twice, as {' and '.join(both)}"
        )
    require(
        not (columns.episodes_end and "terminated" in roles),
        f"{what} has a terminated column, so `episodes_end` does not apply; leave it out, or "
        "pass `terminated=''` to ignore the column",
    )
    state = roles.setdefault("state", [])
    n, m = len(state), len(roles.get("next_state", state))
    require(n == m, f"`state` has {n} columns and `next_state` has {m}; they must correspond")
    unused = [i for i, x in enumerate(names) if x in spare and x not in OPTIONAL and not pairs]
    return roles | {SPARE: [i for i in unused if not re.fullmatch(r"|unnamed:.*", names[i])]}


def no_state(what: str) -> str:
    return f"{what} has no column 'state': name it with `state`, or pass `state=''` if it has none"


def _nearest(name: Hashable, role: str, spare: dict[str, Hashable], cutoff: float) -> Hashable:
    others = OTHER_NAMES.get(role, ())
    known = [x for x in spare if x in others or x.removesuffix("s") in others]
    near = known or difflib.get_close_matches(plain(name), spare, n=1, cutoff=cutoff)
    return spare[near[0]] if near else None


def _absent(
    name: Hashable, role: str, header: Sequence[Hashable], spare: dict[str, Hashable], what: str
) -> InputError:
    near = _nearest(name, role, spare, 0.6)
    listed = ", ".join(repr(x)[:40] for x in header[:12]) + ", ..." * (len(header) > 12)
    fix = f"name it with `{role}`" if near is None else f"did you mean `{role}={near!r}`?"
    return InputError(f"{what} has no column {name!r} among {listed or 'its columns'}; {fix}")
