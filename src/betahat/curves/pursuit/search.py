"""Adding terms one at a time, then removing the weakest, as in Friedman's SMART (1984)."""

import numpy as np

from betahat.core.arrays import Floats
from betahat.curves.pursuit.backfitting import Fit, Tolerance, backfit
from betahat.curves.pursuit.ridges import Ridges
from betahat.curves.pursuit.sample import Sample
from betahat.curves.pursuit.starts import starts

_FIRST_ROWS, _ROWS_A_COLUMN = 2_000, 30
# Iterations to judge a start, and to refit a model on the way to the one that is wanted.
_TRIAL, _ROUGH = 4, 15
_LOOSE, _TIGHT = Tolerance(1.5, 3e-3), Tolerance(0.05, 5e-4)
# Below this share of the response's variance, a term does nothing.
IDLE = 1e-4


class Search:
    """`fits` has the best model so far of one term, of two, and so on.

    They are fitted to a `sample` of a large table, which grows when it shows no clear next term.
    """

    def __init__(self, whole: Sample, seed: int) -> None:
        self.whole, self._rng = whole, np.random.default_rng(seed)
        self.sample = whole.drawn(max(_FIRST_ROWS, _ROWS_A_COLUMN * whole.x.shape[1]), self._rng)
        self.fits: list[Fit] = []

    def _refitted(self, ridges: Ridges) -> Fit:
        return backfit(self.sample, ridges, _ROUGH, _LOOSE)

    def variances(self, terms: int) -> Floats:
        """The variance of each term in the model of so many."""
        return self.sample.variances_of(self.fits[terms - 1].ridges.at(self.sample.x))

    def grow(self, *, spare: bool = False) -> None:
        """Add a term. A `spare` one is likely to be removed again, and is worth no more rows."""
        while True:
            earlier = [fit.ridges for fit in self.fits[-1:]]
            rest = self.sample.less(*earlier) if earlier else self.sample
            directions, clear = starts(rest, self._rng)
            if clear or spare or self.sample is self.whole:
                break
            self.sample = self.whole.drawn(4 * self.sample.n, self._rng)
            self.fits[-1:] = map(self._refitted, earlier)
        used = sum(float(ridges.freedom.sum()) for ridges in earlier)
        tried = [backfit(rest, Ridges.flat(x), _TRIAL, _LOOSE, used) for x in directions]
        new = min(tried, key=lambda fit: fit.score).ridges
        self.fits.append(self._refitted(Ridges.joined([*earlier, new])))

    def prune(self, least: int) -> None:
        """Drop the term that varies least and refit, down to `least` terms, if that is better."""
        for count in range(len(self.fits) - 1, least - 1, -1):
            larger, old = self.fits[count].ridges, self.fits[count - 1]
            order = np.argsort(-self.variances(count + 1), kind="stable")
            if old.n < self.sample.n:
                old = self._refitted(old.ridges)
            new = self._refitted(larger[order[:-1]])
            self.fits[count - 1] = min(old, new, key=lambda fit: fit.score)

    def on_every_row(self, terms: int) -> Fit:
        """The model of so many terms, as roughly fitted as the others."""
        fit = self.fits[terms - 1]
        return fit if fit.n == self.whole.n else backfit(self.whole, fit.ridges, _ROUGH, _LOOSE)

    def finished(self, terms: int, iterations: int) -> Fit:
        """The model of so many terms, fitted to every row until it settles."""
        ridges = self.fits[terms - 1].ridges
        # The long first steps cost less on a part of the rows.
        if (count := self.whole.n // 8) > 2 * self.sample.n:
            ridges = backfit(self.whole.drawn(count, self._rng), ridges, _ROUGH, _TIGHT).ridges
        return backfit(self.whole, ridges, iterations, _TIGHT)
