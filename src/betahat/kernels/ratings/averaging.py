"""Sums of the neighbours' deviations, and of their weights.

A table of neighbours lists each row's, the nearest first. Only the first `k` that have a rating
count. `totals` has three rows, all zeros: the sums, the weights and the numbers of neighbours.
"""

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.kernels.compiling import kernel, step, unsigned
from betahat.kernels.ratings.layout import Cells


@step
def _mark(people: Cells, person: int, marks: Floats, on: bool) -> None:
    for at in range(people.starts[person], people.starts[person + 1]):
        marks[people.columns[at]] = people.values[at] if on else np.nan


@step
def _walk(table: Cells, item: int, marks: Floats, k: int, totals: Floats, place: int) -> None:
    total = weight = count = 0.0
    for at in range(table.starts[item], table.starts[item + 1]):
        deviation = marks[unsigned(table.columns[np.uint64(at)])]
        if deviation == deviation:
            total += table.values[at] * deviation
            weight += table.values[at]
            count += 1
            if count == k:
                break
    totals[0, place], totals[1, place], totals[2, place] = total, weight, count


@kernel
def item_pairs(
    people: Cells, table: Cells, k: int, rows: Ints, items: Ints, marks: Floats, totals: Floats
) -> None:
    """For pairs in order of their people. `marks` has NaN for each item."""
    for pair in range(rows.size):
        if pair == 0 or rows[pair] != rows[pair - 1]:
            _mark(people, rows[max(pair - 1, 0)], marks, False)
            _mark(people, rows[pair], marks, True)
        _walk(table, items[pair], marks, k, totals, pair)


@kernel
def item_rows(
    people: Cells, table: Cells, turned: Cells, k: int, marks: Floats, totals: Floats
) -> None:
    """For each person and then each item. `turned` is the table's transpose."""
    for person in range(people.starts.size - 1):
        first = person * marks.size
        for cell in range(people.starts[person], people.starts[person + 1]):
            rated, deviation = people.columns[cell], people.values[cell]
            for at in range(turned.starts[rated], turned.starts[rated + 1]):
                place = np.uint64(first + turned.columns[np.uint64(at)])
                totals[0, place] += turned.values[np.uint64(at)] * deviation
                totals[1, place] += turned.values[np.uint64(at)]
                totals[2, place] += 1
        _mark(people, person, marks, True)
        for item in range(marks.size):
            if totals[2, first + item] > k:
                _walk(table, item, marks, k, totals, first + item)
        _mark(people, person, marks, False)


@kernel
def user_rows(table: Cells, users: Cells, k: int, width: int, totals: Floats) -> None:
    """For each row of the table of neighbours, and then each of `width` items."""
    for person in range(table.starts.size - 1):
        for cell in range(table.starts[person], table.starts[person + 1]):
            other, weight = table.columns[cell], table.values[cell]
            for at in range(users.starts[other], users.starts[other + 1]):
                place = np.uint64(person * width + users.columns[np.uint64(at)])
                if totals[2, place] < k:
                    totals[0, place] += weight * users.values[np.uint64(at)]
                    totals[1, place] += weight
                    totals[2, place] += 1
