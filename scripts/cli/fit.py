"""`dmfp fit`."""

import re
from dataclasses import dataclass, fields
from pathlib import Path

import tyro

import dmfp
from dmfp.logs.advice import FILES
from dmfp.logs.columns import Columns
from dmfp_core.errors import require

from .console import interval, print_table
from .fit_folders import SOURCE, claim, is_taken, own_folder


@dataclass(frozen=True, kw_only=True)
class _Own:
    log: tyro.conf.Positional[str]
    """A CSV or Parquet file, or a local Minari data set."""
    gamma: float = 0.95
    """The discount. It may be 1 if episodes terminate."""
    caution: float = 1.0
    """Posterior deviations that a poorly known step gives up: 0 is plain, 3 pessimistic."""
    near: float = 0.0
    """Keep to actions taken at least this share as often as their state's most common one."""
    allowed: Path | None = None
    """A file with the state and action columns, and a row for each pair that exists."""
    continuous: bool | None = None
    """Whether the state's numbers are quantities, not labels. Default: if states seldom recur."""
    reward_range: tuple[float, float] | None = None
    """The lowest and highest mean reward, if the log may not have met them."""
    out: Path | None = None
    """Where to write. Default: fits/NAME, with a number if another log has that folder."""
    level: float = 0.9
    """The probability that an interval holds."""
    seed: int = 0
    """Deals the episodes out for cross-fitting."""


@dataclass(frozen=True, kw_only=True)
class Args(Columns, _Own):
    """Recommend a policy from a log: policy.csv, actions.csv, values.csv and values.png."""


def run(args: Args) -> int:
    require(0 < args.level < 1, f"`level` must lie between 0 and 1, not {args.level}")
    stem = re.sub(r"(\.[a-z][a-z0-9]*)?(\.(gz|bz2|xz|zip))?$", "", Path(args.log).name, flags=re.I)
    out = args.out.expanduser() if args.out else own_folder(Path("fits", stem), args.log)
    taken = f"{out} holds the advice from another log; change `out`, or delete that folder"
    require(not is_taken(out, args.log), taken)
    inputs = {Path(x).expanduser().resolve() for x in (args.log, args.allowed) if x}
    for name in (*FILES, SOURCE):
        require((out / name).resolve() not in inputs, f"{out / name} is an input; change `out`")
    columns = {field.name: getattr(args, field.name) for field in fields(Columns)}
    options = {x: getattr(args, x) for x in ("allowed", "continuous", "reward_range")}
    model = dmfp.fit(args.log, args.gamma, **options, **columns)
    advice = model.recommend(args.caution, args.near, seed=args.seed)
    print(f"{model.log.size}, discount {args.gamma:g}.")
    if not isinstance(advice.policy, dict):
        print(advice.policy)
    print_table(
        ["value", f"mean [{100 * args.level:g}% interval]"],
        [
            [x[0], interval(x[1:])]
            for x in advice.summary(args.level)[["value", "mean", "low", "high"]].to_numpy()
        ],
    )
    print(f"The probability of a gain is {advice.gain.probability_above(0):.2f}.")
    while not claim(out, args.log):  # another command has taken it meanwhile
        require(not args.out, taken)
        out = own_folder(Path("fits", stem), args.log)
    print("Wrote", *advice.save(out, args.level), sep="\n  ")
    return 0
