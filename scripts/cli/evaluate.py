"""`dmfp evaluate`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tyro

import dmfp
from dmfp.experiments.settings import Settings
from dmfp_core.errors import require

from .console import number


@dataclass(frozen=True)
class Args:
    """Play a run's learned policy, without exploring or learning. The run is not changed."""

    run: tyro.conf.Positional[Path]
    """The run folder."""
    episodes: int | None = None
    """How many episodes to play. Default: 100, or 3 with --video or --render."""
    seed: int = 0
    """Seeds the environment."""
    device: str | None = None
    """Where a deep agent runs. Default: where it was trained."""
    video: Path | None = None
    """Record the episodes in this .gif or .mp4 file."""
    render: bool = False
    """Show the episodes: in the environment's own window, or as text."""


def run(args: Args) -> int:
    require(args.episodes is None or args.episodes > 0, "--episodes must be positive")
    given = dict(vars(args))
    history = dmfp.evaluate(given.pop("run"), **given)
    returns, settings = history.returns, Settings.read(args.run.expanduser())
    centred = returns - returns[0]  # so that equal returns have a spread of exactly 0
    error = ""
    if returns.size > 1:
        error = f" (standard error {number(centred.std(ddof=1) / np.sqrt(returns.size))})"
    print(f"{settings.agent} on {settings.env}, {returns.size:,} episodes")
    print(f"  mean return   {number(returns.mean())}{error}")
    print(f"  mean steps    {number(history.steps.mean())}")
    if np.isfinite(history.regret).all():
        print(f"  mean regret   {number(history.regret.mean())}")
    if args.video:
        print(f"Video: {args.video}")
    return 0
