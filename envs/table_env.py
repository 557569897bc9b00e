"""The one Gymnasium class behind every task: it samples from an `Mdp`."""

from array import array
from bisect import bisect_right
from itertools import accumulate
from typing import Any

import gymnasium as gym
import numpy as np

from dmfp_core.errors import unknown
from dmfp_core.mdp.known import Mdp

from .render import Layout, draw_ansi, draw_rgb

RENDER_MODES = ["ansi", "rgb_array"]
_Outcome = tuple[int, float, bool, float]
_LISTED_OUTCOMES = 2**17
"""The first rows used are kept as Python lists, which are fast but take 200 bytes an outcome."""


def range_of(mdp: Mdp) -> tuple[float, float]:
    """The narrowest range that holds 0 and all rewards; [0, 1] if they are all 0."""
    low, high = min(float(mdp.reward.min()), 0.0), max(float(mdp.reward.max()), 0.0)
    return low, high if high > low else 1.0


class TableEnv(gym.Env[Any, Any]):
    """Steps by the same table, `mdp`, that the regret meter reads.

    It truncates at `horizon` by itself, since that may depend on the task's arguments.
    `reward_range` bounds the mean rewards; normal noise may carry a reward beyond it.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 8}  # noqa: RUF012

    def __init__(
        self,
        mdp: Mdp,
        horizon: int | None,
        reward_range: tuple[float, float],
        layout: Layout | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode is not None and render_mode not in RENDER_MODES:
            raise unknown("render_mode", render_mode, RENDER_MODES)
        self.mdp, self.horizon, self.reward_range = mdp, horizon, reward_range
        self.layout, self.render_mode = layout or Layout.strip(mdp.n_states), render_mode
        self.observation_space = gym.spaces.Discrete(mdp.n_states)
        self.action_space = gym.spaces.Discrete(mdp.n_actions)
        self._n_actions = mdp.n_actions
        self._layer_pairs = mdp.n_states * mdp.n_actions if mdp.layers > 1 else 0
        starts = np.flatnonzero(mdp.start)
        self._starts = array("q", starts.astype(np.int64).tobytes())
        self._start_edges = array("d", np.cumsum(mdp.start[starts])[:-1].tobytes())
        self._rows: dict[int, tuple[list[float], list[_Outcome]]] = {}
        self._room = _LISTED_OUTCOMES
        self.uniforms, self.unused = np.empty(0), 0
        """Random numbers for the coming steps, which take them from the last unused one down."""
        self.state, self.elapsed = self._starts[0], 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.uniforms, self.unused, self.elapsed = self.np_random.random(64), 63, 0
        self.state = self._starts[bisect_right(self._start_edges, self.uniforms.item(63))]
        return self.state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < self._n_actions:
            raise ValueError(f"the action {action!r} is outside {self.action_space}")
        pair = self.state * self._n_actions + int(action)
        if self._layer_pairs:
            pair += self.elapsed % self.mdp.layers * self._layer_pairs
        if not self.unused:
            self.uniforms, self.unused = self.np_random.random(256), 256
        self.unused -= 1
        row, uniform = self._rows.get(pair), self.uniforms.item(self.unused)
        self.state, reward, terminated, noise = (
            row[1][bisect_right(row[0], uniform)] if row else self._draw(pair, uniform)
        )
        if noise:
            reward += noise * self.np_random.standard_normal()
        self.elapsed += 1
        return self.state, reward, terminated, self.elapsed == self.horizon, {}

    by_table = reset, step
    """While these are the task's methods, the loop may take steps itself in compiled code."""

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        draw = draw_ansi if self.render_mode == "ansi" else draw_rgb
        return draw(self.layout, self.state)

    def _draw(self, pair: int, uniform: float) -> _Outcome:
        """From the table itself. The row is listed for the next time if there is room."""
        mdp = self.mdp
        begin, end = mdp.first_outcome.item(pair), mdp.first_outcome.item(pair + 1)
        chances, size = mdp.probability[begin : end - 1], end - begin
        edges: Any = chances.cumsum() if size > 16 else list(accumulate(chances.tolist()))
        if size < self._room:
            self._rows[pair] = list(map(float, edges)), list(map(self._outcome, range(begin, end)))
            self._room -= size + 1
        return self._outcome(begin + bisect_right(edges, uniform))

    def _outcome(self, i: int) -> _Outcome:
        mdp = self.mdp
        return mdp.successor.item(i), mdp.reward.item(i), mdp.terminates.item(i), mdp.noise.item(i)
