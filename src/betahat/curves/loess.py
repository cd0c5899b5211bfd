"""Local regression."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import FitError, FormulaError, OptionError, listed
from betahat.core.options import (
    plain_options,
    require_choice,
    require_count,
    require_flag,
    require_number,
)
from betahat.core.progress import working
from betahat.core.threads import crunching, serial_blas
from betahat.core.values import Finding
from betahat.curves.local.model import LocalRegression
from betahat.curves.local.predictors import MOST_PREDICTORS, require_numbers, scales_of
from betahat.curves.local.robustness import robust_fit
from betahat.curves.local.smoother import Smoother
from betahat.curves.local.spans import (
    candidate_spans,
    choice_findings,
    cross_validated,
    least_neighbours,
    usable_span,
)
from betahat.data.opening import Data, open_source
from betahat.formula.frame import ModelFrame, frame_of
from betahat.formula.holding import hold
from betahat.formula.specification import PerRow, per_row, specify
from betahat.numeric.families import GAUSSIAN
from betahat.regression.outcome import numeric_response
from betahat.results.result import announced, call_text, given_options
from betahat.results.supervised import Procedure

_MOST_ITERATIONS = 10_000
# A predictor's range may be this many times the gap between its quartiles.
_GULF = 1e30


@plain_options
def loess(
    formula: str,
    data: Data,
    *,
    span: float | Literal["cv"] | Sequence[float] = 0.75,
    degree: int = 2,
    weights: PerRow = None,
    family: Literal["gaussian", "symmetric"] = "gaussian",
    iterations: int = 4,
    surface: Literal["interpolate", "direct"] = "interpolate",
    scale: bool = True,
    sample: int | None = None,
) -> LocalRegression:
    """Fit a smooth curve or surface by local polynomials (Cleveland, Devlin and Grosse, 1988).

    The fitted values are those of R's `loess`. Sigma and the standard errors are those that it
    gives with `statistics = "exact"`.

    Args:
        formula: A numeric response and one to four numeric predictors. They always interact, so
            `y ~ x + z` is the same as `y ~ x * z`.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        span: The share of the rows in each neighbourhood; above 1, it widens their weights. "cv"
            chooses it by leave-one-out cross-validation, and a list chooses among its values.
        degree: Of the local polynomials: 0, 1 or 2.
        weights: Inverse variances, as a column's name, an expression of columns, or the values.
        family: "symmetric" gives outlying responses less weight, by Tukey's biweight.
        iterations: The number of fits for "symmetric", counting the first.
        surface: "interpolate" fits at the vertices of a k-d tree and blends between them, and
            predicts only within the range of the data. "direct" fits at every point, which
            takes time in proportion to n², and extrapolates.
        scale: Divide several predictors by their 10% trimmed standard deviations. This is R's
            `normalize`.
        sample: Use only this many rows, drawn at random.

    >>> import betahat as bh
    >>> fit = bh.loess("body_mass_g ~ flipper_length_mm", bh.datasets.penguins())
    >>> fit.predict({"flipper_length_mm": [190, 220]}).round()
    array([3624., 5225.])
    """
    spans = _checked_spans(span)
    require_count("degree", degree, 0)
    require_choice("degree", degree, (0, 1, 2))
    require_choice("family", family, ("gaussian", "symmetric"))
    require_count("iterations", iterations, most=_MOST_ITERATIONS)
    require_choice("surface", surface, ("interpolate", "direct"))
    require_flag("scale", scale)
    degree, rounds = int(degree), int(iterations) if family == "symmetric" else 1
    with working("Fitting the curve"):
        held = hold("loess", data, sample, formula=formula)
        frame = _frame(formula, held.source, held.following("weights", weights))
        names, lenient = list(frame.design.variables), frame.source.resampled
        columns = frame.collect(
            lambda rows: [rows.index, rows.y, rows.counted_weights, *map(rows.values.get, names)]  # type: ignore[list-item]
        )
        order = columns[3].argsort(kind="stable" if frame.survey.n < 2_000 else None)
        index, y, priors, *predictors = (column.take(order) for column in columns)
        scales = scales_of(x := np.array(predictors), trimmed=scale)
        x /= scales[:, None]
        if surface == "interpolate":
            _require_no_gulf(names, x)

        def fit(width: float) -> Smoother:
            width = usable_span(width, x, degree, "this fit", "rows", lenient=lenient)
            return robust_fit(Smoother.of(x, y, priors, width, degree, surface == "direct"), rounds)

        with serial_blas(), crunching(x.size):
            chosen, tried = spans[0] if spans else 1.0, None
            if len(spans) != 1:
                chosen, tried = cross_validated(fit, spans or candidate_spans(x, degree))
            smoother = fit(chosen)
            findings = [*frame.findings, *_thin_neighbourhoods(smoother)]
            findings += () if lenient else (*_overshoot(smoother), *_collapsed(smoother))
    given = given_options(
        loess,
        {"span": spans if len(spans) > 1 else spans[0] if spans else "cv", "degree": degree}
        | {"weights": weights, "family": family, "iterations": iterations}
        | {"surface": surface, "scale": scale, "sample": sample},
    )
    model = LocalRegression(
        formula=frame.specification.text,
        response=frame.specification.response,
        design=frame.design,
        smoother=smoother,
        scales=scales,
        weights=frame.recipe.weights,
        tried=tried,
        extrapolates=lenient or surface == "direct",
        n_dropped=frame.survey.n_dropped,
        index=index,
        frame=frame,
        procedure=Procedure.of(loess, formula, **given),
        findings=(*findings, *([] if tried is None else choice_findings(chosen, tried))),
        library=frame.source.library,
        call=call_text("loess", formula, frame.source, **given),
    )
    return announced(_with_saturation(model))


def _checked_spans(span: object) -> list[float]:
    """The spans to choose among, or none if they too are to be chosen."""
    if isinstance(span, str) and span == "cv":
        return []
    spans = np.atleast_1d(span).tolist() if isinstance(span, np.ndarray) else span
    spans = spans if isinstance(spans, list | tuple) else [spans]
    if isinstance(span, str) or not spans:
        raise OptionError(
            f'The option span must be a number above 0, a list of them, or "cv", '
            f"but it is {span!r}."
        )
    for each in spans:
        require_number("span", each)
    return sorted({*map(float, spans)})


def _frame(formula: str, data: Data, weights: PerRow) -> ModelFrame:
    weighting, source = per_row("weights", weights, open_source(data))
    written = specify(formula, source, [weighting] if weighting else [])
    names = written.predictors
    if written.offsets:
        raise FormulaError(
            f"loess cannot have the term {written.offsets[0]}. Subtract it from the response."
        )
    if not 0 < len(names) <= MOST_PREDICTORS:
        found = f"{len(names):,}: {listed(names, 6)}" if names else "none"
        remedy = "For more, use gam or ppr." if names else "Name one after the '~'."
        raise FormulaError(
            f"loess takes one to four predictors, and the formula has {found}. {remedy}"
        )
    separate = replace(written, products=tuple((name,) for name in names), intercept=True)
    frame = frame_of(separate, source, weighting)
    require_numbers(frame, names, "loess", "Fit a curve to each group, or use gam.")
    if frame.survey.n < 2:
        raise FitError("loess needs several complete rows, and the data has only one.")
    return numeric_response(frame, GAUSSIAN)


def _require_no_gulf(names: Sequence[str], x: Floats) -> None:
    """In a cell that reaches so far beyond most rows, their places are lost in rounding."""
    for name, values in zip(names, x, strict=True):
        some = np.sort(values[:: 1 + values.size // 1_000])
        if 0 < _GULF * (some[3 * some.size // 4] - some[some.size // 4]) < np.ptp(values):
            raise FitError(
                f"'{name}' has a value so far from the rest that they cannot be told apart. "
                'Correct it, take a logarithm, or use surface="direct".'
            )


def _thin_neighbourhoods(smoother: Smoother) -> Iterator[Finding]:
    if count := int(np.count_nonzero(reduced := smoother.fits.reduced)):
        yield Finding(
            "thin_neighbourhoods",
            f"In {count:,} of the {reduced.size:,} local fits, the nearby rows have too few "
            f"distinct values for a polynomial of degree {smoother.degree}, so the terms that "
            "they cannot determine were left out.",
            "Raise the span, or lower the degree. A predictor with few values is better as a "
            "factor in gam or lm.",
        )


def _overshoot(smoother: Smoother) -> Iterator[Finding]:
    """A cubic that spans a wide gap between vertices can swing far beyond the data."""
    y, margin = smoother.y, np.ptp(smoother.y)
    if max(smoother.fitted.max() - y.max(), y.min() - smoother.fitted.min()) > margin > 0:
        yield Finding(
            "overshoot",
            "Some fitted values lie far beyond every observed response, so the surface is "
            "unreliable where the rows are sparse.",
            'Take the logarithm of a skewed predictor, lower the degree, or use surface="direct".',
        )


def _collapsed(smoother: Smoother) -> Iterator[Finding]:
    """The robust scale is the median residual, so it vanishes if most rows are fitted exactly."""
    if smoother.robustness is None:
        return
    sizes, tiny = np.abs(smoother.y - smoother.fitted), 1e-6 * np.ptp(smoother.y)
    # Intervals of no width are still right if no more rows than they allow for lie outside.
    if np.median(sizes) < tiny < np.quantile(sizes, 0.95, method="lower"):
        yield Finding(
            "no_robust_scale",
            "Most rows lie exactly on the curve, so every other row counts as an outlier, and "
            "sigma and the intervals shrink to nothing.",
            'Use family="gaussian", or for counts with many zeros a gam.',
            "invalid",
        )


def _with_saturation(model: LocalRegression) -> LocalRegression:
    """Only a neighbourhood of few rows can leave no residuals, so other fits skip the work."""
    smoother = model.smoother
    few = smoother.neighbourhoods.size <= 2 * least_neighbours(len(smoother.x), smoother.degree)
    if not few or not model.statistics.saturated:
        return model
    finding = Finding(
        "no_residual_df",
        "The surface passes through the rows, so it leaves nothing from which to estimate sigma "
        "or standard errors.",
        "Raise the span, or lower the degree.",
        "invalid",
    )
    return replace(model, findings=(*model.findings, finding), summary=model.statistics)
