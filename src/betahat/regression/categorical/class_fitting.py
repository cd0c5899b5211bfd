"""From a response of classes to the estimates and findings of a multinomial model."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from betahat.core.errors import FitError, FormulaError
from betahat.core.numbers import number
from betahat.core.values import Finding
from betahat.data.columns import level_text
from betahat.formula.design import MAX_COLUMNS
from betahat.regression.categorical.class_separation import class_separation
from betahat.regression.categorical.classes import Response, reference_first
from betahat.regression.categorical.head_start import maximise_classes
from betahat.regression.categorical.softmax import Multinomial
from betahat.regression.estimates import Estimates
from betahat.regression.findings import coefficient_findings, require_enough_rows
from betahat.regression.irls import Optimum

_CASES_PER_COEFFICIENT = 5


def _require_size(response: Response) -> None:
    design, count = response.frame.design, len(response.classes)
    if not design.width:
        raise FormulaError("The model has no terms and no intercept. Add one or the other.")
    if (size := design.width * (count - 1)) > MAX_COLUMNS:
        raise FitError(
            f"With {count} classes the model has {size:,} coefficients, and the limit is "
            f"{MAX_COLUMNS:,}. {design.advice_on_size()}"
        )
    require_enough_rows(response.frame, response.n)


def _fit_findings(response: Response, optimum: Optimum, rank: int) -> Iterator[Finding]:
    order = reference_first(len(response.classes), response.reference)
    names = [level_text(response.classes[k]) for k in order]
    if optimum.direction is not None:
        yield class_separation(response.frame, names, optimum.direction)
    elif not optimum.converged:
        yield optimum.unconverged("use fewer terms")
    elif (cases := float(response.totals.min())) < _CASES_PER_COEFFICIENT * (rank - 1):
        yield Finding(
            "small_class",
            f"The class {names[response.totals.argmin()]} has few cases ({number(cases)}) for its "
            f"{rank} coefficients, so its estimates may be exaggerated and their tests rough.",
            "Merge it with a similar class, or use fewer terms.",
        )


def fit_classes(
    response: Response,
) -> tuple[Multinomial, Optimum, tuple[Estimates, ...], tuple[Finding, ...]]:
    _require_size(response)
    frame, design, n = response.frame, response.frame.design, response.n
    likelihood = Multinomial.of(frame, response.totals, n)
    gram, columns = likelihood.prior_gram, likelihood.columns
    if not columns.kept.size:
        raise FitError("Every column of the model is zero, so there is nothing to estimate.")
    require_enough_rows(frame, n, columns.kept.size)
    optimum = maximise_classes(likelihood)
    betas = optimum.beta.reshape(-1, design.width)
    shared = Estimates.of(design, betas[0], columns, gram, likelihood.mean * n, 1.0, math.inf)
    roots = np.zeros((*betas.shape, optimum.triangle.kept.size))
    roots[:, columns.kept] = optimum.triangle.inverse.reshape(len(betas), columns.kept.size, -1)
    estimates = tuple(
        replace(shared, centred=beta, inverse=root) for beta, root in zip(betas, roots, strict=True)
    )
    findings = (
        *frame.findings,
        *response.findings,
        *_fit_findings(response, optimum, shared.rank),
        *coefficient_findings(design, shared, columns),
    )
    return likelihood, optimum, estimates, findings
