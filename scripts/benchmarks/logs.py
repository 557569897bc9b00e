"""`dmfp benchmark logs`."""

import tempfile
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import dmfp
from dmfp_core.errors import require

from ..cli.console import number, print_table
from . import continuous_logs, log_coverage, q_coverage, sepsis
from .confounded import PROCESSES, log_of
from .families import FAMILIES
from .flags import FIRST_SEED, Saved, seed_range
from .simulated import simulate
from .timing import in_fresh_process

_CLEARLY_BETTER = 0.785


@dataclass(frozen=True)
class Args(Saved):
    """Judge values and advice from logs against the truth."""

    part: Literal["coverage", "q", "continuous", "sepsis", "size"] = "coverage"
    """coverage judges values and q judges Q*, on the task families. continuous has confounders,
    sepsis is ICU-Sepsis, and size times two long logs."""
    logs: int | None = None
    """Logs of each family or size. Default: 10 for sepsis, and otherwise 100."""
    episodes: tuple[int, ...] = (2000, 20_000, 100_000)
    """The sizes of the ICU-Sepsis logs."""
    rows: int = 10_000_000
    """The length of the long log. The one with continuous columns has a tenth of it."""
    first_seed: int = FIRST_SEED
    """Seeds below the default were used to design the method."""


def run(args: Args) -> int:
    require(args.logs is None or 0 < args.logs <= 10_000, "--logs must be from 1 to 10,000")
    require(args.first_seed >= 0, "--first-seed must not be negative")
    require(all(0 < x <= 10**6 for x in args.episodes), "--episodes must be from 1 to 1,000,000")
    require(1000 <= args.rows <= 10**8, "--rows must be from 1,000 to 100,000,000")
    with threadpool_limits(1):
        parts = {"coverage": _coverage, "q": _q, "continuous": _continuous}
        (parts | {"sepsis": _sepsis, "size": _size})[args.part](args)
    return 0


def _coverage(args: Args) -> None:
    cases = list(product(FAMILIES, seed_range(args.logs or 100, args.first_seed)))
    columns, spans = log_coverage.COLUMNS, []
    for name, stray in log_coverage.STRAYS.items():
        found = [
            {"family": family} | log_coverage.trial(family, stray, seed)
            for family, seed in tqdm(cases, name, disable=None, leave=False)
        ]
        trials = pd.DataFrame(found, columns=["family", *columns])
        print_table(
            ["family", *columns],
            log_coverage.rows(trials),
            f"Coverage of 90% intervals (and logs that got an answer); the log is {name}.",
        )
        spans.append(log_coverage.spans(trials))
    print_table(
        ["share of the logs", *log_coverage.STRAYS],
        zip(columns, *spans, strict=True),
        "Over all families (and the least and most of one family):",
    )


def _q(args: Args) -> None:
    seeds = seed_range(args.logs or 100, args.first_seed)
    print_table(
        q_coverage.HEADER,
        [q_coverage.row(x, seeds) for x in tqdm(FAMILIES, disable=None, leave=False)],
        "Tried pairs whose 90% interval holds Q* (and cases refused, or with no upper end).",
    )


def _continuous(args: Args) -> None:
    seeds, rows = seed_range(args.logs or 100, args.first_seed), []
    for name in PROCESSES:
        trials = [
            continuous_logs.trial(name, x) for x in tqdm(seeds, name, disable=None, leave=False)
        ]
        rows.append(continuous_logs.row(name, pd.DataFrame(trials)))
    print_table(
        continuous_logs.HEADER,
        rows,
        "Coverage of 90% intervals, and the advice's share of the best simple rule's gain: its "
        "mean (and 5th percentile).",
    )


def _sepsis(args: Args) -> None:
    mdp, clinicians = sepsis.task()
    logged, best = mdp.evaluate(clinicians, sepsis.LIMIT), mdp.optimal_value(sepsis.LIMIT)
    seeds, rows = seed_range(args.logs or 10, args.first_seed), []
    for episodes in args.episodes:
        x = pd.DataFrame([sepsis.trial(episodes, seed) for seed in seeds])
        rows.append(
            [
                f"{episodes:,}",
                f"{x.truth.mean():.4f} ({x.truth.min():.3f} to {x.truth.max():.3f})",
                f"{x.plain_truth.mean():.4f}",
                f"{x.estimate.mean():.4f}",
                f"{(x.estimate - x.truth).abs().max():.3f}",
                str((x.low < x.truth).sum()),
                str((x.high > x.truth).sum()),
                str((x.low > _CLEARLY_BETTER).sum()),
            ]
        )
    ends = "low < truth", "high > truth", f"low > {_CLEARLY_BETTER}"
    print_table(
        ["episodes", "true value", "without caution", "estimate", "largest error", *ends],
        rows,
        "ICU-Sepsis is a benchmark. Nothing here is medical advice.\n"
        f"The clinicians' policy is worth {logged:.3f} and the best {best:.3f}; {len(seeds)} logs.",
    )


def _size(args: Args) -> None:
    rows = []
    for write, n, columns in (
        (_write_long_log, args.rows, {}),
        (_write_measured_log, args.rows // 10, {"state": ["usage", "bill", "age", "plan"]}),
    ):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "log.csv")
            in_fresh_process(write, path, n, args.first_seed)
            for work in ("fit", "fit and recommend"):
                timed = in_fresh_process(_seconds, path, columns, work != "fit")
                rows.append([f"{n:,}" + ", continuous" * bool(columns), work, *map(number, timed)])
    print_table(
        ["rows of CSV", "work", "seconds", "peak MB"],
        rows,
        "The table has 10,000 states, 10 actions and 20 outcomes a pair.",
    )


def _write_measured_log(path: Path, rows: int, seed: int) -> None:
    log_of(PROCESSES["subscribers"], rows, np.random.default_rng(seed)).to_csv(path, index=False)


def _write_long_log(path: Path, rows: int, seed: int) -> None:
    rng, n, k, branches = np.random.default_rng(seed), 10_000, 10, 20
    pair = np.arange(n * k).repeat(branches)
    chance = rng.dirichlet(np.ones(branches), n * k).ravel()
    outcomes = rng.integers(n, size=len(pair)), rng.random(len(pair)), False, 1.0
    mdp = dmfp.Mdp.from_outcomes(k, np.full(n, 1 / n), pair, chance, *outcomes)
    log = simulate(mdp, rng.dirichlet(np.ones(k), n), rows // 100, 100, rng)
    log.round(3).to_csv(path, index=False)


def _seconds(path: Path, columns: dict[str, Any], advise: bool) -> float:
    began = time.perf_counter()
    model = dmfp.fit(path, **columns)
    if advise:
        model.recommend()
    return time.perf_counter() - began
