"""`dmfp.fit`."""

from typing import Any

import numpy as np

from dmfp_core import checks
from dmfp_core.belief import BeliefOptions
from dmfp_core.belief.ranges import RewardRanges
from dmfp_core.errors import require

from .confounding import require_unconfounded
from .log import Log
from .model import FittedModel
from .numbering import FEW_VALUES
from .points import has_fractions
from .reading import read_log
from .table_model import TableModel


def fit(
    log: Any,
    gamma: float = 0.95,
    *,
    allowed: Any = None,
    continuous: bool | None = None,
    reward_range: tuple[float, float] | None = None,
    **columns: Any,
) -> FittedModel:
    """Learn a model from logged transitions, to value policies and to recommend one.

    Args:
        log: a DataFrame, a CSV or Parquet file, or a Minari data set. Its columns are episode,
            state, action, reward, next_state and terminated.
        gamma: the discount. It may be 1 if episodes terminate.
        allowed: the actions that exist in each state: {state: actions}, a function of the state, or
            a table with a row for each pair. A state that it leaves out keeps all actions. It may
            name actions that were never taken, but no row may contradict it.
        continuous: whether the state's numbers are quantities, so that similar states learn from
            one another, and not labels. Default: if a column has over 20 different fractions and
            the states have under 20 rows each; or, with whole numbers, if over 500 states have
            under 2 rows each. All states together may then hold 200 million numbers and labels.
        reward_range: the lowest and highest mean reward, if the log may not have met them. A log
            whose rewards are all the same needs it.
        columns: other names for the columns, such as `state=("stock", "weekday")`, and how to read
            an ambiguous file. `Columns` lists them.

    Returns:
        The model, whose methods `value` and `recommend` answer those two questions.
    """
    gamma = checks.number("`gamma`", gamma, 0, 1)
    require(continuous in (None, True, False), f"`continuous` is a switch, not {continuous!r}")
    declared = BeliefOptions(reward_range=reward_range).reward_range
    read = read_log(log, allowed=allowed, **columns)
    require(
        gamma < 1 or read.terminated.any(),
        "no episode of the log terminates, so `gamma` must be below 1",
    )
    require(
        declared or not RewardRanges.of(read.reward, read.terminated).are_one,
        f"every reward in the log is {read.reward[0]:g}, so it cannot tell one policy from "
        "another; for bounds on Q*, give `reward_range`",
    )
    measured = np.array([x for x in read.actions if type(x) is float])
    require(
        len(measured) <= max(FEW_VALUES, len(read.action) / 4),
        f"the actions look continuous: there are {len(read.actions):,} in {len(read.action):,} "
        "rows; round them to a few levels, or name other columns with `action`",
    )
    model: FittedModel
    if read.state_columns and (_seldom_recur(read) if continuous is None else continuous):
        from .smooth.model import SmoothModel  # a table does not need scikit-learn

        model = SmoothModel(read, gamma, declared)
    else:
        model = TableModel(read, gamma, declared)
    require_unconfounded(model)
    return model


def _seldom_recur(log: Log) -> bool:
    """Whole numbers may be labels, so they must be rarer than measurements to count."""
    n_states, columns = np.count_nonzero(np.bincount(log.state)), log.points.columns
    if any(has_fractions(x) and np.unique(x).size > FEW_VALUES for x in columns):
        return bool(n_states > len(log.state) / 20)
    numeric = len(columns) > 1 or columns[0].dtype != object
    return numeric and bool(n_states > max(len(log.state) / 2, 500))
