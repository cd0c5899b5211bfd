"""First centres by greedy k-means++ (Arthur and Vassilvitskii, 2007)."""

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.kernels.chance import uniform
from betahat.kernels.clusters.lanes import eight_costs
from betahat.kernels.clusters.layout import LANES, Centres, Cloud
from betahat.kernels.compiling import kernel


@kernel
def seed_centres(
    cloud: Cloud,
    seed: np.uint64,
    tries: int,
    picks: Ints,
    rivals: Centres,
    drawn: Ints,
    costs: Floats,
    closest: Floats,
    ends: Floats,
    stopped: Ints,
) -> int:
    """Fill `picks` with different points. Gives how many, which is fewer if no more differ.

    For each, `tries` points are drawn by their cost so far, and the one that saves most is kept.
    """
    x, codes, w, n = cloud.x, cloud.codes, cloud.w, len(cloud.w)
    for i in range(n):
        closest[i] = np.inf
    for c in range(len(picks)):
        total = 0.0
        for i in range(n):
            total += w[i] * closest[i] if c else w[i]
            ends[i] = total
        if total == 0 or stopped[0]:
            return c
        count = tries if c else 1
        for lane in range(count):
            point, low, high = uniform(seed, LANES * c + lane) * total, 0, n - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (low, middle) if ends[middle] > point else (middle + 1, high)
            drawn[lane] = low
            for j in range(x.shape[1]):
                rivals.means[j, lane] = x[low, j]
            for level in range(len(rivals.misses)):
                rivals.misses[level, lane] = cloud.gamma
            for j in range(codes.shape[1]):
                rivals.misses[codes[low, j], lane] = 0
        for i in range(n):
            eight_costs(costs, x, codes, rivals.means, rivals.misses, LANES * i, i, 0)
        best, least = 0, np.inf
        for lane in range(count):
            left = 0.0
            for i in range(n):
                left += w[i] * min(closest[i], costs[np.uint64(LANES * i + lane)])
            if left < least:
                best, least = lane, left
        picks[c] = drawn[best]
        for i in range(n):
            closest[i] = min(closest[i], costs[np.uint64(LANES * i + best)])
    return len(picks)
