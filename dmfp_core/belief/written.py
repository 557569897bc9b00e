"""Rows with their pools written out, for those who ask for a matrix. No agent does."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from ..errors import require_memory
from ..numerics.arrays import Floats
from .rows import Rows

_BYTES_PER_ENTRY = 160


def written_out(rows: Rows, entries: Floats, ending: float = 0.0) -> csr_array:
    """[rows, N + 1], with `entries` for the probabilities, and without the base.

    The base's termination is kept if it is given an `ending` to be multiplied by.
    """
    size, n = rows.share.size, rows.base.size - 1
    sparse = entries.copy(), rows.successor.astype(int), rows.start.astype(int)
    matrix = csr_array(sparse, shape=(size, n + 1))
    matrix.sum_duplicates()
    if rows.borrow.size:
        row = np.arange(size)
        pool = row // rows.borrow[0].size * n + row % n
        pools = csr_array((np.ones(size), (pool, row))) @ matrix
        length = np.diff(pools.indptr)[pool].sum(dtype=float)
        require_memory(length * _BYTES_PER_ENTRY, f"a table of {length:,.0f} transitions")
        matrix = matrix + diags_array(rows.borrow.ravel()) @ pools[pool]
    if ending:
        ends = ending * rows.base[n] * rows.share, np.full(size, n), np.arange(size + 1)
        matrix = matrix + csr_array(ends, matrix.shape)
    return csr_array(matrix).sorted_indices()
