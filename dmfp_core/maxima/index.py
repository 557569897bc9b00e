"""The optimistic Gittins index of a standard normal Z (Gutin and Farias, 2016).

It is the sure value z that is worth as much as one try of Z, and then N uses of the better one:

    z = N (E max(Z, z) - z) = N (phi(z) - z (1 - Phi(z)))
"""

import math

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.jit import fast_kernel

_STEP, _MOST = 1 / 32, 40
"""The table covers ln N from 0 to `_MOST`."""


def _table() -> Floats:
    z = np.linspace(0.25, 9, 2000)
    gain = [
        math.exp(-x * x / 2) / math.sqrt(2 * math.pi) - x * math.erfc(x / 2**0.5) / 2 for x in z
    ]
    return np.asarray(np.interp(np.arange(0, _MOST + 2 * _STEP, _STEP), np.log(z / gain), z))


_INDEX = _table()


def normal_index(uses: Floats) -> Floats:
    """z for each N >= 1, to four decimals."""
    z: Floats = _looked_up(_INDEX, np.log(uses).ravel()).reshape(uses.shape)
    return z


@fast_kernel
def _looked_up(table: Floats, logs: Floats) -> Floats:
    for i in range(logs.size):
        place = min(max(logs[i], 0.0), _MOST) / _STEP
        k = int(place)
        logs[i] = table[k] + (place - k) * (table[k + 1] - table[k])
    return logs
