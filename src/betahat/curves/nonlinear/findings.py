"""What a nonlinear fit has to say about its optimum."""

from collections.abc import Iterator, Sequence

import numpy as np

from betahat.core.arrays import Bools, Floats
from betahat.core.errors import FormulaError, listed
from betahat.core.numbers import number
from betahat.core.values import Finding
from betahat.curves.nonlinear.box import Box
from betahat.curves.nonlinear.equation import Equation
from betahat.curves.nonlinear.guesses import Guesser
from betahat.curves.nonlinear.problem import Points, Training
from betahat.curves.nonlinear.search import Outcome, pattern
from betahat.curves.nonlinear.solution import Plane, Solution
from betahat.regression.findings import exact_fit


def _values(names: Sequence[str], theta: Floats, which: Bools | None = None) -> str:
    chosen = range(theta.size) if which is None else np.flatnonzero(which).tolist()
    return listed(f"{names[j]} = {number(theta[j])}" for j in chosen)


def fit_findings(
    equation: Equation, training: Training, box: Box, outcome: Outcome, plane: Plane
) -> Iterator[Finding]:
    """`plane` is the tangent in all the parameters that are not fixed."""
    best, names = outcome.best, equation.curve.names
    if not best.stationary or plane.loose.any():
        yield _failure(equation, training.held, box, outcome, plane)
    else:
        size = training.whole.size**2
        yield from exact_fit(0 if best.exact else best.squares, size, training.whole.n - plane.rank)
        yield from _other_optima(names, outcome)
    if (pinned := ~best.free & ~box.fixed).any():
        yield Finding(
            "active_bound",
            f"These estimates lie on a bound, beyond which the fit would be better: "
            f"{_values(names, best.theta, pinned)}. Standard errors and p-values assume that none "
            "does.",
            "Rely on the profile intervals, or fix such a parameter with equal bounds.",
        )
    if best.corner:
        yield Finding(
            "corner",
            "The best fit puts a corner of the curve on a row of the data, where it has no "
            "derivative. The standard errors are those on one side of it.",
            "Rely on the profile intervals.",
            "note",
        )
    if training.held.has_pole(best.theta):
        yield Finding(
            "pole",
            "A divisor in the fitted curve passes through zero within the data, so between some "
            "rows the curve may jump or be infinite.",
            "Look at the plot. Bounds can keep the divisor on one side of zero.",
        )
    if best.converged and not best.exact:
        yield from _misfit(training, best)


def _redundant(points: Points, box: Box) -> Bools:
    """The parameters that are undetermined wherever they are, and not just at the estimates."""
    guesses = Guesser(points, box, np.random.default_rng(0)).draw(60, np.arange(points.n))
    triangles = (x for x in map(points.triangle, guesses) if np.isfinite(x.sum()))
    planes = [Plane.of(triangle[:, :-1], ~box.fixed) for triangle in triangles]
    rank = max((plane.rank for plane in planes), default=0)
    return np.asarray(np.any([x.loose for x in planes if x.rank == rank], axis=0))


def _failure(
    equation: Equation, points: Points, box: Box, outcome: Outcome, plane: Plane
) -> Finding:
    best, curve, names = outcome.best, equation.curve, equation.curve.names
    if plane.loose.any() and (redundant := _redundant(points, box) & plane.loose).any():
        culprits = [names[j] for j in np.flatnonzero(redundant)]
        for name in (x for x in culprits if x in equation.lookalikes):
            raise FormulaError(
                f"The data has no column '{name}', and it cannot be estimated as a parameter. "
                f"Did you mean '{equation.lookalikes[name]}'?"
            )
        if jumps := [names[j] for j in np.flatnonzero(redundant) if j in curve.rough]:
            return Finding(
                "unidentifiable",
                f"The curve does not change smoothly with {listed(jumps)}, so nearby values fit "
                "the same and there are no standard errors for them.",
                "Write a jump as a steep curve, such as plogis((x - c)/s), or fix its place.",
                "invalid",
            )
        return Finding(
            "unidentifiable",
            f"These rows cannot determine {listed(culprits)}: other values of them give the very "
            "same curve, so their estimates are arbitrary.",
            "Remove or fix one of them. If one was meant to be a column, check its spelling.",
            "invalid",
        )
    drifting = plane.loose | (np.abs(best.step) > 0.3 * np.abs(best.theta))
    if not outcome.n_guesses:
        remedy = "Give another start, or allow the search."
    elif best.stationary or drifting.any():
        remedy = (
            "Use a simpler curve, give bounds, or add rows where the curve bends or levels off."
        )
    else:
        remedy = "Give a start, or centre and rescale the predictors."
    if best.stationary:
        message = (
            f"The fit did not converge to one answer. Near {_values(names, best.theta, drifting)}, "
            "the curve is the same for a range of values, as when a term vanishes or a parameter "
            "runs off to infinity."
        )
    elif drifting.any():
        message = (
            f"The fit did not converge. It was still improving at "
            f"{_values(names, best.theta, drifting)}, so the best curve may lie where a parameter "
            "is zero or infinite."
        )
    else:
        message = "The fit did not converge, so the estimates are only where it stopped."
    return Finding("not_converged", message, remedy, "invalid")


def _other_optima(names: Sequence[str], outcome: Outcome) -> Iterator[Finding]:
    best, own, rival = outcome.best, outcome.own, outcome.rival
    if own and not own.matches(best):
        sums = f"{number(own.squares)} against {number(best.squares)}"
        if own.converged:
            yield Finding(
                "better_optimum",
                f"The start leads to a poorer optimum, at {_values(names, own.theta)}, with a "
                f"residual sum of squares of {sums}. The estimates are those that a search found.",
                "If you want that other optimum, give bounds or turn the search off.",
            )
        else:
            yield Finding(
                "poor_start",
                f"The descent from the start stopped short, with a residual sum of squares of "
                f"{sums}. The estimates are those that a search found.",
                "A start near them saves time.",
                "note",
            )
    if rival and rival is not own:
        yield Finding(
            "rival_optimum",
            f"Quite other estimates fit about as well: {_values(names, rival.theta)}, with a "
            f"residual sum of squares of {number(rival.squares)} against {number(best.squares)}. "
            "The standard errors and intervals do not allow for them.",
            "Rule one of the two out with bounds, or add data.",
        )


def _misfit(training: Training, best: Solution) -> Iterator[Finding]:
    if best.squares > 1.001 * training.spread:
        yield Finding(
            "worse_than_mean",
            f"The curve fits worse than a constant: its residual sum of squares is "
            f"{number(best.squares)}, and that of the mean is {number(training.spread)}.",
            "Check the formula and the bounds, or add a constant term.",
        )
    elif found := pattern(training.held, best.theta):
        yield Finding(
            "residual_pattern",
            f"Residuals that are neighbours in {training.held.curve.inputs[found[0]]} have a "
            f"correlation of {number(found[1], 2)}. The curve misses part of the shape, or the "
            "errors are not independent, so the standard errors may be too small.",
            "Look at the plot. Try another curve, or a start near what you expect.",
        )
