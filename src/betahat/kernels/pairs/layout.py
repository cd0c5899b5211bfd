"""What the loops over pairs take. Importing this does not load the compiler."""

from typing import NamedTuple

from betahat.core.arrays import Floats, Ints

# How the columns' differences become a distance.
ROOT, SQUARES, ABSOLUTE, MEAN, MEAN_OF_KNOWN, STORED = range(6)


class Metric(NamedTuple):
    """Points and the distance between them.

    Attributes:
        x: A row for each column of the data. A category is a code, spaced widely enough for any
            mismatch to reach its cap.
        caps: The most that each column adds to a distance; infinite for a number.
        stored: With the kind STORED, the distances between the pairs of `size` points, in the order
            (0, 1), (0, 2)... (1, 2)...
        rows: Each point's number, which stays with it when the points are reordered.
    """

    kind: int
    x: Floats
    caps: Floats
    stored: Floats
    size: int
    rows: Ints
