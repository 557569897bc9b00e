"""What masks, an unknown horizon, the curves of exploration and the first compilation cost."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from typing import Any
from unittest import mock

import gymnasium as gym
import numpy as np

import dmfp

from ..cli.console import number, print_table
from .flags import FIRST_SEED
from .speed_tasks import SEPSIS

_WATCHERS = {
    "dmfp.report.run_maps.RunMaps.of": lambda *_: None,
    "dmfp_core.storage.recorder.explored": lambda *_: {},
    "dmfp_core.acting.outlook.mean_values": lambda model, _: model.visits[0, 0],
}


class Packing(gym.Env[Any, Any]):
    """Five items of random sizes are offered to three bins. Each that fits pays its size."""

    def __init__(self, as_label: bool = False) -> None:
        self._sizes, self._as_label = [101, 101, 101, 101, 6], as_label
        numbers, label = gym.spaces.MultiDiscrete(self._sizes), gym.spaces.Discrete(101**4 * 6)
        self.observation_space = label if as_label else numbers
        self.action_space, self._state = gym.spaces.Discrete(3), np.zeros(5, int)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self._state[:] = 100, 100, 100, 0, -1
        return self._offer(), {}

    def step(self, action: int) -> Any:
        packed = self._state[3] * (self._state[3] <= self._state[action])
        self._state[action] -= packed
        return self._offer(), packed / 100, self._state[4] == 5, False, {}

    def _offer(self) -> Any:
        self._state[3:] = self.np_random.integers(20, 80), self._state[4] + 1
        label = np.ravel_multi_index(tuple(self._state), self._sizes)
        return int(label) if self._as_label else self._state.copy()


def costs(quick: bool) -> None:
    scale, turns = (200, 1) if quick else (1, 3)
    label: Any = {"env_kwargs": {"as_label": True}}
    cases: list[tuple[str, Any, int, Any, Any]] = [
        ("masks, ICU-Sepsis", SEPSIS, 20_000, {"action_masks": True}, {}),
        ("masks, Taxi", "Taxi-v4", 1000, {"action_masks": True}, {}),
        ("no horizon, packing as numbers", Packing, 1000, {}, {"horizon": 5}),
        ("no horizon, packing as labels", Packing, 1000, label, label | {"horizon": 5}),
        *(
            (f"curves and maps, {env}", env, episodes, {}, {"watched": False})
            for env, episodes in (("dmfp/FiveRooms-v0", 2000), ("MountainCar-v0", 50))
        ),
    ]
    rows: list[Any] = []
    for name, env, episodes, *sides in cases[quick:]:
        _seconds(env, 2, **sides[0])  # compiles
        count = max(episodes // scale, 2)
        times = [[_seconds(env, count, **x) for x in sides] for _ in range(turns)]
        rows.append((name, f"{count:,}", *np.median(times, axis=0)))
    if not quick:
        with tempfile.TemporaryDirectory() as cache:
            rows.append(("compiling, the command", "2,000", _command(cache), _command(cache)))
    print_table(
        ["cost of", "episodes", "with, s", "without, s", "times as long"],
        ([name, count, *map(number, (a, b, a / b))] for name, count, a, b in rows),
    )


def _seconds(env: Any, episodes: int, watched: bool = True, **given: Any) -> float:
    with ExitStack() as stack:
        for name, nothing in () if watched else _WATCHERS.items():
            stack.enter_context(mock.patch(name, nothing))
        out = stack.enter_context(tempfile.TemporaryDirectory())
        run = dmfp.train("dmfp", env, episodes, FIRST_SEED, out=out, progress=False, **given)
    return run.seconds


def _command(cache: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        code = f"from dmfp_scripts.main import main; main(['train', '--out', {out!r}])"
        start, env = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
        subprocess.run([sys.executable, "-c", code], env=env, check=True, capture_output=True)
        return time.perf_counter() - start
