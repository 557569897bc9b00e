"""Agents that keep things of their own."""

import random
from collections import defaultdict, deque
from dataclasses import replace

import numpy as np

import dmfp

LATE = 35
"""What these agents keep matters only from this plan on, which no replay reaches."""


class Keeping(dmfp.BonusAgent):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.table = defaultdict(lambda: defaultdict(float))
        self.recent, self.large = deque(maxlen=3), np.zeros(2000)
        self.noise, self.root = np.random.default_rng(1), np.sqrt
        self.method = self.bonus

    def bonus(self, model):
        self.table["plans", 0][self.plans % 3] += 1
        self.recent.append(self.noise.random())
        self.large[self.plans] = self.recent[0]
        size = self.root(self.large.sum() + self.table["plans", 0][1])
        return (self.plans > LATE) * size / (1 + model.visits)


class Opaque(dmfp.BonusAgent):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.other = random.Random(0)

    def bonus(self, model):
        return (self.other.random() < 0.5 and self.plans > LATE) * 99 / (1 + model.visits)


class Aliased(dmfp.BonusAgent):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.whole = np.zeros(2)
        self.part = self.whole[:1]

    def bonus(self, model):
        self.whole += 1
        return (self.plans > LATE and self.part[0] % 7 < 3) * 99 / (1 + model.visits)


class Enclosed(dmfp.BonusAgent):
    """Its state is in no attribute."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        draws = np.random.default_rng(0)
        self.draw = lambda shape: draws.random(shape)

    def bonus(self, model):
        return self.draw(model.visits.shape)


class Forgetful(dmfp.Agent):
    """Its state_dict leaves out its generator and its counter."""

    steps = 0

    def act(self, observation):
        return int(self.rng.random() < self.steps / 1000)

    def observe(self, *transition):
        self.steps += 1

    def state_dict(self):
        return {}

    def load_state_dict(self, state):
        pass


class Careless(Opaque):
    """Its state_dict is for something else."""

    def state_dict(self):
        return super().state_dict() | {"note": 1}

    def load_state_dict(self, state):
        super().load_state_dict(state)


class Careful(Opaque):
    def state_dict(self):
        return super().state_dict() | {"other": self.other.getstate()[1]}

    def load_state_dict(self, state):
        super().load_state_dict(state)
        self.other.setstate((3, tuple(state["other"]), None))


class Annealing(dmfp.BonusAgent):
    def bonus(self, model):
        self.options = replace(self.options, max_states=self.options.max_states + 1)
        return (self.plans > LATE and self.options.max_states % 7 < 3) * 99 / (1 + model.visits)
