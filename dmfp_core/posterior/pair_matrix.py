"""A matrix with one row per state-action pair, held as sparse plus low rank.

Weighting each state's rows by its actions gives a square matrix M, and every Newton step solves
(I - M) x = b. Small systems are solved densely. Large ones try GMRES, which is quick where the
chain mixes fast and a factorisation would fill in; chains that mix slowly, such as grids, factorise
sparsely instead, with Woodbury's identity for the low-rank part.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import LinearOperator, gmres, splu

from ..numerics.arrays import Floats

DENSE_STATES = 400


@dataclass(frozen=True)
class PairMatrix:
    """sparse + left @ right, of shape [N * A, N]."""

    sparse: csr_array
    left: Floats
    right: Floats

    def __matmul__(self, values: Floats) -> Floats:
        """[N, A] from values [N]."""
        flat: Floats = self.sparse @ values + self.left @ (self.right @ values)
        return flat.reshape(len(values), -1)

    @cached_property
    def dense(self) -> Floats:
        """[N, A, N]."""
        matrix: Floats = self.sparse.toarray()
        if self.right.any():
            matrix += self.left @ self.right
        return matrix.reshape(matrix.shape[1], -1, matrix.shape[1])

    def weighted(self, weights: Floats) -> Floats:
        """M = sum_a weights[s, a] rows[s, a, :], dense."""
        return (weights[:, None] @ self.dense)[:, 0]

    def solve(self, weights: Floats, target: Floats) -> Floats:
        """x with (I - M) x = target, which may have several columns."""
        n, k = weights.shape
        if n <= DENSE_STATES:
            return np.asarray(np.linalg.solve(np.eye(n) - self.weighted(weights), target))
        mix = csr_array((weights.ravel(), np.arange(n * k), np.arange(n + 1) * k))
        square, left = eye_array(n) - mix @ self.sparse, mix @ self.left
        whole = LinearOperator((n, n), lambda x: square @ x - left @ (self.right @ x), dtype=float)
        columns, solutions = target.reshape(n, -1), []
        for column in columns.T:
            solution, failed = gmres(whole, column, rtol=1e-8, restart=60, maxiter=2)
            if failed:
                break
            solutions.append(solution)
        else:
            return np.transpose(solutions).reshape(target.shape)
        solved = splu(square.tocsc()).solve(np.column_stack([columns, left]))
        plain, lifted = np.hsplit(solved, [columns.shape[1]])
        small = np.eye(len(self.right)) - self.right @ lifted
        return np.reshape(plain + lifted @ np.linalg.solve(small, self.right @ plain), target.shape)
