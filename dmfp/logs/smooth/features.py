"""The features in which values are linear, and the chances of the logged actions."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeRegressor

from dmfp_core.numerics.arrays import Bools, Floats, Ints

from .inputs import Question, short_threshold

_MOST_LEAVES, _MOST_KNOTS, _MOST_CROSSED = 40, 9, 7
_FEWEST_ROWS = 10
"""Of an action, for its chance to be learned."""


class Features:
    """A constant, a broken line in each input, products of the inputs that matter most, and the
    leaves of a tree that predicts the `targets`. More rows get more of them."""

    def __init__(self, inputs: Floats, targets: Floats, n_actions: int) -> None:
        rows, width = len(inputs) / n_actions, inputs.shape[1]
        knots = int(np.clip(min(rows**0.25 * 0.8, 150 / width), 2, _MOST_KNOTS))
        shares = np.linspace(0, 1, knots)
        self._knots = [np.unique(np.quantile(x, shares, method="lower")) for x in inputs.T]
        self._centre, self._scale = inputs.mean(axis=0), inputs.std(axis=0)
        self._scale[self._scale == 0] = 1
        leaves = int(np.clip(rows / 400, 2, _MOST_LEAVES))
        tree = DecisionTreeRegressor(
            max_leaf_nodes=leaves, min_samples_leaf=len(inputs) // (4 * leaves), random_state=0
        )
        spread = np.where(np.ptp(targets, axis=0) > 0, targets.std(axis=0), np.inf)
        tree.fit(self.scaled(inputs), (targets - targets.mean(axis=0)) / spread)
        self.regions = list(self.paths(tree.tree_, inputs))
        """The questions that lead to each leaf."""
        ranked = np.argsort(-tree.feature_importances_, kind="stable")
        self._crossed = list(combinations(ranked[: min(_MOST_CROSSED, int(rows**0.25))], 2))
        self.size = (
            1 + sum(len(x) - 1 for x in self._knots) + len(self._crossed) + len(self.regions)
        )

    def scaled(self, inputs: Floats) -> Floats:
        """scikit-learn's trees keep only seven digits."""
        return np.asarray((inputs - self._centre) / self._scale)

    def split(self, tree: Any, node: int, inputs: Floats) -> tuple[Question, Question]:
        """The ways to a node's left and right child, for the `inputs` that reach it."""
        i = int(tree.feature[node])
        exact = tree.threshold[node] * self._scale[i] + self._centre[i]
        threshold = short_threshold(exact, inputs[:, i])
        return Question(i, threshold, False), Question(i, threshold, True)

    def paths(self, tree: Any, inputs: Floats, node: int = 0) -> Iterator[list[Question]]:
        children = tree.children_left[node], tree.children_right[node]
        if children[0] < 0:
            yield []
            return
        for way, child in zip(self.split(tree, node, inputs), children, strict=True):
            yield from ([way, *x] for x in self.paths(tree, inputs[way.holds(inputs)], child))

    def of(self, inputs: Floats, region: Ints) -> Floats:
        found, at = np.zeros((len(inputs), self.size)), 1
        found[:, 0], rows = 1, np.arange(len(inputs))
        for x, knots in zip(inputs.T, self._knots, strict=True):
            place = np.interp(x, knots, np.arange(len(knots)))[:, None]
            found[:, at : at + len(knots) - 1] = (1 - abs(place - np.arange(1, len(knots)))).clip(0)
            at += len(knots) - 1
        scaled = self.scaled(inputs).clip(-4, 4) / 2
        for at, (i, j) in enumerate(self._crossed, at):  # noqa: B020
            found[:, at] = scaled[:, i] * scaled[:, j]
        found[rows, self.size - len(self.regions) + region] = 1
        return found


def region_of(inputs: Floats, regions: list[list[Question]]) -> Ints:
    found, answers = np.zeros(len(inputs), np.int16), dict[Question, Bools]()
    for i, questions in enumerate(regions):
        inside = np.ones(len(inputs), bool)
        for x in questions:
            inside &= answers[x] if x in answers else answers.setdefault(x, x.holds(inputs))
        found[inside] = i
    return found


class Propensity:
    """Boosted trees for the chance of each action in a state."""

    def __init__(self, inputs: Floats, actions: Ints, n_actions: int) -> None:
        self._shares = np.bincount(actions, minlength=n_actions).astype(float)
        self._shares[self._shares < min(_FEWEST_ROWS, self._shares.max())] = 0
        common, self._trees = self._shares[actions] > 0, None
        if np.count_nonzero(self._shares) > 1 and len(actions) >= 25 * n_actions:
            self._trees = HistGradientBoostingClassifier(
                learning_rate=0.25,
                max_iter=40,
                max_leaf_nodes=8,
                min_samples_leaf=int(len(actions) ** 0.5),
                l2_regularization=2.0,
                early_stopping=True,
                validation_fraction=0.2,
                n_iter_no_change=3,
                random_state=0,
            ).fit(inputs[common], actions[common])

    def of(self, inputs: Floats) -> Floats:
        chances = np.tile(self._shares / max(self._shares.sum(), 1), (len(inputs), 1))
        if self._trees and len(inputs):
            chances[:, self._trees.classes_] = self._trees.predict_proba(inputs)
        return chances
