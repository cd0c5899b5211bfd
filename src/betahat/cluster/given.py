"""Distances that the user supplies: a square table or array, or a condensed vector."""

import math
from typing import Any

import numpy as np

from betahat.core.arrays import Array, Floats
from betahat.core.errors import DataError, quoted
from betahat.core.numbers import number
from betahat.data.columns import Labels, level_text
from betahat.data.opening import numbered_rows, open_source
from betahat.data.selection import as_numbers
from betahat.data.source import Source, require_rows

# Single precision leaves the two halves of a matrix this far apart, as a share of its greatest.
_ROUNDING = 1e-6
_STRIP = 256
LARGEST = 1e100


def given_distances(data: Any) -> tuple[Source, Floats, list[str]]:
    """A table with a row for each object, the condensed distances, and any names of the objects."""
    if not isinstance(data, np.ndarray | list | tuple):
        source = open_source(data)
        matrix, names = _from_table(source)
        return source, _from_square(matrix), names
    try:
        values = np.asarray(data)
        values = values if values.dtype.kind in "fiub" else values.astype(float)
    except (TypeError, ValueError):
        raise DataError(
            "The distances must be numbers, in rows of equal length. Give a square array."
        ) from None
    distances = _from_vector(values) if values.ndim == 1 else _from_square(values)
    return numbered_rows(count_of(distances), "distances"), distances, []


def count_of(distances: Array) -> int:
    """The most objects that have no more pairs than this."""
    return (1 + math.isqrt(1 + 8 * distances.size)) // 2


def _from_table(source: Source) -> tuple[Floats, list[str]]:
    require_rows(source)
    n, names = source.n_rows, list(source.names)
    if len(names) - n not in (0, 1):
        raise DataError(
            f"A table of distances needs a column for each row, and may have one of names before "
            f"them, but this has {n:,} rows and {len(names):,} columns. If it holds measurements, "
            "choose a distance such as 'euclidean'."
        )
    columns = source.take(names, np.arange(n)).columns
    if len(names) > n and isinstance(first := columns[names.pop(0)], Labels):
        rows = first.spread([level_text(level) for level in first.levels], "").tolist()
        if rows != names and sorted(rows) == sorted(names):
            names = rows
    textual = [x for x in names if isinstance(own := columns[x], Labels) and own.counts().any()]
    if textual:
        raise DataError(
            f"Distances must be numbers, but there is text in {quoted(textual)}. Fix those cells."
        )
    blank = np.full(n, np.nan)
    values = (blank if isinstance(columns[x], Labels) else as_numbers(columns[x]) for x in names)
    return np.array(list(values), float).T, names


def _from_vector(values: Array) -> Floats:
    n = count_of(values)
    if n < 2 or n * (n - 1) // 2 != values.size:
        raise DataError(
            f"A vector of distances has n(n - 1)/2 values for n objects, such as "
            f"{max(1, n * (n - 1) // 2):,} or {n * (n + 1) // 2 + 2 * (n < 2):,}, but this has "
            f"{values.size:,}. Give one for each pair, in the order of SciPy's pdist or R's dist."
        )
    # Adding zero clears the sign of a negative zero.
    return _checked(np.add(values, 0.0, dtype=float), n)


def _from_square(matrix: Array) -> Floats:
    """The lower triangle, as R takes it. Where that is blank, the upper one stands in."""
    if matrix.ndim != 2 or not 2 <= matrix.shape[0] == matrix.shape[1]:
        raise DataError(
            f"A matrix of distances must be square, with at least 2 rows, but its shape is "
            f"{matrix.shape}. If it holds measurements, give them as a table with another distance."
        )
    n, end = len(matrix), 0
    slack = _ROUNDING * np.nan_to_num(float(np.fmax.reduce(matrix, axis=None)), posinf=0)
    for i in np.flatnonzero(np.abs(matrix.diagonal().astype(float)) > abs(slack))[:1]:
        raise DataError(
            f"The distance from an object to itself must be 0, but in row {i + 1:,} it is "
            f"{number(float(matrix[i, i]))}. If these are similarities, subtract them from the "
            "greatest."
        )
    distances = np.empty(n * (n - 1) // 2)
    for first in range(0, n, _STRIP):
        upper = matrix[first : first + _STRIP, first:]
        lower = np.add(matrix[first:, first : first + _STRIP].T, 0.0, dtype=float, order="C")
        np.add(upper, 0.0, out=lower, where=np.isnan(lower))
        with np.errstate(invalid="ignore"):
            unequal = np.abs(lower - upper) > abs(slack)
        for i, j in np.argwhere(unequal)[:1] if unequal.any() else ():
            raise DataError(
                f"Distances must be the same both ways, but those between rows {first + i + 1:,} "
                f"and {first + j + 1:,} are {upper[i, j]:.8g} and {lower[i, j]:.8g}. Average the "
                "matrix with its transpose."
            )
        for i, row in enumerate(lower, 1):
            distances[end : end + row.size - i], end = row[i:], end + row.size - i
    return _checked(distances, n)


def _checked(distances: Floats, n: int) -> Floats:
    if not 0 <= distances.min() <= distances.max() <= LARGEST:
        at = int(np.argmin((distances >= 0) & (distances <= LARGEST)))
        ends = np.arange(n - 1, 0, -1).cumsum()
        i = int(ends.searchsorted(at, "right"))
        raise DataError(
            f"Every distance must be a number from 0 to {LARGEST:g}, but that between rows "
            f"{i + 1:,} and {n + at - ends[i] + 1:,} is {number(distances[at])}. Fix it, or leave "
            "out one of the two."
        )
    return distances
