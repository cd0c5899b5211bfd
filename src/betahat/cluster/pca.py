"""Principal components of a table, an array or a sparse matrix."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from betahat.cluster.colouring import colour_column
from betahat.cluster.components import PrincipalComponents
from betahat.cluster.decomposition import Decomposition, decompose
from betahat.cluster.matrices import (
    Numbers,
    is_matrix,
    open_matrix,
    open_table,
    product,
    written_names,
)
from betahat.cluster.sparse_rows import SparseRows, is_vectors
from betahat.core.arrays import top_k
from betahat.core.errors import DataError, OptionError, listed, quoted
from betahat.core.options import plain_options, require_count, require_flag
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Finding
from betahat.data.opening import Data, open_source
from betahat.data.selection import Names
from betahat.data.source import Source
from betahat.formula.findings import lost_rows
from betahat.numeric.sparse import unit_rows
from betahat.results.result import call_text, given_options

# A standard deviation this small beside the first is rounding error.
_NOTHING = 1e-12


@plain_options
def pca(
    data: Data,
    *,
    columns: Names = None,
    components: int | None = None,
    scale: bool = True,
    center: bool = True,
    by: str | None = None,
) -> PrincipalComponents:
    """Find the principal components (Hotelling, 1933), like R's `prcomp(scale. = TRUE)`.

    Rows with a missing value are left out. Each component's largest loading is positive.

    Args:
        data: A file, a pandas, polars or Dask frame, a dict of columns, a two-dimensional NumPy
            array, or document vectors or a SciPy sparse matrix, which are never made dense.
        columns: The columns to use. By default, the numeric ones that are not identifiers. For an
            array or a matrix, the names of all its columns.
        components: How many to compute. By default all, or 10 for a sparse matrix or for more
            than 1,000 columns.
        scale: Divide each column by its standard deviation, so that units do not matter. Document
            vectors are instead scaled to length 1, which keeps their idf.
        center: Subtract each column's mean. Without it and `scale`, this is a truncated SVD.
        by: A column that colours the biplot. It is analysed only if `columns` names it.

    >>> import betahat as bh
    >>> fit = bh.pca(bh.datasets.wine(), by="cultivar")
    >>> fit.tidy()["share"].to_numpy()[:3].round(3)
    array([0.362, 0.192, 0.111])
    >>> fit.scores.shape
    (178, 13)
    """
    require_count("components", 1 if components is None else components)
    require_flag("scale", scale)
    require_flag("center", center)
    with working("Finding the components"):
        numbers, source, by, findings = _opened(data, columns, by, scale)
        vocabulary = data.vocabulary if is_vectors(data) else None
        standardise = scale and not vocabulary
        with crunching(numbers.n_rows * len(numbers.names)):
            found = decompose(numbers, components and int(components), center, standardise)
            spread, divisors = found.spread, found.spread.divisors(standardise)
            # The user may change a matrix later, so its scores cannot wait.
            weights = found.rotation / divisors[:, None]
            scores = product(numbers, spread.centre, weights) if vocabulary or not source else None
    named = None if columns is None else list(numbers.names)
    named = named if source else written_names(named)
    options = {"columns": named, "components": components, "scale": scale, "center": center}
    given = given_options(pca, options | {"by": by})
    return PrincipalComponents(
        terms=numbers.names,
        centre=spread.centre,
        scale=divisors,
        centred=center,
        scaled=scale,
        std_devs=found.std_devs,
        rotation=found.rotation,
        total_variance=float(np.sum((spread.size / divisors) ** 2)),
        possible=found.possible,
        n=spread.n,
        n_dropped=numbers.n_rows - spread.n,
        by=by,
        vocabulary=vocabulary,
        source=source,
        matrix_scores=scores,
        findings=(*findings, *_findings(numbers, found, standardise)),
        library=source.library if source else "polars",
        call=call_text("pca", data if vocabulary else source or data, **given),
    )


def _opened(
    data: Data, columns: Names, by: str | None, scale: bool
) -> tuple[Numbers, Source | None, str | None, list[Finding]]:
    if is_vectors(data):
        rows = SparseRows.of(data, columns)
        by = by or (data.by if rows.source else None)
        by = by and colour_column(data.own_table("The option by"), by)
        x = unit_rows(rows.numbers.x) if scale else rows.numbers.x
        return replace(rows.numbers, x=x), rows.source, by, [*rows.findings]
    if not is_matrix(data):
        source = open_source(data)
        table, findings = open_table(source, columns, by := colour_column(source, by))
        return table, source, by, [*source.origin.findings, *findings]
    if by is not None:
        raise OptionError("The option by names a column of a table, but the data is a matrix.")
    numbers = open_matrix(data, columns)
    if not all(data.shape):
        raise DataError(f"The matrix has the shape {data.shape}, so there is nothing to analyse.")
    return numbers, None, None, []


def _findings(numbers: Numbers, found: Decomposition, scale: bool) -> Iterator[Finding]:
    names, spread = numbers.names, found.spread
    holed = top_k(spread.gaps, np.count_nonzero(spread.gaps))
    gaps = listed(f"{names[j]} ({spread.gaps[j]:,})" for j in holed)
    yield from lost_rows(numbers.n_rows - spread.n, spread.n, f"They are in {gaps}.")
    if flat := [names[j] for j in np.flatnonzero(~spread.varying)]:
        yield Finding(
            "constant_columns",
            f"These columns are constant, so their loadings are 0: {quoted(flat)}.",
            "Nothing is lost, since they tell no rows apart.",
            "note",
        )
    squares = spread.size**2
    if not scale and np.count_nonzero(squares) > 1 and squares.max() > 0.95 * squares.sum():
        yield Finding(
            "one_column_dominates",
            f"'{names[int(squares.argmax())]}' has over 95% of the variance, so the first "
            "component is little more than that column.",
            "Unless the columns share a unit, let them be standardised.",
        )
    # Each component is judged by the size of the values that it is made from.
    sizes = np.hypot(spread.size, spread.centre) / spread.divisors(scale) @ np.abs(found.rotation)
    if empty := np.flatnonzero(found.std_devs < _NOTHING * sizes).tolist():
        yield Finding(
            "collinear",
            "Some columns are exact combinations of others, so these components hold only "
            f"rounding error: {listed(f'PC{i + 1}' for i in empty)}.",
            "Do not use their scores. Their loadings show which columns depend on each other.",
            "note",
        )
