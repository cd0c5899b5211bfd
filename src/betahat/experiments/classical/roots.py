"""Roots of rising functions. Importing scipy.optimize would take longer than any test here."""

import math
from collections.abc import Callable

_MOST_STEPS = 60


def root(rising: Callable[[float], float], start: float, step: float = 1.0) -> float:
    """Where a rising function is zero, by Ridders' (1979) method.

    The search widens from `start` in doubling steps, and ends within 1e-13 of the first of them.
    """
    tolerance = 1e-13 * step
    a = b = start
    at_a = at_b = rising(start)
    step = -step if at_a > 0 else step
    for _ in range(_MOST_STEPS):
        if at_b == 0 or (at_a > 0) != (at_b > 0):
            break
        a, at_a, b, step = b, at_b, b + step, 2 * step
        at_b = rising(b)
    for _ in range(_MOST_STEPS):
        if at_b == 0 or abs(b - a) <= tolerance + 1e-15 * abs(b):
            break
        middle = (a + b) / 2
        at_middle = rising(middle)
        scale = math.sqrt(at_middle**2 - at_a * at_b)
        x = middle + (middle - a) * math.copysign(1, at_a) * at_middle / scale if scale else middle
        if abs(x - b) <= tolerance:
            return x
        at_x = rising(x)
        if (at_middle > 0) != (at_x > 0):
            a, at_a = middle, at_middle
        elif (at_b > 0) != (at_x > 0):
            a, at_a = b, at_b
        b, at_b = x, at_x
    return b
