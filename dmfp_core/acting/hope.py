"""The hope that every explorer shares: a bonus for outcomes that a pair has not shown yet.

In round t, for a pair with n visits, in a task that has shown S states and T transitions:

    chance = min(1, tail F / (T + 10) * ln(1 + t f) / (n + 1))
    bonus  = chance * (room + new * D * (1 + decoy / (n + 1)))
    new    = min(1, 5 (S - 1/2) / (T + 2))

f is the state's novelty and F its focus. D is the size of a find, and `room` that of a high
reward, so the unit and the origin of the rewards change nothing. docs/dmfp.md derives it.
"""

import numpy as np

from ..belief.model import Model
from ..planning.tail import by_pair

_DECOY = 25.0
"""With no declared top, a barely tried pair may lead to this many times the usual find."""
_UNTRIED = 3.0
_NEW_STATES = 5.0
_CLOSED = 0.25
"""What is left of `new` once every declared state has been seen, and any declared top paid."""


def hopeful(model: Model, tail: float, length: float, rounds: int) -> Model:
    """With the hope added to the mean rewards, for a plan of `length` steps."""
    scale, census = model.scale, model.census
    earned = min(scale.surplus / max(rounds, 1), length * scale.room)
    find = max(scale.room, earned, length * scale.unpaid / 2)
    decoy = 0.0 if scale.declared else _DECOY
    fare = 0.0 if scale.declared else 2 * length * (scale.average - scale.low)
    weight = tail / (census.transitions + 10) * model.focus * np.log1p(rounds * model.novelty)
    elsewhere = find * min(_NEW_STATES * (census.stored - 0.5) / (census.transitions + 2), 1)
    elsewhere *= 1 if census.waiting or scale.unpaid else _CLOSED
    prizes = scale.room + elsewhere, elsewhere * decoy, find * (_UNTRIED + decoy) + fare
    hope = by_pair(model.visits, weight, model.mass, *map(float, prizes))
    return model._replace(reward_mean=model.reward_mean + hope, hope=hope)
