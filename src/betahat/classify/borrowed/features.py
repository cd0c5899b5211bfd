"""The predictors as points in space, for the models that depend on distances or on scale."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from betahat.core.arrays import Array, Bools, Floats
from betahat.core.errors import DataError, FitError, FormulaError, quoted
from betahat.core.memory import require_memory
from betahat.core.progress import report_share
from betahat.core.values import Cell, Finding
from betahat.data.source import Source
from betahat.formula.design import Design
from betahat.formula.frame import ModelFrame
from betahat.formula.holding import offer
from betahat.formula.rows import Recipe, Rows
from betahat.formula.survey import LARGEST
from betahat.formula.terms import Term
from betahat.formula.variables import Factor

MAX_CELLS = 500_000_000
# A column that varies by less than this share of its size differs only by rounding.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Features:
    """A design with no intercept and a column for every level, and its standardisation.

    Each array has an entry for each column of the design. Those that were constant in the
    training rows are not `used`. A level's column keeps its 0 and 1.
    """

    design: Design
    centre: Floats
    scale: Floats
    used: Bools

    @classmethod
    def learn(cls, frame: ModelFrame, *, scale: bool) -> tuple["Features", Floats, Array]:
        """The features of a frame, its complete rows as points, and their responses."""
        design, n = _every_level(frame), frame.survey.n
        x, y = np.empty((n, design.width)), []
        low, high, start = np.full(design.width, np.inf), np.full(design.width, -np.inf), 0
        pieces = frame.with_design(design).densely().map(lambda rows: (rows.x.toarray(), rows.y))
        for columns, response in pieces:
            x[start : start + response.size] = columns.T
            low, high = np.minimum(low, columns.min(axis=1)), np.maximum(high, columns.max(axis=1))
            start += response.size
            y.append(response)
        size = np.maximum(high, -low)
        _require_moderate(design, size)
        used = high - low > _ROUNDING * size
        centre, spread = np.zeros(design.width), np.ones(design.width)
        if scale:
            numeric = used & ~_levels(design)
            centre[numeric] = x.mean(axis=0)[numeric]
            x -= centre
            spread[numeric] = np.sqrt(np.einsum("ij,ij->j", x, x)[numeric] / (n - 1))
            x /= spread
        if not (used.any() or frame.source.resampled):
            raise FitError(
                f"Every predictor is constant in the rows that are used: {quoted(design.names)}. "
                "Add one that varies."
            )
        return cls(design, centre, spread, used), _kept(x, used), np.concatenate(y)

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(self.design, dense=True)

    @property
    def width(self) -> int:
        return int(self.used.sum())

    def points(self, rows: Rows) -> Floats:
        """A row for each of `rows`, which were made with this design."""
        x = np.subtract(rows.x.toarray().T, self.centre, order="C")
        with np.errstate(over="ignore"):
            x /= self.scale
        if not -LARGEST < x.min() <= x.max() < LARGEST:
            _require_moderate(self.design, np.abs(x).max(axis=0))
        return _kept(x, self.used)

    def per_row(self, source: Source, work: Callable[[Floats], Floats], count: int) -> Floats:
        """`count` values from the point of each row of a source, or NaN if it is incomplete."""
        values = np.full((count, source.n_rows), np.nan)
        # A block can take minutes, so the work stays on this thread, where Ctrl-C reaches it.
        for block in source.map(self.recipe.columns, lambda block: block):
            for rows in self.recipe.rows(block):
                report_share(rows.index[0] / source.n_rows)
                values[:, rows.index] = work(self.points(rows))
        return values

    def table(self) -> dict[str, list[Cell]]:
        """What is subtracted from each column, and what it is then divided by."""
        kinds = np.where(self.used, np.where(_levels(self.design), "level", "number"), "constant")
        return {
            "term": list(self.design.names),
            "kind": kinds.tolist(),
            "centre": np.where(self.used, self.centre, np.nan).tolist(),
            "scale": np.where(self.used, self.scale, np.nan).tolist(),
        }

    def findings(self) -> Iterator[Finding]:
        if not self.used.all():
            names = quoted(np.array(self.design.names)[~self.used])
            yield Finding(
                "constant_columns",
                f"These columns are constant in the training rows, and are left out: {names}.",
                "Remove them from the formula.",
                "note",
            )


def most_rows(width: int) -> int:
    return MAX_CELLS // max(width, 1)


def _every_level(frame: ModelFrame) -> Design:
    old, n = frame.design, frame.survey.n
    if not old.terms:
        raise FormulaError(
            f"The formula '{frame.specification.text}' has no predictor, and this model needs "
            "one. Name some after the ~, or write ~ . for all the columns."
        )
    terms = tuple(
        Term(product, tuple(isinstance(old.variables[text], Factor) for text in product))
        for product in old.products
    )
    design = replace(old, terms=terms, intercept=False)

    def remedy() -> str:
        return offer(most_rows(design.width), lambda count: 8 * count * design.width)

    if n * design.width > MAX_CELLS:
        raise FitError(
            f"This model holds its {n:,} rows of {design.width:,} columns in memory, and the "
            f"limit is {MAX_CELLS:,} values. {design.advice_on_size()} {remedy()}"
        )
    # Only now is it known how many columns the factors make.
    require_memory(
        f"A model of {n:,} rows and {design.width:,} columns", 8 * n * design.width, remedy
    )
    return design


def _levels(design: Design) -> Bools:
    """Which columns only mark a level, or a combination of levels."""
    return np.repeat([all(term.full) for term in design.terms], [len(x) for x in design.spans])


def _kept(x: Floats, used: Bools) -> Floats:
    """The columns in use. With none, every row is at the same point."""
    if used.all():
        return x
    return x.compress(used, axis=1) if used.any() else np.zeros((len(x), 1))


def _require_moderate(design: Design, size: Floats) -> None:
    if not size[at := int(size.argmax())] < LARGEST:
        raise DataError(
            f"'{design.names[at]}' reaches about {size[at]:.0e} in size, too extreme for "
            "distances to be computed. Correct the value, or change the units."
        )
