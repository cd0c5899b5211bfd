"""The principal components of some numbers, by the method that suits their shape."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from betahat.cluster.matrices import NARROW, Dense, Numbers, Piece, Sparse, Tabular
from betahat.cluster.truncated import TRUSTED, leading
from betahat.core.arrays import Bools, Floats, Ints, sums_by
from betahat.core.errors import DataError, OptionError, listed, quoted
from betahat.formula.survey import LARGEST, SMALLEST
from betahat.numeric.matrix import row_products
from betahat.numeric.triangle import triangulate

USUAL_COUNT, MOST_VALUES = 10, 500_000_000
_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Spread:
    """Each column's `centre`, and its root mean square about that, in the `n` complete rows.

    `size` is 0 for a column that does not vary. `gaps` counts each column's missing values.
    """

    n: int
    centre: Floats
    size: Floats
    gaps: Ints

    @classmethod
    def of(
        cls, names: Sequence[str], n: int, centre: Floats, squares: Floats, gaps: Ints
    ) -> "Spread":
        size = np.sqrt(np.maximum(squares, 0) / (n - 1))
        reach = np.maximum(size, np.abs(centre))
        for j in np.flatnonzero(~(reach < LARGEST) | ((reach > 0) & (reach <= SMALLEST)))[:1]:
            raise DataError(
                f"The values of '{names[j]}' are too extreme in size for their squares to be "
                f"computed: they must lie between {SMALLEST:.0e} and {LARGEST:.0e}. Change their "
                "units."
            )
        size[size <= 2 * _EPSILON * np.abs(centre)] = 0
        if not size.any():
            raise DataError(
                f"The {n:,} usable rows are all alike in {quoted(names)}, so there is no variance "
                "to analyse. Use other columns, or more rows."
            )
        return cls(n, centre, size, gaps)

    @property
    def varying(self) -> Bools:
        return self.size > 0

    def divisors(self, scale: bool) -> Floats:
        return np.where(self.varying & scale, self.size, 1.0)


@dataclass(frozen=True)
class Decomposition:
    """`rotation` has a column for each component. `possible` is how many there could be."""

    spread: Spread
    std_devs: Floats
    rotation: Floats
    possible: int


def decompose(numbers: Numbers, count: int | None, center: bool, scale: bool) -> Decomposition:
    """Each component's largest loading is positive; of equal ones, the first."""
    p = len(numbers.names)
    if isinstance(numbers, Sparse):
        spread = _sparse_spread(numbers, center)
    elif folded := p <= min(NARROW, numbers.n_rows) or _is_long_stream(numbers):
        spread, gram = _fold(numbers, center)
    else:
        spread, x = _gather(numbers, center)
    kept, divisors = spread.varying, spread.divisors(scale)
    possible = min(spread.n - center, int(np.count_nonzero(kept)))
    if count is None:
        count = (
            min(USUAL_COUNT, possible) if isinstance(numbers, Sparse) or p > NARROW else possible
        )
    if count > possible:
        raise OptionError(
            f"The option components is {count:,}, but {spread.n:,} usable rows of "
            f"{np.count_nonzero(kept):,} varying columns have at most {possible:,}. Lower it."
        )
    factors = kept / divisors
    if isinstance(numbers, Sparse):
        _require_room(count * max(numbers.x.shape), f"{count:,} components")
        scaled = numbers.x.copy()
        scaled.data *= factors[scaled.indices]
        values, rotation = leading(scaled, count, spread.centre * factors)
    elif folded:
        values, rotation = _from_gram(numbers, spread, gram, factors, count)
    else:
        if (factors != 1).any():
            x *= factors[:, None]
        values, rotation = leading(x.T, count)
    return Decomposition(spread, values / np.sqrt(spread.n - 1), _signed(rotation, kept), possible)


def _is_long_stream(numbers: Tabular | Dense) -> bool:
    """Whether a table that is not in memory has cross-products far smaller than its rows."""
    p, streamed = len(numbers.names), isinstance(numbers, Tabular) and not numbers.source.in_memory
    return streamed and numbers.n_rows >= 10 * p and p * p <= MOST_VALUES // 10


def _signed(rotation: Floats, kept: Bools) -> Floats:
    sizes = np.abs(rotation)
    first = (sizes >= (1 - 1e-6) * sizes.max(axis=0)).argmax(axis=0)
    signs = np.sign(rotation[first, np.arange(first.size)])
    return np.ascontiguousarray(np.where(kept[:, None], rotation * signs, 0.0))


def _require_room(values: int, what: str) -> None:
    if values > MOST_VALUES:
        raise DataError(
            f"Holding {what} of this data takes {values:,} values, and the limit is "
            f"{MOST_VALUES:,}. Use fewer components or columns, or a sample of the rows."
        )


def _require_rows(numbers: Numbers, n: int, gaps: Ints) -> None:
    if n < 2:
        holes = [f"{gaps[j]:,} in '{numbers.names[j]}'" for j in np.argsort(-gaps) if gaps[j]]
        raise DataError(
            f"Principal components need at least 2 complete rows, and the data has {n}. "
            + (
                f"The missing values are {listed(holes)}. Leave out the columns with the most."
                if holes
                else "Use more rows."
            )
        )


@dataclass(frozen=True)
class _Sums:
    n: int
    totals: Floats
    gram: Floats
    gaps: Ints

    def __add__(self, other: "_Sums") -> "_Sums":
        totals, gram = self.totals + other.totals, self.gram + other.gram
        return _Sums(self.n + other.n, totals, gram, self.gaps + other.gaps)


def _sums(numbers: Tabular | Dense, shift: Floats, basis: Floats | None = None) -> _Sums:
    """With a `basis`, the cross-products are those of the rows times it."""

    def of_piece(piece: Piece) -> _Sums:
        x = piece.x if basis is None else basis.T @ piece.x
        return _Sums(x.shape[1], piece.sums, row_products(x), piece.gaps)

    def of_block(pieces: Iterator[Piece]) -> _Sums:
        with np.errstate(all="ignore"):
            return reduce(_Sums.__add__, map(of_piece, pieces))

    with np.errstate(all="ignore"):
        return numbers.fold(shift, of_block, _Sums.__add__)


def _fold(numbers: Tabular | Dense, center: bool) -> tuple[Spread, Floats]:
    shift = np.zeros(len(numbers.names))
    if center:
        # Values of the columns themselves, so that a constant column becomes exactly zero.
        sample = np.sort(numbers.sample(31))
        shift = sample[np.arange(len(sample)), np.count_nonzero(~np.isnan(sample), axis=1) // 2]
        shift[~np.isfinite(shift)] = 0
    for _ in range(2):
        sums = _sums(numbers, shift)
        _require_rows(numbers, sums.n, sums.gaps)
        with np.errstate(all="ignore"):
            offset = sums.totals / sums.n if center else np.zeros_like(shift)
            gram, shift = sums.gram - sums.n * np.outer(offset, offset), shift + offset
        # A shift that proves far from the mean has cost digits.
        if not (gram.diagonal() < 0.01 * sums.gram.diagonal()).any():
            break
    return Spread.of(numbers.names, sums.n, shift, gram.diagonal(), sums.gaps), gram


def _from_gram(
    numbers: Tabular | Dense, spread: Spread, gram: Floats, factors: Floats, count: int
) -> tuple[Floats, Floats]:
    """Cross-products serve unless a component is tiny. Then it takes the triangle of a QR."""
    kept = np.flatnonzero(spread.varying)
    scaled = (gram * factors * factors[:, None])[np.ix_(kept, kept)]
    variances, vectors = (x[..., ::-1][..., :count] for x in np.linalg.eigh(scaled))
    if variances[-1] >= TRUSTED * variances[0]:
        values = np.sqrt(variances)
    else:
        triangle = triangulate(gram, lambda b: _sums(numbers, spread.centre, b).gram, among=kept)
        _, values, rows = np.linalg.svd(triangle.r * factors[kept])
        values, vectors = values[:count], rows[:count].T
    rotation = np.zeros((len(gram), count))
    rotation[kept] = vectors
    return values, rotation


def _gather(numbers: Tabular | Dense, center: bool) -> tuple[Spread, Floats]:
    """The complete rows in memory and centred, with a row for each column."""
    p, n = len(numbers.names), numbers.n_rows
    if not isinstance(numbers, Dense):
        _require_room(p * n, "the rows")

    def copies(pieces: Iterator[Piece]) -> list[tuple[Floats, Ints]]:
        return [(piece.x.copy(order="K"), piece.gaps) for piece in pieces]

    by_rows = isinstance(numbers, Dense) and not numbers.x.flags.f_contiguous
    x, gaps, end = np.empty((p, n), order="F" if by_rows else "C"), np.zeros(p, np.intp), 0
    for parts in numbers.map(np.zeros(p), copies):
        for values, missing in parts:
            x[:, end : (end := end + values.shape[1])] = values
            gaps += missing
    _require_rows(numbers, end, gaps)
    x, centre = x[:, :end], np.zeros(p)
    with np.errstate(all="ignore"):
        # The second round removes the rounding error of the first mean.
        for _ in range(2 * center):
            offset = x @ np.ones(end) / end
            x -= offset[:, None]
            centre += offset
        squares = np.einsum("ij,ij->i", x, x)
    return Spread.of(numbers.names, end, centre, squares, gaps), x


def _sparse_spread(numbers: Sparse, center: bool) -> Spread:
    (n, p), values, places = numbers.x.shape, numbers.x.data, numbers.x.indices.astype(np.intp)
    gaps = np.zeros(p, np.intp)
    _require_rows(numbers, n, gaps)
    zeros = n - sums_by(places, None, p)
    with np.errstate(all="ignore"):
        centre = sums_by(places, values, p) / n if center else np.zeros(p)
        deviations = values - centre[places]
        squares = sums_by(places, deviations**2, p) + zeros * centre**2
        if center and not zeros.all():
            # The rounding error of its mean would make a constant column seem to vary.
            offset = (sums_by(places, deviations, p) - zeros * centre) / n
            centre, squares = centre + offset, squares - n * offset**2
    return Spread.of(numbers.names, n, centre, squares, gaps)
