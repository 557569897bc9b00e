"""The user's agent of the run `own`. Format 2 did not save its counter."""

import numpy as np

import dmfp


class Fading(dmfp.BonusAgent):
    calls = 0

    def bonus(self, model):
        self.calls += 1
        return 5 / np.sqrt(self.calls * (1 + model.visits))
