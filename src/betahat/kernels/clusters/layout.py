"""What the engine of k-means, k-modes and k-prototypes takes and works in."""

from typing import NamedTuple

from betahat.core.arrays import Floats, Ints

LANES = 8


class Cloud(NamedTuple):
    """Points with weights, which are all 1 if there are categories.

    The levels of all the columns are numbered together, and column j's begin at `firsts[j]`. One
    that is not a centre's costs `gamma`.
    """

    x: Floats
    codes: Ints
    w: Floats
    firsts: Ints
    gamma: float


class Centres(NamedTuple):
    """A column for each centre, padded to whole `LANES`: its numbers, and each level's cost."""

    means: Floats
    misses: Floats


class Places(NamedTuple):
    """Each point's centre, a bound above its distance to that, and a bound below that to any other.

    `costs` has room for one point's.
    """

    labels: Ints
    upper: Floats
    lower: Floats
    costs: Floats


class Tallies(NamedTuple):
    """For each cluster: its weight, its sums, its counts of levels, and each column's tied modes.

    `before` is where the means stood when the bounds were last true, and `moved` how far they are
    from there.
    """

    weights: Floats
    sums: Floats
    counts: Ints
    ties: Ints
    before: Floats
    moved: Floats
