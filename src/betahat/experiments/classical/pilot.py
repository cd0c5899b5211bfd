"""The figures that a plan needs, measured on earlier data."""

import math
from dataclasses import dataclass, replace

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import DataError
from betahat.core.numbers import number
from betahat.core.progress import working
from betahat.data.opening import Data
from betahat.experiments.classical.grouping import one_way
from betahat.formula.frame import ModelFrame, frame_of
from betahat.formula.rows import Rows
from betahat.formula.variables import Numeric


@dataclass(frozen=True)
class Pilot:
    """`sd` is None if the metric is 0 or 1 in every row, which makes its `mean` a rate."""

    frame: ModelFrame
    mean: float
    sd: float | None
    correlation: float


def pilot_of(metric: str, data: Data) -> Pilot:
    """Measure "y", or "y ~ covariate", on the rows that have both."""
    written, source = one_way(metric, data)
    names = [written.response, *written.predictors]
    with working("Summarising the rows"):
        columns = replace(written, response=f"cbind({', '.join(names)})", products=())
        frame = frame_of(columns, source)
        seen, n = frame.response, frame.survey.n
        assert isinstance(seen, Numeric)
        for name, low, high in zip(names, seen.low, seen.high, strict=True):
            if low == high:
                raise DataError(
                    f"{name} is {number(low)} in every complete row, so the data says nothing of "
                    "its spread. Use more rows, or give the figures as options."
                )
        centre = np.array(seen.centre)[:, None]

        def sums(rows: Rows) -> Floats:
            values = np.atleast_2d(rows.y)
            centred = values - centre
            others = np.count_nonzero((values[0] != 0) & (values[0] != 1))
            return np.array([others, *centred.sum(axis=1), *(centred @ centred.T).ravel()])

        others, *totals = frame.fold(sums)
    first, second = (
        np.array(totals[: len(names)]),
        np.reshape(totals[len(names) :], (len(names), -1)),
    )
    scatter = second - np.outer(first, first) / n
    correlation = scatter[0, -1] / math.sqrt(scatter[0, 0]) / math.sqrt(scatter[-1, -1])
    if len(names) > 1 and abs(correlation) > 1 - 1e-12:
        raise DataError(
            f"{names[1]} predicts {names[0]} perfectly in these rows. Use a covariate that is "
            "measured before the experiment."
        )
    sd = math.sqrt(scatter[0, 0] / (n - 1)) if others else None
    mean = float(centre[0, 0] + first[0] / n)
    return Pilot(frame, mean, sd, float(correlation) if len(names) > 1 else 0.0)
