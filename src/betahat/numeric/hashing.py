"""Row numbers as bits that look random, the same on every machine and in any partitioning."""

import numpy as np

from betahat.core.arrays import Array, Ints


def scrambled(index: Ints) -> Array:
    """The SplitMix64 output (Steele, Lea and Flood, 2014) at each position of its stream."""
    bits = (index.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return np.asarray(bits ^ (bits >> 31))


def seeds_from(seed: int, positions: range) -> Array:
    """A seed for each of some numbered jobs, whichever thread runs it."""
    origin = scrambled(np.array([seed % 2**64], np.uint64))
    return scrambled(origin + np.array(positions, np.uint64))
