"""What the tree engine takes, gives and works in."""

from typing import NamedTuple

import numpy as np

from betahat.core.arrays import Array, Floats, Ints

# A split sends a row to `child`, or to the node after it if its value is at least `value`. A leaf
# has the `child` 0. Positions count from the tree's own root.
NODE = np.dtype([("value", "<f8"), ("child", "<u4"), ("column", "<u2"), ("kind", "<u2")])
MISSING_LEFT, MISSING_RIGHT, SUBSET = 0, 1, 2
MOST_BUCKETS = 4096
# The rows that go down a tree together.
ABREAST = 256
# The columns of a row's record, and of a bucket's, which is the sum of its rows'.
COUNT, WEIGHT, PULL, PATH = range(4)


class Grove(NamedTuple):
    """Trees end to end. Row t of `starts` has where tree t begins in each of the other three.

    The `value` of a SUBSET split is where its bits begin in `subsets`: a bit for a missing value,
    then one for each level, set for those that go right.

    If `shares` has one column, the `value` of a leaf is its prediction. Otherwise it is a row of
    `shares`, or -1 - k where every row of the leaf has the class k.
    """

    nodes: Array
    subsets: Ints
    shares: Floats
    starts: Ints


class Table(NamedTuple):
    """The predictors. Both `x` and `ranks` have a row for each row.

    A rank counts distinct values from 1, and is 0 for a missing one. A factor has its ranks in `x`
    too, and its count in `levels`, which is 0 for a column that is in order.
    """

    x: Floats
    ranks: Ints
    levels: Ints


class Rules(NamedTuple):
    """How trees grow.

    With `width` 1 the response is a number, or 0 and 1 if `binary`; otherwise it is a position
    among `width` classes. `least_risk` is for each unit of the root's weight. A `random` tree
    tries the columns in a random order. Weights that are `counts` of draws count for `min_split`.
    """

    width: int
    binary: bool
    entropy: bool
    random: bool
    counts: bool
    mtry: int
    max_depth: int
    min_split: int
    min_leaf: int
    many_levels: int
    least_risk: float


class Node(NamedTuple):
    """The rows being split, as deviations from their mean.

    `reach` is the length of the longest deviation and `spread` their weighted sum of squares. With
    classes, a response is a unit vector, and `square` is the squared length of the mean.
    """

    size: int
    weight: float
    reach: float
    spread: float
    square: float
    width: int
    entropy: bool
    min_leaf: int


class Room(NamedTuple):
    """Scratch arrays: for the node's rows, then for buckets, then for classes.

    Lengths in the space of classes are measured with each square multiplied by its `scales`.
    """

    records: Floats
    classes: Ints
    packed: Ints
    ordered: Ints
    digits: Ints
    cells: Floats
    tallies: Floats
    open: Ints
    shares: Floats
    scales: Floats
    left: Floats

    @classmethod
    def of(cls, rows: int, levels: int, width: int) -> "Room":
        cells = max(min(2 * rows, MOST_BUCKETS), levels) + 4
        return cls(
            records=np.empty((rows, 4)),
            classes=np.zeros(rows, np.uint8),
            packed=np.empty(rows + 64, np.int64),
            ordered=np.empty(rows + 64, np.int64),
            digits=np.empty(2048, np.uint32),
            cells=np.empty((cells, 4)),
            tallies=np.empty((cells, width)),
            open=np.empty(cells, np.uint8),
            shares=np.empty(width),
            scales=np.empty(width),
            left=np.empty(width),
        )


class Lists(NamedTuple):
    """Scratch arrays. The first three have the tree's rows, node by node.

    `keys` has four columns that are being tried, and `kept` the best so far. Likewise `present` has
    the levels of a factor that is being tried, and `chosen` those of the best. `trust` has each
    factor's real share at the root.
    """

    rows: Ints
    y: Floats
    w: Floats
    keys: Ints
    kept: Ints
    waiting: Ints
    beside: Ints
    columns: Ints
    places: Ints
    present: Ints
    chosen: Ints
    trust: Floats

    @classmethod
    def of(cls, rows: int, columns: int, levels: int) -> "Lists":
        return cls(
            rows=np.empty(rows + 1, np.uint32),
            y=np.empty(rows + 1),
            w=np.empty(rows + 1),
            keys=np.empty((4, rows), np.uint32),
            kept=np.empty(rows, np.uint32),
            waiting=np.empty((rows + 1, 4), np.int64),
            beside=np.empty((rows, 3), np.uint32),
            columns=np.empty(columns, np.uint32),
            places=np.zeros(levels + 1, np.uint32),
            present=np.empty(levels + 1, np.uint32),
            trust=np.empty(columns),
            chosen=np.empty(levels + 1, np.uint32),
        )
