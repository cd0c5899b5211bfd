"""The two penalties on a term, and the choice of their strengths.

For coefficients c and direction a they are `strengths[0] c'Rc` and `strengths[1] a'a c'Sc`, where
R, which is `forms[0]`, measures bending, and S the mean squared slope. The second is the mean
squared gradient of the term, so for a straight line it is the penalty of ridge regression.

Parameters are ordered as in `linearise`, but without the residual.
"""

from betahat.core.arrays import Floats
from betahat.kernels.compiling import kernel, step


@kernel
def fill_forms(knots: Floats, levels: Floats, forms: Floats) -> None:
    """Add R and S to zeros. `levels` has the share of the rows below each knot."""
    last = knots.shape[1] - 1
    for k in range(knots.shape[0]):
        earlier = 0.0
        for j in range(last + 1):
            below, above = max(j - 1, 0), min(j + 1, last)
            # The slope at a knot is this multiple of the difference of two coefficients.
            own = 2 / (knots[k, above] - knots[k, below])
            mass = (levels[above] - levels[below]) / 2
            for a in range(2):
                for b in range(2):
                    forms[k, 1, j + a, j + b] += mass * own * own * (1 if a == b else -1)
            if j:
                # Bending counts for more where the knots, and so the rows, are far apart.
                weight = ((knots[k, j] - knots[k, below]) * last / 4) ** 2 * last
                change = (earlier, -earlier - own, own)
                for a in range(3):
                    for b in range(3):
                        forms[k, 0, below + a, below + b] += weight * change[a] * change[b]
            earlier = own


@step
def _sizes(
    k: int, directions: Floats, coefficients: Floats, forms: Floats, pulls: Floats
) -> tuple[float, float, float]:
    """c'Rc, c'Sc and a'a. Rc and Sc are left in `pulls`."""
    count = coefficients.shape[1]
    bending = steepness = length = 0.0
    for i in range(count):
        pulls[0, i] = pulls[1, i] = 0
        for j in range(max(i - 2, 0), min(i + 3, count)):
            # Neither form sees a constant, and leaving it out keeps rounding small.
            change = coefficients[k, j] - coefficients[k, i]
            pulls[0, i] += forms[k, 0, i, j] * change
            pulls[1, i] += forms[k, 1, i, j] * change
        bending += pulls[0, i] * (coefficients[k, i] - coefficients[k, 0])
        steepness += pulls[1, i] * (coefficients[k, i] - coefficients[k, 0])
    for i in range(directions.shape[1]):
        length += directions[k, i] ** 2
    return max(bending, 0.0), max(steepness, 0.0), length


@kernel
def penalty(
    directions: Floats, coefficients: Floats, forms: Floats, strengths: Floats, pulls: Floats
) -> float:
    total = 0.0
    for k in range(directions.shape[0]):
        bending, steepness, length = _sizes(k, directions, coefficients, forms, pulls)
        total += strengths[k, 0] * bending + strengths[k, 1] * length * steepness
    return total


@kernel
def penalise(
    directions: Floats,
    coefficients: Floats,
    forms: Floats,
    strengths: Floats,
    pulls: Floats,
    variances: Floats,
    n: int,
    gram: Floats,
    matrix: Floats,
    gradient: Floats,
) -> None:
    """The Gauss-Newton equations of the penalised fit, from the lower triangle of `gram`."""
    terms, p, count = directions.shape[0], directions.shape[1], coefficients.shape[1]
    for i in range(gradient.size):
        gradient[i] = gram[i + 1, 0]
        for j in range(i + 1):
            matrix[i, j] = matrix[j, i] = gram[j + 1, i + 1] = gram[i + 1, j + 1]
    for k in range(terms):
        _, steepness, length = _sizes(k, directions, coefficients, forms, pulls)
        smooth, shrink = strengths[k, 0], strengths[k, 1]
        a, c = k * p, terms * p + k * count
        for i in range(p):
            gradient[a + i] -= shrink * steepness * directions[k, i]
            matrix[a + i, a + i] += shrink * steepness + 1e-9 * n * variances[i]
            # Stretching a direction is the spline's job, so steps keep the projection's variance.
            held = 1e3 * n * (steepness + 1e-9) * variances[i] * directions[k, i]
            for j in range(p):
                matrix[a + i, a + j] += held * variances[j] * directions[k, j]
            for j in range(count):
                matrix[a + i, c + j] += shrink * directions[k, i] * pulls[1, j]
                matrix[c + j, a + i] = matrix[a + i, c + j]
        for i in range(count):
            gradient[c + i] -= smooth * pulls[0, i] + shrink * length * pulls[1, i]
            # This and the like term above damp steps that no row has a say in.
            matrix[c + i, c + i] += 1e-4 + 1e-9 * n
            for j in range(count):
                # Terms could trade constants freely, so only the first may change its level.
                matrix[c + i, c + j] += (n / count**2 if k else 0.0) + (
                    smooth * forms[k, 0, i, j] + shrink * length * forms[k, 1, i, j]
                )


@step
def _freedom(start: int, stop: int, gram: Floats, inverse: Floats) -> float:
    """The effective number of the parameters in a range."""
    total = 0.0
    for i in range(start, stop):
        for j in range(inverse.shape[0]):
            total += inverse[i, j] * gram[i + 1, j + 1]
    return total


@kernel
def retune(
    directions: Floats,
    coefficients: Floats,
    forms: Floats,
    strengths: Floats,
    pulls: Floats,
    n: int,
    variance: float,
    gram: Floats,
    inverse: Floats,
    freedom: Floats,
) -> None:
    """Move the strengths towards the best marginal likelihood, and update the terms' `freedom`.

    Each becomes the residual variance times the degrees of freedom that it governs, over the size
    of what it penalises (MacKay, 1992; Wood and Fasiolo, 2017).
    """
    terms, p, count = directions.shape[0], directions.shape[1], coefficients.shape[1]
    for k in range(terms):
        bending, steepness, length = _sizes(k, directions, coefficients, forms, pulls)
        c, bent = terms * p + k * count, count - 2.0
        turning = _freedom(k * p, (k + 1) * p, gram, inverse)
        # The first term's level is the intercept.
        freedom[k] = max(turning + _freedom(c, c + count, gram, inverse) - (k == 0), 0.0)
        for i in range(count):
            for j in range(count):
                bent -= strengths[k, 0] * inverse[c + i, c + j] * forms[k, 0, i, j]
        smooth = variance * max(bent, 1e-3) / (bending + 1e-30)
        shrink = variance * (1 + max(turning, 0.0)) / (length * steepness + 1e-30)
        strengths[k, 0] = min(max(smooth, 1e-9), 30 * strengths[k, 0], 10.0 * n)
        strengths[k, 1] = min(max(shrink, 1e-7), 30 * strengths[k, 1], 100.0 * n)
