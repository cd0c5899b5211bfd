"""Which spans the rows allow, and the choice among them by cross-validation."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import FitError
from betahat.core.numbers import number
from betahat.core.progress import report_stage
from betahat.core.values import Finding
from betahat.curves.local.fits import neighbour_count, term_count
from betahat.curves.local.smoother import Smoother

_TRIED, _NARROWEST, _WIDEST = 19, 0.01, 2.0


def least_neighbours(predictors: int, degree: int) -> int:
    """The farthest neighbour has no weight, and one more is needed to leave a residual."""
    return term_count(predictors, degree) + 2


def usable_span(
    span: float, x: Floats, degree: int, subject: str, units: str, *, lenient: bool
) -> float:
    """The span, if it takes in enough rows. With `lenient`, it is raised until it does."""
    (d, n), least = x.shape, least_neighbours(len(x), degree)
    if (size := neighbour_count(n, span)) >= least:
        return span
    if lenient:
        return float(least / n)
    needs = (
        f"A local polynomial of degree {degree} in {d} predictor{'s' * (d > 1)} needs at least "
        f"{least} {units}"
    )
    lower = ", or lower the degree" * (degree > 0)
    if n < least:
        raise FitError(f"{needs}, and {subject} has only {n}. Gather more data{lower}.")
    unit = 10.0 ** (math.floor(math.log10(least / n)) - 1)
    raise FitError(
        f"{needs}, and the span {number(span)} of {subject} takes in only {size} of the {n:,}. "
        f"Raise the span to {number(math.ceil(least / n / unit - 1e-9) * unit)} or more{lower}."
    )


def candidate_spans(x: Floats, degree: int) -> list[float]:
    narrowest = min(1, max(_NARROWEST, 2 * least_neighbours(len(x), degree) / x.shape[1]))
    spans = {float(f"{span:.2g}") for span in np.geomspace(narrowest, 1, _TRIED)}
    return [*sorted(spans), _WIDEST]


def _left_out_error(fit: Smoother, leverages: Floats) -> float:
    """A row that the surface follows wholly cannot be predicted without itself."""
    if leverages.max() > 1 - 1e-9:
        return math.nan
    errors = np.abs(fit.y - fit.fitted) / (1 - leverages)
    if fit.robustness is not None:
        return float(np.average(errors, weights=fit.weights))
    return math.sqrt(np.average(errors * errors, weights=fit.weights))


def cross_validated(
    fit: Callable[[float], Smoother], spans: Sequence[float]
) -> tuple[float, Floats]:
    """The span of least leave-one-out error, and three rows: the spans, their edf and errors.

    Of spans whose errors differ only by rounding, it is the widest.
    """
    table = np.empty((3, len(spans)))
    for i, span in enumerate(spans):
        report_stage(f"Trying span {i + 1} of {len(spans)}")
        leverages = (smoother := fit(span)).leverages
        table[:, i] = span, leverages.sum(), _left_out_error(smoother, leverages)
    errors = np.nan_to_num(table[2], nan=np.inf)
    best = np.flatnonzero(errors <= errors.min() + 1e-10 * np.ptp(smoother.y))[-1]
    return spans[best], table


def choice_findings(span: float, table: Floats) -> list[Finding]:
    spans, _, errors = table
    if np.isnan(errors).all():
        message = (
            "At every span, some row alone decides its own fitted value, so cross-validation "
            "could not judge any. The widest is used."
        )
        remedy = "Look for an extreme value of a predictor, or lower the degree."
        return [Finding("span_not_chosen", message, remedy)]
    if span == spans[0] < spans[-1]:
        message = f"The best span, {number(span)}, is the narrowest that was tried."
        remedy = (
            "Give a list of narrower ones. If neighbouring rows have correlated errors, as in a "
            "time series, cross-validation smooths too little."
        )
        return [Finding("span_at_edge", message, remedy)]
    return []
