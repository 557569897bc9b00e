"""`dmfp.Results` and `dmfp.load_results`."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from dmfp_core.errors import require

from . import frames
from .aggregating import against
from .charts import Measure, chart
from .design import Design
from .fingerprint import listed
from .measuring import Measured, measure
from .reference_scores import normalised_scores


class Results:
    """What `compare` and `load_results` return.

    Every frame starts with the columns `agent`, `env` if there are several, and each swept name.
    Such a column is NaN for an agent that does not sweep it, and a swept None is the text "None".
    If another column has the name, it gets the prefix `env_`, `agent_` or `swept_`.

    Beyond 50 million episodes, only `summary` and `runs` work; load the folder of one agent or
    task for the others.
    """

    def __init__(
        self,
        design: Design,
        cells: list[Measured],
        folder: Path | None,
        failures: Mapping[Path, str] | None = None,
    ) -> None:
        self._design, self._cells = design, cells
        self.folder = folder
        """Where the runs are kept, if they are."""
        self.failures = dict(failures or {})
        """By folder, the traceback of each run that failed in this call. No frame counts them."""

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each agent and swept value, ranked within its task, as in summary.csv.

        | columns | what they hold |
        |---|---|
        | `regret`, `return` | the mean total regret; the mean return of the last tenth |
        | `metric`, `regret_kind` | what the rows are ranked by |
        | `seeds` | how many runs finished |
        | `mean`, `low`, `high` | the mean of the metric, and its 95% interval |
        | `worst_seed`, `worst` | the worst run, and its value of the metric |
        | `seconds_per_episode` | the cost |
        | `difference`, `difference_low`, `difference_high` | to the best row, paired by seed |
        | `mixed` | whether the row rests on runs that differ in code or files |
        | `setting` | "tuned" or an authors' setting; empty for an agent that has only one |
        | `schedule` | when the agent plans; there only if the agents differ in that |
        """
        return frames.summary(self._design, self._cells)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run: `seed`, total `regret`, and the mean `return` of its last tenth."""
        return frames.runs(self._design, self._cells)

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """A row for each episode: `seed`, `episode` from 1, `steps`, `return` and `regret`."""
        return frames.episodes(self._design, self._cells)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A row for each scalar: `seed`, `episode`, the `steps` so far, `tag` and `value`."""
        return frames.metrics(self._design, self._cells)

    def aggregate(self, baseline: str, **options: Any) -> pd.DataFrame:
        """A row for each agent over all tasks, best first, with 95% intervals over seeds.

        Only seeds that both agents finished in all tasks count. A tie is half a win, and with
        `task_seed` only runs on the same drawn task meet. The probability's interval is Clopper
        and Pearson's, with one trial a seed, or up to one a run where the seeds' scatter shows the
        tasks to be independent. The others are the summary's interval, on jackknife values.

        Args:
            baseline: the label of the agent that the others are set against.
            options: the values of its swept options, if it has any.

        Returns:
            `improvement` is the probability that a run beats one of the baseline's on a task.
            `regret_ratio` is the geometric mean of regret over the baseline's, without the tasks
            where either is 0. For tasks that are ranked by return, `return_gain` is the mean
            difference as a share of the larger. Each has its interval in `_low` and `_high`.
        """
        return against(self._cells, baseline, options)

    @cached_property
    def scores(self) -> pd.DataFrame | None:
        """With `reference_scores`, each agent's normalised median and interquartile mean.

        The median's interval is cautious: its ends are the medians of the games' ends.
        """
        if not (references := self._design.references):
            return None
        runs = self.runs if "env" in self.runs else self.runs.assign(env=next(iter(references)))
        return normalised_scores(runs.drop(columns="regret"), references)

    def plot(
        self,
        ax: Any = None,
        *,
        x: str | None = None,
        y: Measure | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> Any:
        """Draw means over seeds with 95% intervals, with a panel for each task.

        A point is left out if `y` gives NaN for any of its seeds, and learning curves go as far as
        all seeds do. The x axis is logarithmic where its values are spaced by ratios, and the y
        axis where the means span a factor of 20. It follows the means, so a wide interval runs off
        the panel.

        Args:
            ax: the matplotlib axes to draw in: one for each panel, or one for all.
            x: a swept name, by default the first; or "episode" or "steps" for learning curves.
            y: "regret", "return", a tag of `metrics`, or a function from the frame of one run's
                episodes to a number.
            labels: your own text for agents, tasks, swept names and `y`.

        Returns:
            The matplotlib axes. Several panels come as an array.
        """
        return chart(self._design, self._cells, x, y, labels or {}).draw(ax)

    def __repr__(self) -> str:
        keys = [*self.summary.columns[: len(frames.key_columns(self._design))], "setting"]
        keys += ["schedule"] * ("schedule" in self.summary.columns[-1:])
        shown = self.summary[[*keys, "metric", "seeds", "mean", "low", "high", "mixed"]]
        return shown.to_string(max_rows=60, na_rep="")

    def _repr_html_(self) -> str:
        return self.summary.to_html(max_rows=60)


def load_results(folder: str | Path) -> Results:
    """The results in a run folder, or those of the last comparison made in a folder.

    No code of the runs is imported, and nothing is written. Unfinished runs are left out with a
    warning.
    """
    folder = Path(folder).expanduser()
    require(folder.is_dir(), f"there is no folder {folder}")
    design = Design.read(folder)
    cells, conflicts = measure(folder, design)
    require(cells, f"no run in {folder} has finished")
    planned, done = len(design.cells) * len(design.seeds), sum(len(x.seeds) for x in cells)
    if done < planned:
        message = f"{planned - done:,} of {planned:,} runs have not finished, and are left out"
        warnings.warn(message, stacklevel=2)
    if any(measured.mixed for measured in cells):
        what = f" in {listed(conflicts)}" * bool(conflicts)
        warnings.warn(f"the runs in {folder} differ{what}; see the column mixed", stacklevel=2)
    return Results(design, cells, folder)
