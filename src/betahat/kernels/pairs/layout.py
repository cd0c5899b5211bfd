"""What the loops over pairs take. Importing this does not load the compiler."""

from typing import NamedTuple

from betahat.core.arrays import Floats, Ints

# How the columns' differences become a distance.
ROOT, SQUARES, ABSOLUTE, MEAN, MEAN_OF_KNOWN, STORED = range(6)
SINGLE, COMPLETE, AVERAGE, WARD, CENTROID = range(5)
# Points that are measured at a time, so that their columns stay in the cache.
BLOCK = 384
# Or-ed with the bits of any distance, this is greater than the bits of every other.
GONE = 2**63 - 1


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


class Forest(NamedTuple):
    """The clusters that are yet to merge. Each lives at the place of its first point.

    Attributes:
        nearest: The closest of the later clusters, or -1 if that must be found again.
        bound: The distance to it, or with -1 no more than that distance.
        bits: `bound` as integers, which sort alike and whose least is found on vectors.
        gone: GONE for a place that has been given up, and otherwise 0.
    """

    sizes: Floats
    nearest: Ints
    bound: Floats
    bits: Ints
    gone: Ints


class Division(NamedTuple):
    """The state of a divisive analysis. A cluster is a run of the reordered points.

    Attributes:
        sums: Each point's total distance to its own cluster.
        births: For the gap before each point, the number of the split that opened it.
        pending: The runs that are yet to be split: their start and their end.
        scales: For each of those, the greatest of its `sums` when they were last added up afresh.
        counts: The number of pending runs, that of splits so far, and a flag that asks to stop.
    """

    sums: Floats
    births: Ints
    pending: Ints
    scales: Floats
    counts: Ints
