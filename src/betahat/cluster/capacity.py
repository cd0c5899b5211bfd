"""Refusing a hierarchy that is too large, before any work is done."""

import os

from betahat.core.errors import DataError
from betahat.core.numbers import number
from betahat.core.options import require_count

MOST_WITH_MATRIX, MOST_WITHOUT = 30_000, 100_000
_ALTERNATIVES = "Use kmeans or kprototypes, which take millions of rows, or a sample of the rows."


def _gigabytes(n: int) -> float:
    return 4e-9 * n * (n - 1)


def _installed() -> float:
    try:
        return 1e-9 * os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, OSError, ValueError):
        return float("inf")


def holds_matrix(n: int) -> bool:
    """Whether the distances may be stored merely to save time."""
    return n <= MOST_WITH_MATRIX and _gigabytes(n) < _installed() / 4


def require_room(n: int, max_rows: int | None, *, matrix: bool) -> None:
    """`matrix` says that the method stores every distance."""
    if max_rows is not None:
        require_count("max_rows", max_rows, 2)
    most = max_rows or (MOST_WITH_MATRIX if matrix else MOST_WITHOUT)
    if n > most:
        raise too_large(n, f"The limit is {most:,} rows, unless max_rows raises it.", matrix)
    if matrix and _gigabytes(n) > 0.9 * _installed():
        raise too_large(n, f"This machine has {number(_installed(), 3)} GB.", matrix)


def too_large(n: int, limit: str, matrix: bool) -> DataError:
    size = f"A hierarchy of {n:,} rows has {n * (n - 1) // 2:,} distances"
    memory = f"{number(_gigabytes(n), 3)} GB"
    if not matrix:
        return DataError(
            f"{size} ({memory}), which would take too long even without holding them in memory. "
            f"{limit} {_ALTERNATIVES}"
        )
    lean = (
        " The single linkage, and the ward and centroid linkages of Euclidean distances, store no "
        f"distances and take up to {MOST_WITHOUT:,} rows."
    )
    return DataError(
        f"{size}, which need {memory} of memory. {limit} {_ALTERNATIVES}"
        + lean * (n <= MOST_WITHOUT)
    )
