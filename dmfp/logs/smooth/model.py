"""The model of a log whose states have continuous columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from dmfp_core.belief.ranges import Range
from dmfp_core.errors import InputError, require
from dmfp_core.maxima.formulas import exact
from dmfp_core.numerics.arrays import Floats, Ints

from ..log import Log
from ..model import Chosen, Conduct, FittedModel, Judged
from ..points import Points
from ..policies import Names, action_chances, law_of
from ..support import Support
from .advising import Scores, advise
from .features import region_of
from .rules import DecisionRules, parts_of
from .sample import Places, Sample
from .valuing import PARTS, Appraisal, Equation, Origin, estimate

_Table = Callable[[Points, Places], Floats]
"""A policy, as [states, A + 1]."""


class SmoothModel(FittedModel):
    def __init__(self, log: Log, gamma: float, declared: Range | None) -> None:
        super().__init__(log, gamma, declared)
        require(
            self.log.allowed is None,
            "`allowed` does not apply to continuous states; the advice keeps to the actions that "
            "the log takes in similar ones",
        )
        self._sample = Sample(log, gamma)

    def unexplained(self, rows: Ints, values: Floats, by_action: bool) -> Floats:
        sample, state = self._sample, self.log.state[rows]
        features = np.column_stack([sample.described(state), sample.places.chances[state]])
        kinds, left = self.log.action[rows] * by_action, np.empty(values.shape)
        for kind in np.unique(kinds):
            x, y = features[kinds == kind], values[kinds == kind]
            gram = x.T @ x + 0.1 * np.eye(x.shape[1])
            left[kinds == kind] = y - x @ np.linalg.solve(gram, x.T @ y)
        return left

    def worth(self, states: Ints) -> Floats:
        sample = self._sample
        equation = Equation(sample, self._table("logged")(self.log.points, sample.places))
        return np.asarray(
            sample.described(states) @ equation.solved(equation.sums(sample.learned))[0][:, 0]
        )

    def _judged(self, policy: Any, start: Any) -> Judged:
        found = self._estimate([self._table(policy)], start, 0)
        return Judged(found.value, self._support(found))

    def _conduct(self, policy: Any, support: Support) -> Conduct:
        """Each state of the log stands for one step."""
        places = self._sample.places
        table = self._table(policy)(self.log.points, places)
        return Conduct(table[:, :-1] + table[:, -1:] * places.chances, places.chances)

    def _chosen(self, caution: float, near: float, start: Any, seed: int) -> Chosen:
        """The rules of the whole log may differ from the parts' rules, by what that costs."""
        sample, k = self._sample, self._sample.n_actions
        learned, part = sample.learned, self._parts(seed)
        rules, scores = advise(sample, learned, caution, near)
        others = [
            advise(sample, learned.take(part[learned.rows] != i), caution, near)[0]
            for i in range(PARTS)
        ]
        found = self._estimate([self._table(x) for x in others], start, seed)
        leads = [
            (x.table(scores.inputs, k)[:, :-1] * scores.fitted).sum() for x in (rules, *others)
        ]
        gaps = found.use.sum() * (leads[0] - np.array(leads[1:])) / len(scores.inputs)
        value, logged = (
            found.value.widened(np.sqrt(np.mean(gaps**2))),
            self._judged("logged", start),
        )
        judged = Judged(value, self._support(found))
        actions = [x.chosen[region_of(sample.places.inputs, x.regions)] for x in (rules, *others)]
        table = self._actions(rules, scores)
        return Chosen(rules, judged, logged, table, np.array(actions, np.min_scalar_type(k)))

    def _parts(self, seed: int) -> Ints:
        unit = self._sample.unit
        return (np.random.default_rng(seed).permutation(int(unit[-1]) + 1) % PARTS)[unit]

    def _estimate(self, tables: list[_Table], start: Any, seed: int) -> Appraisal:
        sample, log = self._sample, self.log
        policies = [table(log.points, sample.places) for table in tables]
        if start is None:
            rows = log.first_rows
            states, units = log.state[rows], sample.unit[rows]
            places, law = sample.places.take(states), np.full(len(rows), 1 / len(rows))
            firsts = [x[states] for x in policies]
        else:
            named = hasattr(start, "keys") and all(x in start for x in log.state_columns)
            chances = (
                {tuple(parts_of(start, log.state_columns)): 1.0}
                if named
                else law_of(start, "`start`")
            )
            parts = zip(*(parts_of(x, log.state_columns) for x in chances), strict=True)
            points = Points(log.state_columns, [np.fromiter(x, object) for x in parts])
            places, units = sample.place(sample.inputs.of(points.columns)), None
            self._require_near(places.inputs)
            law, firsts = np.array(list(chances.values())), [x(points, places) for x in tables]
        return estimate(sample, policies, firsts, Origin(places, law, units), self._parts(seed))

    def _require_near(self, inputs: Floats) -> None:
        seen = self._sample.places.inputs
        outside = ((inputs < seen.min(axis=0)) | (inputs > seen.max(axis=0))).any(axis=0)
        name = self._sample.inputs.listed[outside.argmax()].name
        require(not outside.any(), f"`start` has a {name} beyond all those of the log")

    def _table(self, policy: Any) -> _Table:
        log, k = self.log, len(self.log.actions)
        if isinstance(policy, DecisionRules) and policy.inputs is self._sample.inputs:
            return lambda points, places: policy.table(places.inputs, k)
        if isinstance(policy, str) and policy == "logged":
            return lambda points, places: np.broadcast_to(np.eye(k + 1)[k], (len(points), k + 1))
        if hasattr(policy, "items"):
            raise InputError("for continuous states, a policy is a function of the state")

        def table(points: Points, places: Places) -> Floats:
            choices = map(policy, points.named()) if callable(policy) else [policy] * len(points)
            return action_chances(log.actions, choices)

        return table

    def _support(self, found: Appraisal) -> Support:
        sample, log = self._sample, self.log
        region, shape = sample.places.region[log.state], found.use.shape
        pairs = region.astype(int) * shape[1] + log.action
        rows = np.bincount(pairs, minlength=found.use.size).reshape(shape).astype(float)
        use = found.use[:, -1:] * rows / rows.sum(axis=1, keepdims=True).clip(1)
        use[:, :-1] += found.use[:, :-1]
        names = self._names([sample.inputs.words(x) for x in sample.features.regions])
        weak, unnamed = found.unsupported + found.beyond, np.zeros(len(use))
        weak[:, -1] = 0  # the log's own habits are supported
        return Support(names, rows, use, weak, found.unsupported, unnamed)

    def _names(self, conditions: list[str]) -> Names:
        return Names(list(conditions), ("rule",), self.log.actions, self.log.action_columns)

    def _actions(self, rules: DecisionRules, scores: Scores) -> pd.DataFrame:
        log, k = self.log, len(self.log.actions)
        rule = region_of(self._sample.places.inputs, rules.regions)[log.state].astype(int)
        rows = np.bincount(rule * k + log.action, minlength=len(rules.regions) * k).reshape(-1, k)
        own = region_of(scores.inputs, rules.regions)
        parts = [scores.take(own == i) for i in range(len(rows))]
        best = exact(
            np.array([x.robust.sum(axis=0) for x in parts]), np.array([x.error() for x in parts])
        )[2]
        pairs = np.divmod(np.arange(rows.size), k)
        return self._names(rules.conditions).frame(
            *pairs,
            support=rows.ravel(),
            logged_share=(rows / rows.sum(axis=1, keepdims=True)).ravel(),
            probability_best=best.ravel(),
            recommended=pairs[1] == rules.chosen[pairs[0]],
        )
