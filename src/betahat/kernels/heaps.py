"""The few best of many scored things, in a heap with the worst first. Earlier ones win ties."""

from betahat.core.arrays import Floats, Ints
from betahat.kernels.compiling import step


@step
def _worse(score: float, thing: int, other_score: float, other: int) -> bool:
    return score < other_score or (score == other_score and thing > other)


@step
def offer(scores: Floats, things: Ints, score: float, thing: int) -> None:
    """Put a thing in the place of the worst one."""
    at, child = 0, 1
    while child < scores.size:
        if child + 1 < scores.size:
            child += _worse(scores[child + 1], things[child + 1], scores[child], things[child])
        if not _worse(scores[child], things[child], score, thing):
            break
        scores[at], things[at] = scores[child], things[child]
        at, child = child, 2 * child + 1
    scores[at], things[at] = score, thing


@step
def put_in_order(scores: Floats, things: Ints) -> None:
    """Turn a heap into a list with the best first."""
    for last in range(scores.size - 1, 0, -1):
        worst_score, worst = scores[0], things[0]
        offer(scores[:last], things[:last], scores[last], things[last])
        scores[last], things[last] = worst_score, worst
