"""A recommended policy, as the caller gets it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from dmfp_core.posterior.value import ValuePosterior
from dmfp_core.storage.outputs import publishing
from dmfp_core.storage.replacing import newest

from ..report.tables import write_frame

FILES = ("policy.csv", "actions.csv", "values.csv", "values.png")
OF_ADVICE = ".written-by-fit.json"


@dataclass(frozen=True, eq=False)
class Advice:
    """What `FittedModel.recommend` returns: a policy, and what it is worth."""

    policy: Any = field(repr=False)
    """{state: action}, for every state of the log. For continuous states, it is `DecisionRules`."""
    value: ValuePosterior
    """The value of `policy`, judged on rows that were held out from choosing it (cross-fitted)."""
    logged: ValuePosterior
    """The value of the policy that made the log."""
    table: pd.DataFrame = field(repr=False)
    """A row for each action of each state or rule, with its support and chance to be best."""

    @property
    def gain(self) -> ValuePosterior:
        """The recommended value minus the logged one."""
        return self.value - self.logged

    def summary(self, level: float = 0.9) -> pd.DataFrame:
        """The logged value, the recommended value and the gain, with their intervals."""
        values = {"logged": self.logged, "recommended": self.value, "gain": self.gain}
        rows = [(name, x.mean, x.std, *x.interval(level), level) for name, x in values.items()]
        return pd.DataFrame(rows, columns=["value", "mean", "std", "low", "high", "level"])

    def save(self, folder: str | Path, level: float = 0.9) -> list[Path]:
        """Write policy.csv, actions.csv, values.csv and values.png, and return their paths.

        They replace earlier ones. Where a file of that name is yours, or you have edited it, the
        new one goes beside it, as policy.dmfp-newer.csv. If you have edited that, this refuses.
        """
        from ..report.values import plot_values

        summary, home = self.summary(level), Path(folder).expanduser()
        with publishing(home, home / OF_ADVICE) as scratch:
            policy, actions, values, figure = (scratch / name for name in FILES)
            write_frame(policy, self.table[self.table.iloc[:, -1]].iloc[:, :-1])
            write_frame(actions, self.table)
            write_frame(values, summary)
            plot_values(summary, figure)
        return [newest(home / name) for name in FILES]
