"""`dmfp reproduce`."""

import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import tyro
from threadpoolctl import threadpool_limits

from dmfp.experiments.progress import on_stop_signals
from dmfp.report.tables import write_frame
from dmfp_core.errors import require, unknown

from ..paper import bonuses, flat_prior, maxima, slides, sparsity
from ..paper.report import Effort, Report
from .console import interval, number, print_table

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
    """Recompute the tables and figures of the DMFP paper, or the Bayes-UCBVI slides' experiment."""

    name: tyro.conf.Positional[str] = "all"
    """table1, table3, figure2, figure4 to figure11, or all of those; or slides."""
    out: Path = Path("runs/paper")
    """The folder for NAME.csv and NAME.png; earlier files of those names are replaced."""
    quick: bool = False
    """20 states instead of 200, and few samples or episodes: seconds instead of minutes."""
    seed: int = 0
    """Seeds the Monte Carlo estimates, and the first run of the slides' experiment."""
    episodes: int | None = None
    """For slides: in each run. Default: 100,000."""
    seeds: int | None = None
    """For slides: how many runs of each agent. Default: 8."""
    workers: int | None = None
    """For slides: how many runs at a time. Default: one for each core."""


def run(args: Args) -> int:
    if args.name not in (*EXPERIMENTS, "all", "slides"):
        raise unknown("table or figure", args.name, [*EXPERIMENTS, "slides"])
    require(args.seed >= 0, "--seed must not be negative")
    out = args.out.expanduser()
    if args.name == "slides":
        return _slides(args, out / "slides")
    sized = (args.episodes, args.seeds, args.workers) != (None, None, None)
    require(not sized, "--episodes, --seeds and --workers are for slides")
    out.mkdir(parents=True, exist_ok=True)
    for name in EXPERIMENTS if args.name == "all" else [args.name]:
        start = time.perf_counter()
        with threadpool_limits(1):  # The matrices are small; more threads only wait on each other.
            report = EXPERIMENTS[name](Effort(args.quick, args.seed))
        report.save(out / name)
        if report.shown:
            print_table(report.shown[0], report.shown[1:], report.figure.get_suptitle())
        print(f"{out / name}.csv and .png ({time.perf_counter() - start:.0f} s)", flush=True)
    return 0


def _slides(args: Args, out: Path) -> int:
    episodes, seeds = (30, 2) if args.quick else (slides.EPISODES, slides.SEEDS)
    episodes = episodes if args.episodes is None else args.episodes
    seeds = seeds if args.seeds is None else args.seeds
    with on_stop_signals(signal.default_int_handler):
        table, settled, failed = slides.slides(out, episodes, seeds, args.seed, args.workers)
    write_frame(out.with_suffix(".csv"), table)
    print_table(
        ["agent", "setting", "seeds", "mean regret [95%]", "an episode, in the last tenth"],
        (
            [agent, setting, str(count), interval(regret), number(late)]
            for agent, setting, count, *regret, late in table.itertuples(index=False)
        ),
    )
    print(f"The means have had this order since episode {settled:,} of {episodes:,}.")
    print(f"{out}.csv and .png")
    return 1 if failed else 0
