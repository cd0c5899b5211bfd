"""The distinct points of a smooth's variables, among which its knots are placed."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import FitError
from betahat.core.numbers import number
from betahat.core.values import Finding
from betahat.formula.frame import ModelFrame
from betahat.formula.variables import Numeric

# A sample with no more distinct points than this may have missed some that matter.
_FEW = 100
_ENOUGH, _CROWDED = 20_000, 0.02


def distinct_points(
    label: str, frame: ModelFrame, sample: Mapping[str, Floats], texts: Sequence[str], k: int
) -> tuple[Floats, Floats, Floats]:
    """The distinct points of one or two variables, and a centre and a unit for each variable.

    If there are at most `k`, they are those of all the rows and not only of the sample.
    """
    rows = np.column_stack([sample[text] for text in texts])
    points = _unique(np.append(rows, _ends(frame, texts[0]))[:, None] if len(texts) == 1 else rows)
    if frame.survey.n > len(rows) and (len(points) <= max(k, _FEW) or _flat(points)):
        points = frame.fold(
            lambda own: _unique(np.column_stack([own.values[text] for text in texts])),
            lambda one, other: _thinned(_unique(np.vstack([one, other]))),
        )
    if len(points) < len(texts) + 2:
        raise FitError(
            f"The term {label} has too few different points for a curve: {len(points)}, where it "
            f"needs {len(texts) + 2}. Make its variables ordinary terms, or factors."
        )
    if _flat(points):
        raise FitError(
            f"The points of {label} lie on a line, so they give no surface: one variable is "
            "constant, or is a linear function of the other. Smooth only one of them."
        )
    typical = rows if len(texts) > 1 and np.ptp(rows, axis=0).all() else points
    return points, typical.mean(axis=0), typical.std(axis=0)


def far_values(frame: ModelFrame, text: str, sample: Floats) -> Iterator[Finding]:
    """A finding if the outer 1% of the distinct values, at each end, make nearly all the range."""
    values = np.unique(np.append(sample, _ends(frame, text)))
    if values.size < 8:
        return
    outer = max(values.size // 100, min(3, values.size // 8))
    low, high = values[outer], values[-1 - outer]
    if high - low < _CROWDED * np.ptp(values):
        yield Finding(
            "far_values",
            f"A few values make up nearly all the range of {text}: it runs from "
            f"{number(values[0])} to {number(values[-1])}, but most lie between {number(low)} and "
            f"{number(high)}. Its curve may be too stiff there.",
            "Look for a code that stands for a missing value. If the values are real, smooth "
            "their logarithm.",
        )


def _ends(frame: ModelFrame, text: str) -> tuple[float, float]:
    variable = frame.survey.variables[text]
    assert isinstance(variable, Numeric)
    return variable.low[0], variable.high[0]


def _unique(points: Floats) -> Floats:
    if points.shape[1] == 1:
        return np.unique(points)[:, None]
    return np.unique(points.view(complex)).view(float).reshape(-1, 2)


def _thinned(points: Floats) -> Floats:
    """A bounded number of the points, with those at the ends of each variable."""
    if len(points) <= 2 * _ENOUGH:
        return points
    regular = np.arange(0, len(points), len(points) // _ENOUGH)
    return points[np.union1d(regular, [points.argmin(axis=0), points.argmax(axis=0)])]


def _flat(points: Floats) -> bool:
    """Whether the points are of two variables, and lie on a line."""
    if points.shape[1] == 1:
        return False
    if not np.ptp(points, axis=0).all():
        return True
    return bool(np.linalg.matrix_rank((points - points.mean(0)) / points.std(0), 1e-7) < 2)
