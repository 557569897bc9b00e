"""How much of a run's last stretch was spent far from all that came before."""

import numpy as np

from ..numerics.arrays import Floats
from .coordinates import Frame
from .tree import Tree, all_nearest

MOST_LATEST = 2000


def latest(steps: int) -> int:
    return min(-(-steps // 10), MOST_LATEST)


def share_far_from_earlier(vectors: Floats, frame: Frame | None = None) -> float:
    """Of the `latest` observations, those with none earlier within a quarter unit each way."""
    frame = frame or Frame.of(vectors, np.zeros(vectors.shape[1], bool))
    earlier, later = np.split(frame.points(vectors), [-latest(len(vectors))])
    if not len(earlier):
        return 1.0
    return float((all_nearest(Tree.of(earlier), later)[1] > frame.bandwidth / 4).mean())
