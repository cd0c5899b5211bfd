"""What a projection pursuit fit notices about itself."""

from collections.abc import Iterator

import numpy as np

from betahat.classify.borrowed.features import Features
from betahat.core.arrays import Floats, Ints
from betahat.core.errors import listed, quoted
from betahat.core.values import Finding
from betahat.curves.pursuit.choosing import Choice
from betahat.curves.pursuit.ridges import Ridges
from betahat.curves.pursuit.sample import Sample
from betahat.curves.pursuit.search import IDLE

_ROWS_A_PARAMETER = 5
_SLIGHT, _CLOSE = 0.01, 0.99


def about_rows(sample: Sample, terms: int, *, guessed: bool) -> Iterator[Finding]:
    """`guessed` says that there were too few rows to choose the number of terms."""
    n, parameters = sample.n, terms * (sample.x.shape[1] + 1)
    if guessed:
        yield Finding(
            "too_few_rows",
            f"With only {n} rows the number of terms cannot be cross-validated, so it is 1, and "
            "its direction and curve may be largely chance.",
            "Gather more rows, or use lm.",
        )
    elif n < _ROWS_A_PARAMETER * parameters:
        yield Finding(
            "too_few_rows",
            f"There are {n:,} rows for at least {parameters:,} parameters, fewer than "
            f"{_ROWS_A_PARAMETER} for each, so the directions may be largely chance.",
            "Use fewer columns or terms, or gather more rows. Judge the model on held-out rows.",
        )


def about_columns(sample: Sample, features: Features) -> Iterator[Finding]:
    yield from features.findings()
    # A factor's levels always add up to 1, so only numbers are worth naming.
    numbers = np.array(features.table()["kind"])[features.used] == "number"
    tied = numbers & ((sample.axes**2).sum(axis=1) < 1 - 1e-6)[: numbers.size]
    if tied.any() and sample.x.shape[1] < sample.n - 1:
        names = quoted(np.array(features.design.names)[features.used][tied])
        yield Finding(
            "collinear_columns",
            f"These columns are exact combinations of others, and share their weight: {names}.",
            "The predictions hold. Remove the repeats to make the directions easier to read.",
            "note",
        )


def about_terms(
    ridges: Ridges, variances: Floats, converged: bool, iterations: int
) -> Iterator[Finding]:
    """`variances` are those of the terms, as shares of the response's."""
    if not converged:
        yield Finding(
            "not_converged",
            f"The fit was still improving at the limit of {iterations:,} iterations, so the "
            "directions are not final.",
            "Raise iterations, or use fewer terms.",
        )
    idle = (np.flatnonzero(variances < IDLE) + 1).tolist()
    if idle:
        yield Finding(
            "idle_terms",
            f"These terms are all but flat, so their directions mean nothing: {listed(idle)}.",
            "Use fewer terms." if idle[0] > 1 else "The columns may say little about the response.",
            "note",
        )
    degrees = _degrees(ridges)
    alike = (np.flatnonzero((variances >= _SLIGHT) & (degrees == k)) + 1 for k in (1, 2))
    if plain := sorted(int(term) for terms in alike if terms.size > 1 for term in terms):
        yield Finding(
            "interchangeable_terms",
            "These terms are close to lines or parabolas, so other mixtures of their directions "
            f"would fit about as well: {listed(plain)}.",
            "The predictions hold. Read which columns they use together, not each direction.",
            "note",
        )


def _degrees(ridges: Ridges) -> Ints:
    """1 for a function that is nearly a line among most rows, 2 for a parabola, and else 3."""
    z = ridges.knots[:, 1:-1]
    heights = ridges.heights(z)
    heights -= heights.mean(axis=1, keepdims=True)
    powers = np.linalg.qr((z - z.mean(axis=1, keepdims=True))[..., None] ** np.arange(3)).Q
    followed = np.square(heights[:, None] @ powers)[:, 0].cumsum(axis=1)
    return np.asarray((followed < _CLOSE * np.square(heights).sum(axis=1)[:, None]).sum(axis=1))


def about_choice(choice: Choice) -> Iterator[Finding]:
    if choice.errors[choice.terms] >= choice.errors[0]:
        yield Finding(
            "no_better_than_guessing",
            "On held-out rows, the model does no better than a constant prediction.",
            "The columns may say little about the response.",
        )
    elif choice.terms == choice.most > 1:
        yield Finding(
            "still_improving",
            f"The held-out error was still falling at {choice.most} terms, the most tried.",
            "Raise max_terms.",
            "note",
        )
