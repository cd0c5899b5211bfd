"""Nonlinear least squares."""

import math
from typing import Any

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import DataError, FitError, OptionError, quoted
from betahat.core.options import plain_options, require_count, require_flag
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.curves.nonlinear.box import Box, ByName, by_name, in_order
from betahat.curves.nonlinear.curve import Curve
from betahat.curves.nonlinear.equation import Equation, read_equation
from betahat.curves.nonlinear.findings import fit_findings
from betahat.curves.nonlinear.model import NonlinearModel
from betahat.curves.nonlinear.problem import Training, inputs_of
from betahat.curves.nonlinear.search import best_fit
from betahat.curves.nonlinear.solution import Plane
from betahat.data.opening import Data, open_source
from betahat.formula.frame import ModelFrame, frame_of
from betahat.formula.rows import Rows
from betahat.formula.specification import PerRow, per_row
from betahat.formula.variables import Factor
from betahat.numeric.families import GAUSSIAN, gaussian_log_lik
from betahat.regression.comparison import RowsUsed
from betahat.regression.estimates import Estimates
from betahat.regression.outcome import numeric_response
from betahat.results.result import announced, call_text, given_options
from betahat.results.supervised import Procedure


@plain_options
def nls(
    formula: str,
    data: Data,
    *,
    start: ByName | None = None,
    lower: ByName | None = None,
    upper: ByName | None = None,
    weights: PerRow = None,
    search: bool = True,
    seed: int = 0,
) -> NonlinearModel:
    """Fit a curve by nonlinear least squares (Bates and Watts, 1988), as R's `nls` does.

    The right of the formula is plain arithmetic, in which a name that is not a column is a
    parameter. Derivatives are exact. No start is needed: a search looks for the best optimum, and
    also checks the one that a start leads to. A fit that fails says so, in a warning and in
    `converged`.

    Args:
        formula: Such as "y ~ a * exp(b * x)". The curves `exponential`, `logistic`,
            `michaelis_menten`, `power` and `gaussian`, and R's `SSlogis` and its kin, can be
            called by name, as in "y ~ logistic(x)".
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        start: First values for all or some of the parameters, by name. A name here is a parameter
            even if a column has it, and its value may be None.
        lower: Lower bounds, by name.
        upper: Upper bounds. A parameter whose two bounds are equal is fixed.
        weights: Weights inversely proportional to each row's variance: a column's name, an
            expression of columns, or the values.
        search: With False, the fit only descends from the start.
        seed: Fixes the guesses of the search.

    >>> import betahat as bh
    >>> fit = bh.nls("body_mass_g ~ a * (flipper_length_mm / 200)^b", bh.datasets.penguins())
    >>> {name: round(value, 2) for name, value in fit.coefficients.items()}
    {'a': 4122.2, 'b': 2.38}
    """
    require_flag("search", search)
    require_count("seed", seed, 0)
    written = {"start": start, "lower": lower, "upper": upper}
    named = {option: by_name(option, given) for option, given in written.items()}
    with working("Fitting the curve"):
        weighting, source = per_row("weights", weights, open_source(data))
        equation = read_equation(formula, source, named)
        names = equation.curve.names
        first = in_order(named["start"], names, math.nan)
        box = Box.around(first, named["lower"], named["upper"], names)
        if not search:
            _require_start(equation.curve, first, box)
        frame = numeric_response(frame_of(equation.specification, source, weighting), GAUSSIAN)
        _require_usable(frame, box)
        with crunching(frame.size), np.errstate(all="ignore"):
            fields = _fitted(equation, frame, box, first, search=search, seed=int(seed))
    options: dict[str, Any] = {option: given or None for option, given in named.items()}
    options = given_options(nls, options | {"weights": weights, "search": search, "seed": seed})
    return announced(
        NonlinearModel(
            **fields,
            procedure=Procedure.of(nls, formula, **options),
            call=call_text("nls", formula, source, **options),
        )
    )


def _require_start(curve: Curve, start: Floats, box: Box) -> None:
    if (lacking := np.flatnonzero(np.isnan(start) & ~curve.linear & ~box.fixed)).size:
        raise OptionError(
            f"Without the search, {quoted(curve.names[j] for j in lacking)} must have a value in "
            "start. Give one, or allow the search."
        )


def _require_usable(frame: ModelFrame, box: Box) -> None:
    for text, variable in frame.design.variables.items():
        if isinstance(variable, Factor) and not isinstance(variable.levels[0], bool):
            raise DataError(
                f"'{text}' holds the categories {quoted(variable.positions, 5)}, but a curve needs "
                f'numbers. Use a comparison such as ({text} == "{[*variable.positions][-1]}"). If '
                "it is meant as a parameter, rename it or name it in start."
            )
        if not isinstance(variable, Factor) and len(variable.low) > 1:
            raise DataError(
                f"'{text}' has several columns, and a curve needs one. Write out its terms, each "
                "with a parameter."
            )
    if (n := frame.survey.n) < (count := int(np.count_nonzero(~box.fixed))):
        raise FitError(
            f"There are fewer rows than parameters: the curve has {count:,}, and the complete rows "
            f"number {n:,}. Use a simpler curve, or more rows."
        )


def _undefined(curve: Curve, frame: ModelFrame, start: Floats, search: bool) -> FitError:
    remedy = "Give another start" + ("." if search else ", or allow the search.")

    def undefined(rows: Rows) -> Any:
        with np.errstate(all="ignore"):
            return ~np.isfinite(curve.values(start, inputs_of(curve, rows)) ** 2)

    text = curve.inputs[0]
    if np.isfinite(start).all() and (found := frame.first_row(undefined, text)):
        return FitError(
            f"At the start, the curve is undefined or overflows in row {found[0]}, where {text} is "
            f"{found[1]:g}. {remedy}"
        )
    return FitError(
        "The curve is undefined or overflows in some row, at every value of the parameters that "
        "was tried. Look for a division by zero, or a log or a power of a negative number, or give "
        "a start at which the curve exists."
    )


def _fitted(
    equation: Equation, frame: ModelFrame, box: Box, start: Floats, *, search: bool, seed: int
) -> dict[str, Any]:
    """The fields of the model."""
    curve, n = equation.curve, frame.survey.n
    training = Training.of(curve, frame)
    if (outcome := best_fit(training, box, start, search=search, seed=seed)) is None:
        raise _undefined(curve, frame, start, search)
    best, plane = outcome.best, outcome.best.plane
    if n_at_bounds := int(np.count_nonzero(~best.free & ~box.fixed)):
        # As in R, a parameter on a bound still counts as estimated.
        whole = Plane.of(best.triangle[:, :-1], ~box.fixed)
        plane = Plane(whole.basis, whole.root, whole.loose | plane.loose)
    df, zeros = n - plane.rank, np.zeros(start.size)
    variance = best.squares / df if df and best.stationary else math.nan
    kept, relations = np.arange(plane.rank), np.empty((start.size, 0))
    return {
        "formula": frame.specification.text,
        "response": frame.specification.response,
        "design": frame.design,
        "expanded": equation.expanded,
        "theta": best.theta,
        "estimates": Estimates(
            curve.names, zeros, kept, zeros, plane.root, relations, variance, df
        ),
        "determined": ~plane.loose & ~box.fixed & (not math.isnan(variance)),
        "lower": box.lower,
        "upper": box.upper,
        "n_at_bounds": n_at_bounds,
        "rows_used": RowsUsed.of(frame, n, training.weight, training.total),
        "weights": frame.recipe.weights,
        "deviance": best.squares,
        "log_lik": gaussian_log_lik(best.squares, n, training.log_weights),
        "converged": best.stationary and not plane.loose.any(),
        "exact": best.exact,
        "n_guesses": outcome.n_guesses,
        "frame": frame,
        "findings": (*frame.findings, *fit_findings(equation, training, box, outcome, plane)),
        "library": frame.source.library,
    }
