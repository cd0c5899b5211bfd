"""Sorting a node's rows by small whole numbers."""

from betahat.core.arrays import Ints
from betahat.kernels.compiling import step, unsigned

_FEW = 64


@step
def sort(packed: Ints, ordered: Ints, digits: Ints, count: int, highest: int) -> None:
    """Put distinct numbers in `ordered` by their upper halves, which are at most `highest`."""
    if count <= _FEW:
        # Counting the smaller ones has no branch to mispredict, and runs many abreast.
        for i in range(count):
            smaller = 0
            for j in range(count):
                smaller += packed[j] < packed[i]
            ordered[unsigned(smaller)] = packed[i]
        return
    bits = 1
    while highest >> bits:
        bits += 1
    widest = 6 if count < 200 else 9 if count < 3000 else 11
    passes = (bits + widest - 1) // widest
    width = (bits + passes - 1) // passes
    mask = (1 << width) - 1
    for turn in range(passes):
        shift = 32 + turn * width
        for i in range(count if turn else 0):
            packed[i] = ordered[i]
        for digit in range(mask + 1):
            digits[digit] = 0
        for i in range(count):
            digits[unsigned(packed[i] >> shift & mask)] += 1
        total = 0
        for digit in range(mask + 1):
            total, digits[digit] = total + digits[digit], total
        for i in range(count):
            at = unsigned(packed[i] >> shift & mask)
            ordered[digits[at]] = packed[i]
            digits[at] += 1
