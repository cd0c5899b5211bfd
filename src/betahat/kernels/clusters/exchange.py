"""Moving one point at a time to wherever it lowers the total cost (Hartigan, 1975).

The gain counts the shift of both centres, so this goes on improving partitions at which Lloyd's
algorithm has stopped, and it never empties a cluster. With numbers alone, bounds like Hamerly's
(2010) spare most points a look.
"""

import math

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.kernels.clusters.lanes import eight_costs
from betahat.kernels.clusters.layout import LANES, Centres, Cloud, Places, Tallies
from betahat.kernels.compiling import kernel, signed, step, unsigned

# A move must gain more than rounding could.
_MARGIN = 1 - 1e-11


@kernel
def assign(cloud: Cloud, centres: Centres, k: int, places: Places) -> float:
    """Give each point the first of its nearest centres. Gives the total cost."""
    costs, total = places.costs, 0.0
    for i in range(len(cloud.w)):
        for first in range(0, k, LANES):
            eight_costs(costs, cloud.x, cloud.codes, centres.means, centres.misses, first, i, first)
        best, least, second = 0, np.inf, np.inf
        for c in range(k):
            best = c if costs[c] < least else best
            least, second = min(least, costs[c]), min(second, max(least, costs[c]))
        places.labels[i], places.upper[i], places.lower[i] = (
            best,
            math.sqrt(least),
            math.sqrt(second),
        )
        total += cloud.w[i] * least
    return total


@step
def _refresh(cloud: Cloud, centres: Centres, tallies: Tallies, c: int) -> None:
    """Bring a centre up to date with its tallies. Each of several tied modes costs nothing."""
    share, square = 1 / tallies.weights[c] if tallies.weights[c] else 0.0, 0.0
    for j in range(cloud.x.shape[1]):
        mean = centres.means[j, c] = tallies.sums[c, j] * share
        square += (mean - tallies.before[c, j]) * (mean - tallies.before[c, j])
    tallies.moved[c] = math.sqrt(square)
    for j in range(cloud.codes.shape[1]):
        top = ties = 0
        for level in range(cloud.firsts[j], cloud.firsts[j + 1]):
            top = max(top, tallies.counts[c, unsigned(level)])
        for level in range(cloud.firsts[j], cloud.firsts[j + 1]):
            mode = tallies.counts[c, unsigned(level)] == top
            centres.misses[unsigned(level), c], ties = 0.0 if mode else cloud.gamma, ties + mode
        tallies.ties[c, j] = ties


@kernel
def recentre(cloud: Cloud, labels: Ints, centres: Centres, tallies: Tallies) -> None:
    """Work out the tallies and the centres afresh from the labels."""
    x, codes, w, sums, counts = cloud.x, cloud.codes, cloud.w, tallies.sums, tallies.counts
    for c in range(len(sums)):
        tallies.weights[c] = 0
        for j in range(x.shape[1]):
            sums[c, j], tallies.before[c, j] = 0, centres.means[j, c]
        for level in range(counts.shape[1]):
            counts[c, level] = 0
    for i in range(len(w)):
        c, weight = labels[i], w[i]
        tallies.weights[c] += weight
        for j in range(x.shape[1]):
            sums[c, j] += weight * x[i, j]
        for j in range(codes.shape[1]):
            counts[c, unsigned(codes[i, j])] += 1
    for c in range(len(sums)):
        _refresh(cloud, centres, tallies, c)


@step
def _mismatch(cloud: Cloud, centres: Centres, i: int, c: int) -> float:
    total = 0.0
    for j in range(cloud.codes.shape[1]):
        total += centres.misses[unsigned(cloud.codes[i, j]), c]
    return total


@kernel
def exchange(
    cloud: Cloud,
    centres: Centres,
    places: Places,
    tallies: Tallies,
    enough: float,
    passes: int,
    stopped: Ints,
) -> bool:
    """Move points until a pass gains no more than `enough`. Gives whether that came in time."""
    x, codes, w, weights, moved = cloud.x, cloud.codes, cloud.w, tallies.weights, tallies.moved
    labels, upper, lower, costs, k = (
        places.labels,
        places.upper,
        places.lower,
        places.costs,
        len(moved),
    )
    bounded = codes.shape[1] == 0
    for _ in range(passes):
        farthest, lightest, gained = 0.0, np.inf, 0.0
        for c in range(k):
            farthest, lightest = max(farthest, moved[c]), min(lightest, weights[c])
        for i in range(len(w)):
            upper[i], lower[i] = upper[i] + moved[labels[i]], lower[i] - farthest
        farthest = 0.0
        for c in range(k):
            moved[c] = 0
            for j in range(x.shape[1]):
                tallies.before[c, j] = centres.means[j, c]

        for i in range(len(w)):
            own, weight = labels[i], w[i]
            rest, near, far = weights[own] - weight, upper[i] + moved[own], lower[i] - farthest
            # Leaving saves d² W / (W - w), and joining costs d² W / (W + w), each times w.
            safe = near * near * weights[own] * (lightest + weight) < far * far * rest * lightest
            if (bounded & safe & (far > 0)) or rest < 1e-9 * weight:
                continue
            for first in range(0, k, LANES):
                eight_costs(costs, x, codes, centres.means, centres.misses, first, i, first)
            here, other, unlike, tied = costs[own], np.inf, 0.0, 0
            costs[own] = np.inf
            for c in range(k):
                other = min(other, costs[c])
            upper[i], lower[i] = math.sqrt(here) + moved[own], math.sqrt(other) - farthest
            for j in range(codes.shape[1]):
                miss = centres.misses[unsigned(codes[i, j]), own]
                unlike, tied = unlike + miss, tied + ((miss == 0) & (tallies.ties[own, j] > 1))
            saving = (here - unlike) * weights[own] / rest + unlike + tied * cloud.gamma
            least, best = saving * _MARGIN, -1
            if other * lightest >= least * (lightest + weight):
                continue
            for c in range(k):
                if costs[c] * weights[c] < least * (weights[c] + weight):
                    unlike = _mismatch(cloud, centres, i, c)
                    cost = (costs[c] - unlike) * weights[c] / (weights[c] + weight) + unlike
                    if cost < least:
                        least, best = cost, c
            if best < 0:
                continue
            labels[i], upper[i], gained = best, np.inf, gained + weight * (saving - least)
            for sign in range(-1, 2, 2):
                c = best if sign > 0 else signed(own)
                weights[c] += sign * weight
                for j in range(x.shape[1]):
                    tallies.sums[c, j] += sign * weight * x[i, j]
                for j in range(codes.shape[1]):
                    tallies.counts[c, unsigned(codes[i, j])] += sign
                _refresh(cloud, centres, tallies, c)
                farthest, lightest = max(farthest, moved[c]), min(lightest, weights[c])
        if gained <= enough or stopped[0]:
            return True
    return False


@kernel
def own_costs(cloud: Cloud, labels: Ints, centres: Centres, totals: Floats) -> None:
    """Add each point's weighted squared distance from its centre's numbers to that one's total."""
    for i in range(len(cloud.w)):
        c, square = labels[i], 0.0
        for j in range(cloud.x.shape[1]):
            square += (cloud.x[i, j] - centres.means[j, c]) * (cloud.x[i, j] - centres.means[j, c])
        totals[c] += cloud.w[i] * square
