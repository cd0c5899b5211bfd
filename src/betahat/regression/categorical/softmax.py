"""The multinomial likelihood, for the Newton iteration that also fits glm.

Class 0 is the reference. The coefficients of the other classes lie end to end in one vector.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.formula.frame import ModelFrame, add_each
from betahat.formula.rows import Rows
from betahat.numeric.families import Family
from betahat.numeric.matrix import Matrix
from betahat.numeric.triangle import ACCURATE, Triangle, triangulate
from betahat.regression.irls import Likelihood, Sums

_CACHED_CELLS, _DAMPING = 2**17, 0.25
# Making these afresh in each pass would be a fifth of a small fit's time.
_upper = lru_cache(maxsize=4)(np.triu_indices)


def log_odds(x: Matrix, beta: Floats) -> Floats:
    """A row for each class, with its log odds against the reference."""
    eta = np.zeros((beta.size // x.width + 1, x.size))
    eta[1:] = x.times(beta.reshape(-1, x.width).T)
    return eta


def softmax(eta: Floats) -> tuple[Floats, Floats]:
    """The probabilities and their logs. `eta` is overwritten."""
    eta -= eta.max(axis=0)
    chances = np.exp(eta)
    total = chances.sum(axis=0)
    chances /= total
    eta -= np.log(total)
    return chances, eta


def _pair_products(rows: Floats, skip: int) -> Floats:
    """The products of row i with the rows from i + skip on, in the order of `triu_indices`."""
    count = len(rows) - skip
    products, start = np.empty((count * (count + 1) // 2, rows.shape[1])), 0
    for i in range(count):
        np.multiply(rows[i + skip :], rows[i], out=products[start : start + count - i])
        start += count - i
    return products


def _pair_grams(x: Matrix, chances: Floats, weights: Floats | None) -> Floats:
    """The upper triangle of X'WX for each pair of classes, with their chances' product in W."""
    roots = chances if weights is None else chances * np.sqrt(weights)
    pairs, entries = math.comb(len(chances), 2), math.comb(x.width + 1, 2)
    if x.width > 4 * pairs or (x.sparse and x.width > 4 * len(x.dense)):
        upper, classes = _upper(x.width), np.transpose(_upper(len(chances), 1))
        return np.array([x.gram(roots[j] * roots[k])[upper] for j, k in classes])
    # With many classes, the products of columns are worth making once for all the pairs.
    columns, size = x.toarray(), max(256, _CACHED_CELLS // (pairs + entries))
    grams = np.zeros((pairs, entries))
    for start in range(0, x.size, size):
        part = slice(start, start + size)
        grams += _pair_products(roots[:, part], 1) @ _pair_products(columns[:, part], 0).T
    return grams


def _information(grams: Floats, count: int, width: int) -> Floats:
    """Minus the Hessian. A class's own block sums its pairs, which avoids computing 1 - p."""
    by_class = np.zeros((count, count, grams.shape[1]))
    first, second = _upper(count, 1)
    by_class[first, second] = by_class[second, first] = -grams
    by_class[range(count), range(count)] = -by_class.sum(axis=1)
    place = np.zeros((width, width), dtype=np.intp)
    place[_upper(width)] = np.arange(grams.shape[1])
    blocks = by_class[1:, 1:, np.maximum(place, place.T)]
    return blocks.transpose(0, 2, 1, 3).reshape((count - 1) * width, -1)


@dataclass(frozen=True, kw_only=True)
class Multinomial(Likelihood):
    """`shares` are those of the classes in the data, and `mean` is the mean weight of a row."""

    shares: Floats

    @classmethod
    def of(cls, frame: ModelFrame, totals: Floats, n: int) -> "Multinomial":
        total = float(totals.sum())
        return cls(frame, Family("binomial", "logit"), total / n, n, shares=totals / total)

    @cached_property
    def prior_gram(self) -> Floats:
        return self.frame.fold(lambda rows: rows.x.gram(rows.weights))

    def independent(self, columns: Ints) -> Triangle:
        """The factor of X'WX on these columns. The same ones are aliased in every class."""
        frame, gram = self.frame, np.zeros_like(self.prior_gram)
        gram[np.ix_(columns, columns)] = self.prior_gram[np.ix_(columns, columns)]
        return frame.triangle(gram)

    @cached_property
    def columns(self) -> Triangle:
        return self.independent(np.arange(self.frame.design.width))

    def in_every_class(self, columns: Ints) -> Ints:
        """The places of these columns' coefficients."""
        starts = np.arange(self.shares.size - 1) * self.frame.design.width
        return (starts[:, None] + columns).ravel()

    def _curving(self, rows: Rows, chances: Floats) -> Floats:
        """The chances for the curvature. Drawn towards the data, they keep each step modest."""
        return chances + (rows.y - chances) * _DAMPING if self.damped else chances

    def sums(self, beta: Floats | None, *, curvature: bool = True) -> Sums:
        """Without coefficients, the score is that of a step from zero to the flat start."""
        at = self.flat_start() if beta is None else beta

        def summarise(rows: Rows) -> tuple[Any, ...]:
            with np.errstate(all="ignore"):
                chances, logs = softmax(log_odds(rows.x, at))
                shares = rows.y.astype(float, copy=False)
                residuals = shares[1:] - chances[1:]
                if rows.weights is not None:
                    residuals *= rows.weights
                    logs *= rows.weights
                totals = -2 * float(np.vdot(shares, logs)), rows.x.dot(residuals)
                if not curvature:
                    return *totals, 0.0, 0.0
                squares = (shares / np.maximum(chances, 1e-300)).sum(axis=0) - 1
                pearson = squares.sum() if rows.weights is None else squares @ rows.weights
                grams = _pair_grams(rows.x, self._curving(rows, chances), rows.weights)
                return *totals, float(pearson), grams

        deviance, score, pearson, gram = self.frame.fold(summarise, add_each)
        score = score.T.ravel()
        if curvature:
            gram = _information(gram, self.shares.size, self.frame.design.width)
        if beta is None:
            score = gram @ at
        deviance = deviance if math.isfinite(deviance) else math.inf
        return Sums(deviance, pearson, self.mean * self.n, misses=0, score=score, gram=gram)

    def triangle(
        self, beta: Floats | None, gram: Floats, kept: Ints | None, accuracy: float = ACCURATE
    ) -> Triangle:
        at = self.flat_start() if beta is None else beta

        def regram(basis: Floats) -> Floats:
            bases = basis.reshape(self.shares.size - 1, self.frame.design.width, -1)

            def summarise(rows: Rows) -> Floats:
                """The covariance, over the classes, of each row's whitened columns."""
                chances = self._curving(rows, softmax(log_odds(rows.x, at))[0])
                roots = np.sqrt(chances if rows.weights is None else chances * rows.weights)
                mean = sum(rows.x.times(b) * p for b, p in zip(bases, chances[1:], strict=True))
                total = np.zeros((basis.shape[1],) * 2)
                for k, root in enumerate(roots):
                    centred = (rows.x.times(bases[k - 1]) - mean if k else mean) * root
                    total += centred @ centred.T
                return total

            return self.frame.fold(summarise)

        among = self.in_every_class(self.columns.kept) if kept is None else kept
        return triangulate(gram, regram, among=among, accuracy=accuracy)

    def unit(self, sums: Sums) -> float:
        return self.mean

    def exhausted(self, size: float) -> bool:
        """By cases and not by rows, so that a weighted row stops where its repeats would."""
        return super().exhausted(size * min(max(self.mean, 1), 1e3))

    def movement(self, step: Floats) -> float:
        return super().movement(step.reshape(self.shares.size - 1, -1))

    def flat_start(self) -> Floats:
        beta = np.zeros((self.shares.size - 1, self.frame.design.width))
        if self.frame.design.intercept:
            beta[:, 0] = np.log(self.shares[1:] / self.shares[0])
        return beta.ravel()

    @property
    def null_deviance(self) -> float:
        """With only the intercepts, or with equal chances if the model has none."""
        logs = np.log(self.shares if self.frame.design.intercept else 1 / self.shares.size)
        return float(-2 * self.mean * self.n * (self.shares * logs).sum())
