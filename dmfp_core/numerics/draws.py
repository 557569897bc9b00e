"""Random draws for compiled loops, from a one-word SplitMix64 stream.

Handing a NumPy generator to Numba costs more than a small plan, and its gamma draws are several
times slower. Each stream is seeded from the agent's generator and used for one plan. Normals
come from a ziggurat and gammas from Marsaglia and Tsang's method.
"""

import math

import numpy as np

from .arrays import Floats, Ints
from .jit import compiled, inline_kernel


def _ziggurat(tail: float = 3.654152885361009, area: float = 0.004928673233974658) -> Floats:
    """The widths of 256 stacked layers of equal area under exp(-x^2 / 2), widest first."""
    edges = [area / math.exp(-tail * tail / 2), tail]
    while len(edges) < 256:
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + math.exp(-(edges[-1] ** 2) / 2))))
    return np.array([*edges, 0.0])


_UNDERFLOW = -746.0
"""Below this, exp is 0, and slow to say so."""
_EDGE = _ziggurat()
_HEIGHT = np.exp(-(_EDGE**2) / 2)


def new_stream(rng: np.random.Generator) -> Ints:
    return np.array([rng.bit_generator.random_raw()], np.uint64)


@inline_kernel
def _bits(stream: Ints) -> np.uint64:
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    z = stream[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.uint64(z ^ (z >> np.uint64(31)))


@inline_kernel
def uniform(stream: Ints) -> float:
    """Strictly between 0 and 1."""
    return (float(np.int64(_bits(stream) >> np.uint64(12))) + 0.5) * 2.0**-52


@inline_kernel
def normal(stream: Ints) -> float:
    while True:
        bits = _bits(stream)
        layer = bits & np.uint64(255)
        x = float(np.int64(bits) >> 11) * 2.0**-52 * float(_EDGE[layer])
        if abs(x) < _EDGE[layer + np.uint64(1)]:
            return x
        if layer == 0:
            beyond = -math.log(uniform(stream)) / _EDGE[1]
            while -2 * math.log(uniform(stream)) < beyond * beyond:
                beyond = -math.log(uniform(stream)) / _EDGE[1]
            return math.copysign(_EDGE[1] + beyond, x)
        low, high = _HEIGHT[layer], _HEIGHT[layer + np.uint64(1)]
        if low + uniform(stream) * (high - low) < math.exp(-x * x / 2):
            return x


@inline_kernel
def gamma_draw(stream: Ints, a: float) -> float:
    """Gamma(a), which is 0 for a shape of 0."""
    d = (a + 1 if a < 1 else a) - 1 / 3
    c = 1 / math.sqrt(9 * d)
    while True:
        x, u = normal(stream), uniform(stream)
        v = (1 + c * x) ** 3
        if v > 0 and (u < 1 - 0.0331 * x**4 or math.log(u) < x * x / 2 + d * (1 - v + math.log(v))):
            break
    if a >= 1:
        return d * v
    power = math.log(uniform(stream)) / a
    return d * v * math.exp(power) if power > _UNDERFLOW else 0.0


@compiled(fastmath=False, _nrt=False)
def fill_gamma(stream: Ints, shape: Floats, out: Floats) -> None:
    for i in range(shape.size):
        out[i] = gamma_draw(stream, shape[i])
