"""Directions from which to look for a new term."""

import numpy as np

from betahat.core.arrays import Floats
from betahat.curves.pursuit.sample import Sample

_STARTS, _CURVED, _PAIRS, _RANDOM = 2, 4, 3, 30
_CELLS = 2_000_000
# Projections more closely correlated than this would lead to the same term.
_ALIKE = 0.9
# What a direction must explain to be clear of chance, in residual variances for each parameter.
_CLEAR = 5


def starts(sample: Sample, rng: np.random.Generator) -> tuple[list[Floats], bool]:
    """The most promising directions for the response, and whether the best is clear of chance."""
    from betahat.kernels.pursuit.passes import line_gains

    r = sample.y - sample.w @ sample.y / sample.n
    tried = _candidates(sample, r, rng)
    spreads = sample.spreads(tried)
    usable = spreads[:, 0] > 1e-9
    tried = tried[usable] / spreads[usable]
    bins = max(3, sample.knot_count // 2 | 1)
    gains, sums = np.empty(len(tried)), np.empty((bins, 5))
    step = max(1, _CELLS // sample.n)
    for i in range(0, len(tried), step):
        line_gains(tried[i : i + step] @ sample.x.T, r, sample.w, sums, gains[i : i + step])
    clear = gains.max() > _CLEAR * (sample.x.shape[1] + 2 * bins) * (sample.w @ r**2) / sample.n
    chosen: list[Floats] = []
    while len(chosen) < _STARTS and gains.max() >= 0:
        # Of gains that differ only by rounding, as in a balanced design, the first is taken.
        chosen.append(tried[np.argmax(gains >= gains.max() * (1 - 1e-9))])
        gains[np.abs(tried @ (sample.variances * chosen[-1])) > _ALIKE] = -1
    return chosen, bool(clear)


def _candidates(sample: Sample, r: Floats, rng: np.random.Generator) -> Floats:
    """The linear fit, principal Hessian directions (Li, 1992), columns, pairs and random ones.

    A product such as x1 x2 has no linear trend, but its Hessian points along x1 + x2 and x1 - x2.
    Among many columns that is blurred, while its largest entries still name the pairs.
    """
    x, (n, p) = sample.x, sample.x.shape
    whitening = 1 / np.sqrt(sample.variances + p / n)
    slope = (sample.w * r) @ x * whitening**2 / n
    rest, white = r - x @ slope, x * whitening
    # Far-out rows would otherwise decide the second moments alone.
    pull = sample.w / (1 + np.einsum("ij,ij->i", white, white) / (2 * p))
    pull *= rest - pull @ rest / pull.sum()
    hessian = (white.T * pull) @ white
    values, vectors = np.linalg.eigh(hessian)
    curved = vectors.T[np.argsort(-np.abs(values))[:_CURVED]] * whitening
    back = sample.axes / whitening
    products = np.triu(np.abs(back @ hessian @ back.T), 1)
    one, other = np.unravel_index(np.argsort(-products, axis=None)[:_PAIRS], products.shape)
    pairs = [sample.axes[one] + sign * sample.axes[other] for sign in (1, -1)]
    # Differences between rows, unlike random numbers, turn with the columns' order and signs.
    ends = x[rng.integers(n, size=(2, _RANDOM))]
    return np.vstack([slope, curved, sample.axes, *pairs, (ends[0] - ends[1]) * whitening**2])
