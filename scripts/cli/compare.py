"""`dmfp compare`."""

import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dmfp
from dmfp.experiments.names import env_folder
from dmfp.experiments.outputs import FAILURES
from dmfp.experiments.progress import on_stop_signals
from dmfp.report.tensorboard import OVERVIEW
from dmfp_core.errors import require
from dmfp_core.storage.replacing import newest

from .console import REGRET_KINDS, interval, number, print_table
from .env_grid import env_grid
from .flags import swept_agents
from .literals import mapping
from .messages import quoted
from .parsing import parse
from .run_flags import RunFlags


@dataclass(frozen=True)
class _Main:
    agents: tuple[str, ...] = ("dmfp", "psrl")
    """Names or module:Class. Quote one to give it options, or to sweep them: "dmfp --beta 1 2"."""
    env: tuple[str, ...] = ("dmfp/FiveRooms-v0",)
    """Gymnasium ids, module:Id or module:factory. With several, each gets a subfolder."""
    env_grid: tuple[str, ...] = ()
    """Sweep arguments of the environment: size=10,20,40, or JSON with a list for each."""
    seeds: int = 10
    """How many seeds each agent runs."""
    first_seed: int = 0
    """The seeds count up from here."""
    out: Path | None = None
    """Gets <agent>/seed-<k>/, summary.csv and the figures. Default: runs/<env>/compare."""
    workers: int | None = None
    """How many runs at a time. Default: one for each core, or the whole cluster."""
    scheduler: str | None = None
    """The address of a Dask scheduler to run on."""
    labels: str = "{}"
    """Your own names in the figures, as JSON: "{'dmfp': 'DMFP (ours)', 'size': 'Depth'}"."""
    reference_scores: Path | None = None
    """A CSV file with the columns game, random and reference, for normalised scores."""


@dataclass(frozen=True)
class Args(RunFlags, _Main):
    """Run agents over many seeds. Repeating the command does only what is missing.

    Any other flag is an option for all the agents: see dmfp train --agent NAME --help.
    """


def run_words(words: list[str]) -> int:
    own, shared = Args.split(words)
    args = parse(Args, own, "dmfp compare")
    require(args.env, "--env needs at least one environment")
    out = args.out or Path("runs", "+".join(map(env_folder, args.env))[:200], "compare")
    given: Any = args.arguments() | {
        "agents": swept_agents(args.agents, shared, Args),
        "env_grid": env_grid(args.env_grid),
        "labels": mapping("--labels", args.labels),
        "out": out.expanduser(),
    }
    with on_stop_signals(signal.default_int_handler):
        results = dmfp.compare(**given)
    _print(results, args.env[0], given["out"])
    if results.failures:
        total = len(results.failures) + len(results.runs)
        kept = f"The tracebacks are in {newest(given['out'] / FAILURES)}"
        print(f"{len(results.failures)} of {total} runs failed. {kept}", file=sys.stderr)
    return 1 if results.failures else 0


def _print(results: dmfp.Results, env: str, out: Path) -> None:
    summary = results.summary
    swept = [
        name for name in summary.columns[1 : summary.columns.get_loc("regret")] if name != "env"
    ]
    measures = summary[["metric", "regret_kind"]].assign(env=summary.get("env", env))
    for (name, metric, kind), rows in summary.groupby(
        [measures[x] for x in ("env", "metric", "regret_kind")], sort=False
    ):
        print(f"{name}, regret by {REGRET_KINDS[str(kind)]}" if kind else name)
        header = ["seeds", f"mean {metric} [95%]", "worst", "ms/episode", "paired difference [95%]"]
        keys = ["setting"] * bool(rows["setting"].count()) + swept
        keys += ["schedule"] * (summary.columns[-1] == "schedule")
        print_table(["agent", *keys, *header], (_row(x, keys) for x in rows.to_dict("records")))
    if summary["mixed"].any():
        print("* mixes runs from before and after a change")
    if results.scores is not None:
        print(f"Normalised scores, in {out / 'scores.csv'}")
        print_table(
            ["agent", *swept, "seeds", "median [95%]", "interquartile mean [95%]"],
            (
                [
                    *_keys(x, swept),
                    *(interval([x[y], x[f"{y}_low"], x[f"{y}_high"]]) for y in _SCORES),
                ]
                for x in results.scores.to_dict("records")
            ),
        )
    if not results.folder:
        return
    print(f"Table: {newest(out / 'summary.csv')}")
    for figure in sorted([*out.glob("regret*.pdf"), *out.glob("return*.pdf")]):
        print(f"Figure: {figure.with_suffix('.png')} and .pdf")
    print(f"Curves: tensorboard --logdir {quoted(out / OVERVIEW)}")
    print(f"With every run and its maps: tensorboard --logdir {quoted(out)}")


_SCORES = ("median", "iqm")


def _row(row: dict[Any, Any], swept: list[str]) -> list[str]:
    gap = [row["difference"], row["difference_low"], row["difference_high"]]
    return [
        *_keys(row, swept),
        interval([row["mean"], row["low"], row["high"]]),
        f"{number(row['worst'])} (seed {row['worst_seed']})",
        f"{1e3 * row['seconds_per_episode']:.2f}",
        "best" if gap[0] == 0 and not gap[2] > 0 else interval(gap),
    ]


def _keys(row: dict[Any, Any], swept: list[str]) -> list[str]:
    values = (row[name] for name in swept)
    shown = (f"{x:g}".replace("nan", "") if isinstance(x, float) else str(x) for x in values)
    return [row["agent"] + " *" * row.get("mixed", False), *shown, str(row["seeds"])]
