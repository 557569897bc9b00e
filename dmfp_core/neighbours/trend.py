"""A smooth function of the observation and the action, along which transitions are carried.

Its outputs are the d moves and the reward of a step that goes on; then the reward of one that
terminates; then the log odds of terminating. Each is linear in the inputs, plus a line for each
action, plus bumps of three widths. docs/quantities.md has the method.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.jit import fast_kernel
from .cover import cover
from .memory import Steps
from .regression import logistic, ridge

_SHARED, _OWN = 3.0, 0.3
"""The prior deviations of a slope and of an action's own line, where a bump's is 1."""
_MOST_OWN_TERMS = 64
"""With more actions than that allows, each has only its own intercept."""
_MOST_ROWS = 24_000


class Trend(NamedTuple):
    """The inputs are a point, followed by the digits of the action."""

    stretch: Floats
    """How much each input counts in the distance to a bump's centre."""
    centres: Floats
    """[inputs, bumps], stretched."""
    sharpness: Floats
    lines: Floats
    """[A, outputs, 1 + inputs]."""
    heights: Floats
    """[outputs, bumps]."""

    def at(self, points: Floats, digits: Floats, actions: Ints) -> Floats:
        """[points, outputs]."""
        inputs = np.ascontiguousarray(np.hstack([points, digits]))
        return _each(self, inputs, np.ascontiguousarray(actions), False)

    def mixed(self, other: "Trend", outputs: Bools) -> "Trend":
        """With these outputs from another, which has the same bumps."""
        lines = np.where(outputs[:, None], other.lines, self.lines)
        return self._replace(
            lines=lines, heights=np.where(outputs[:, None], other.heights, self.heights)
        )


@fast_kernel
def trend_at(trend: Trend, inputs: Floats, action: int, bumps: Floats, out: Floats) -> None:
    """Fill the values of the `bumps`, and as many outputs as `out` has room for."""
    stretch, centres, sharpness, lines, heights = trend
    for i in range(bumps.size):
        bumps[i] = 0.0
    for c in range(inputs.size):
        x = inputs[c] * stretch[c]
        for i in range(bumps.size):
            bumps[i] += (centres[c, i] - x) ** 2
    for i in range(bumps.size):
        bumps[i] = 1 / (1 + bumps[i] * sharpness[i]) ** 2
    for o in range(out.size):
        total = lines[action, o, 0]
        for c in range(inputs.size):
            total += lines[action, o, c + 1] * inputs[c]
        for i in range(bumps.size):
            total += heights[o, i] * bumps[i]
        out[o] = total


@fast_kernel
def _each(trend: Trend, inputs: Floats, actions: Ints, of_bumps: bool) -> Floats:
    m, outputs = trend.sharpness.size, len(trend.heights)
    found, spare = np.empty((len(inputs), m if of_bumps else outputs)), np.empty(m)
    for i in range(len(inputs)):
        bumps, out = (found[i], spare[:0]) if of_bumps else (spare, found[i])
        trend_at(trend, inputs[i], actions[i], bumps, out)
    return found


def outputs_of(steps: Steps) -> tuple[Floats, Bools]:
    """What each transition shows, with termination as 0 or 1; and which outputs it speaks of."""
    ended, moves = steps.ended, steps.after - steps.before
    shown = np.column_stack([moves, steps.reward, steps.reward, ended])
    return shown, np.column_stack([*[~ended] * (moves.shape[1] + 1), ended, np.ones_like(ended)])


class Basis:
    """The terms of a trend, and their values at some transitions."""

    def __init__(self, steps: Steps, weights: Floats, bumps: int, rng: np.random.Generator) -> None:
        """`weights` say along which inputs the outputs bend."""
        steps = self._steps = steps.at(rng.permutation(len(steps.action))[:_MOST_ROWS])
        inputs, (n, n_actions) = np.hstack([steps.before, steps.digits]), steps.allowed.shape
        stretch = weights / np.linalg.norm(weights) / np.maximum(inputs.std(axis=0), 1)
        some = inputs[: 8 * bumps] * stretch
        pull = np.exp(rng.normal(size=len(some)))
        centres = some[cover(some, min(bumps, max(n // 3, 1)), 1e-3, pull)]
        sharpness = np.resize([0.25, 1.0, 4.0], len(centres))
        self._blank = Trend(
            stretch, centres.T.copy(), sharpness, np.empty((0, 0, 0)), np.empty((0, 0))
        )
        line, d = np.column_stack([np.ones(n), inputs]), steps.before.shape[1]
        width = d + 1 if n_actions * (d + 1) <= _MOST_OWN_TERMS else 1
        own = np.zeros((n, n_actions, width))
        own[np.arange(n), steps.action] = _OWN * line[:, :width]
        heights = _each(self._blank, np.ascontiguousarray(inputs), steps.action, True)
        self._terms = np.hstack([_SHARED * line, own.reshape(n, -1), heights])
        widths = d + 1, line.shape[1], self._terms.shape[1] - len(centres)
        self._ridge = partial(ridge, widths=widths)
        """What no action moves, such as the weather, must not seem to depend on one by luck."""

    def rough(self) -> Trend:
        """With the chance of terminating in the place of its log odds, which is quicker."""
        (terms, ended), (shown, _) = (self._terms, self._steps.ended), outputs_of(self._steps)
        parts = (~ended, shown[:, :-2]), (ended, shown[:, -2:-1]), (np.s_[:], shown[:, -1:])
        return self._trend(np.hstack([self._ridge(terms[rows], x[rows]) for rows, x in parts]))

    def fitted(self, rng: np.random.Generator) -> tuple[Trend, Trend]:
        """By least squares; and again without the steps that lie far off, as at a wall."""
        (terms, ended), (shown, _) = (self._terms, self._steps.ended), outputs_of(self._steps)
        rest = self._ridge(terms[ended], shown[ended, -2:-1]), logistic(terms, ended, rng)[:, None]
        terms, shown = terms[~ended], shown[~ended, :-2]
        gram = terms.T @ terms
        plain = smooth = self._ridge(terms, shown, gram=gram)
        for _ in range(2):
            if (off := far_off(shown, terms @ smooth).any(axis=1)).any():
                without = gram - terms[off].T @ terms[off]
                smooth = self._ridge(terms[~off], shown[~off], gram=without)
        return self._trend(np.hstack([plain, *rest])), self._trend(np.hstack([smooth, *rest]))

    def _trend(self, coefficients: Floats) -> Trend:
        blank, n_actions = self._blank, self._steps.allowed.shape[1]
        shared, own, heights = np.split(
            coefficients, [blank.stretch.size + 1, -blank.sharpness.size]
        )
        lines = np.tile(_SHARED * shared, (n_actions, 1, 1))
        own = own.reshape(n_actions, -1, own.shape[1])
        lines[:, : own.shape[1]] += _OWN * own
        return blank._replace(lines=lines.swapaxes(1, 2).copy(), heights=heights.T.copy())


def far_off(shown: Floats, predicted: Floats) -> Bools:
    """Errors that are large beside the others, and beside what there is to predict."""
    error = abs(shown - predicted)
    if len(error) < 50:
        return np.zeros(error.shape, bool)
    least = 0.3 * shown.std(axis=0) + 1e-9 * abs(shown).max(axis=0)
    return np.asarray(error > 4 * np.quantile(error, 0.9, axis=0) + least)
