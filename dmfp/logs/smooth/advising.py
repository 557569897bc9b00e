"""Policy iteration over small trees.

Each round values the current rules, regresses every action's advantage on the features, and fits a
tree to the best action. A leaf's action, and whether a split stays, are settled by the rows
themselves: by the mean of doubly robust advantages, less `caution` standard errors.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from dmfp_core.numerics.arrays import Bools, Floats

from .inputs import Question
from .rules import Rules
from .sample import Batch, Sample
from .valuing import Equation, Followed

MOST_RULES = 8
_ROUNDS, _RIDGE = 3, 10.0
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


def advise(sample: Sample, batch: Batch, caution: float, near: float) -> tuple[Rules, Scores]:
    log, places, k = sample.log, sample.places, sample.n_actions
    state, action = log.state[batch.rows], log.action[batch.rows]
    chances, size = places.chances[state], batch.before.shape[1]
    offered = chances >= np.maximum(near * chances.max(axis=1), sample.least_chance)[:, None]
    takers = [np.flatnonzero(action == a) for a in range(k)]
    weighted = [batch.before[x] * sample.stands_for[batch.rows[x], None] for x in takers]
    grams = [
        w.T @ batch.before[x] + _RIDGE * np.eye(size) for w, x in zip(weighted, takers, strict=True)
    ]
    ratio = sample.stands_for[batch.rows] / chances[np.arange(len(state)), action].clip(
        sample.least_chance
    )
    policy = np.tile(np.eye(k + 1)[k], (len(places.inputs), 1))
    for _ in range(_ROUNDS if batch.after.any() else 1):
        equation = Equation(sample, Followed.of(sample, places, policy).policy)
        q = equation.solved(equation.sums(batch))[0]
        later = (batch.after @ q * equation.at(log.next_state[batch.rows])).sum(axis=1)
        lead = log.reward[batch.rows] + later - (batch.before @ q * equation.at(state)).sum(axis=1)
        slopes = [
            np.linalg.solve(g, w.T @ lead[x])
            for g, w, x in zip(grams, weighted, takers, strict=True)
        ]
        fitted = batch.before @ np.transpose(slopes)
        robust = fitted + (action[:, None] == np.arange(k)) * ratio[:, None] * (
            lead[:, None] - fitted
        )
        scores = Scores(places.inputs[state], fitted, robust, offered)
        rules = _grown(sample, scores, caution)
        policy = rules.table(places.inputs, k)
    return rules, scores


def _grown(sample: Sample, scores: Scores, caution: float) -> Rules:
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
        gain = (own.robust * own.offered).sum(axis=0) - caution * own.error() - cost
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
    return Rules(sample.inputs, list(regions), np.array(chosen), sample.log.actions)
