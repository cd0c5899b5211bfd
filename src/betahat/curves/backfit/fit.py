"""Additive models by backfitting, with smoothers of given degrees of freedom."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import FitError, FormulaError, listed
from betahat.core.numbers import number
from betahat.core.progress import working
from betahat.core.threads import crunching, serial_blas
from betahat.core.values import Finding
from betahat.curves.backfit.bends import Bending
from betahat.curves.backfit.model import BackfittedModel
from betahat.curves.backfit.scoring import Backfitter, Scored, local_scoring
from betahat.curves.backfit.terms import Smooth, with_polynomials
from betahat.curves.local.fits import monomials
from betahat.curves.local.predictors import require_numbers
from betahat.data.opening import Data, open_source
from betahat.formula.frame import ModelFrame, frame_of
from betahat.formula.rows import Rows
from betahat.formula.specification import PerRow, per_row, specify, with_offset
from betahat.formula.variables import Factor
from betahat.numeric.families import Family
from betahat.regression import glm_fitting
from betahat.regression.comparison import RowsUsed
from betahat.regression.estimates import Estimates
from betahat.regression.findings import coefficient_findings, require_enough_rows
from betahat.regression.irls import Likelihood, Optimum, maximise, working_values
from betahat.regression.outcome import prepared_response


def backfit(
    formula: str, data: Data, *, family: Family, positive: object, weights: PerRow, offset: PerRow
) -> BackfittedModel:
    """What `gam(method="backfit")` fits: the model of Hastie and Tibshirani (1986), as R's `gam`.

    `s(x, df = 4)` is a smoothing spline, and `lo(x, span = 0.5, degree = 1)` a loess. A negative
    binomial family with an infinite theta has it estimated.

    >>> import betahat as bh
    >>> formula = "body_mass_g ~ s(flipper_length_mm, 4) + species"
    >>> bh.gam(formula, bh.datasets.penguins(), method="backfit").glance()["df_residual"]
    335.0
    """
    with working("Fitting the model"):
        weighting, source = per_row("weights", weights, open_source(data))
        shift, source = per_row("offset", offset, source)
        written = with_offset(specify(formula, source, [x for x in (weighting, shift) if x]), shift)
        specification, smooths = with_polynomials(written)
        frame = frame_of(specification, source, weighting)
        for smooth in smooths:
            require_numbers(frame, smooth.variables, smooth.label, "Make it an ordinary term.")
        factors = any(isinstance(x, Factor) for x in frame.design.variables.values())
        if smooths and not (specification.intercept or factors):
            raise FormulaError(
                "Backfitting centres each curve, so the model needs a level. Remove the '- 1' or "
                "'+ 0' from the formula."
            )
        with serial_blas(), crunching(frame.size):
            return _fit(frame, smooths, family, positive)


def _whole(frame: ModelFrame) -> Rows:
    """Every row that has any weight, in one piece."""
    design = frame.design

    def columns(rows: Rows) -> list[Floats]:
        offset = np.zeros(rows.x.size) if rows.offset is None else rows.offset
        return [rows.index, rows.y, rows.counted_weights, offset, *map(rows.values.get, texts)]  # type: ignore[list-item]

    texts = list(design.variables)
    collected = frame.collect(columns)
    if not (counted := collected[2] > 0).all():
        collected = [column[..., counted] for column in collected]
    index, y, weights, offset, *others = collected
    values = dict(zip(texts, others, strict=True))
    offsets = offset if design.offsets else None
    return Rows(design.matrix(values, index.size), y, weights, offsets, index, values)


def _fit(
    frame: ModelFrame, smooths: Sequence[Smooth], family: Family, positive: object
) -> BackfittedModel:
    frame, outcome = prepared_response(frame, family, positive)
    design, summary = frame.design, glm_fitting.summarise_response(frame, family)
    if not design.width:
        raise FitError("The model has no terms to fit. Add one, or keep the intercept.")
    require_enough_rows(frame, n := summary.n)
    likelihood = Likelihood(frame, family, summary.moments.mean, n)
    start, rows = maximise(likelihood), _whole(frame)
    made = [Bending.of(smooth, rows.values, frame.source.resampled) for smooth in smooths]
    backfitter = Backfitter(rows, [x for x in made if x], start.triangle.kept)
    free_theta = family.infinite_theta
    scored = local_scoring(backfitter, likelihood, start, free_theta)
    bent, beta, triangle = scored.likelihood, scored.fit.beta, backfitter.triangle
    family, sums = bent.family, bent.sums(beta)
    df = np.array([max(x.smoother.df, 0) if x else 0 for x in made], float)
    if (left := round(n - triangle.kept.size - float(df.sum()), 8)) < 0.5:
        if not frame.source.resampled:
            raise FitError(
                f"The model has {number(n - left)} degrees of freedom and only {n:,} rows. Use "
                "fewer terms, a lower df or a wider span, and look for an extreme value in lo()."
            )
        left = 0.5
    dispersion, errors_df = (sums.pearson / left, left) if family.free_dispersion else (1, math.inf)
    estimates = Estimates.of(design, beta, triangle, sums.gram, sums.weight, dispersion, errors_df)
    gains = iter(_gains(backfitter, scored))
    optimum = Optimum(beta, triangle, sums, scored.iterations, True, start.direction)
    findings = [
        *frame.findings,
        *_fewer_df(smooths, df),
        *glm_fitting.fit_findings(bent, summary, optimum, max(1, round(left))),
    ]
    noticed = coefficient_findings(design, estimates, triangle)
    findings += (x for x in noticed if start.direction is None or x.code != "nearly_aliased")
    if not scored.converged:
        failure = _unconverged(backfitter, scored)
        findings += [failure] * all(x.code != failure.code for x in findings)
    return BackfittedModel(
        formula=frame.specification.text,
        response=frame.specification.response,
        design=design,
        family=family,
        estimates=estimates,
        outcome=outcome,
        classes=outcome.classes if outcome else (),
        event=outcome.event if outcome else 1,
        smooths=tuple(smooths),
        bends=tuple(x.finished() for x in backfitter.bendings),
        df=df,
        gains=np.array([next(gains) if x else 0.0 for x in made]),
        means=tuple(_means(smooth, rows) for smooth in smooths),
        rows_used=RowsUsed.of(frame, n, summary.weight, summary.weight * summary.moments.mean),
        df_residual=left,
        deviance=max(sums.deviance, 0.0),
        null_deviance=glm_fitting.null_deviance(replace(likelihood, family=family)),
        log_lik=glm_fitting.log_likelihood(bent, summary, sums.deviance),
        estimated_theta=free_theta,
        iterations=scored.iterations,
        sweeps=backfitter.sweeps,
        converged=scored.converged,
        frame=frame,
        findings=tuple(findings),
        library=frame.source.library,
        call="",
    )


def _means(smooth: Smooth, rows: Rows) -> Floats:
    """Of the columns of a smooth's polynomial."""
    x = np.array([rows.values[text] for text in smooth.variables])
    return np.asarray(monomials(x, smooth.degree)[1:].mean(axis=1))


def _gains(backfitter: Backfitter, scored: Scored) -> Iterator[float]:
    """For each bend, the rise in the weighted squares if the linear terms alone replaced it."""
    rows, family = backfitter.rows, scored.likelihood.family
    eta = rows.predictor(scored.fit.beta) + scored.fit.bends
    residuals = working_values(rows, family, eta, family.link.mean(eta))[1]
    for bending, span in zip(backfitter.bendings, backfitter.spans, strict=True):
        values = bending.values(scored.fit.state[span]).take(bending.places)
        values -= rows.x.times(backfitter.projection(values))
        yield max(0.0, float((values * (values + 2 * residuals)) @ backfitter.weights))


def _fewer_df(smooths: Sequence[Smooth], df: Floats) -> Iterator[Finding]:
    for smooth, own in zip(smooths, df, strict=True):
        if own + 1 < smooth.df - 0.01:
            yield Finding(
                "df_lowered",
                f"{smooth.variables[0]} has too few distinct values or knots for df = "
                f"{number(smooth.df)}, so {smooth.label} has df = {number(own + 1)}.",
                "Lower df. A variable with few values is better as a factor.",
                "note",
            )


def _unconverged(backfitter: Backfitter, scored: Scored) -> Finding:
    family = scored.likelihood.family
    mu = family.link.mean(backfitter.rows.predictor(scored.fit.beta) + scored.fit.bends)
    certain = family.kind == "binomial" and mu.max() > 1 - 1e-9
    if certain or ((family.kind == "binomial" or family.counts) and mu.min() < 1e-9):
        pairs = zip(backfitter.bendings, backfitter.spans, strict=True)
        reach = {x.smooth.label: np.ptp(x.values(scored.fit.state[span])) for x, span in pairs}
        names = [label for label, own in reach.items() if own > 0.3 * max(reach.values())]
        return Finding(
            "separation",
            f"There is separation by {listed(names or ['the linear terms'])}: in some rows it "
            "predicts the outcome without error, so the fit grows without limit and did not "
            "converge. Its size, bands and tests mean nothing.",
            "Use a lower df or a wider span, or the default method, which penalises curves.",
            "invalid",
        )
    return Finding(
        "not_converged",
        f"Backfitting had not converged when it stopped after {backfitter.sweeps:,} sweeps, so the "
        "estimates are not final.",
        "Remove a term that the others nearly determine, or use a lower df or a wider span.",
        "invalid",
    )
