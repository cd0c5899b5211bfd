"""From a frame and a family to the figures of a generalised linear model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from betahat.core.arrays import Bools, Floats
from betahat.core.errors import FitError, OptionError
from betahat.core.numbers import number, p_clause
from betahat.core.options import as_number, require_choice, require_number
from betahat.core.values import Finding
from betahat.formula.frame import ModelFrame, add_each
from betahat.formula.rows import Rows
from betahat.numeric import tails
from betahat.numeric.families import (
    ALLOWED_LINKS,
    Family,
    binomial_saturated_log_lik,
    gaussian_log_lik,
)
from betahat.numeric.moments import Moments
from betahat.regression.findings import exact_fit
from betahat.regression.irls import Likelihood, Optimum, maximise
from betahat.regression.least_squares import weight_sums
from betahat.regression.separation import separation_finding

_OTHER_NAMES = {
    "normal": "gaussian",
    "logistic": "binomial",
    "negbin": "negative_binomial",
    "nb": "negative_binomial",
    "quasi_poisson": "quasipoisson",
    "quasi_binomial": "quasibinomial",
    "1/mu^2": "inverse_square",
}


def _spelt(name: object) -> object:
    if not isinstance(name, str):
        return name
    plain = name.strip().lower().replace(".", "_").replace("-", "_").replace(" ", "_")
    return _OTHER_NAMES.get(plain, plain)


def chosen_family(family: object, link: object, theta: object, positive: object) -> Family:
    """The family that the options name, in R's spelling or ours."""
    require_choice("family", name := _spelt(family), tuple(ALLOWED_LINKS))
    links = ALLOWED_LINKS[str(name)]
    require_choice("link", link := _spelt(link), (None, *links))
    if positive is not None and name not in ("binomial", "quasibinomial"):
        raise OptionError('The option positive needs family="binomial" or "quasibinomial".')
    if theta is None:
        return Family(str(name), str(link or links[0]))
    if name != "negative_binomial":
        raise OptionError('The option theta belongs to family="negative_binomial". Remove it.')
    require_number("theta", theta)
    return Family(name, str(link or links[0]), as_number(theta))


@dataclass(frozen=True)
class ResponseSummary:
    """Sums over the rows that have weight. `fractional` counts those that are not whole counts."""

    moments: Moments
    n: int
    log_weights: float
    weight: float
    fractional: int
    grouped: int


def summarise_response(frame: ModelFrame, family: Family) -> ResponseSummary:
    def summarise(rows: Rows) -> tuple[Moments | float, ...]:
        y, weights = rows.y, rows.weights
        if weights is not None:
            y, weights = y[weights > 0], weights[weights > 0]
        fractional = grouped = 0
        if family.counts or family.kind == "binomial":
            counts = y if family.counts or weights is None else y * weights
            fractional = int(np.count_nonzero(np.abs(counts - np.rint(counts)) > 1e-3))
            grouped = 0 if family.counts else int(np.count_nonzero(y * (1 - y)))
        return Moments.of(y, weights), *weight_sums(rows), fractional, grouped

    summary = ResponseSummary(*frame.without_terms().fold(summarise, add_each))
    moments = summary.moments
    if not summary.n:
        raise FitError("No row has any trials or weight, so there is nothing to fit.")
    if family.kind != "gaussian" and not family.allows(np.array(moments.mean)):
        raise FitError(
            f"The response '{frame.specification.response}' is constant: it is "
            f"{moments.mean:g} in every row that counts, so there is nothing to explain."
        )
    return summary


def null_deviance(likelihood: Likelihood) -> float:
    """The deviance with only the intercept and the offset."""
    empty = replace(likelihood, frame=likelihood.frame.without_terms())
    design = empty.frame.design
    if design.intercept and design.offsets:
        return maximise(empty).sums.deviance
    deviance = empty.sums(empty.flat_start(), curvature=False).deviance
    return deviance if deviance < math.inf else math.nan


def log_likelihood(likelihood: Likelihood, summary: ResponseSummary, deviance: float) -> float:
    """With the dispersion at deviance / n where the family has one, as in R."""
    family, response = likelihood.family, likelihood.frame.specification.response
    if family.quasi or (family.counts and summary.fractional):
        return math.nan
    if family.kind == "gaussian":
        return gaussian_log_lik(deviance, summary.n, summary.log_weights)
    if family.kind == "binomial" and not summary.grouped:
        return -deviance / 2
    dispersion = deviance / summary.weight if family.free_dispersion else 1.0
    if dispersion <= 0:
        return math.inf

    def saturated(rows: Rows) -> float:
        weights = rows.counted_weights
        if family.kind != "binomial":
            return float(family.saturated_log_lik(rows.y, dispersion) @ weights)
        raw = rows.values[response]
        trials: Floats = raw.sum(axis=0) if raw.ndim > 1 else weights
        repeats = weights / np.where(trials > 0, trials, 1)
        return float(binomial_saturated_log_lik(rows.y, trials) @ repeats)

    return likelihood.frame.without_terms().fold(saturated) - deviance / (2 * dispersion)


def _on_the_edge(likelihood: Likelihood, beta: Floats) -> bool:
    """Whether some mean has run into 0 or 1, under a link that does not keep it away."""
    family = likelihood.family
    from_above = family.link_name in ("identity", "sqrt") and family.kind != "gaussian"
    from_below = family.link_name in ("identity", "log") and family.kind == "binomial"
    if not (from_above or from_below):
        return False

    def nearest(rows: Rows) -> float:
        mu = family.link.mean(rows.predictor(beta))
        gaps = mu.min() / likelihood.mean if from_above else 1, 1 - mu.max() if from_below else 1
        return float(np.nan_to_num(min(gaps)))

    return likelihood.frame.fold(nearest, min) < 1e-6


def _impossible_row(likelihood: Likelihood, beta: Floats) -> Iterator[Finding]:
    frame, link = likelihood.frame, likelihood.family.link

    def missed(rows: Rows) -> Bools:
        return np.abs(rows.y - link.mean(rows.predictor(beta))) > 1 - 1e-9

    if found := frame.first_row(missed, frame.specification.response):
        yield Finding(
            "impossible_row",
            f"The model gives what happened in row {found[0]} a probability of almost zero, so "
            "that row pulls hard on the estimates.",
            "Look for an error in that row, such as a code for a missing value.",
        )


def fit_findings(
    likelihood: Likelihood, summary: ResponseSummary, optimum: Optimum, df: int
) -> Iterator[Finding]:
    family = likelihood.family
    if optimum.direction is not None:
        yield separation_finding(likelihood.frame, family, optimum.direction)
    elif _on_the_edge(likelihood, optimum.beta):
        yield Finding(
            "boundary",
            f"The best fit lies on the edge of the means that the {family.link_name} link can "
            "give, where standard errors and tests do not hold.",
            f"Use the {'logit' if family.kind == 'binomial' else 'log'} link.",
            "invalid",
        )
    elif not optimum.converged:
        yield optimum.unconverged("use fewer terms or another link")
    if family.free_dispersion:
        mean = np.array(likelihood.mean)
        size = summary.weight * mean**2 + summary.moments.squares
        yield from exact_fit(optimum.sums.pearson, float(size / family.variance(mean)), df)
    if family.kind == "binomial" and optimum.sums.misses:
        yield from _impossible_row(likelihood, optimum.beta)
    if summary.fractional and not family.free_dispersion:
        yield Finding(
            "fractional_counts",
            f"The {family.name} family expects whole counts, but {summary.fractional:,} rows do "
            "not have them, so its standard errors may be wrong.",
            "For rates, model the count with offset(log(exposure)); or use quasipoisson."
            if family.counts
            else "Give the number of trials as weights, or use quasibinomial.",
        )
    testable = family.name == "poisson" or (family.name == "binomial" and summary.grouped)
    if testable and df and (ratio := optimum.sums.pearson / df) > 1.5:
        p_value = tails.chi_square(optimum.sums.pearson, df)
        if p_value < 0.01:
            yield Finding(
                "overdispersion",
                f"The response varies {number(ratio, 3)} times as much as the {family.name} family "
                f"allows ({p_clause(p_value)}), so its standard errors are too small.",
                "Use the quasipoisson or negative_binomial family."
                if family.counts
                else "Use the quasibinomial family.",
            )
