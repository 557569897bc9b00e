"""A line's colour, dashes and marker follow from its agent, so that it keeps them in any figure."""

import zlib
from collections.abc import Mapping
from itertools import count
from typing import Any

from .curves import COLOURS, DASHES

_COLOURS = (
    *(*COLOURS, "#882255", "#999933", "#332288", "#44AA99", "#777777", "#AA4499", "#8C564B"),
    *("#117733", "#CC6677", "#6A5ACD", "#B8860B", "#2F4F4F"),
)
"""Okabe and Ito's, and then mostly Paul Tol's muted ones."""
_MARKERS = "osD^vPX<>"
_OURS = (
    *("dmfp", "psrl", "ce", "beb", "vbrb", "k-learning", "bayes-ucbvi", "ucbvi", "rlsvi", "opsrl"),
    *("boss", "q-learning", "ucb-q", "ucb-advantage", "bayes-ucbdqn", "dqn", "boot-dqn"),
    *("boot-dqn-bsuite", "incr-bayes-ucbvi"),
)


def looks_of(agents: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """By label, from each line's agent. Where two want one look, the later takes the next free."""
    places: dict[str, int] = {}
    for label, agent in agents.items():
        if agent in _OURS and _OURS.index(agent) not in places.values():
            places[label] = _OURS.index(agent)
    for label in sorted(agents.keys() - places.keys()):
        first = len(_OURS) + zlib.crc32(label.encode()) % (n := len(_COLOURS))
        is_full, colours = len(places) >= n, {x % n for x in places.values()}
        free = (x for x in count(first) if x not in places.values())
        places[label] = next(x for x in free if is_full or x % n not in colours)
    kinds = {"color": _COLOURS, "linestyle": DASHES, "marker": _MARKERS}
    return {label: {k: x[i % len(x)] for k, x in kinds.items()} for label, i in places.items()}
