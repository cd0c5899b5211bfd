"""Projection pursuit regression."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from betahat.classify.borrowed.features import Features, most_rows
from betahat.core.arrays import Floats
from betahat.core.errors import DataError, FitError, OptionError, quoted
from betahat.core.options import plain_options, require_choice, require_count
from betahat.core.progress import report_stage, working
from betahat.core.threads import serial_blas
from betahat.curves.pursuit import findings
from betahat.curves.pursuit.choosing import choose
from betahat.curves.pursuit.model import ProjectionPursuit
from betahat.curves.pursuit.ridges import Ridges, reach_of
from betahat.curves.pursuit.sample import Sample
from betahat.curves.pursuit.search import Search
from betahat.data.columns import level_text
from betahat.data.opening import Data
from betahat.formula.holding import hold
from betahat.formula.response import Target, target_of
from betahat.formula.specification import PerRow
from betahat.results.fields import learner_fields

MAX_TERMS, MAX_COLUMNS = 50, 1_000
_FEWEST_TO_CHOOSE = 10
# Lighter rows would count for no less, and their standardised responses could overflow.
_LIGHTEST = 1e-30


@plain_options
def ppr(
    formula: str,
    data: Data,
    *,
    terms: int | None = None,
    max_terms: int | None = None,
    folds: int = 5,
    iterations: int = 200,
    weights: PerRow = None,
    task: Literal["regression"] | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> ProjectionPursuit:
    """Fit a sum of smooth functions of linear combinations (Friedman and Stuetzle, 1981).

    Terms are added one at a time and then the weakest are removed, with all directions and
    functions refitted at each stage (Friedman, 1984). Each function is a penalised spline, and the
    data set its smoothness and how far its direction is shrunk. In R this is `ppr`.

    Args:
        formula: The response and the columns to combine, in R's notation.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        terms: The number of terms. By default it is chosen by cross-validation.
        max_terms: How many terms are added before any is removed. By default one more than
            `terms`, or else as many as lower the held-out error and two more, up to 12.
        folds: The number of folds that choose the number of terms.
        iterations: The most iterations of the final fit.
        weights: A column, or a value for each row.
        task: "regression" takes a response of two numbers for a number, and not for classes.
        sample: Use only this many rows, drawn at random by `seed`.
        seed: Fixes the folds, the random starts and the rows that a large table is searched on.

    >>> import betahat as bh
    >>> import numpy as np
    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 500))
    >>> fit = bh.ppr("y ~ .", {"a": a, "b": b, "c": c, "y": np.tanh(3 * a + 4 * b)})
    >>> fit.terms, fit.tidy()["estimate"].round(2).abs().to_list()
    (1, [0.6, 0.8, 0.0])
    """
    options = {name: x for name, x in locals().items() if name not in ("formula", "data")}
    _require_options(options)
    with working("Pursuing projections"), serial_blas():
        held = hold("ppr", data, sample, seed, formula=formula, most=most_rows)
        target = _target(formula, held.source, task, held.following("weights", weights))
        features, x, y = Features.learn(target.frame, scale=True)
        w = np.ones(y.size)
        if weights is not None:
            w = target.frame.without_terms().collect(lambda rows: [rows.counted_weights])[0]
            w = np.maximum(w / w.mean(), _LIGHTEST)
        centre, mean = np.ones(y.size) @ x / y.size, float(w @ y) / y.size
        spread = float(np.sqrt(w @ (y - mean) ** 2 / y.size))
        x -= centre
        table = Sample.of(x, (y - mean) / spread, w)
        choice = None
        if terms is None and table.n >= _FEWEST_TO_CHOOSE:
            choice = choose(table, max_terms, folds, seed)
        count = choice.terms if choice else int(terms or 1)
        most = choice.most if choice else int(max_terms or count + 1)
        search = Search(table, seed)
        for done in range(most):
            report_stage(f"Adding term {done + 1} of {most}")
            search.grow(spare=done >= count)
        report_stage("Refitting")
        search.prune(count)
        fit = search.finished(count, iterations)
        shape, variances = _presented(fit.ridges, table, centre, mean, spread)
    noticed = [
        *findings.about_columns(table, features),
        *findings.about_rows(table, count, guessed=not (terms or choice)),
        *findings.about_terms(shape["ridges"], variances, fit.converged, iterations),
        *(findings.about_choice(choice) if choice else ()),
    ]
    if choice:
        errors, std_errors = choice.errors * spread**2, choice.std_errors * spread**2
        choice = replace(choice, errors=errors, std_errors=std_errors)
    return ProjectionPursuit(
        features=features,
        max_terms=most,
        choice=choice,
        variance=spread**2,
        training_error=fit.rss / table.n * spread**2,
        converged=fit.converged,
        **shape,
        **learner_fields(ppr, target, noticed, options),
    )


def _require_options(given: dict[str, Any]) -> None:
    for name in ("terms", "max_terms"):
        if given[name] is not None:
            require_count(name, given[name], most=MAX_TERMS)
    if (given["max_terms"] or MAX_TERMS) < (given["terms"] or 1):
        raise OptionError(
            f"The option max_terms is {given['max_terms']}, but it cannot be below terms, which is "
            f"{given['terms']}. Raise it, or remove it."
        )
    for name, least in (("folds", 2), ("iterations", 1), ("seed", 0)):
        require_count(name, given[name], least)
    require_choice("task", given["task"], (None, "regression"))


def _target(formula: str, data: Data, task: Any, weights: PerRow) -> Target:
    target = target_of(formula, data, task, weights)
    if target.classes:
        numbers = all(type(level) in (int, float) for level in target.classes)
        raise DataError(
            f"Projection pursuit predicts numbers, but '{target.text}' holds the classes "
            f"{quoted(map(level_text, target.classes), 5)}. Use mlp, which is its nearest relative "
            "for classes, or gam, glm or forest."
            + ' If the values are measurements, give task="regression" and no factor().'
            * numbers
        )
    if (design := target.frame.design).width > MAX_COLUMNS + design.intercept:
        raise FitError(
            f"Projection pursuit takes at most {MAX_COLUMNS:,} columns, and this model has "
            f"{design.width - design.intercept:,}. {design.advice_on_size()}"
        )
    return target


def _presented(
    ridges: Ridges, sample: Sample, centre: Floats, mean: float, spread: float
) -> tuple[dict[str, Any], Floats]:
    """The result's fields for the terms, and their variances as shares of the response's.

    The strongest term is first. Its direction is of length 1 over the model's columns, with the
    largest entry positive, and its function is in the response's units, with a mean of 0.
    """
    z = ridges.directions @ sample.x.T
    heights = ridges.heights(z)
    means, variances = heights @ sample.w / sample.n, sample.variances_of(heights)
    directions = ridges.directions @ sample.axes.T
    sizes = np.abs(directions)
    # The two levels of a factor are equally large, and rounding must not choose between them.
    largest = np.argmax(sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-6), axis=1)
    signs = np.sign(directions[np.arange(len(ridges)), largest])[:, None]
    factors = signs / np.linalg.norm(directions, axis=1, keepdims=True)
    directions *= factors
    shifts = (directions @ centre)[:, None]
    knots = ridges.knots * factors + shifts
    coefficients = (ridges.coefficients - means[:, None]) * spread
    knots, coefficients = (np.where(signs > 0, x, x[:, ::-1]) for x in (knots, coefficients))
    order = np.argsort(-variances, kind="stable")
    shown = replace(ridges, directions=directions, knots=knots, coefficients=coefficients)
    fields = {
        "ridges": shown[order],
        "reach": np.sort(reach_of(z) * factors + shifts)[order],
        "shares": variances[order] / (variances.sum() or 1),
        "intercept": mean + float(means.sum()) * spread,
    }
    return fields, variances[order]
