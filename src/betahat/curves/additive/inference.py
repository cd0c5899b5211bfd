"""Effective degrees of freedom, and approximate tests of smooth terms."""

import math
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats
from betahat.curves.additive.fitting import Smoothed
from betahat.numeric import tails


@dataclass(frozen=True)
class Freedom:
    """`own` is each coefficient's effective degrees of freedom, and `testing` the larger ones of
    tests. `charged` is the total for AIC, which counts the uncertainty of the smoothing."""

    own: Floats
    testing: Floats
    charged: float

    @classmethod
    def of(cls, fit: Smoothed, method: str) -> "Freedom":
        point = fit.point
        influence = np.eye(fit.kept.size) - point.covariance * point.penalty
        own, testing = np.zeros((2, fit.beta.size))
        own[fit.kept] = influence.diagonal()
        testing[fit.kept] = 2 * influence.diagonal() - np.einsum("ij,ji->i", influence, influence)
        # Rounding can leave a coefficient that the data does not touch just below zero.
        own, testing = np.maximum(own, 0), np.maximum(testing, 0)
        charged = float(own.sum())
        if method == "reml" and point.logs.size:
            charged = min(charged + _uncertainty(fit, charged), float(testing.sum()))
        return cls(own, testing, charged)


def _uncertainty(fit: Smoothed, edf: float) -> float:
    """The degrees of freedom that estimating the smoothness adds (Wood, Pya and Säfken, 2016)."""
    point, likelihood = fit.point, fit.likelihood
    scale = (
        fit.sums.pearson / max(likelihood.n - edf, 1) if likelihood.family.free_dispersion else 1
    )
    lengths, turn = np.linalg.eigh(point.reml_derivatives()[1])
    spread = turn[:, lengths > 0] / np.sqrt(lengths[lengths > 0])
    moves = spread.T @ point.drifts
    return float(np.sum(moves @ point.problem.gram * moves)) / (scale or math.inf)


def smooth_test(
    beta: Floats, root: Floats, gram: Floats, rank: float, df: float
) -> tuple[float, float]:
    """Wood's (2013) chi-square statistic for a smooth being zero, and its p-value.

    It is Wald's for the fitted values, with their covariance `root root'` cut down to a `rank` that
    need not be whole. `df` is that of the scale.
    """
    lengths, turn = np.linalg.eigh(gram)
    half = (turn * np.sqrt(np.maximum(lengths, 0))).T
    directions, sizes, _ = np.linalg.svd(half @ root, full_matrices=False)
    usable = int(np.count_nonzero(sizes > 1e-7 * sizes.max(initial=0)))
    if not usable:
        return math.nan, math.nan
    z = np.append((directions.T @ half @ beta)[:usable] / sizes[:usable], 0)
    rank = min(max(rank, 1), usable)
    whole, part = int(rank), rank % 1
    statistic = float(z[:whole] @ z[:whole] + part * z[whole] ** 2)
    # The cross term's sign is arbitrary, so the p-values of both are averaged.
    cross = float(2 * math.sqrt(part * (1 - part) / 2) * z[whole - 1] * z[whole])
    either = (tails.f_ratio((statistic + x) / rank, rank, df) for x in (cross, -cross))
    return statistic, sum(either) / 2
