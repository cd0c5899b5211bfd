"""Functions that learn from the training rows, and replay what they learnt on new rows.

Each takes a `memory`. Calling it with a way to learn gives the stored numbers, and learns them
first if this is the training data.
"""

from collections.abc import Callable, Sequence
from operator import add
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.memory import require_memory
from betahat.formula.values import (
    Basis,
    MisuseError,
    Value,
    constant_numbers,
    flag,
    numbers,
    whole_number,
)
from betahat.numeric import splines
from betahat.numeric.moments import Moments

T = TypeVar("T")
MAX_DEGREE = 30
MAX_SPLINE_COLUMNS = 500


class Scan(Protocol):
    """A fold over the finite values of a function's first argument."""

    @property
    def n_rows(self) -> int: ...

    def __call__(self, summarise: Callable[[Floats], T], merge: Callable[[T, T], T]) -> T: ...


Memory: TypeAlias = Callable[[Callable[[Scan], Sequence[float] | Floats]], Floats]


def _column(x: Value) -> Floats:
    values = numbers(x)
    if not values.ndim:
        raise MisuseError("It needs one column of the data.")
    return values


def _numbered(values: Floats) -> Basis:
    return Basis(values, tuple(str(i + 1) for i in range(len(values))))


def _moments(scan: Scan) -> Moments:
    moments: Moments = scan(Moments.of, add)
    if not moments.n:
        raise MisuseError("Its column has no usable values.")
    return moments


def _gathered(scan: Scan) -> Floats:
    require_memory(f"The knots or the median of {scan.n_rows:,} rows", 24 * scan.n_rows)
    values = np.concatenate(scan(lambda x: [x], add))
    if not values.size:
        raise MisuseError("Its column has no usable values.")
    return values


def distinct_values(scan: Scan) -> Floats:
    values: Floats = scan(np.unique, np.union1d)
    return values


def equal_breaks(scan: Scan, count: int) -> Floats:
    """Groups of equal width, with the outer breaks moved out a little to take in the extremes."""
    moments = _moments(scan)
    if moments.low == moments.high:
        raise MisuseError("Its column is constant, so it cannot be cut into groups.")
    breaks = np.linspace(moments.low, moments.high, count + 1)
    breaks[[0, -1]] += np.array([-1, 1]) * (moments.high - moments.low) / 1_000
    return breaks


def _statistic(measure: Callable[[Scan], float]) -> Callable[..., float]:
    def function(x: Value, na_rm: Value = True, *, memory: Memory) -> float:
        _column(x)
        return float(memory(lambda scan: [measure(scan)])[0])

    return function


def _scale(x: Value, center: Value = True, scale: Value = True, *, memory: Memory) -> Floats:
    if not all(isinstance(option, float | bool) for option in (center, scale)):
        raise MisuseError("Its center and scale must each be TRUE, FALSE or a number.")

    def learn(scan: Scan) -> list[float]:
        moments = _moments(scan)
        shift = moments.mean if center is True else float(numbers(center))
        if scale is not True:
            return [shift, float(numbers(scale)) or 1.0]
        squares = moments.squares + moments.n * (moments.mean - shift) ** 2
        if not squares or (center is True and moments.low == moments.high):
            raise MisuseError("Its column is constant, so it cannot be scaled.")
        return [shift, np.sqrt(squares / max(1, moments.n - 1))]

    values = _column(x)
    shift, divisor = memory(learn)
    return np.asarray((values - shift) / divisor)


def _poly(x: Value, degree: Value = 1, *, raw: Value = False, memory: Memory) -> Basis:
    values, order = _column(x), whole_number(degree, "degree", 1, MAX_DEGREE)
    if flag(raw, "raw"):
        return _numbered(np.stack([values**power for power in range(1, order + 1)]))

    def learn(scan: Scan) -> Floats:
        moments = _moments(scan)
        recurrence = np.array([[moments.mean, np.sqrt(moments.n)]])
        for _ in range(order):
            recurrence = splines.extend_recurrence(recurrence, lambda sums: scan(sums, add))
            if not recurrence[-1, 1] > 1e-9 * (moments.high - moments.low) > 0:
                raise MisuseError("Its degree must be below the number of distinct values.")
        return recurrence.ravel()

    return _numbered(splines.orthonormal_polynomials(values, memory(learn).reshape(-1, 2))[1:])


def _knots(memory: Memory, inner: int, knots: Value | None, boundary: Value | None) -> Floats:
    """The boundary knots with the inner ones between them: as given, or else at quantiles."""

    def learn(scan: Scan) -> Floats:
        values = _gathered(scan) if knots is None and inner > 0 else np.empty(0)
        if boundary is None:
            moments = _moments(scan)
            ends = np.array([moments.low, moments.high])
        else:
            ends = np.sort(constant_numbers(boundary, "Boundary.knots"))
        if ends.size != 2 or not -np.inf < ends[0] < ends[1] < np.inf:
            raise MisuseError("It needs a column that varies, and two different boundary knots.")
        if knots is not None:
            places = np.sort(constant_numbers(knots, "knots"))
        elif inner > 0:
            values = values[(ends[0] <= values) & (values <= ends[1])]
            shares = np.arange(1, inner + 1) / (inner + 1)
            places = np.quantile(values, shares) if values.size else ends
        else:
            places = np.empty(0)
        if places.size > MAX_SPLINE_COLUMNS:
            raise MisuseError(f"It can have at most {MAX_SPLINE_COLUMNS} knots.")
        if places.size and not ends[0] <= places[0] <= places[-1] < ends[1]:
            raise MisuseError(
                f"Its knots must lie between {ends[0]:g} and {ends[1]:g}, and below the latter. "
                "Use a smaller df, or give other knots."
            )
        return np.concatenate([ends[:1], places, ends[1:]])

    return memory(learn)


def _ns(
    x: Value,
    df: Value = 1,
    knots: Value | None = None,
    intercept: Value = False,
    boundary_knots: Value | None = None,
    *,
    memory: Memory,
) -> Basis:
    values, constant = _column(x), flag(intercept, "intercept")
    inner = whole_number(df, "df", 1, MAX_SPLINE_COLUMNS) - 1 - constant
    places = _knots(memory, inner, knots, boundary_knots)
    return _numbered(splines.natural_splines(values, places, constant))


def _bs(
    x: Value,
    df: Value = 1,
    knots: Value | None = None,
    degree: Value = 3,
    intercept: Value = False,
    boundary_knots: Value | None = None,
    *,
    memory: Memory,
) -> Basis:
    values, constant = _column(x), flag(intercept, "intercept")
    order = whole_number(degree, "degree", 1, 10)
    inner = whole_number(df, "df", 1, MAX_SPLINE_COLUMNS) - order - constant
    places = _knots(memory, inner, knots, boundary_knots)
    return _numbered(splines.b_splines(values, places, order, constant))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "mean": _statistic(lambda scan: _moments(scan).mean),
    "sd": _statistic(lambda scan: _moments(scan).sd),
    "min": _statistic(lambda scan: _moments(scan).low),
    "max": _statistic(lambda scan: _moments(scan).high),
    "median": _statistic(lambda scan: float(np.median(_gathered(scan)))),
    "scale": _scale,
    "poly": _poly,
    "ns": _ns,
    "bs": _bs,
}
