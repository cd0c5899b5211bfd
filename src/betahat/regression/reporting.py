"""The options that change how a fit is reported, but not its estimates."""

from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats
from betahat.formula.frame import ModelFrame
from betahat.formula.rows import Rows


@dataclass(frozen=True)
class Reporting:
    """`sandwich` is the kind of robust standard error, if any."""

    sandwich: str | None
    standardize: bool


def spreads(frame: ModelFrame, n: int, *, per_response: bool) -> Floats:
    """What turns each coefficient into the effect of one standard deviation of its column.

    With `per_response`, the effect is in standard deviations of the response too.
    """
    centre = getattr(frame.response, "centre", (0,))[0] * per_response

    def summarise(rows: Rows) -> Floats:
        return rows.x.gram(rows.weights, np.stack([rows.y - centre, np.ones(rows.x.size)]))

    gram = frame.fold(summarise)
    means = gram[-1] / gram[-1, -1]
    variances = np.maximum(gram.diagonal() / gram[-1, -1] - means**2, 0)[:-1] * n / max(1, n - 1)
    deviations = np.sqrt(variances[:-1] / ((variances[-1] or np.nan) if per_response else 1))
    deviations[: frame.design.intercept] = np.nan
    return np.asarray(deviations)
