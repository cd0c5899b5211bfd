"""What a ranking says at each cut-off: its curves, its best points and its calibration."""

import math

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.evaluate.ranking import Ranking
from betahat.evaluate.rates import rate_parts, share
from betahat.numeric.proportions import exact_limits

_KEPT_STEPS = 200
_CALIBRATION_GROUPS = 10


def curve_at(ranking: Ranking, points: Ints) -> dict[str, Floats]:
    """The rates when, for each `j` of the points, the `j` highest scores predict the event."""
    tp, fp = ranking.hits[points], ranking.alarms[points]
    parts = rate_parts(tp, fp, ranking.n_events - tp, ranking.n_others - fp)
    return {"cutoff": ranking.cutoffs(points), **{name: share(*x) for name, x in parts.items()}}


def thinned(ranking: Ranking) -> Ints:
    """A bounded number of points, between which neither rate moves by more than 0.005."""
    size = ranking.scores.size
    if size <= 4 * _KEPT_STEPS:
        return np.arange(size + 1)
    steps = np.linspace(0, 1, _KEPT_STEPS + 1)
    after = np.concatenate([x.searchsorted(steps * x[-1]) for x in (ranking.hits, ranking.alarms)])
    return np.unique(np.concatenate([after, after - 1, [1, size]]).clip(0, size))


def cheapest(ranking: Ranking, false_positive: float, false_negative: float) -> int:
    """The point of least total cost. Of several, the one with the highest cut-off."""
    best, most = 0, 0.0
    # A saving this small is rounding error, which must not decide between equal points.
    slack = 1e-15 * (false_negative * ranking.n_events + false_positive * ranking.n_others)
    for start, hits, alarms in ranking.pieces():
        saved = false_negative * hits - false_positive * alarms
        if (top := float(saved.max())) > most + slack:
            best, most = start + int(np.argmax(saved >= top - slack)), top
    return best


def average_precision(ranking: Ranking) -> float:
    """The mean, over the events, of the precision at each one's score."""
    total = sum(
        float(np.diff(hits) @ (hits[1:] / (hits[1:] + alarms[1:])))
        for _, hits, alarms in ranking.pieces()
    )
    return float(share(total, ranking.n_events))


def calibration(ranking: Ranking, level: float) -> tuple[dict[str, Floats], float]:
    """Groups of about equal size from the lowest scores up, and the Brier score.

    Scores outside 0 to 1 are not probabilities, and have neither.
    """
    scores = ranking.scores
    if scores[0] > 1 or scores[-1] < 0:
        return {}, math.nan
    total = ranking.n_events + ranking.n_others
    sums, squares = np.zeros((3, _CALIBRATION_GROUPS)), 0.0
    for start, hits, alarms in ranking.pieces():
        chances, passed = scores[start : start + hits.size - 1], hits + alarms
        events, sizes = np.diff(hits), np.diff(passed)
        expected = sizes * chances
        squares += float(events @ (1 - chances) ** 2 + (sizes - events) @ chances**2)
        # Equal scores stay together, in the group where the middle one of them falls.
        limits = np.linspace(0, total, _CALIBRATION_GROUPS + 1)[1:-1]
        edges = [0, *(passed[1:] - sizes / 2).searchsorted(limits), sizes.size]
        for group in np.flatnonzero(np.diff(edges)):
            part = slice(edges[group], edges[group + 1])
            sums[:, group] += sizes[part].sum(), expected[part].sum(), events[part].sum()
    sizes, expected, events = sums[:, sums[0] > 0][:, ::-1]
    low, high = exact_limits(events, sizes, level)
    groups = {"n": sizes, "predicted": expected / sizes, "observed": events / sizes}
    return {**groups, "conf_low": low, "conf_high": high}, squares / total
