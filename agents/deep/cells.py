"""Group observations into a bounded number of cells, so that visits can be counted.

Categories are hashed; the states of a `Discrete` space of up to 4,096 get a cell each. Numbers and
images are grouped by their side of 16 random hyperplanes (SimHash; Tang et al., 2017).
"""

import math

import numpy as np

from .observations import Bytes, Packing

BITS = 16
N_CELLS = 1 << BITS


class Cells:
    def __init__(self, layout: Packing, rng: np.random.Generator) -> None:
        self._layout = layout
        self._multipliers = 2 * rng.integers(N_CELLS, size=layout.n_digits) + 1
        n = layout.n_numbers + sum(math.prod(image.shape) for image in layout.images)
        self._planes = rng.standard_normal((BITS, n), dtype=np.float32)
        self._offsets = rng.uniform(-1, 1, BITS)
        self._powers = 2 ** np.arange(BITS)

    def __call__(self, observation: Bytes) -> int:
        rows, numbers, images = self._layout.unpack(observation[None])
        cell = int(rows[0] @ self._multipliers)
        if self._planes.size:
            scaled = [
                pixels.ravel() * np.float32(image.scale)
                for pixels, image in zip(images, self._layout.images, strict=True)
            ]
            sides = self._planes @ np.concatenate([numbers[0], *scaled]) > self._offsets
            cell += int(sides @ self._powers)
        return cell % N_CELLS
