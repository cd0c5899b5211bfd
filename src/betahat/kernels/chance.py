"""Random numbers inside a kernel: SplitMix64, the same on every machine and in every release."""

import numpy as np

from betahat.kernels.compiling import step

_GOLDEN, _FIRST, _SECOND = map(
    np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)


@step
def uniform(seed: np.uint64, position: int) -> float:
    """The number from 0 up to 1 at this position of the seed's stream."""
    bits = seed + np.uint64(position) * _GOLDEN
    bits = (bits ^ (bits >> 30)) * _FIRST
    bits = (bits ^ (bits >> 27)) * _SECOND
    return np.int64(bits >> 11) * 2.0**-53
