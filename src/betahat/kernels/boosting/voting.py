"""The passes over the rows in a round of AdaBoost. A row's vote is for `choices[leaves[row]]`."""

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.kernels.compiling import kernel


@kernel
def misjudged(leaves: Ints, choices: Ints, y: Ints, weights: Floats) -> float:
    """The weight of the rows whose vote is wrong."""
    total = 0.0
    for i in range(len(y)):
        total += weights[i] * np.float64(choices[np.uint32(leaves[i])] != y[i])
    return total


@kernel
def cast_votes(
    leaves: Ints,
    choices: Ints,
    alpha: float,
    y: Ints,
    w: Floats,
    votes: Floats,
    leaders: Ints,
    logs: Floats,
) -> tuple[float, float]:
    """Add `alpha` to each row's `votes`, and keep its leading class and its log weight up to date.

    Gives the `w` of the rows whose leader is wrong: of those with a weight, and of those without.
    """
    inside = outside = 0.0
    for i in range(len(y)):
        choice, leader = choices[np.uint32(leaves[i])], leaders[i]
        own, top = votes[i, choice] + alpha, votes[i, leader]
        votes[i, choice] = own
        ahead = (own > top) | ((own == top) & (choice < leader))
        leaders[i] = leader = leader ^ (leader ^ choice) * np.uint8(ahead)
        logs[i] -= 2 * alpha * np.float64(choice == y[i])
        lost, held = w[i] * np.float64(leader != y[i]), np.float64(logs[i] == -np.inf)
        inside, outside = inside + lost * (1 - held), outside + lost * held
    return inside, outside
