"""Whether each smooth's basis is large enough, and whether the smooths can be told apart."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from betahat.core.arrays import Floats, Ints, sums_by
from betahat.core.errors import listed
from betahat.core.numbers import number, p_clause, percent
from betahat.core.values import Finding
from betahat.formula.rows import Rows
from betahat.numeric import tails
from betahat.regression.checks.verdict import Check, excess, judge

if TYPE_CHECKING:
    from betahat.curves.additive.model import AdditiveModel

# A smooth that uses this share of its freedom may want more.
NEARLY_FULL = 0.6
_ROWS, _LEFT_OVER, _CONCURVE = 10_000, 0.1, 0.9


def _cells(columns: Sequence[Floats], count: int) -> Ints:
    """About `count` groups of neighbouring rows, which never part equal values."""
    cells: Ints = np.zeros(columns[0].size, np.intp)
    each = max(2, round(count ** (1 / len(columns))))
    for column in columns:
        edges = np.unique(np.sort(column)[np.arange(1, each) * column.size // each])
        cells = cells * each + np.searchsorted(edges, column)
    return cells


def basis_checks(model: "AdditiveModel", positions: Sequence[int]) -> Iterator[Check]:
    """Look for a pattern in the residuals on a grid three times as fine as each smooth's basis."""
    design, fitted = model.design, model.fitted_model
    texts = list(
        dict.fromkeys(
            x for i in positions for x in (*design.smooths[i].variables, design.smooths[i].by) if x
        )
    )

    def gather(rows: Rows) -> list[Floats]:
        own = fitted.on(rows)
        weights = rows.counted_weights if own.working_weight is None else own.working_weight
        return [weights, own.working_residual, *(rows.values[text] for text in texts)]

    frame = model.training_rows("check")
    weights, residuals, *columns = (frame.sampled(_ROWS) if model.n > _ROWS else frame).collect(
        gather
    )
    values, scale = dict(zip(texts, columns, strict=True)), weights @ residuals**2 / weights.size
    for i in positions:
        smooth, edf = design.smooths[i], float(model.edf[i])
        by = smooth.multiplier(values)
        by = np.ones(weights.size) if by is None else by
        rows = np.flatnonzero(by)
        statistic, df = 0.0, 0.0
        if rows.size and not smooth.saturated:
            count = min(3 * (smooth.width + 1), rows.size // 3)
            cells = _cells([values[text][rows] for text in smooth.variables], count)
            scores = (weights * residuals * by)[rows]
            usual = scale * sums_by(cells, (weights * by * by)[rows])
            # The rows' own spread counts where it is larger, so unequal variances raise no alarm.
            variances = np.maximum(
                usual,
                sums_by(cells, scores**2)
                - sums_by(cells, scores) ** 2 / np.maximum(np.bincount(cells), 1),
            )
            statistic = float(np.sum(sums_by(cells, scores)[usual > 0] ** 2 / variances[usual > 0]))
            df = int(np.count_nonzero(usual)) - edf
        p_value = tails.chi_square(statistic, df) if df >= 1 else math.nan
        size, margin = (
            excess(statistic, df, rows.size)
            if df >= 1
            else (0.0, 0.0 if smooth.saturated else math.inf)
        )
        message = f"{smooth.label} uses {number(edf, 3)} of its {smooth.width} degrees of freedom."
        if df >= 1:
            message += (
                f" A finer curve finds a pattern of {number(size, 2)} residual standard deviations "
                f"({p_clause(p_value)})."
            )
        # Every smooth is looked at, so each needs stronger evidence.
        verdict = judge(p_value * 5 * len(design.smooths), size, margin, _LEFT_OVER)
        if verdict == "unclear" and edf < NEARLY_FULL * smooth.width:
            # The penalty, not the basis, is what holds this curve back.
            verdict = "ok"
        yield Check(
            name="basis_size",
            test=f"Binned residuals of {smooth.label}",
            statistic=statistic if df >= 1 else math.nan,
            df=round(df) if df >= 1 else None,
            p_value=p_value,
            effect="pattern left, in residual standard deviations",
            estimate=size,
            limit=_LEFT_OVER,
            verdict=verdict,
            message=message,
            remedy="Double its k and fit again. If the pattern stays, a term may be missing, or "
            "neighbouring rows may be correlated.",
        )


def overlap_findings(model: "AdditiveModel", gram: Floats) -> Iterator[Finding]:
    """The smooths that lost columns, because other terms give the same or they are zero."""
    design, aliased = model.design, model.estimates.aliased
    for smooth, span in zip(design.smooths, design.smooth_spans, strict=True):
        lost = (span.start <= aliased) & (aliased < span.stop)
        count, label = int(lost.sum()), smooth.label
        if smooth.variables in design.products and not smooth.by and count <= 1:
            yield Finding(
                "linear_and_smooth",
                f"{smooth.variables[0]} is also an ordinary term, so {label} has only its bend.",
                "That tests for curvature. For its whole effect, keep only the smooth.",
                "note",
            )
        elif count:
            sizes = np.abs(model.estimates.relations[:, lost]) * np.sqrt(gram.diagonal())[:, None]
            involved = (sizes > 1e-6 * sizes.max(axis=0)).any(axis=1)
            others = [x for x, at in design.labelled_spans if x != label and involved[at].any()]
            start = f"{label} lost {count} of its {smooth.width} columns"
            yield Finding(
                "smooth_aliased",
                f"{start} to {listed(others, 6)}, with which it overlaps. Their separate curves "
                "and tests depend on how the overlap is shared, but the fitted values do not."
                if others
                else f"{start}, which its rows do not determine.",
                "Keep one of the overlapping terms, or compare whole models with anova."
                if others
                else "Check that its variables vary where it applies, or remove it.",
            )


def concurvity_check(model: "AdditiveModel", gram: Floats) -> Iterator[Check]:
    """The share of each fitted smooth that the other terms could reproduce."""
    design, shares = model.design, []
    sizes = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    unit, beta = gram / sizes / sizes[:, None], model.estimates.centred * sizes
    for span in design.smooth_spans if len(design.smooths) + len(design.terms) > 1 else ():
        others = np.delete(np.arange(design.width), span)
        cross, own = unit[others, span] @ beta[span], beta[span] @ unit[span, span] @ beta[span]
        found = np.linalg.solve(unit[np.ix_(others, others)] + 1e-10 * np.eye(others.size), cross)
        shares.append(float(cross @ found / own) if own > 0 else 0.0)
    if shares:
        share, worst = max(shares), design.smooths[int(np.argmax(shares))].label
        yield Check(
            name="concurvity",
            test="Observed concurvity",
            effect="share of a smooth that other terms could give",
            estimate=share,
            limit=_CONCURVE,
            verdict="problem" if share >= _CONCURVE else "ok",
            message=f"Other terms could reproduce {percent(share)} of {worst}, the most of any.",
            remedy="Predictions hold, but its shape and test are unsure. Drop a related term.",
        )
