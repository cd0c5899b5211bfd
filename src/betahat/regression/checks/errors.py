"""Checks of the errors: normal, of constant variance, and independent."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from betahat.core.arrays import Floats, Ints
from betahat.core.numbers import number, p_clause, percent
from betahat.formula.frame import ModelFrame
from betahat.formula.rows import Rows
from betahat.numeric import durbin_watson, normality, tails
from betahat.regression.checks.evidence import Evidence
from betahat.regression.checks.verdict import Check, excess, judge
from betahat.regression.residuals import Fitted

if TYPE_CHECKING:
    from betahat.regression.model import Regression

_CELLS_FOR_EXACT_MOMENTS = 1_000_000
_WINDOWS, _ROWS_IN_WINDOW = 40, 100


def normal_errors(model: "Regression", frame: ModelFrame, found: Evidence) -> Iterator[Check]:
    n, fitted = model.n, model.fitted_model
    if model.family.kind != "gaussian" or model.df_residual < 2 or n < 3:
        return
    skewness, kurtosis = normality.shape(found.power_sums)
    if n <= normality.MOST_FOR_SHAPIRO:

        def residuals(rows: Rows) -> list[Floats]:
            return [fitted.on(rows).pearson_residual[rows.counted_weights > 0]]

        test, (statistic, p) = "Shapiro-Wilk", normality.shapiro_wilk(*frame.collect(residuals))
    else:
        test, (statistic, p) = "Jarque-Bera", normality.jarque_bera(skewness, kurtosis, n)
    # Kurtosis has twice the standard error of skewness, and matters from twice the size.
    tails_lead = abs(kurtosis) > 2 * abs(skewness)
    verdict = judge(p, max(abs(skewness), abs(kurtosis) / 2), 1.645 * math.sqrt(6 / n), 0.5)
    figures = (
        f"skewness {number(skewness, 2)}, excess kurtosis {number(kurtosis, 2)}, {p_clause(p)}"
    )
    yield Check(
        name="normality",
        test=test,
        statistic=statistic,
        p_value=p,
        effect="excess kurtosis" if tails_lead else "skewness",
        estimate=kurtosis if tails_lead else skewness,
        limit=1.0 if tails_lead else 0.5,
        verdict=verdict,
        message={
            "problem": f"The residuals are not normal ({figures}).",
            "minor": f"The residuals are not exactly normal, but close to it ({figures}).",
            "unclear": f"There are too few rows to tell if the residuals are normal ({figures}).",
            "ok": f"The residuals are close to normal ({figures}).",
        }[verdict],
        remedy="With this many rows the tests of coefficients still hold, but prediction intervals "
        "do not. For those, transform the response or use a glm."
        if model.df_residual > 200
        else "Look at the Q-Q plot. A transformation such as log(y), or a glm, often helps.",
    )


def _explained_spread(model: "Regression", found: Evidence) -> tuple[float, int]:
    """The sum of squares of the squared residuals that X and a constant explain, and its df."""
    p, (n, _, squares, _, _) = model.design.width, found.power_sums
    if isinstance(found.spread, float):
        effects = model.estimates.inverse.T @ found.curvature[:p, p + 1]
        return float(effects[1:] @ effects[1:]), model.estimates.rank - 1
    columns = np.append(model.estimates.kept, p)
    gram, cross = found.spread[np.ix_(columns, columns)], found.spread[columns, p + 1]
    sizes = np.sqrt(gram.diagonal())
    solution, _, rank, _ = np.linalg.lstsq(gram / np.outer(sizes, sizes), cross / sizes, 1e-13)
    return float(solution @ (cross / sizes) - squares**2 / n), int(rank) - 1


def constant_variance(model: "Regression", found: Evidence) -> Iterator[Check]:
    """Koenker's studentised form of the test, which does not assume normal errors."""
    if not model.family.free_dispersion:
        return
    (explained, df), (n, _, squares, _, fourths) = _explained_spread(model, found), found.power_sums
    total = fourths - squares**2 / n
    if df < 1 or total < 1e-12 * fourths:
        return
    statistic = n * explained / total
    p = tails.chi_square(statistic, df)
    # A standard deviation varies about half as much as its variance does.
    size, margin = (x * math.sqrt(total * n) / squares / 2 for x in excess(statistic, df, n))
    verdict = judge(p, size, margin, 0.1)
    gaussian = model.family.kind == "gaussian"
    yield Check(
        name="constant_variance",
        test="Breusch-Pagan",
        statistic=statistic,
        df=df,
        p_value=p,
        effect="variation in spread",
        estimate=size,
        limit=0.1,
        verdict=verdict,
        message={
            "problem": "The residuals' spread changes with the predictors, by about "
            f"±{percent(size)} "
            f"({p_clause(p)}).",
            "minor": f"The residuals' spread changes with the predictors, but only by about "
            f"±{percent(size)} ({p_clause(p)}).",
            "unclear": f"No change in the residuals' spread shows ({p_clause(p)}), but one of "
            f"±{percent(size + margin)} cannot be ruled out.",
            "ok": f"The residuals' spread changes by at most about ±{percent(size + margin)} with "
            f"the predictors ({p_clause(p)}).",
        }[verdict],
        remedy="The robust standard errors allow for this, but prediction intervals do not."
        if model.robust
        else 'Use robust="HC3", weights, or a transformation such as log(y).'
        if gaussian
        else 'Use robust="HC3", or a family whose variance follows the mean differently.',
    )


def _whitened(fitted: Fitted, rows: Rows) -> tuple[Floats, Ints]:
    """The rows of positive weight in an orthonormal basis of the weighted columns, and which."""
    values, weights = rows.x.times(fitted.estimates.inverse), fitted.on(rows).working_weight
    if weights is None:
        return values, rows.index
    return (values * np.sqrt(weights))[:, weights > 0], rows.index[weights > 0]


def _roughness(fitted: Fitted, frame: ModelFrame) -> float:
    """The mean squared step between whitened rows, in windows that ignore how the data is split."""
    total = frame.source.n_rows
    length = min(total // _WINDOWS, _ROWS_IN_WINDOW * total // frame.survey.n)
    starts = np.arange(_WINDOWS) * (total // _WINDOWS)
    windows = frame.on_rows((starts[:, None] + np.arange(length)).ravel())
    basis, index = windows.collect(lambda rows: _whitened(fitted, rows))
    steps = np.diff(basis, axis=1)[:, np.diff(index // length) == 0]
    return float(np.square(steps).sum() / max(steps.shape[1], 1))


def _lower_tail(model: "Regression", frame: ModelFrame, d: float) -> tuple[float, float]:
    """The chance of a d this small under independence, and the d that is expected."""
    n, rank, fitted = model.n, model.estimates.rank, model.fitted_model
    if n * rank > _CELLS_FOR_EXACT_MOMENTS and n > 20 * rank:
        first = _roughness(fitted, frame) * (n - 1)
        traces = durbin_watson.approximate_traces(min(first, 4 * rank), rank)
    else:
        (basis,) = frame.collect(lambda rows: _whitened(fitted, rows)[:1])
        traces = durbin_watson.traces(basis)
    mean, sd = durbin_watson.moments(n, rank, *traces)
    if n < durbin_watson.EXACT_BELOW:
        return durbin_watson.exact_lower_tail(d, basis), mean
    return float(special.ndtr((d - mean) / sd)) if sd else math.nan, mean


def independence(model: "Regression", frame: ModelFrame, found: Evidence) -> Iterator[Check]:
    """The p-value is one-sided, against positive autocorrelation, as in R's lmtest."""
    if model.df_residual < 2:
        return
    d = found.steps.squares / found.power_sums[2]
    p, expected = _lower_tail(model, frame, d)
    rho = (expected - d) / 2
    verdict = judge(p, abs(rho), 1.645 / math.sqrt(model.n), 0.1)
    # Residuals that alternate make the usual standard errors too large, if anything.
    alternating = p > 0.995 and rho <= -0.1
    figures = f"autocorrelation {number(rho, 2)}, {p_clause(p)}"
    yield Check(
        name="independence",
        test="Durbin-Watson",
        statistic=d,
        p_value=p,
        effect="autocorrelation",
        estimate=rho,
        limit=0.1,
        verdict="minor" if alternating else verdict,
        message=f"Neighbouring residuals alternate in sign (autocorrelation {number(rho, 2)})."
        if alternating
        else {
            "problem": f"Neighbouring rows have similar residuals ({figures}), so the standard "
            "errors may be too small.",
            "minor": f"The residuals of neighbouring rows are only slightly related ({figures}).",
            "unclear": "There are too few rows to tell if neighbouring residuals are related "
            f"({figures}).",
            "ok": f"The residuals of neighbouring rows are all but unrelated ({figures}).",
        }[verdict],
        remedy="The clustered standard errors allow for this where neighbours share a cluster."
        if model.robust and model.robust.cluster
        else "If the rows are ordered by time, place or group, add that as a term or use cluster=. "
        "If they are only sorted by the response, this means nothing.",
    )
