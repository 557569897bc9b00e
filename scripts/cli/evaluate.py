"""`dmfp evaluate`."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tyro

from dmfp.experiments.runs import open_run
from dmfp_core.errors import require
from dmfp_core.run.loop import evaluate
from dmfp_core.storage.files import read_checkpoint
from dmfp_core.storage.folder import CHECKPOINT

from .console import number


@dataclass(frozen=True)
class Args:
    """Play a run's learned policy, without exploring or learning. The run is not changed."""

    run: tyro.conf.Positional[Path]
    """The run folder."""
    episodes: int = 100
    """How many episodes to play."""
    seed: int = 0
    """Seeds the environment."""
    device: str | None = None
    """Where a deep agent runs. Default: where it was trained."""


def run(args: Args) -> int:
    require(
        args.episodes > 0 and args.seed >= 0, "--episodes must be positive, --seed not negative"
    )
    options = {"device": args.device} if args.device else {}
    settings, env, agent = open_run(args.run.expanduser(), **options)
    with closing(env):
        history = evaluate(
            agent,
            env,
            args.episodes,
            args.seed,
            settings.action_masks,
            reset_options=settings.reset_options,
        )
    returns = history.returns
    centred = returns - returns[0]  # so that equal returns have a spread of exactly 0
    error = centred.std(ddof=1) / np.sqrt(returns.size) if returns.size > 1 else np.nan
    print(f"{settings.agent} on {settings.env}, {args.episodes:,} episodes")
    print(f"  mean return   {number(returns.mean())} (standard error {number(error)})")
    print(f"  mean steps    {number(history.steps.mean())}")
    meter = read_checkpoint(args.run.expanduser() / CHECKPOINT, arrays=False).get("meter")
    contradicted = meter and not meter["trusted"]  # in training, which saw more of the task
    if np.isfinite(history.regret).all() and not contradicted:
        print(f"  mean regret   {number(history.regret.mean())}")
    return 0
