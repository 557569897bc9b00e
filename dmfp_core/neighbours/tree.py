"""Find the points nearest to another, inside compiled code, which SciPy's tree does not allow."""

from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Floats, Ints
from ..numerics.jit import fast_kernel

_LEAF = 32
_SLACK = 1.5
"""A box is skipped unless it may hold a point this much nearer, in squared distance."""


class Tree(NamedTuple):
    """A complete k-d tree. Node i has the children 2 i and 2 i + 1, and the root is 1."""

    boxes: Floats
    """[nodes, 2, dimensions]: the lowest and highest coordinates."""
    points: Floats
    """[leaves, dimensions, points of a leaf]. Padding is infinitely far."""
    numbers: Ints

    @classmethod
    def of(cls, points: Floats) -> "Tree":
        (n, d), leaves = points.shape, 1 << ((len(points) - 1) // _LEAF).bit_length()
        order = np.arange(leaves * -(-n // leaves))[None]
        columns, boxes = np.ascontiguousarray(points[order[0] % n].T), [np.zeros((1, 2, d))]
        while True:
            own, nodes = columns.take(order, axis=1), np.arange(len(order))
            low, high = own.min(axis=2).T, own.max(axis=2).T
            boxes.append(np.stack([low, high], axis=1))
            if len(order) == leaves:
                break
            widest = own[(high - low).argmax(axis=1), nodes]
            halves = widest.argpartition(order.shape[1] // 2, axis=1)
            order = np.take_along_axis(order, halves, axis=1).reshape(2 * len(order), -1)
        own[:, order >= n] = np.inf
        return cls(*map(np.ascontiguousarray, (np.concatenate(boxes), own.swapaxes(0, 1), order)))


@fast_kernel
def nearest(tree: Tree, point: Floats, reach: float, found: Ints, squares: Floats) -> int:
    """Fill `found` and their squared distances, nearest first. Returns how many are in `reach`."""
    boxes, points, numbers = tree
    k, count, top, limit = found.size, 0, 1, reach
    stack, bounds, gaps = np.empty(64, np.int64), np.empty(64), np.empty(points.shape[2])
    stack[0], bounds[0] = 1, 0.0
    while top:
        top -= 1
        node = stack[top]
        if bounds[top] * (_SLACK if count == k else 1.0) >= limit:
            continue
        if node < len(points):
            left = right = 0.0
            for c in range(point.size):
                x, i = point[c], 2 * node
                left += (x - min(max(x, boxes[i, 0, c]), boxes[i, 1, c])) ** 2
                right += (x - min(max(x, boxes[i + 1, 0, c]), boxes[i + 1, 1, c])) ** 2
            stack[top], bounds[top] = 2 * node + (left <= right), max(left, right)
            stack[top + 1], bounds[top + 1] = 2 * node + (left > right), min(left, right)
            top += 2
            continue
        leaf = node - len(points)
        for i in range(gaps.size):
            gaps[i] = 0.0
        for c in range(point.size):
            x = point[c]
            for i in range(gaps.size):
                gaps[i] += (points[leaf, c, i] - x) ** 2
        for i in range(gaps.size):
            if gaps[i] < limit:
                count = min(count + 1, k)
                at = count - 1
                while at and squares[at - 1] > gaps[i]:
                    found[at], squares[at] = found[at - 1], squares[at - 1]
                    at -= 1
                found[at], squares[at] = numbers[leaf, i], gaps[i]
                if count == k:
                    limit = squares[k - 1]
    return count


@fast_kernel
def _each_nearest(tree: Tree, points: Floats, found: Ints, squares: Floats) -> None:
    for i in range(len(points)):
        nearest(tree, points[i], np.inf, found[i], squares[i])


def all_nearest(tree: Tree, points: Floats, k: int = 1) -> tuple[Ints, Floats]:
    """`nearest`, as [points, k]. One that is missing is number 0, and infinitely far."""
    found, squares = np.zeros((len(points), k), int), np.full((len(points), k), np.inf)
    _each_nearest(tree, np.ascontiguousarray(points), found, squares)
    return found, squares
