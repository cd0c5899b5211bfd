"""Sparse rows as the loops take them."""

from typing import NamedTuple

import numpy as np

from betahat.core.arrays import Csr, Floats, Ints


class Cells(NamedTuple):
    starts: Ints
    columns: Ints
    values: Floats


def cells_of(matrix: Csr, values: Floats | None = None) -> Cells:
    own = np.asarray(matrix.data if values is None else values, float)
    return Cells(matrix.indptr.astype(np.int64), np.asarray(matrix.indices, np.int32), own)
