"""The search for the best optimum, and the check of the one that a start leads to.

A round draws guesses, some fresh and some by redrawing one term of the best fit so far. It sifts
them on a few hundred rows, and descends from those that promise something new. Rounds go on while
they find better fits, and longer if the best one is unconverged or leaves a pattern.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.progress import report_stage
from betahat.curves.nonlinear.box import Box
from betahat.curves.nonlinear.guesses import Guesser
from betahat.curves.nonlinear.local import approach, descend
from betahat.curves.nonlinear.problem import Points, Training
from betahat.curves.nonlinear.sifting import improved, projected
from betahat.curves.nonlinear.solution import Solution
from betahat.curves.nonlinear.symmetry import arranged, terms_of

# Fits whose sums of squares differ by fewer variances than this are alike at about the 5% level.
CLOSE = 4.0
_MOST_ROUNDS = 30


@dataclass(frozen=True)
class Outcome:
    """`own` is where the start led, and `rival` is another optimum that is nearly as good."""

    best: Solution
    own: Solution | None
    rival: Solution | None
    n_guesses: int


def best_fit(
    training: Training, box: Box, start: Floats, *, search: bool, seed: int
) -> Outcome | None:
    """`start` has NaN where there is none. The answer is None if no guess gives a curve."""
    held, whole = training.held, training.whole
    start = np.where(box.fixed, box.lower, start)
    searched = ~held.curve.linear & ~box.fixed
    search, own = search and bool(searched.any()), None
    if not np.isnan(start[searched]).any():
        theta = start
        if np.isnan(start).any():
            theta = projected(held, start[None], box.holding(~np.isnan(start), start))[0][0]
        own = descend(held, theta, box, effort=60 + 20 * start.size if search else 5_000)
    finder = _Search(Guesser(held, box, np.random.default_rng(seed)), start, [own] if own else [])
    if search:
        finder.run()
    found = finder.found
    if whole is not held and found:
        # A sample cannot rank fits that are this close.
        limit = found[0].squares * (1 + 6 / math.sqrt(held.n))
        near = [x for x in found[:3] if x.squares <= limit and (x.converged or x is found[0])]
        report_stage("Fitting all the rows")
        refits = [approach(whole, x.theta, box, whole.precision, effort=40) for x in near]
        if own:
            own = next((new for new, x in zip(refits, near, strict=True) if x is own), None) or (
                approach(whole, own.theta, box, math.inf)
            )
        found = [x for x in (*refits, own) if x]
    if not found:
        return None
    best = _chosen(held, found, own)
    rival = next((x for x in found if _is_rival(held, x, best)), None)
    if search and best.converged:
        theta = arranged(_thinned(held), best.theta, box, start, own=best is own)
        if theta is not best.theta:
            moved = approach(whole, theta, box, whole.precision)
            best = moved if moved and moved.converged and moved.matches(best) else best
    if whole is not held and best.converged and not best.corner:
        # The last step is too small to change anything else, so it needs no pass of its own.
        best = replace(best, theta=box.clipped(best.theta + best.step))
    return Outcome(best, own, rival, finder.n_guesses)


def _chosen(points: Points, found: Sequence[Solution], own: Solution | None) -> Solution:
    """The lowest fit, unless a sounder one is as good for all that the data can tell.

    Noise alone can reward a spike on one row, or a pole between two.
    """
    lowest = min(found, key=lambda x: x.squares)
    limit = lowest.squares + 2 * CLOSE * lowest.variance
    near = [x for x in found if x.squares < limit or x.matches(lowest)]
    ranks = [x.converged * (2 - (len(near) > 1 and points.has_pole(x.theta))) for x in near]
    sound = [x for x, rank in zip(near, ranks, strict=True) if rank == max(ranks)]
    best = min(sound, key=lambda x: x.squares)
    return max((x for x in sound if x.matches(best)), key=lambda x: (x.stationary, x is own))


def _is_rival(points: Points, other: Solution, best: Solution) -> bool:
    if other is best or best.exact or other.squares > best.squares + CLOSE * best.variance:
        return False
    if other.matches(best) or (other.converged and not points.has_pole(other.theta)):
        gap = points.residuals(other.theta) - points.residuals(best.theta)
        return bool(gap @ gap > 0.5 * best.variance)
    return False


def _thinned(points: Points) -> Points:
    return points if points.n <= 1_000 else points.part(slice(None, None, points.n // 500))


def pattern(points: Points, theta: Floats) -> tuple[int, float] | None:
    """An input along which neighbouring residuals are plainly alike, and their correlation."""
    # Tied rows must not stay in the table's order, which may be that of the response.
    mixed = np.random.default_rng(0).permutation(points.n)
    residuals = points.residuals(theta)[mixed]
    orders = (residuals[np.argsort(x[mixed])] for x in points.inputs)
    links = np.nan_to_num([(x[1:] @ x[:-1]) / (x @ x) for x in orders])
    strongest = int(links.argmax())
    link = float(links[strongest])
    return (strongest, link) if link > max(0.25, min(0.8, 3 / math.sqrt(points.n))) else None


@dataclass
class _Search:
    """`found` has the ends of the descents, the lowest first."""

    guesser: Guesser
    start: Floats
    found: list[Solution]
    n_guesses: int = 0
    searched: Ints = field(init=False)

    def __post_init__(self) -> None:
        self.searched = np.flatnonzero(~self.guesser.points.curve.linear & ~self.guesser.box.fixed)

    def run(self) -> None:
        points, idle, doubted = self.guesser.points, 0, not self.found
        for number in range(_MOST_ROUNDS):
            before = self.found[0] if self.found else None
            if before and before.converged and before.exact:
                return
            report_stage(f"Searching, round {number + 1}")
            self._round(number)
            if not self.found:
                continue
            best = self.found[0]
            gained = before is None or best.squares < before.squares - 0.01 * best.variance
            idle, doubted = 0 if gained else idle + 1, doubted or gained
            breadth = self.searched.size + 2 * bool(points.curve.angles)
            patience = min(breadth, 6) if doubted else 1
            if not best.converged or pattern(points, best.theta):
                patience = min(2 * breadth, 8)
            if idle >= patience:
                return

    def _round(self, number: int) -> None:
        guesser, box = self.guesser, self.guesser.box
        points, size = guesser.points, self.searched.size
        sample, rows = self._sample(number)
        count = min(48 * 2 ** (size - 1), 400) * (2 if number else 1)
        if points.curve.angles:
            count += min(int(1.5 * guesser.widest_angle), 4_000)
        guesses = self._varied(guesser.draw(count, rows), number)
        self.n_guesses += count
        guesses, squares = projected(sample, guesses, box)
        squares[guesser.aliased(guesses, sample)] = np.inf
        # The redrawn guesses start nearer, and must not crowd out the fresh ones.
        width = min(4 * size, 12) * (2 if number else 1)
        kept = np.concatenate([2 * np.argsort(squares[i::2])[:width] + i for i in (0, 1)])
        kept = np.union1d(kept, np.arange(width // 2))
        kept = kept[np.isfinite(squares[kept])]
        known = [x.theta for x in self.found[:4]]
        extra = [self.start] if not number and not np.isnan(self.start[self.searched]).any() else []
        theta, squares = projected(sample, np.vstack([*known, *extra, guesses[kept]]), box)
        theta, squares = self._sifted(sample, theta, squares, len(known))
        for guess in self._promising(sample, theta, squares, len(known)):
            self._descend(guess)

    def _sample(self, number: int) -> tuple[Points, Ints]:
        """Rows to sift on and rows to put features at. Both favour what is not yet explained."""
        points, random = self.guesser.points, self.guesser.random
        if self.found and number % 3 < 2:
            left = points.residuals(self.found[0].theta)
        else:
            left = points.weighted(points.y - points.y.mean())
        shares = np.square(left / np.abs(left).max())
        shares = np.nan_to_num(shares / shares.sum()) + 1 / points.n
        running = np.cumsum(shares)

        def spread(count: int) -> Ints:
            marks = (np.arange(count) + random.random(count)) * (running[-1] / count)
            return np.asarray(np.minimum(np.searchsorted(running, marks), points.n - 1))

        count = (100 + 20 * self.start.size) * min(1 + number, 3)
        if points.n <= 1.5 * count:
            return points, spread(256)
        rows = spread(count)
        return points.sample(rows, shares[rows] * (count / running[-1])), rows

    def _varied(self, guesses: Floats, number: int) -> Floats:
        """Make every other guess agree with a good fit, or with the start, except in one part."""
        random, half = self.guesser.random, guesses[1::2]
        if not number and not self.found:
            half[:] = np.where(np.isnan(self.start), half, self.start)
        if self.found and self.searched.size > 1:
            parents = np.array([x.theta for x in self.found[:3]])
            parents = parents[(random.random(len(half)) ** 3 * len(parents)).astype(int)]
            terms = [x for x in terms_of(self.guesser.points.curve) if len(x) < self.searched.size]
            parts = np.zeros((len(terms) * 3 + self.searched.size, self.start.size), bool)
            for row, part in zip(parts, [*terms * 3, *self.searched], strict=True):
                row[part] = True
            half[:] = np.where(parts[random.integers(len(parts), size=len(half))], half, parents)
        return guesses

    def _sifted(
        self, sample: Points, theta: Floats, squares: Floats, known: int
    ) -> tuple[Floats, Floats]:
        """Improve the guesses, and drop the worse half from time to time. The `known` stay."""
        damping, size = np.full(len(theta), 0.1), self.searched.size
        for stage in range(min(size, 3) if len(theta) else 0):
            for _ in range(3 + stage + (size > 3)):
                theta, squares, damping = improved(
                    sample, theta, squares, damping, self.guesser.box
                )
            squares[known:][self.guesser.aliased(theta[known:], sample)] = np.inf
            order = known + np.argsort(squares[known:])[: max(4, (len(theta) - known) // 2)]
            kept = np.append(np.arange(known), order[np.isfinite(squares[order])])
            theta, squares, damping = theta[kept], squares[kept], damping[kept]
        return theta, squares

    def _promising(
        self, sample: Points, theta: Floats, squares: Floats, known: int
    ) -> Iterator[Floats]:
        """A few guesses that come near the best, and are not on their way to a known optimum.

        On the way there, a guess's excess of squares is about its squared distance from that fit.
        """
        if len(theta) == known:
            return
        residuals, lowest = sample.residuals(theta), squares.min()
        variance = lowest / max(self.guesser.points.n - self.start.size, 1)
        # A weighted sample has the sum of squares of all the rows, with more noise in it.
        noise = variance * self.guesser.points.n / sample.n
        margin = 2 * CLOSE * variance
        if sample is not self.guesser.points:
            margin += 3 * lowest / math.sqrt(sample.n)
        seen = [i for i in range(known) if self.found[i].converged]
        stalled = [i for i in range(known) if squares[i] < 0.999 * self.found[i].squares]
        tried = 0
        for i in sorted(
            {*range(known, len(theta)), *stalled} - set(seen), key=lambda i: squares[i]
        ):
            if tried == 3 or squares[i] > lowest + margin:
                return
            distances = np.square(residuals[seen] - residuals[i]).sum(axis=1)
            excess = squares[i] - squares[seen]
            if not (distances < 3 * excess + 0.05 * noise).any():
                seen.append(i)
                tried += 1
                yield theta[i]

    def _descend(self, theta: Floats) -> None:
        points, box = self.guesser.points, self.guesser.box
        found = approach(points, theta, box, points.precision, effort=40)
        if found and not found.stationary:
            # A long curved valley is short once the linear parameters are solved for.
            thin = _thinned(points)
            state = (*projected(thin, found.theta[None], box), np.array([1e-3]))
            for _ in range(60):
                if (state := improved(thin, *state, box))[2][0] > 1e3:
                    break
            again = approach(points, state[0][0], box, points.precision, effort=60)
            found = again if again and again.matches(found) else found
        if found is None or self.guesser.aliased(found.theta[None], points)[0]:
            return
        same = [x for x in self.found if x.matches(found) and found.matches(x)]
        if all(found.converged > x.converged for x in same):
            self.found = sorted([*self.found, found], key=lambda x: x.squares)
