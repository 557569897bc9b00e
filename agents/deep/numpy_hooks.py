"""The update's hooks in NumPy, for subclasses that were written against dmfp 0.1.

They are used only if a subclass overrides one. Their values are in the units of the rewards, and
travel to the CPU and back.
"""

from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dmfp_core.arrays import Bools

from .observations import Singles
from .replay import Replay, Slots


class NumpyHooks:
    numpy_hooks: ClassVar[tuple[str, ...]] = ("backed_up", "targets", "loss")
    replay: Replay
    current_gamma: Any

    def backed_up(self, q: Singles) -> Singles:
        """What the targets are made of. By default each head backs up its own values."""
        return q

    def targets(self, target_q: Singles, chooser_q: Singles, slots: Slots) -> Singles:
        """[N, heads], or [N, 1] if the heads share them."""
        columns, values = self.replay.columns, self.backed_up(target_q)
        best = best_allowed(self.backed_up(chooser_q), columns["next_mask"][slots, None])
        ahead = np.take_along_axis(values, best[..., None], 2)[..., 0]
        ahead[columns["terminated"][slots]] = 0
        return np.asarray(columns["reward"][slots, None] + self.current_gamma * ahead)

    def loss(self, q: Singles, targets: Singles, slots: Slots) -> tuple[float, Singles]:
        """The batch's mean loss over heads, and its derivative by q."""
        taken = np.arange(len(q)), slice(None), self.replay.columns["action"][slots]
        errors = q[taken] - targets
        weighted = errors * self.replay.columns["weights"][slots] / errors.size
        slope = np.zeros_like(q)
        slope[taken] = 2 * weighted
        return float(np.vdot(weighted, errors)), slope

    def _ahead_in_numpy(self, q: Singles, slots: Slots) -> Singles:
        return q

    def _overrides(self, *names: str) -> bool:
        """Whether any of these methods is not one of ours."""
        homes = (getattr(getattr(self, name), "__module__", None) or "" for name in names)
        return not all(home.startswith(f"{__package__}.") for home in homes)

    @np.errstate(over="ignore", invalid="ignore")  # The check of the loss reports these.
    def _numpy_loss(self, q: Tensor, ahead: list[Tensor], slots: Slots, unit: float) -> Tensor:
        """A tensor with the value and the gradient that the hooks give."""
        now, *then = (x.numpy(force=True) * np.float32(unit) for x in (q, *ahead))
        then = [self._ahead_in_numpy(x, slots) for x in then]
        value, slope = self.loss(now, self.targets(then[0], then[-1], slots), slots)
        slopes = torch.as_tensor(slope / unit, dtype=q.dtype, device=q.device)
        return ((q - q.detach()) * slopes).sum() + value / unit**2


def best_allowed(scores: Singles, masks: Bools) -> NDArray[np.intp]:
    return np.asarray(np.where(masks, scores, -np.inf).argmax(axis=-1))
