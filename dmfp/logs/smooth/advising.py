"""Policy iteration over small trees.

Each round values the current rules, regresses every action's advantage on the features, and fits a
tree to the best action. A leaf's action, and whether a split stays, are settled by the sum of the
advantages, less `caution` times the standard error that an action has beyond the best-known one.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from dmfp_core.numerics.arrays import Bools, Floats

from .inputs import Question
from .rules import DecisionRules
from .sample import RowFeatures, Sample
from .valuing import Equation, Followed

MOST_RULES = 8
_ROUNDS, _RIDGES = 3, np.geomspace(0.01, 8000, 20)
_CONSTANT, _LINEAR, _PROSPECT = 4.0, 2.0, 6.0
"""The prior deviations of these slopes, where a feature's is 1."""
_SMALLEST_RULE, _LEAST_GAIN, _UNSUPPORTED = 0.02, 0.01, 0.02
"""Shares of the rows, of the gain over the worst actions, and of one rule's rows."""


class Scores(NamedTuple):
    """For some rows, [rows, A]."""

    inputs: Floats
    fitted: Floats
    """Each action's advantage by the regression."""
    robust: Floats
    """The same, corrected by the row's own outcome."""
    offered: Bools

    def take(self, which: Bools) -> "Scores":
        return Scores._make(x[which] for x in self)

    def error(self) -> Floats:
        """Of each action's sum of robust advantages."""
        return np.asarray(np.sqrt(len(self.robust)) * self.robust.std(axis=0))


class _Shrunk:
    """Ridge regression on `factor` times x, with the ridge under which each target is likeliest."""

    def __init__(self, x: Floats, weights: Floats, factor: Floats | float = 1.0) -> None:
        self._x, self._weights, self._factor = x, weights, factor
        spectrum, self._axes = np.linalg.eigh((x.T * (weights * factor**2)) @ x)
        self._spectrum = spectrum.clip(0)[:, None]

    def fitted(self, y: Floats) -> Floats:
        along = self._axes.T @ (self._x.T @ (self._weights * self._factor * y))
        shares = along[:, None] / (self._spectrum + _RIDGES)
        left = (self._weights @ y**2 - along @ shares).clip(1e-300)
        cost = len(y) * np.log(left) + np.log1p(self._spectrum / _RIDGES).sum(axis=0)
        return np.asarray(self._x @ (self._axes @ shares[:, cost.argmin()]))


def advise(
    sample: Sample, batch: RowFeatures, caution: float, near: float
) -> tuple[DecisionRules, Scores]:
    log, places, k = sample.log, sample.places, sample.n_actions
    arrived = log.next_state[batch.rows]
    advantages = _Advantages(sample, batch, near)
    target = None
    policy = np.broadcast_to(np.eye(k + 1)[k], (len(places.inputs), k + 1))
    for _ in range(_ROUNDS if batch.after.any() else 1):
        equation = Equation(sample, Followed.of(sample, places, policy).policy)
        q = equation.solved(equation.sums(batch))[0]
        latest = log.reward[batch.rows] + (batch.after @ q * equation.at(arrived)).sum(axis=1)
        target = latest if target is None else (target + latest) / 2  # or rounds could swing
        scores = advantages.of(target)
        rules = _grown(sample, scores, caution)
        policy = rules.table(places.inputs, k)
    return rules, scores


class _Advantages:
    """Each action against the others, by regressing the surprise in a target on that in the action
    (Nie and Wager, 2021). Effects tend to follow a state's prospects and the logged habit, so those
    are features too, and the freest."""

    def __init__(self, sample: Sample, batch: RowFeatures, near: float) -> None:
        state, least = sample.log.state[batch.rows], sample.least_chance
        self._inputs, self._chances = sample.places.inputs[state], sample.places.chances[state]
        self._offered = self._chances >= (near * self._chances.max(axis=1, keepdims=True)).clip(
            least
        )
        self._taken = sample.log.action[batch.rows, None] == np.arange(sample.n_actions)
        self._reward, self._weights = sample.log.reward[batch.rows], sample.stands_for[batch.rows]
        self._ratios = self._taken * self._weights[:, None] / self._chances.clip(least)
        linear = sample.features.scaled(self._inputs).clip(-4, 4)
        self._x = np.column_stack([batch.before, _LINEAR * linear])
        self._x[:, 0] = _CONSTANT
        self._shared, self._own = _Shrunk(self._x, self._weights), list[_Shrunk]()

    def _expected(self, y: Floats) -> Floats:
        return np.asarray(y.mean() + self._shared.fitted(y - y.mean()))

    def of(self, target: Floats) -> Scores:
        surprise = target - self._expected(target)
        if not self._own:
            parts = self._expected(self._reward), self._expected(target - self._reward)
            told = np.column_stack([*parts, self._chances])
            told = (told - told.mean(axis=0)) / (
                told.std(axis=0) + 1e-4 * abs(told).max(axis=0) + 1e-100
            )
            x = np.column_stack([self._x, _PROSPECT * told.clip(-4, 4)])
            self._own = [_Shrunk(x, self._weights, y) for y in (self._taken - self._chances).T]
        fitted = np.transpose([x.fitted(surprise) for x in self._own]) * (1 - self._chances)
        robust = fitted + self._ratios * (surprise - fitted[self._taken])[:, None]
        return Scores(self._inputs, fitted, robust, self._offered)


def _grown(sample: Sample, scores: Scores, caution: float) -> DecisionRules:
    worth = np.where(scores.offered, scores.fitted, -np.inf)
    stake = (scores.fitted.max(axis=1) - scores.fitted.mean(axis=1)) + 1e-100
    tree = DecisionTreeClassifier(
        max_leaf_nodes=MOST_RULES, min_samples_leaf=_SMALLEST_RULE, random_state=0
    ).fit(sample.features.scaled(scores.inputs), worth.argmax(axis=1), stake / stake.mean())
    cost = _LEAST_GAIN * stake.sum()

    def pruned(
        tree: Any, node: int, own: Scores
    ) -> tuple[tuple[float, float], list[tuple[list[Question], int]]]:
        """The rows without support and the gain, which rank in that order, and the rules."""
        lacking = (~own.offered).sum(axis=0)
        lacking = np.where(lacking <= _UNSUPPORTED * len(own.offered), 0, lacking)
        gain = (
            (own.fitted * own.offered).sum(axis=0)
            - caution * (own.error() - own.error().min())
            - cost
        )
        best = int(np.lexsort((-gain, lacking))[0])
        whole = (-float(lacking[best]), float(gain[best])), [(list[Question](), best)]
        children = tree.children_left[node], tree.children_right[node]
        if children[0] < 0:
            return whole
        ways = sample.features.split(tree, node, own.inputs)
        parts = [
            pruned(tree, x, own.take(y.holds(own.inputs)))
            for x, y in zip(children, ways, strict=True)
        ]
        rules = [([way, *x], a) for way, part in zip(ways, parts, strict=True) for x, a in part[1]]
        support, total = np.sum([x[0] for x in parts], axis=0)
        return (
            ((support, total), rules)
            if (support, total) > whole[0] and len({a for _, a in rules}) > 1
            else whole
        )

    regions, chosen = zip(*pruned(tree.tree_, 0, scores)[1], strict=True)
    return DecisionRules(sample.inputs, list(regions), np.array(chosen), sample.log.actions)
