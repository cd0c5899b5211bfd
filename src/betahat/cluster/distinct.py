"""Equal points, taken once, and the numbering of clusters by size."""

from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Distinct:
    """`x` has each point once, in the order of first appearance. `x[places]` is all the points."""

    x: Floats
    places: Ints

    @classmethod
    def of(cls, x: Floats) -> "Distinct":
        if np.diff(np.sort(x[:, 0])).all():
            return cls(x, np.arange(len(x)))
        # Adding zero turns -0.0 into 0.0, whose bytes differ.
        rows = np.ascontiguousarray(x + 0.0).view(f"V{x.itemsize * x.shape[1]}").ravel()
        _, first, places = np.unique(rows, return_index=True, return_inverse=True)
        order = np.argsort(first)
        return cls(x[first[order]], np.argsort(order)[places])

    @property
    def counts(self) -> Ints:
        return np.bincount(self.places)


def numbers_by_size(labels: Ints, count: int) -> Ints:
    """For each of `count` labels from 0, its number from 1: the largest first, then the earliest.

    One more entry, 0, is for the label -1.
    """
    used, first, sizes = np.unique(labels[labels >= 0], return_index=True, return_counts=True)
    numbers = np.zeros(count + 1, np.intp)
    numbers[used[np.lexsort((first, -sizes))]] = np.arange(1, used.size + 1)
    return numbers
