"""Checks that belong to a glm: its dispersion, its zeros, and its means in bins."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from betahat.core.numbers import number, p_clause, percent
from betahat.numeric import tails
from betahat.regression.binned import Binned
from betahat.regression.checks.evidence import Evidence
from betahat.regression.checks.verdict import Check, excess, judge

if TYPE_CHECKING:
    from betahat.regression.glm import GeneralizedLinearModel as Model


def _has_dispersion(model: "Model") -> bool:
    """A response of two values cannot be overdispersed."""
    return not (model.family.free_dispersion or (model.outcome and model.outcome.classes))


def overdispersion(model: "Model", found: Evidence) -> Iterator[Check]:
    if not _has_dispersion(model):
        return
    df, ratio = model.df_residual, model.pearson / model.df_residual
    p = tails.chi_square(model.pearson, df)
    n, _, squares, _, fourths = found.power_sums
    # Small counts make the ratio vary more than the chi-square distribution supposes.
    error = math.sqrt(max(2 / df, (fourths - squares**2 / n) / df**2 / max(ratio, 1) ** 2))
    doubt = max(p, tails.two_sided((ratio - 1) / error) / 2)
    verdict = judge(doubt, ratio - 1, 1.645 * error, 0.2)
    figures = f"{number(ratio, 3)} times what the {model.family.name} family allows ({p_clause(p)})"
    yield Check(
        name="overdispersion",
        test="Pearson χ²",
        statistic=model.pearson,
        df=df,
        p_value=p,
        effect="dispersion",
        estimate=ratio,
        limit=1.2,
        verdict=verdict,
        message={
            "problem": f"The variance is {figures}, so the usual standard errors are too small.",
            "minor": f"The variance is {figures}, which changes the standard errors little.",
            "unclear": f"The variance is {figures}, but there are too few rows to be sure of it.",
            "ok": f"The variance is {figures}.",
        }[verdict],
        remedy="The robust standard errors allow for this."
        if model.robust
        else "Use the quasibinomial family."
        if model.outcome
        else 'Use the quasipoisson family, or robust="HC3".'
        if model.family.name == "negative_binomial"
        else 'Use the quasipoisson or negative_binomial family, or robust="HC3".',
    )


def excess_zeros(model: "Model", found: Evidence) -> Iterator[Check]:
    if isinstance(found.zeros, float) or not (found.zeros[0] or found.zeros[1] > 1):
        return
    observed, expected, variance = found.zeros
    error = math.sqrt(max(variance, 1e-12))
    z = max(observed - expected - 0.5, 0) / error
    p, share = float(tails.two_sided(z) / 2), (observed - expected) / model.n
    verdict = judge(p, share, 1.645 * error / model.n, 0.03)
    figures = f"{observed:,.0f} zeros where the model expects {expected:,.1f} ({p_clause(p)})"
    yield Check(
        name="excess_zeros",
        test="Zeros against expected",
        statistic=z,
        p_value=p,
        effect="extra share of rows",
        estimate=share,
        limit=0.03,
        verdict=verdict,
        message=f"Too many counts are zero: {figures}." if p < 0.05 else f"There are {figures}.",
        remedy="Model zero against non-zero separately."
        if model.family.name == "negative_binomial"
        else "Try the negative_binomial family, or model zero against non-zero separately.",
    )


def _in_bins(model: "Model", statistic: float, df: int) -> tuple[float, float, float, float]:
    """The statistic allowing for dispersion, its p-value, the effect size and its margin."""
    if _has_dispersion(model):
        statistic /= max(1.0, model.pearson / model.df_residual)
    statistic /= model.estimates.dispersion
    return statistic, tails.chi_square(statistic, df), *excess(statistic, df, model.n)


def calibration(model: "Model", found: Evidence) -> Iterator[Check]:
    if isinstance(found.deciles, float) or (bins := Binned(found.deciles)).count < 3:
        return
    gaps, binomial = bins.observed - bins.fitted, model.family.kind == "binomial"
    variances = model.family.variance(bins.fitted) / bins.weight if binomial else bins.std_error**2
    statistic, p, size, margin = _in_bins(model, float(gaps**2 @ (1 / variances)), bins.count - 2)
    verdict = judge(p, size, margin, 0.1)
    figures = (
        f"by {number(np.abs(gaps) @ bins.weight / bins.weight.sum(), 2)} on average, {p_clause(p)}"
    )
    yield Check(
        name="calibration",
        test="Hosmer-Lemeshow" if binomial else "Means in tenths",
        statistic=statistic,
        df=bins.count - 2,
        p_value=p,
        effect="misfit",
        estimate=size,
        limit=0.1,
        verdict=verdict,
        message={
            "problem": "In groups of similar rows, the fitted means miss the observed ones "
            f"({figures}).",
            "minor": f"The fitted means miss the observed ones only slightly ({figures}).",
            "unclear": f"The fitted means are not shown to miss the observed ones ({p_clause(p)}), "
            "but there are too few rows to be sure.",
            "ok": f"The fitted means are close to the observed ones (off {figures}).",
        }[verdict],
        remedy="Add a spline or an interaction, or try another link.",
    )


def binned_residuals(model: "Model", found: Evidence) -> Iterator[Check]:
    if isinstance(found.bins, float) or (bins := Binned(found.bins)).count < 5:
        return
    scaled = (bins.observed - bins.fitted) / bins.std_error
    unit = _in_bins(model, 1.0, 1)[0]
    outside = int(np.count_nonzero(scaled**2 * unit > 1.96**2))
    statistic, p, size, margin = _in_bins(model, float(scaled @ scaled), bins.count - 2)
    verdict = judge(p, size, margin, 0.1)
    figures = (
        f"{outside} of {bins.count} bins ({percent(outside / bins.count)}) lie outside their 95% "
        f"band, {p_clause(p)}"
    )
    yield Check(
        name="binned_residuals",
        test="Mean residuals in bins",
        statistic=statistic,
        df=bins.count - 2,
        p_value=p,
        effect="misfit",
        estimate=size,
        limit=0.1,
        verdict=verdict,
        message={
            "problem": f"The binned residuals show a pattern ({figures}).",
            "minor": f"The binned residuals show only a faint pattern ({figures}).",
            "unclear": f"The binned residuals show no pattern, but could hide one ({figures}).",
            "ok": f"The binned residuals show no pattern ({figures}).",
        }[verdict],
        remedy="See in the plot where they stray, and add a spline or an interaction.",
    )
