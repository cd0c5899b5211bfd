"""Measures of held-out predictions, with the uncertainty that overlapping folds allow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Array, Floats, Ints
from betahat.core.errors import OptionError
from betahat.evaluate.ranking import area
from betahat.numeric import tails
from betahat.numeric.moments import root_mean_square
from betahat.numeric.proportions import wilson_limits
from betahat.results.supervised import Predictions

OF_CLASSES = ("accuracy", "balanced_accuracy", "auc", "log_loss", "brier")
OF_NUMBERS = ("rmse", "mae", "r_squared")
HIGHER_IS_BETTER = {"accuracy", "balanced_accuracy", "auc", "r_squared"}
HEADINGS = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "auc": "AUC"}
HEADINGS |= {
    "log_loss": "Log loss",
    "brier": "Brier",
    "rmse": "RMSE",
    "mae": "MAE",
    "r_squared": "R²",
}
IN_A_SENTENCE = {name: x if x.isupper() else x.lower() for name, x in HEADINGS.items()}
IN_A_SENTENCE["brier"] = "Brier score"
# A model that is certain and wrong would otherwise have an infinite loss.
_LEAST_CHANCE = 1e-15


@dataclass(frozen=True)
class FoldScores:
    """`deviations` has a row for each metric and a column for each fold of each repeat.

    It is each fold's pull on the metric's estimate, scaled so that it acts as the fold's own value.
    """

    metrics: tuple[str, ...]
    estimates: Floats
    deviations: Floats
    folds: int
    n: int

    @classmethod
    def of_repeats(cls, repeats: Sequence["FoldScores"]) -> "FoldScores":
        estimates = np.mean([scores.estimates for scores in repeats], axis=0)
        deviations = [x.deviations + (x.estimates - estimates)[:, None] for x in repeats]
        return cls(
            repeats[0].metrics, estimates, np.hstack(deviations), repeats[0].folds, repeats[0].n
        )

    def __sub__(self, other: "FoldScores") -> "FoldScores":
        """The difference between two models on the same folds."""
        gaps = self.estimates - other.estimates, self.deviations - other.deviations
        return FoldScores(self.metrics, *gaps, self.folds, self.n)

    def __getitem__(self, metric: str) -> float:
        return float(self.estimates[self.metrics.index(metric)])

    @property
    def df(self) -> int:
        return int(self.deviations.shape[1]) - 1

    @property
    def std_errors(self) -> Floats:
        """Nadeau and Bengio's (2003), which allow for the folds sharing their training rows."""
        share = 1 / self.deviations.shape[1] + 1 / (self.folds - 1)
        spreads = np.array([root_mean_square(row - row.mean()) for row in self.deviations])
        return np.asarray(spreads * math.sqrt(share * (self.df + 1) / self.df))

    def limits(self, level: float = 0.95) -> tuple[Floats, Floats]:
        reach = tails.critical(level, self.df) * self.std_errors
        return self.estimates - reach, self.estimates + reach

    def possible_limits(self) -> tuple[Floats, Floats]:
        """The limits, cut to the values that each metric can take."""
        low, high = self.limits()
        if self.metrics[0] == "accuracy":
            # Folds that happen to agree, as when none has an error, do not prove certainty.
            below, above = wilson_limits(self.estimates[:1], self.n)
            low[0], high[0] = min(low[0], below[0]), max(high[0], above[0])
        least = [-math.inf if metric == "r_squared" else 0 for metric in self.metrics]
        most = [1 if metric in HIGHER_IS_BETTER else math.inf for metric in self.metrics]
        return np.maximum(low, least), np.minimum(high, most)


def _mean(losses: Floats, weights: Floats, parts: Ints, folds: int) -> tuple[float, Floats]:
    mean = float(losses @ weights / weights.sum())
    return mean, np.bincount(parts, (losses - mean) * weights, folds) * folds / weights.sum()


def _mean_area(chances: Floats, truth: Ints, weights: Floats) -> float:
    """The AUC; with more than two classes, the mean of each one's against the rest."""
    classes = [1] if len(chances) == 2 else np.flatnonzero(np.bincount(truth))
    plain = weights.min() == weights.max()
    return float(
        np.mean([area(chances[k], truth == k, None if plain else weights) for k in classes])
    )


def _areas(
    chances: Floats, truth: Ints, weights: Floats, parts: Ints, folds: int
) -> tuple[float, Floats]:
    """The mean over the folds that have two classes.

    Scores of different folds are never ranked together: a fold that holds an event has a model
    that lacks it, and so scores lower.
    """
    present = np.bincount(parts * len(chances) + truth, minlength=folds * len(chances)) > 0
    usable = np.flatnonzero(present.reshape(folds, -1).sum(axis=1) > 1)
    if usable.size < 2:
        return math.nan, np.full(folds, np.nan)
    inside = (parts == fold for fold in usable)
    areas = np.array([_mean_area(chances[:, x], truth[x], weights[x]) for x in inside])
    pulls = np.zeros(folds)
    pulls[usable] = (areas - areas.mean()) * folds / usable.size
    return float(areas.mean()), pulls


def score(found: Predictions, truth: Array, weights: Floats, parts: Ints, folds: int) -> FoldScores:
    """The metrics of one repeat, from every row's held-out prediction."""
    figures: list[tuple[float, Floats]]
    if found.chances is None:
        errors = found.values - truth
        squares, pulls = _mean(errors**2, weights, parts, folds)
        centred = truth - truth @ weights / weights.sum()
        variance, spread = _mean(centred**2, weights, parts, folds)
        left, root = squares / (variance or math.nan), math.sqrt(squares)
        figures = [
            (root, pulls / (2 * root or 1)),
            _mean(np.abs(errors), weights, parts, folds),
            (1 - left, (left * spread - pulls) / (variance or math.nan)),
        ]
    else:
        right = (found.values == truth).astype(float)
        own = found.chances[truth, np.arange(truth.size)]
        # For two classes, the usual Brier score counts one of them.
        brier = (np.square(found.chances).sum(axis=0) - 2 * own + 1) / (
            1 + (len(found.chances) == 2)
        )
        figures = [
            _mean(right, weights, parts, folds),
            _mean(right, weights / np.bincount(truth, weights)[truth], parts, folds),
            _areas(found.chances, truth, weights, parts, folds),
            _mean(-np.log(np.maximum(own, _LEAST_CHANCE)), weights, parts, folds),
            _mean(brier, weights, parts, folds),
        ]
    estimates, deviations = map(np.array, zip(*figures, strict=True))
    return FoldScores(
        OF_NUMBERS if found.chances is None else OF_CLASSES,
        estimates,
        deviations,
        folds,
        truth.size,
    )


def best_of(scores: Sequence[FoldScores], metric: str) -> list[int]:
    """Positions from the best to the worst. Of equals, the earlier comes first."""
    if any(math.isnan(x[metric]) for x in scores):
        raise OptionError(
            f"These folds cannot measure {metric}. Use fewer folds, or another metric."
        )
    sign = -1 if metric in HIGHER_IS_BETTER else 1
    unit = _response_spread(scores) if metric in ("rmse", "mae") else 1
    rounded = [round(sign * x[metric] / unit, 12) for x in scores]
    return list(np.argsort(rounded, kind="stable").tolist())


def _response_spread(scores: Sequence[FoldScores]) -> float:
    """The response's sd, beside which an error may be rounding. The worst fit shows it best."""
    worst = max(scores, key=lambda x: x["rmse"])
    spread = worst["rmse"] / math.sqrt(1 - worst["r_squared"] or 1e-30)
    return spread if spread > 0 else 1.0
