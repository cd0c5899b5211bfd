"""Support vector machines, for classes and for numbers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy.special import expit

from betahat.classify.borrowed.calibration import coupled, sigmoid
from betahat.classify.borrowed.features import Features
from betahat.classify.borrowed.libsvm import effort, solve
from betahat.classify.borrowed.model import FeatureModel, Training
from betahat.core.arrays import Array, Floats, Ints
from betahat.core.errors import BetahatError, DataError, FitError
from betahat.core.numbers import number
from betahat.core.options import (
    plain_options,
    require_choice,
    require_count,
    require_finite,
    require_number,
)
from betahat.core.progress import report_share, report_stage, working
from betahat.core.values import Cell, Finding
from betahat.data.columns import Level
from betahat.data.opening import Data
from betahat.data.source import Source
from betahat.formula.frame import ModelFrame, frame_of
from betahat.formula.holding import first_rows, hold, offer
from betahat.formula.response import Task, target_of
from betahat.formula.specification import specify
from betahat.results.result import announced

MAX_ROWS, MAX_EFFORT, MAX_ITERATIONS = 100_000, 1e12, 10_000_000
_KERNELS = {"radial": "rbf", "linear": "linear", "polynomial": "poly", "sigmoid": "sigmoid"}
_FOLDS = 5
_UNFINISHED = Finding(
    "not_converged",
    "The support vector machine reached its limit of iterations before it converged.",
    "Lower the cost, raise the tolerance, or keep scale=True.",
    "invalid",
)


@plain_options
def svm(
    formula: str,
    data: Data,
    *,
    kernel: Literal["radial", "linear", "polynomial", "sigmoid"] = "radial",
    cost: float = 1.0,
    gamma: float | None = None,
    degree: int = 3,
    coef0: float = 0.0,
    epsilon: float = 0.1,
    tolerance: float = 0.001,
    task: Task = None,
    scale: bool = True,
    positive: Level | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> "SupportVectorMachine":
    """Fit a support vector machine (Cortes and Vapnik, 1995), as R's `e1071::svm` does.

    Each pair of classes has a machine, and they vote. Probabilities are calibrated when they are
    first needed, which takes five more fits. More than 100,000 rows are refused.

    Args:
        formula: The model in R's notation.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        kernel: "radial" is exp(-gamma ‖u - v‖²), "linear" is u'v, "polynomial" is
            (gamma u'v + coef0)^degree, and "sigmoid" is tanh(gamma u'v + coef0).
        cost: The penalty for a row on the wrong side of its margin. More fits more closely.
        gamma: By default, 1 over the number of columns.
        degree: The power of the polynomial kernel.
        coef0: The constant of the polynomial and sigmoid kernels.
        epsilon: In a regression, errors up to this many standard deviations cost nothing.
        tolerance: How nearly the optimum must be reached.
        task: "classification" or "regression". By default categories and a response of two
            values are classes.
        scale: Standardise the numeric columns, and the response of a regression.
        positive: Which of two classes is the event. By default the later.
        sample: Use only this many rows, drawn at random by `seed`.
        seed: Fixes the folds of the calibration.

    >>> import betahat as bh
    >>> fit = bh.svm("species ~ bill_length_mm + bill_depth_mm", bh.datasets.penguins())
    >>> fit.predict({"bill_length_mm": [38, 47], "bill_depth_mm": [19, 14]}).tolist()
    ['Adelie', 'Gentoo']
    """
    require_choice("kernel", kernel, _KERNELS)
    require_number("cost", cost)
    require_number("gamma", 1 if gamma is None else gamma)
    require_choice("degree", degree, range(1, 21))
    require_count("degree", degree)
    require_number("epsilon", epsilon, zero=True)
    require_number("tolerance", tolerance)
    require_finite("coef0", coef0)
    with working("Fitting the support vector machine"):
        source = hold("svm", data, sample, seed, formula=formula, most=_most_rows).source
        _require_feasible_top(formula, source)
        target = target_of(formula, source, task)
        _require_feasible(target.frame, target.frame.survey.n)
        training = Training.of(target, scale=scale, positive=positive, seed=seed)
        y, centre, spread = training.standard_response(scale)
        settings = {
            "kernel": kernel,
            "cost": float(cost),
            "gamma": float(gamma or 1 / training.x.shape[1]),
            "degree": int(degree),
            "coef0": float(coef0),
            "epsilon": float(epsilon),
            "tolerance": float(tolerance),
        }
        machine = _fit(training.x, y, settings)
    options = settings | {"gamma": gamma, "task": task, "scale": scale, "positive": positive}
    shared = training.fields(
        svm, () if machine["converged"] else [_UNFINISHED], **options, sample=sample, seed=seed
    )
    return announced(
        SupportVectorMachine(
            settings=settings,
            machine=machine,
            centre=centre,
            spread=spread,
            seed=int(seed),
            **shared,
        )
    )


def _most_rows(width: int) -> int:
    return min(MAX_ROWS, int(math.sqrt(MAX_EFFORT / effort(1, width))))


def _require_feasible_top(formula: str, source: Source) -> None:
    if (top := first_rows(source, MAX_ROWS)) is None:
        return
    try:
        frame = frame_of(specify(formula, top), top)
    except BetahatError:
        # The other rows may have what these lack.
        return
    _require_feasible(frame, source.estimated_rows)


def _require_feasible(frame: ModelFrame, n: int) -> None:
    """`frame` has the `n` rows, or the first of them."""
    if frame.survey.n > (most := _most_rows(frame.design.width)):
        raise FitError(
            f"A support vector machine of {n:,} rows could take hours, since its time grows at "
            f"least with the square of the rows. With these columns the limit is {most:,} rows. "
            f"Use mlp, which suits large tables. {offer(most)}"
        )


def _fit(x: Floats, y: Array, settings: Mapping[str, Any]) -> dict[str, Array]:
    options = {name: settings[name] for name in ("gamma", "degree", "coef0")}
    options |= {"kernel": _KERNELS[settings["kernel"]], "C": settings["cost"]}
    # Each iteration reads every row, so a fit that is stuck must end sooner on many.
    options |= {"tol": settings["tolerance"], "max_iter": min(MAX_ITERATIONS, 10**11 // len(x))}
    if y.dtype.kind == "f":
        options["epsilon"] = settings["epsilon"]
    machine = solve(x, y, options)
    machine["vectors"] = x[machine.pop("support")]
    return machine


def _decisions(x: Floats, machine: Mapping[str, Array], settings: Mapping[str, Any]) -> Floats:
    """A row for each pair of classes, positive for the earlier; or one row for a regression."""
    vectors, coefficients, sizes = machine["vectors"], machine["coefficients"], machine["sizes"]
    kernel, gamma = settings["kernel"], settings["gamma"]
    if kernel == "radial" and len(vectors):
        # One product then gives -gamma |u - v|². Centring keeps its digits.
        origin = vectors.mean(axis=0)
        u, v = x - origin, vectors - origin
        x = np.column_stack([u, np.einsum("ij,ij->i", u, u), np.ones(len(u))])
        vectors = np.column_stack([2 * v, -np.ones(len(v)), -np.einsum("ij,ij->i", v, v)])
    vectors = vectors if kernel == "linear" else gamma * vectors
    spans = [slice(*ends) for ends in pairwise([0, *np.cumsum(sizes).tolist()])]
    (i, j), step = np.triu_indices(sizes.size, 1), max(16, 2**18 // max(len(vectors), 1))
    decisions = np.empty((machine["intercepts"].size, len(x)))
    with np.errstate(all="ignore"):
        for start in range(0, len(x), step):
            values = vectors @ x[start : start + step].T
            if kernel == "radial":
                np.exp(np.minimum(values, 0, out=values), out=values)
            elif kernel != "linear":
                values += settings["coef0"]
                values = np.tanh(values) if kernel == "sigmoid" else values ** settings["degree"]
            sums = np.array([coefficients[:, span] @ values[span] for span in spans])
            decisions[:, start : start + step] = sums[i, j - 1] + sums[j, i] if i.size else sums[0]
    if not np.isfinite(decisions).all():
        raise DataError(
            "A row is so far from the training rows that the kernel overflows. Correct its values."
        )
    return np.asarray(decisions + machine["intercepts"][:, None])


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SupportVectorMachine(FeatureModel):
    """`machine` has the support vectors, class by class, and their coefficients.

    `centre` and `spread` standardise a numeric response. `sigmoids` is filled in for saving: for
    each pair of classes, the intercept and slope that turn a decision value into log odds.
    """

    settings: Mapping[str, Any]
    machine: Mapping[str, Array]
    centre: float
    spread: float
    seed: int
    sigmoids: Floats | None = None

    _title: ClassVar[str] = "Support vector"

    @cached_property
    def _sigmoids(self) -> Floats:
        if self.sigmoids is not None:
            return self.sigmoids
        _, x, y = Features.learn(self.training_rows("Calibration"), scale=self.scaled)
        y, count = y.astype(np.intp), len(self.classes)
        order = np.random.default_rng(self.seed).permutation(y.size)
        folds = np.empty(y.size, np.intp)
        folds[order[np.argsort(y[order], kind="stable")]] = np.arange(y.size) % _FOLDS
        # The only row of a class cannot be held out, so it is judged by the whole model.
        folds[np.array(self.totals)[y] == 1] = _FOLDS
        # A row bears only on the pairs of its own class: one value for each rival.
        held_out, pairs = np.empty((y.size, count)), np.zeros((count, count), np.intp)
        first, second = np.triu_indices(count, 1)
        pairs[first, second] = pairs[second, first] = np.arange(first.size)
        with working("Calibrating the probabilities"):
            for fold in np.unique(folds).tolist():
                report_stage("Calibrating the probabilities")
                report_share(fold / _FOLDS)
                rest, rows = folds != fold, np.flatnonzero(folds == fold)
                machine = self.machine if fold == _FOLDS else _fit(x[rest], y[rest], self.settings)
                for part in np.array_split(rows, -(-rows.size // self._step)):
                    values = _decisions(x[part], machine, self.settings).T
                    held_out[part] = np.take_along_axis(values, pairs[y[part]], axis=1)
        members = [held_out[y == k] for k in range(count)]
        lines = []
        for i, j in zip(first.tolist(), second.tolist(), strict=True):
            values = np.concatenate([members[i][:, j], members[j][:, i]])
            lines.append(sigmoid(values, np.arange(values.size) < self.totals[i]))
        return np.array(lines)

    @property
    def _step(self) -> int:
        """Rows at a time, since each has a value for every pair of classes."""
        return 2**21 // max(len(self.classes), 1) ** 2

    def _answers(self, x: Floats, chances: bool) -> Floats:
        if len(x) > (step := self._step):
            parts = (x[start : start + step] for start in range(0, len(x), step))
            return np.hstack([self._answers(part, chances) for part in parts])
        decisions = _decisions(x, self.machine, self.settings)
        if not self.classes:
            return self.centre + self.spread * decisions
        winners = _winners(decisions, len(self.classes))
        if not chances:
            return winners[None].astype(float)
        odds = self._sigmoids[:, :1] + self._sigmoids[:, 1:] * decisions
        return np.vstack([winners, coupled(expit(odds), len(self.classes))])

    def _portable(self) -> Self:
        return replace(super()._portable(), sigmoids=self._sigmoids if self.classes else None)

    @property
    def _effort(self) -> int:
        return 1 + 10 * self.machine["vectors"].size + 10 * len(self.classes) ** 3

    @property
    def _in_effect(self) -> dict[str, Any]:
        """The numeric settings that this kernel and task use."""
        own = {"radial": ["gamma"], "linear": [], "sigmoid": ["gamma", "coef0"]}
        names = own.get(self.settings["kernel"], ["gamma", "degree", "coef0"])
        names = ["cost", *names, *([] if self.classes else ["epsilon"])]
        return {name: self.settings[name] for name in names}

    def _settings(self) -> dict[str, Cell]:
        return {
            "kernel": self.settings["kernel"],
            **self._in_effect,
            "n_support": len(self.machine["vectors"]),
            "converged": bool(self.machine["converged"]),
        }

    def _facts(self) -> list[tuple[str, str]]:
        values = ", ".join(f"{name} {number(x)}" for name, x in self._in_effect.items())
        sizes = zip(self.class_names, self.machine["sizes"].tolist(), strict=False)
        each = ", ".join(f"{name} ({size:,})" for name, size in sizes)
        return [
            ("Kernel", f"{self.settings['kernel']}, with {values}"),
            ("Support vectors", f"{len(self.machine['vectors']):,}{each and ': '}{each}"),
        ]


def _winners(decisions: Floats, count: int) -> Ints:
    """The class that wins most pairs. A tie goes to the larger sum of decision values."""
    votes, margins = np.zeros((2, count, decisions.shape[1]))
    for i, j, values in zip(*np.triu_indices(count, 1), decisions, strict=True):
        votes[i] += values > 0
        votes[j] += values < 0
        margins[i] += values
        margins[j] -= values
    return np.asarray(np.where(votes == votes.max(axis=0), margins, -np.inf).argmax(axis=0))
