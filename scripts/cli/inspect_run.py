"""`dmfp inspect`."""

from dataclasses import dataclass
from pathlib import Path

import tyro

import dmfp
from dmfp.experiments.inspecting import Method, Prior


@dataclass(frozen=True)
class Args:
    """Draw what a run's model-based agent believes: q.csv, with q.png, maps.png or both."""

    run: tyro.conf.Positional[Path]
    """The run folder."""
    out: Path | None = None
    """Where to write; earlier files of those names are replaced. Default: RUN/inspect."""
    method: Method | None = None
    """How to find the posterior. Default: bracket, or monte-carlo for a prior that is fixed."""
    samples: int | None = None
    """MDPs for monte-carlo to draw. Default: 40 to 400, by the size of the task."""
    stage: int = 0
    """The step of the episode whose values are shown."""
    level: float = 0.9
    """The probability that an interval holds."""
    states: int = 16
    """How many of the most visited states q.png shows one by one."""
    seed: int = 0
    """Seeds monte-carlo."""
    prior: Prior = "neutral"
    """neutral is the learned one; agent keeps any priors that the agent has fixed."""
    dimensions: tuple[int, int] | None = None
    """Two numbers of an observation, from 0, for the maps. Default: those that tell the value."""


def run(args: Args) -> int:
    found = dmfp.inspect(**vars(args))
    print(found.title, *found.files, sep="\n  ")
    return 0
