"""Run agents on tasks without run folders, keeping one line of results for each run."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dmfp_core.storage.folder import locked

from ..console import progress_bar
from ..runs import Settings, new_loop
from ..workers import in_parallel
from .suite import RANDOM_LAYOUT, SUITE

STUCK = 0.5
"""A run is stuck if its last tenth has this share of a uniformly random policy's regret."""


class Result(NamedTuple):
    regret: float
    final_regret: float
    """The mean over the last tenth of the episodes."""
    random_regret: float
    """Of one episode of the uniformly random policy."""

    @property
    def stuck(self) -> bool:
        return self.final_regret > STUCK * self.random_regret


def suite_settings(task: str, agent: str, options: dict[str, Any], seed: int) -> Settings:
    env, kwargs, episodes, horizon = SUITE[task]
    kwargs = kwargs | {"layout_seed": seed} if env in RANDOM_LAYOUT else kwargs
    return Settings(
        agent, env, seed, options, kwargs, episodes, horizon=horizon, regret="gaps"
    ).completed()


def results(runs: Sequence[Settings], out: Path, workers: int | None) -> list[Result]:
    """In order. Runs that `out`/runs.jsonl holds already, by their settings, are not repeated."""
    keys = [hashlib.sha256(json.dumps(asdict(run)).encode()).hexdigest()[:20] for run in runs]
    with locked(out), (out / "runs.jsonl").open("a+") as file, progress_bar() as bar:
        file.seek(0)
        whole = (json.loads(line) for line in file if line.endswith("}\n"))
        known = {line["key"]: Result(*line["result"]) for line in whole}
        missing = {key: run for key, run in zip(keys, runs, strict=True) if key not in known}
        done = in_parallel(_run, missing.items(), workers)
        for key, result in bar.track(done, len(missing), description="runs"):
            known[key] = result
            print("", json.dumps({"key": key, "result": result}), sep="\n", file=file, flush=True)
    return [known[key] for key in keys]


def _run(key: str, settings: Settings) -> tuple[str, Result]:
    with new_loop(settings) as loop:
        regret = loop.history(settings.episodes or 0).regret
    assert loop.meter is not None, "every task of the suite has a table"
    mdp, horizon = loop.meter.mdp, loop.limit
    uniform = np.full((mdp.n_states, mdp.n_actions), 1 / mdp.n_actions)
    random_regret = mdp.optimal_value(horizon) - mdp.evaluate(uniform, horizon)
    return key, Result(
        float(regret.sum()), float(regret[-len(regret) // 10 :].mean()), random_regret
    )
