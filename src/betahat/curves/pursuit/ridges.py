"""A sum of ridge functions: quadratic splines of projections."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from betahat.core.arrays import Floats, Ints

# The share of even spacing that is mixed into the quantiles.
_EVEN = 0.4
# How far a function goes on beyond the training projections, as a share of their range.
_MARGIN = 0.25
_FIRST_STRENGTHS = (0.1, 3.0)


@cache
def levels(count: int) -> Floats:
    """The share of the rows below each of `count` knots. They are closer in the tails."""
    return np.asarray((1 - np.cos(np.linspace(0, np.pi, count))) / 2)


def knots_for(z: Floats, count: int) -> Floats:
    """Knots for each row of projections: quantiles, evened out so that ties keep them apart."""
    n, ordered = z.shape[1], np.sort(z)
    places = (n - 1) * levels(count)
    below = np.minimum(places.astype(np.intp), n - 2)
    lower = ordered.take(below, axis=1)
    quantiles = lower + (places - below) * (ordered.take(below + 1, axis=1) - lower)
    # The two ends are left out of the spacing, since one wild row could decide it.
    low, high = quantiles[:, 1:2], quantiles[:, -2:-1]
    gap = np.maximum(high - low, 0.1) / (count - 3)
    even = (low + high) / 2 + gap * (np.arange(count) - (count - 1) / 2)
    knots: Floats = quantiles + _EVEN * (even - quantiles)
    knots[:, 0] = np.minimum(knots[:, 0], ordered[:, 0])
    knots[:, -1] = np.maximum(knots[:, -1], ordered[:, -1])
    return knots


def reach_of(z: Floats) -> Floats:
    """The lowest and the highest projection at which each term's function still changes."""
    low, high = z.min(axis=1), z.max(axis=1)
    return np.column_stack([low - _MARGIN * (high - low), high + _MARGIN * (high - low)])


@dataclass(frozen=True)
class Ridges:
    """Each array has a row for each term.

    `strengths` are those of its two penalties, and `freedom` is its effective degrees of freedom.
    """

    directions: Floats
    knots: Floats
    coefficients: Floats
    strengths: Floats
    freedom: Floats

    def __len__(self) -> int:
        return len(self.directions)

    def __getitem__(self, terms: Ints | slice) -> "Ridges":
        return Ridges(*(x[terms] for x in vars(self).values()))

    @classmethod
    def flat(cls, direction: Floats) -> "Ridges":
        """One term that is zero everywhere."""
        knots, strengths = np.array([[-1.0, 1.0]]), np.array([_FIRST_STRENGTHS])
        return cls(direction[None], knots, np.zeros((1, 3)), strengths, np.zeros(1))

    @classmethod
    def joined(cls, parts: Sequence["Ridges"]) -> "Ridges":
        return cls(*map(np.concatenate, zip(*(vars(x).values() for x in parts), strict=True)))

    def heights(self, z: Floats) -> Floats:
        """Each term's function at its row of projections."""
        from betahat.kernels.pursuit.passes import heights

        out = np.empty(z.shape)
        heights(np.ascontiguousarray(z), self.knots, self.coefficients, out)
        return out

    def at(self, x: Floats) -> Floats:
        return self.heights(self.directions @ x.T)

    def total(self, x: Floats) -> Floats:
        return np.asarray(self.at(x).sum(axis=0))

    def within(self, reach: Floats, z: Floats) -> Floats:
        """The heights for new rows, which stay level beyond the `reach`."""
        return self.heights(np.clip(z, reach[:, :1], reach[:, 1:]))

    def moved(self, step: Floats) -> "Ridges":
        """The terms after a step in all their directions and then all their coefficients."""
        split = self.directions.size
        directions = self.directions + step[:split].reshape(self.directions.shape)
        coefficients = self.coefficients + step[split:].reshape(self.coefficients.shape)
        return Ridges(directions, self.knots, coefficients, self.strengths, self.freedom)

    def on_knots(self, knots: Floats) -> Floats:
        """The coefficients of nearly the same functions on other knots."""
        count = knots.shape[1]
        values = self.heights(np.hstack([knots, (knots[:, 1:] + knots[:, :-1]) / 2]))
        inner = 2 * values[:, count:] - (values[:, : count - 1] + values[:, 1:count]) / 2
        return np.hstack([values[:, :1], inner, values[:, count - 1 : count]])
