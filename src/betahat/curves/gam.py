"""Generalised additive models."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, Union

import numpy as np

from betahat.core.errors import FitError, OptionError
from betahat.core.options import plain_options, require_choice, require_flag
from betahat.core.progress import working
from betahat.core.threads import crunching, serial_blas
from betahat.core.values import Finding
from betahat.curves.additive.checks import NEARLY_FULL, basis_checks, overlap_findings
from betahat.curves.additive.fitting import Smoothed, smoothed
from betahat.curves.additive.inference import Freedom, smooth_test
from betahat.curves.additive.model import AdditiveModel
from betahat.curves.additive.smooths import AdditiveDesign, with_smooths
from betahat.curves.additive.terms import requests_of, take_smooths
from betahat.data.opening import Data
from betahat.formula.frame import ModelFrame, frame_of
from betahat.formula.holding import hold
from betahat.formula.specification import PerRow, per_row, specify, with_offset
from betahat.numeric.families import Family
from betahat.regression import glm_fitting
from betahat.regression.comparison import RowsUsed
from betahat.regression.estimates import Estimates
from betahat.regression.findings import aliased_finding
from betahat.regression.irls import Likelihood, Optimum, maximise
from betahat.regression.outcome import prepared_response
from betahat.regression.separation import separation_finding
from betahat.results.result import announced, call_text, given_options
from betahat.results.supervised import Procedure


@plain_options
def gam(
    formula: str,
    data: Data,
    *,
    family: str = "gaussian",
    link: str | None = None,
    method: Literal["reml", "gcv", "backfit"] = "reml",
    select: bool = False,
    positive: str | float | bool | None = None,
    weights: PerRow = None,
    offset: PerRow = None,
    theta: float | None = None,
    sample: int | None = None,
) -> Union["AdditiveModel", Any]:
    """Fit a model with smooth terms, whose smoothness is estimated (Wood, 2011).

    In R this is `mgcv::gam(method = "REML")`.

    Args:
        formula: Ordinary terms and smooth ones: `s(x)`, `s(x, k = 20)` for a larger basis,
            `s(x, by = group)` for a curve in each group, and `s(x, z)` or `te(x, z)` for a surface.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        family: Any family of `glm`.
        link: By default the family's own.
        method: How smoothness is chosen: "reml" or "gcv". With "backfit" you give it, as in
            `s(x, df = 4)` and `lo(x, span = 0.5)`, and the fit is that of R's gam package.
        select: Also penalise each smooth's straight part, so that a useless one can vanish.
        positive: The value of a two-valued response that is the event. By default the later one.
        weights: Prior weights: a column's name, an expression of columns, or the values.
        offset: A term whose coefficient is fixed at 1, such as "log(exposure)".
        theta: The negative binomial's shape, if it is known. By default it is estimated.
        sample: Use only this many rows, drawn at random. Only "backfit" holds its rows.

    >>> import betahat as bh
    >>> fit = bh.gam("body_mass_g ~ s(bill_length_mm) + sex", bh.datasets.penguins())
    >>> fit.tidy()["term"].to_list()
    ['(Intercept)', 'sexmale', 's(bill_length_mm)']
    """
    options = {name: x for name, x in locals().items() if name not in ("formula", "data")}
    chosen, how = glm_fitting.chosen_family(family, link, theta, positive), str(method).lower()
    require_choice("method", how, ("reml", "gcv", "backfit"))
    require_flag("select", select)
    if select and how == "backfit":
        raise OptionError('The option select needs method="reml" or "gcv".')
    with working("Fitting the model"):
        held = hold("backfit" if how == "backfit" else "gam", data, sample, formula=formula)
        source, given = held.source, given_options(gam, options)
        weights, offset = held.following("weights", weights), held.following("offset", offset)
        if how == "backfit":
            from betahat.curves.backfit.fit import backfit

            fit: Any = backfit(
                formula, source, family=chosen, positive=positive, weights=weights, offset=offset
            )
        else:
            weighting, rows = per_row("weights", weights, source)
            shift, rows = per_row("offset", offset, rows)
            written = with_offset(
                specify(formula, rows, [x for x in (weighting, shift) if x]), shift
            )
            ordinary, smooths = take_smooths(written)
            requests = requests_of(smooths)
            needed = [x for request in requests for x in (*request.variables, request.by) if x]
            frame = frame_of(ordinary, rows, weighting, required=needed)
            with serial_blas(), crunching(frame.size + 10 * len(requests) * frame.survey.n):
                fit = _fit(*with_smooths(frame, requests, select), chosen, how, positive)
    call = call_text("gam", formula, source, **given)
    return announced(replace(fit, call=call, procedure=Procedure.of(gam, formula, **given)))


def _fit(
    frame: ModelFrame, noticed: list[Finding], family: Family, method: str, positive: object
) -> AdditiveModel:
    frame, outcome = prepared_response(frame, family, positive)
    design, summary = frame.design, glm_fitting.summarise_response(frame, family)
    assert isinstance(design, AdditiveDesign)
    n, unpenalised = summary.n, int(np.count_nonzero(~design.penalties.any(axis=0)))
    if n < unpenalised + 2 or not design.width:
        raise FitError(
            f"The model has {unpenalised:,} coefficients that no penalty holds, and {n:,} rows. It "
            "needs at least one term, and two more rows than that."
        )
    free_theta = family.infinite_theta
    found = smoothed(
        Likelihood(frame, family, summary.moments.mean, n), design.penalties, method, free_theta
    )
    likelihood, sums, freedom = found.likelihood, found.sums, Freedom.of(found, method)
    family, edf, whole = (
        likelihood.family,
        float(freedom.own.sum()),
        sums.gram + np.diag(found.penalty),
    )
    dispersion, df = 1.0, math.inf
    if family.free_dispersion:
        dispersion = sums.pearson / (df := max(n - edf, 1e-8))
    triangle = replace(likelihood, penalty=found.penalty).triangle(found.beta, whole, found.kept)
    estimates = Estimates.of(design, found.beta, triangle, whole, sums.weight, dispersion, df)
    spans = design.smooth_spans
    own, testing = (
        [max(float(x[span].sum()), 0.0) for span in spans] for x in (freedom.own, freedom.testing)
    )
    tests = [
        smooth_test(found.beta[span], estimates.root[span], sums.gram[span, span], rank, df)
        for span, rank in zip(spans, testing, strict=True)
    ]
    optimum = Optimum(found.beta, triangle, sums, found.iterations, found.converged)
    fit = AdditiveModel(
        formula=frame.specification.text,
        response=frame.specification.response,
        design=design,
        family=family,
        estimates=estimates,
        outcome=outcome,
        classes=outcome.classes if outcome else (),
        event=outcome.event if outcome else 1,
        method=method,
        rows_used=RowsUsed.of(frame, n, summary.weight, summary.weight * summary.moments.mean),
        deviance=max(sums.deviance, 0.0),
        null_deviance=glm_fitting.null_deviance(likelihood),
        log_lik=glm_fitting.log_likelihood(likelihood, summary, sums.deviance),
        edf=np.array(own),
        ref_df=np.array(testing),
        statistics=np.array([statistic for statistic, _ in tests]),
        p_values=np.array([p_value for _, p_value in tests]),
        total_edf=edf,
        testing_edf=float(freedom.testing.sum()),
        charged_edf=freedom.charged,
        column_means=sums.gram[0] / sums.weight * design.intercept,
        estimated_theta=free_theta,
        converged=found.converged,
        gram=sums.gram,
        frame=frame,
        findings=(),
        library=frame.source.library,
        call="",
    )
    noticed += [*_findings(fit, found), *_separation(fit, found)]
    if not any(finding.code == "separation" for finding in noticed):
        noticed += glm_fitting.fit_findings(likelihood, summary, optimum, round(n - edf))
    return replace(fit, findings=(*frame.findings, *noticed))


def _findings(fit: AdditiveModel, found: Smoothed) -> Iterator[Finding]:
    design, estimates = fit.design, fit.estimates
    if (estimates.aliased < design.n_ordinary).any():
        yield aliased_finding(estimates)
    yield from overlap_findings(fit, found.sums.gram)
    full = [i for i, x in enumerate(design.smooths) if fit.edf[i] > NEARLY_FULL * x.width]
    if full and not found.likelihood.frame.source.resampled:
        checks = basis_checks(fit, full)
        yield from (Finding(x.name, x.message, x.remedy) for x in checks if x.verdict == "problem")


def _separation(fit: AdditiveModel, found: Smoothed) -> Iterator[Finding]:
    """A straight part can separate the rows as in a glm, and a curve can by losing its penalty."""
    variances = found.point.covariance.diagonal() * fit.design.reach[found.kept] ** 2
    if not (fit.family.kind == "binomial" or fit.family.counts) or variances.max() < 1e3:
        return
    likelihood = replace(found.likelihood, penalty=found.penalty)
    if (direction := maximise(likelihood, found.beta, found.kept).direction) is not None:
        yield separation_finding(likelihood.frame, fit.family, direction)
    elif fit.deviance < 0.01 * fit.null_deviance and fit.family.kind == "binomial":
        yield Finding(
            "separation",
            "There is separation: the curves predict every row without error, so their size is "
            "arbitrary, and their bands and tests mean nothing.",
            "Look for a predictor that is a consequence of the outcome, or lower k.",
            "invalid",
        )
