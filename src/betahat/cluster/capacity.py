"""Refusing a clustering that is too large, before any work is done."""

from collections.abc import Callable
from contextlib import suppress

from betahat.cluster.colouring import numeric_columns
from betahat.cluster.distinct import Distinct
from betahat.cluster.space import Points
from betahat.core.errors import BetahatError, DataError
from betahat.core.memory import memory_limit, require_memory
from betahat.core.numbers import number
from betahat.core.options import require_count
from betahat.data.selection import Names
from betahat.data.source import Source
from betahat.formula.holding import first_rows, offer, width_of

MOST_WITH_MATRIX, MOST_WITHOUT = 30_000, 100_000


def _bytes(n: int) -> float:
    return 4.0 * n * (n - 1)


def _alternatives(most: int, matrix: bool) -> str:
    sample = offer(most, lambda n: _bytes(n) * matrix)
    return f"{sample} Or use kmeans or kprototypes, which take millions of rows."


def holds_matrix(n: int) -> bool:
    """Whether the distances may be stored merely to save time."""
    return n <= MOST_WITH_MATRIX and _bytes(n) < memory_limit() / 3


def require_room(n: int, max_rows: int | None, *, matrix: bool) -> None:
    """`matrix` says that the method stores every distance."""
    if max_rows is not None:
        require_count("max_rows", max_rows, 2)
    most = max_rows or (MOST_WITH_MATRIX if matrix else MOST_WITHOUT)
    if n > most:
        raise too_large(n, f"The limit is {most:,} rows, unless max_rows raises it.", most, matrix)
    if matrix:
        require_memory(f"A hierarchy of {n:,} rows", _bytes(n), lambda: _alternatives(n, matrix))


def too_large(n: int, limit: str, most: int, matrix: bool) -> DataError:
    """`most` rows would be few enough."""
    size = f"A hierarchy of {n:,} rows has {n * (n - 1) // 2:,} distances"
    memory, others = f"{number(_bytes(n) / 1e9, 3)} GB", _alternatives(most, matrix)
    if not matrix:
        return DataError(
            f"{size} ({memory}), which would take too long even without holding them in memory. "
            f"{limit} {others}"
        )
    lean = (
        " The single linkage, and the ward and centroid linkages of Euclidean distances, store no "
        f"distances and take up to {MOST_WITHOUT:,} rows."
    )
    return DataError(
        f"{size}, which need {memory} of memory. {limit} {others}" + lean * (n <= MOST_WITHOUT)
    )


def distinct_at_top(
    source: Source, columns: Names, most: Callable[[int], int], by: str | None = None
) -> tuple[int, int]:
    """The distinct points among the first rows of a long table, or else 0, and their columns.

    `most` is the limit on them for a number of columns.
    """
    if top := first_rows(source, most(width_of("dbscan", source, None, columns))):
        # The other rows may have what these lack.
        with suppress(BetahatError):
            points = Points.of(top, numeric_columns(top, columns, by).numeric, "numeric")
            return len(Distinct.of(points.x).x), points.x.shape[1]
    return 0, 0
