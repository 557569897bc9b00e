"""`dmfp reproduce`."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import tyro
from threadpoolctl import threadpool_limits

from dmfp_core.errors import require, unknown

from ..paper import bonuses, flat_prior, maxima, sparsity
from ..paper.report import Effort, Report, as_text
from .console import print_table

EXPERIMENTS: dict[str, Callable[[Effort], Report]] = {
    "table1": maxima.table1,
    "figure2": maxima.figure2,
    "table3": flat_prior.table3,
    "figure4": flat_prior.figure4,
    "figure5": flat_prior.figure5,
    "figure6": sparsity.figure6,
    "figure7": sparsity.figure7,
    "figure8": sparsity.figure8,
    "figure9": sparsity.figure9,
    "figure10": bonuses.figure10,
    "figure11": bonuses.figure11,
}


@dataclass(frozen=True)
class Args:
    """Recompute the tables and figures of the DMFP paper, as CSV and PNG."""

    name: tyro.conf.Positional[str] = "all"
    """table1, table3, figure2, figure4 to figure11, or all."""
    out: Path = Path("runs/paper")
    """The folder for NAME.csv and NAME.png; earlier files of those names are replaced."""
    quick: bool = False
    """20 states instead of 200, and few samples: seconds instead of minutes."""
    seed: int = 0
    """Seeds the Monte Carlo estimates."""


def run(args: Args) -> int:
    if args.name not in (*EXPERIMENTS, "all"):
        raise unknown("table or figure", args.name, EXPERIMENTS)
    require(args.seed >= 0, "--seed must not be negative")
    out = args.out.expanduser()
    out.mkdir(parents=True, exist_ok=True)
    for name in EXPERIMENTS if args.name == "all" else [args.name]:
        start = time.perf_counter()
        with threadpool_limits(1):  # The matrices are small; more threads only wait on each other.
            report = EXPERIMENTS[name](Effort(args.quick, args.seed))
        report.save(out / name)
        if any("printed" in row for row in report.rows):
            header, *body = as_text(report.rows)
            print_table(header, body)
        print(f"{out / name}.csv and .png ({time.perf_counter() - start:.0f} s)", flush=True)
    return 0
