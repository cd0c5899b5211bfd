"""The step of latent Dirichlet allocation that shares each document's terms among the topics."""

import math

from betahat.core.arrays import Floats, Ints
from betahat.kernels.compiling import kernel, step, unsigned
from betahat.kernels.vectors import dot

_MOST_STEPS, _SETTLED = 100, 1e-3


@step
def _exp_digamma(x: float) -> float:
    """By recurrence, and then an asymptotic series that is good to 1e-9."""
    shift = 0.0
    while x < 6:
        shift += 1 / x
        x += 1
    r = 1 / (x * x)
    series = r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r / 240)))
    return x * math.exp(-0.5 / x - series - shift)


@kernel
def allocate(
    starts: Ints,
    terms: Ints,
    counts: Floats,
    rates: Floats,
    prior: float,
    gammas: Floats,
    totals: Floats,
    room: Floats,
) -> float:
    """Fill in each document's Dirichlet parameters, and give a measure of how well they fit.

    `rates` has exp E[log beta] in a row for each term. Times `totals`, if that has any rows, they
    are the terms' expected counts in each topic. `room` has 3 rows of the longest document's length
    or the number of topics, and then one for each topic.
    """
    k, fit = rates.shape[1], 0.0
    theta, ratios, chances, own = room[0], room[1], room[2], room[3:]
    for document in range(len(gammas)):
        first, size, gamma = (
            starts[document],
            starts[document + 1] - starts[document],
            gammas[document],
        )
        for topic in range(k):
            gamma[topic] = theta[topic] = 1.0
            for i in range(size):
                own[topic, i] = rates[unsigned(terms[first + i]), topic]
        change = math.inf
        for done in range(_MOST_STEPS + 1):
            for i in range(size):
                chances[i] = 1e-100
            for topic in range(k):
                weight = theta[topic]
                for i in range(size):
                    chances[i] += weight * own[topic, i]
            for i in range(size):
                ratios[i] = counts[unsigned(first + i)] / chances[i]
            if change < _SETTLED * k or done == _MOST_STEPS:
                break
            change = 0.0
            for topic in range(k):
                new = prior + theta[topic] * dot(ratios[:size], own[topic][:size])
                change += abs(new - gamma[topic])
                gamma[topic], theta[topic] = new, _exp_digamma(new)
        total = 0.0
        for topic in range(k):
            total += theta[topic]
        for i in range(size if len(totals) else 0):
            fit += counts[first + i] * math.log(chances[i] / total)
            for topic in range(k):
                totals[unsigned(terms[first + i]), topic] += theta[topic] * ratios[i]
    return fit
