"""What `inspect` shows of an agent that plans on anchors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dmfp_core.acting.nearby import Nearby
from dmfp_core.belief.model import Model
from dmfp_core.checks import whole
from dmfp_core.errors import require
from dmfp_core.neighbours.patience import objective_of
from dmfp_core.numerics.arrays import Floats
from dmfp_core.planning.backward import Pass
from dmfp_core.planning.greedy import plan_greedy
from dmfp_core.planning.objective import Objective

from ..report.quantity_maps import plot_quantities
from ..report.run_maps import telling

SAMPLES = 40


class AnchorValues:
    """The mean of Q* over MDPs drawn from the belief, as far as the agent looks.

    The draws leave out the error of the anchors and the trend, so their scatter is no error bar.
    As a share of its largest, it shows where the agent knows least.
    """

    def __init__(
        self, nearby: Nearby, dimensions: Sequence[int] | None, samples: int, stage: int, seed: int
    ) -> None:
        belief, self._names = nearby.belief, nearby.coordinates.names
        last, self._seen = len(self._names) - 1, belief.memory.steps.before
        chosen = [whole("each of `dimensions`", x, 0, last) for x in dimensions or ()]
        require(
            len(set(chosen)) == len(chosen) and len(chosen) in (0, 2),
            "`dimensions` takes two different numbers",
        )
        require(len(self._seen) >= 20, "a map needs at least 20 steps")
        self._anchored = anchored = belief.anchored(belief.memory.size)
        model, rng = belief.model_of(anchored, anchored.visits), np.random.default_rng(seed)
        objective = objective_of(anchored, model, nearby.steps_left(stage))
        gamma = objective.gamma ** (1 / anchored.hold)
        in_steps = objective.step_length(anchored.hold)
        draws = np.array(
            [
                _q(model.sample(rng), objective) * in_steps
                for _ in range(whole("`samples`", samples, 2, 1000))
            ]
        )
        self._mean, draws = draws.mean(axis=0), np.nan_to_num(draws, neginf=0)
        scatter = draws.std(axis=0)
        most = max(scatter.max(), 1e-6 * np.abs(draws).max()) or 1.0
        self._doubt = np.where(anchored.visits > 0, scatter / most, 1.0)
        self._dimensions = chosen or telling(anchored, self._mean.max(axis=0))
        self.horizon = f"{objective.sweeps * anchored.hold:,} steps discounted by {gamma:.4g}"

    def table(self) -> pd.DataFrame:
        """A row for each anchor and action. Dimensions that the agent ignores are left out."""
        anchored, frame = self._anchored, self._anchored.frame
        state, action = np.nonzero(anchored.allowed.T)
        place = frame.vectors(anchored.anchors.points)[state].T
        columns = {"visits": anchored.visits, "mean": self._mean, "doubt": self._doubt}
        keys = {self._names[c]: x for c, x in zip(frame.columns, place, strict=True)}
        return pd.DataFrame(
            keys | {"action": action} | {k: x[action, state] for k, x in columns.items()}
        )

    def plot(self, title: str, path: Path) -> None:
        anchor = self._anchored.nearest(self._seen)[0][:, 0]
        best = self._mean.argmax(axis=0)[anchor]
        places = np.column_stack([self._seen[:, self._dimensions], np.zeros(best.size)])[:, :2]
        names = [self._names[c] for c in self._dimensions] + [""]
        plot_quantities(
            places, names, (self._mean[best, anchor], self._doubt[best, anchor], best), title, path
        )


def _q(model: Model, objective: Objective) -> Floats:
    """[A, anchors], for the first hold."""
    later = np.zeros(model.n_seen)
    if objective.sweeps > 1:
        rest = Pass(Objective(objective.sweeps - 1, objective.gamma), first_only=True)
        later = plan_greedy(model.rows, model.reward_mean, rest).value
    return np.asarray(model.reward_mean[0] + objective.gamma * model.expect(later)[0])
