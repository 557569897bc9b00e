"""The options of the agents whose exploration has one size, practical or as in their paper."""

from dataclasses import dataclass
from typing import Literal

from dmfp_core.errors import require
from dmfp_core.tabular.optimistic import ReplanningOptions


@dataclass(frozen=True)
class ScaledOptions(ReplanningOptions):
    scale: float = 1.0
    constants: Literal["practical", "paper"] = "practical"
    """The tuned constants, or those of the paper's guarantee, which ignore `scale`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.scale >= 0, "scale must not be negative")
