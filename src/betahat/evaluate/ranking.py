"""How well scores rank the events above the other cases: the area, and DeLong's variance of it.

Weights are numbers of cases. The variance is that of DeLong, DeLong and Clarke-Pearson (1988),
from each case's placement: the share of the other class that it is correctly ordered against.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from betahat.core.arrays import Bools, Floats, Ints

_PIECE = 16_384


def area(scores: Floats, events: Bools, weights: Floats | None = None) -> float:
    """The chance that an event outranks another case, with ties counted half.

    It is NaN if either class is absent.
    """
    return Ranking.of(scores, events, weights).area


@dataclass(frozen=True)
class Ranking:
    """The distinct scores from the highest down, and the cases that have been passed.

    `hits[j]` counts the events among the `j` highest scores, and `alarms[j]` the other cases.
    """

    scores: Floats
    hits: Floats
    alarms: Floats

    @classmethod
    def of(cls, scores: Floats, events: Bools, weights: Floats | None = None) -> "Ranking":
        if weights is None:
            # Sorting values is several times faster than sorting positions. So each class is
            # sorted alone, and the stable sort has only to merge two runs.
            count = np.count_nonzero(events)
            both = np.empty(scores.size, scores.dtype)
            scores.compress(events, out=both[:count]).sort()
            scores.compress(~events, out=both[count:]).sort()
            order = both.argsort(kind="stable")[::-1]
            return cls._of_sorted(both[order], order < count, None)
        order = scores.argsort()[::-1]
        return cls._of_sorted(scores[order], events[order], weights[order])

    @classmethod
    def _of_sorted(cls, scores: Floats, events: Bools, weights: Floats | None) -> "Ranking":
        hits, alarms = np.zeros(scores.size + 1), np.zeros(scores.size + 1)
        for passed, chosen in ((hits, events), (alarms, ~events)):
            passed[1:] = chosen if weights is None else chosen * weights
            passed.cumsum(out=passed)
        ends = np.ones(scores.size + 1, bool)
        ends[1:-1] = scores[1:] != scores[:-1]
        if ends.all():
            return cls(scores, hits, alarms)
        return cls(scores[ends[1:]], hits[ends], alarms[ends])

    @property
    def n_events(self) -> float:
        return float(self.hits[-1])

    @property
    def n_others(self) -> float:
        return float(self.alarms[-1])

    def pieces(self) -> Iterator[tuple[int, Floats, Floats]]:
        """A start, with `hits` and `alarms` from there, in overlapping parts that fit the cache."""
        for start in range(0, self.scores.size, _PIECE):
            part = slice(start, start + _PIECE + 1)
            yield start, self.hits[part], self.alarms[part]

    @cached_property
    def area(self) -> float:
        pairs = self.n_events * self.n_others
        won = sum(float(np.diff(alarms) @ _midway(hits)) for _, hits, alarms in self.pieces())
        return won / pairs if pairs else math.nan

    def _deviations(self, hits: Floats, alarms: Floats) -> tuple[Floats, Floats]:
        """The placement, less the area, of an event and of another case at each score."""
        of_events = 1 - _midway(alarms) / self.n_others
        return of_events - self.area, _midway(hits) / self.n_events - self.area

    @cached_property
    def std_error(self) -> float:
        """NaN without two cases of each class."""
        if min(self.n_events, self.n_others) <= 1:
            return math.nan
        squares = np.zeros(2)
        for _, hits, alarms in self.pieces():
            of_events, of_others = self._deviations(hits, alarms)
            squares += np.diff(hits) @ of_events**2, np.diff(alarms) @ of_others**2
        return self._std_error(squares)

    def _std_error(self, squares: Floats) -> float:
        sizes = np.array([self.n_events, self.n_others])
        return math.sqrt((squares / (sizes * (sizes - 1))).sum())

    def _deviation_of_each(self, scores: Floats, events: Bools) -> Floats:
        order = scores.argsort()[::-1]
        ordered = scores[order]
        places = np.append(0, (ordered[1:] != ordered[:-1]).cumsum())
        of_events, of_others = self._deviations(self.hits, self.alarms)
        deviations = np.empty(scores.size)
        deviations[order] = np.where(events[order], of_events[places], of_others[places])
        return deviations

    def paired_std_error(
        self, other: "Ranking", scores: tuple[Floats, Floats], events: Bools, weights: Floats | None
    ) -> float:
        """Of the difference in area between two rankings, given the cases that both are made of."""
        if math.isnan(self.std_error):
            return math.nan
        gaps = self._deviation_of_each(scores[0], events)
        gaps -= other._deviation_of_each(scores[1], events)
        squares = gaps**2 if weights is None else weights * gaps**2
        return self._std_error(np.array([squares @ events, squares @ ~events]))

    def cutoffs(self, points: Ints) -> Floats:
        """For each `j`, a value that only the `j` highest scores exceed: midway to the next one."""
        last = self.scores.size - 1
        above, below = self.scores[np.maximum(points - 1, 0)], self.scores[np.minimum(points, last)]
        middle = above / 2 + below / 2
        # Between two neighbouring floats, the middle can round to the upper one.
        middle = np.where(middle < above, middle, below)
        return np.where(points == 0, np.inf, np.where(points > last, -np.inf, middle))


def _midway(passed: Floats) -> Floats:
    return (passed[1:] + passed[:-1]) / 2
