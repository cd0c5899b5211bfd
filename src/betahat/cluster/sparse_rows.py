"""Sparse matrices and document vectors, as the rows to analyse or to predict for."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from betahat.cluster.matrices import Sparse, columns_in, is_matrix, open_matrix, require_width
from betahat.cluster.space import Points
from betahat.core.arrays import Csr, Ints
from betahat.core.errors import DataError, OptionError
from betahat.core.values import Finding
from betahat.data.opening import numbered_rows, open_source
from betahat.data.selection import Names
from betahat.data.source import Library, Source
from betahat.numeric import sparse

if TYPE_CHECKING:
    from betahat.documents.vocabulary import Vocabulary


def is_sparse(data: object) -> bool:
    """Whether it is document vectors or a SciPy sparse matrix."""
    return type(data).__module__.startswith("scipy.sparse") or is_vectors(data)


def is_vectors(data: object) -> bool:
    return type(data).__module__.startswith("betahat.documents.vectors")


@dataclass(frozen=True)
class SparseRows:
    """A sparse matrix, with what is known of its documents if it is their vectors."""

    numbers: Sparse
    vocabulary: "Vocabulary | None" = None
    source: Source | None = None
    findings: tuple[Finding, ...] = ()
    library: Library = "polars"

    @classmethod
    def of(cls, data: Any, columns: Names) -> "SparseRows":
        if is_matrix(data):
            return cls(cast(Sparse, open_matrix(data, columns)))
        if columns is not None:
            raise OptionError("Document vectors name their own columns. Remove the option columns.")
        numbers = Sparse(data.terms, data.canonical())
        return cls(numbers, data.vocabulary, data.source, data.findings, data.library)

    def placed(self, scale: bool) -> "Placed":
        """The rows to cluster."""
        if np.abs(self.numbers.x.data).max(initial=0) > 1e100:
            raise DataError("The matrix has values beyond 1e100. Divide it by a constant.")
        (x, rows), n = directions(self.numbers.x, scale), self.numbers.n_rows
        if not rows.size:
            raise DataError("Every row of the matrix is 0, so there is nothing to cluster.")
        findings = self.findings
        if empty := n - rows.size:
            verb = "has" if empty == 1 else "have"
            message = f"{empty:,} of the {n:,} rows {verb} no weight, and so no cluster."
            note = Finding("rows_dropped", message, "Their labels are missing.", "note")
            findings = (*(x for x in findings if x.code != "empty_documents"), note)
        points = Points.bare(self.source or numbered_rows(n, "data"), rows, x.shape[1], scale)
        return Placed(x, replace(points, findings=findings))


@dataclass(frozen=True)
class Placed:
    """`x` has a row for each of the `points`."""

    x: Csr
    points: Points


def directions(x: Csr, scale: bool) -> tuple[Csr, Ints]:
    """The rows to cluster, and their positions. Scaled, a row of zeros has no direction."""
    if not scale:
        return x, np.arange(x.shape[0])
    rows = np.flatnonzero(sparse.row_squares(x))
    return sparse.unit_rows(x if rows.size == x.shape[0] else x[rows]), rows


def refuse_for_sparse(**options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise OptionError(
                f"The option {name} is {value!r}, which does not apply to document vectors or a "
                "sparse matrix. Leave it out."
            )


def new_sparse_rows(data: Any, names: tuple[str, ...], vocabulary: "Vocabulary | None") -> Csr:
    """New rows for a model of these columns: a matrix, a table of them, or else documents."""
    from scipy.sparse import csr_array

    if is_matrix(data) and not (vocabulary and data.dtype.kind in "OUT"):
        require_width(data, names)
        numbers = open_matrix(data, names)
        return cast(Sparse, open_matrix(csr_array(numbers.x), names)).x
    if is_vectors(data):
        own = data.vocabulary
        if not (vocabulary and own.terms == names and (own.rarities == vocabulary.rarities).all()):
            raise DataError(
                "These vectors have other terms or weights than the ones that were analysed. Give "
                "the documents themselves."
            )
        return data.weights
    if vocabulary:
        return vocabulary.vectors(vocabulary.opened(data))
    source = open_source(data)
    return csr_array(np.array(columns_in(source.take(names, np.arange(source.n_rows))), float).T)
