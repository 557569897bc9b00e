"""Which columns of a log hold what, and how to read them where the log is ambiguous."""

from dataclasses import dataclass
from typing import Literal

Mark = Literal[".", ","]


@dataclass(frozen=True)
class Columns:
    """The keywords of `fit` and `warm_start` that say how to read a log.

    Names match regardless of case, of surrounding space, and of a space or hyphen for an
    underscore. An optional column that is named '' is not used.

    A flag is true or false, yes or no, or 1 or 0. It may be blank for false only if no row spells
    false out. An episode must not go on after a flag, and its rows must follow one another unless
    both `step` and the next states show a gap. The next state of a terminated row is ignored.

    A data frame or a Parquet file keeps its types. In a text file, a column holds numbers if all
    its values are numbers, and codes such as 007 are text. NA and None are names like any other,
    except among numbers, where they are refused.

    Cells of text may be separated by commas, semicolons, tabs, bars or spaces, and the file may be
    compressed as .gz, .bz2, .xz or .zip. Ragged rows, rows of totals and stray quotes are refused.
    A Parquet file's name ends in .parquet or .pq. A Minari data set is a `MinariDataset`, or the id
    or folder of a local one; its composite elements become flat tuples, with up to 256 numbers in
    an array.
    """

    episode: str | None = None
    """The column that names a row's episode. Default: episode, else episodes follow from the
    flags and from breaks in the chain of next states."""
    state: tuple[str, ...] = ("state",)
    """The column or columns of the state. A bandit's log needs none."""
    action: tuple[str, ...] = ("action",)
    """The column or columns of the action."""
    reward: str = "reward"
    """The column of the reward."""
    next_state: tuple[str, ...] = ()
    """The column or columns of the next state. Default: next_state, or next_NAME for each state
    column, else the state of the episode's next row."""
    terminated: str | None = None
    """The column that flags a row after which nothing more can be earned. Default: terminated."""
    truncated: str | None = None
    """The column that flags a row after which the record was cut off. Default: truncated."""
    step: str | None = None
    """The column of numbers or times that orders an episode's rows. Default: step, else the order
    of the log."""
    episodes_end: Literal["terminated", "truncated"] | None = None
    """What the last row of an episode means, in a log without a terminated column."""
    ignore: tuple[str, ...] = ()
    """Unused columns that you rule out: they hold no role, and decided no action. The checks
    of the others read up to 200,000 rows, spread over the log."""
    autoreset: Literal["next-step", "same-step", "disabled"] | None = None
    """For rows from a vector environment, how it reset. Default: refuse rows that look so.
    "next-step" leaves out the row that each reset takes, "same-step" ignores the next state of an
    episode's last row, and "disabled" keeps all rows."""
    decimal: Mark | None = None
    """The decimal mark. Default: the one that the numbers show."""
    encoding: str = "utf-8"
    """The encoding of a text file, such as cp1252 or utf-16."""
    letter_case: Literal["refuse", "ignore", "keep"] = "refuse"
    """For names that differ only by letter case: stop, take them as one, or keep them apart."""
