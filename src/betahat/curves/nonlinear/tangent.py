"""A fitted curve as the linear model that touches it, from which bands and leverages follow."""

from dataclasses import dataclass, replace

import numpy as np

from betahat.core.arrays import Floats
from betahat.curves.nonlinear.curve import Curve
from betahat.curves.nonlinear.problem import inputs_of
from betahat.formula.rows import Rows
from betahat.numeric.matrix import Matrix
from betahat.regression.residuals import Fitted, Residuals


@dataclass(frozen=True)
class Tangent(Fitted):
    """Its `estimates` are of the changes in `theta`, and so are all zero."""

    curve: Curve
    theta: Floats

    def _touching(self, rows: Rows) -> Rows:
        with np.errstate(all="ignore"):
            tangent = self.curve.tangent(self.theta, inputs_of(self.curve, rows))
        slopes = Matrix(self.theta.size, tangent[:-1], np.arange(self.theta.size), (), False)
        return replace(rows, x=slopes, offset=tangent[-1])

    def on(self, rows: Rows) -> Residuals:
        return Residuals(self, self._touching(rows))

    def mean(self, rows: Rows) -> Floats:
        with np.errstate(all="ignore"):
            return self.curve.values(self.theta, inputs_of(self.curve, rows))

    def mean_and_error(self, rows: Rows) -> Floats:
        """Two rows, with the standard error by the delta method."""
        linear = self._touching(rows)
        with np.errstate(all="ignore"):
            spreads = linear.x.times(self.estimates.root)
            return np.array([linear.offset, np.sqrt(np.einsum("ij,ij->j", spreads, spreads))])
