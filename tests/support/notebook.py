"""Code as a notebook holds it: in `__main__`, and with no file."""

import sys
import textwrap
import typing

AGENT = """
from __future__ import annotations
import functools
from dataclasses import dataclass
from typing import Literal
import numpy as np
import dmfp

RATE = 0.2

@functools.cache
def floor():
    return 0.01

def bonus(visits):
    return 1 / np.sqrt(floor() + visits)

class Counting(dmfp.ModelFreeAgent):
    @dataclass(frozen=True)
    class Options(dmfp.ModelFreeAgent.Options):
        scale: float = 1.0
        order: Literal["first", "last"] = "first"

    def choose(self, state):
        return self.greedy(self.q[state] + self.options.scale * bonus(self.visits[state]), state)

    def update(self, state, action, reward, next_state):
        ahead = 0 if next_state is None else self.q[next_state].max()
        self.q[state, action] += RATE * (reward + 0.9 * ahead - self.q[state, action])

def bandit(seed=0, arms=3):
    means = np.random.default_rng(seed).random((1, arms))
    return dmfp.from_arrays(np.ones((1, arms, 1)), means, horizon=1)
"""


vars(sys.modules["__main__"])["Literal"] = typing.Literal  # where annotations are looked up


def cell(code, namespace=None):
    namespace = {"__name__": "__main__"} if namespace is None else namespace
    exec(textwrap.dedent(code), namespace)
    return namespace
