"""What a regression says: each predictor's effect with its band, and the coefficients."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from betahat.core.arrays import Array, Floats, Ints, top_k
from betahat.core.charts import Axis, Band, Chart, Intervals, Layer, Line, Panel, Points, Rule
from betahat.core.errors import DataError
from betahat.core.numbers import number
from betahat.core.values import Columns
from betahat.data.columns import (
    Block,
    Column,
    Labels,
    as_labels,
    is_temporal,
    level_text,
    sorted_levels,
)
from betahat.data.source import scattered
from betahat.formula.design import Design
from betahat.formula.evaluation import columns_of
from betahat.formula.frame import ModelFrame
from betahat.formula.rows import Recipe, Rows
from betahat.formula.syntax import Name
from betahat.formula.values import missing, numbers
from betahat.formula.variables import Factor
from betahat.numeric import tails
from betahat.regression.drawn_rows import drawn_values, is_sampled
from betahat.regression.prediction import predictor_of

if TYPE_CHECKING:
    from betahat.regression.model import Regression

_ROWS_DRAWN, _MOST_LEVELS, _MOST_GROUPS, _MOST_COEFFICIENTS = 20_000, 40, 6, 40


@dataclass(frozen=True)
class Predictor:
    """A column in the sampled rows, with values to draw it at and a typical one.

    A categorical one has `names` for its grid, and each row's place on it in `x`.
    """

    name: str
    column: Column
    x: Floats
    grid: Column
    typical: Column
    names: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return len(self.names) or int(np.size(self.grid))  # type: ignore[arg-type]

    @property
    def places(self) -> Floats:
        """Where the grid lies on the axis."""
        if self.names:
            return np.arange(self.size, dtype=float)
        return _on_axis(np.asarray(self.grid), np.asarray(self.grid))

    @property
    def axis(self) -> Axis:
        grid = np.asarray(None if self.names else self.grid)
        if grid.dtype.kind == "M" and not _spans_years(grid):
            return Axis(f"{self.name}, in days since {grid[0].astype('datetime64[D]')}")
        return Axis(self.name, self.names)


def _spans_years(grid: Array) -> bool:
    return bool(grid[-1] - grid[0] > np.timedelta64(3 * 365, "D"))


def _on_axis(values: Array, grid: Array) -> Floats:
    """Numbers as they are, and dates as years or as days since the first."""
    if values.dtype.kind != "M":
        return numbers(values)
    if _spans_years(grid):
        return 1970 + numbers(values) / 365.2425
    return numbers(values - grid[0].astype("datetime64[D]"))


def _predictor(name: str, column: Column, frame: ModelFrame) -> Predictor:
    variables = frame.design.variables
    factors = {
        t: v for t, v in variables.items() if isinstance(v, Factor) and name in columns_of([t])
    }
    present = np.flatnonzero(~missing(column))
    if not isinstance(column, Labels):
        values = np.unique(column[present])
        values = values.astype(
            "datetime64[us]"
            if values.dtype.kind == "M"
            else values.dtype
            if is_temporal(values)
            else float
        )
        as_factor = any(len(factor.levels) >= values.size for factor in factors.values())
        if values.size > 2 and not as_factor:
            median = np.sort(column[present])[[present.size // 2]]
            steps = np.linspace(0, 1, 100)
            even = np.minimum(values[0] + steps * (values[-1] - values[0]), values[-1])
            grid = values[np.unique(np.searchsorted(values, even))] if factors else even
            return Predictor(name, column, _on_axis(column, grid), grid, median)
    labels = as_labels(column)
    counts = labels.counts()
    common = top_k(counts, min(_MOST_LEVELS, np.count_nonzero(counts)))
    codes = {level_text(labels.levels[i]): i for i in common}
    own = factors.get(Name(name).text)
    order = (
        own.positions if own else map(level_text, sorted_levels(labels.levels[i] for i in common))
    )
    names = tuple(text for text in order if text in codes)
    places = labels.positions({text: i for i, text in enumerate(names)}, -1)
    first = np.array([np.argmax(places == i) for i in range(len(names))], dtype=np.intp)
    typical = column[np.flatnonzero(labels.codes == np.append(common, -1)[0])[:1]]
    return Predictor(
        name, column, np.where(places < 0, np.nan, places), column[first], typical, names
    )


def sampled_predictors(frame: ModelFrame, index: Ints) -> tuple[dict[str, Predictor], Ints]:
    """The design's columns in a sample of the rows in `index`, and the sample's places in it."""
    chosen = scattered(index.size, _ROWS_DRAWN)
    block = frame.source.take(Recipe(frame.design).columns, index[chosen])
    return {name: _predictor(name, column, frame) for name, column in block.columns.items()}, chosen


def typical_rows(
    design: Design, predictors: dict[str, Predictor], size: int, varied: dict[str, Column]
) -> Iterator[Rows]:
    """Rows with some columns varied and the rest at their typical values."""
    same = np.zeros(size, dtype=np.intp)
    columns = {name: predictor.typical[same] for name, predictor in predictors.items()}
    return Recipe(design).rows(Block(0, size, columns | varied))


def effect_panels(
    design: Design, panel: Callable[[str], Panel], most: int
) -> tuple[list[Panel], str]:
    """A panel for each of the first columns, and a sentence to append if some are left out."""

    def panels() -> Iterator[Panel]:
        for name in names:
            try:
                yield panel(name)
            except DataError:
                # With the others held fixed, a term such as log(a - b) can be undefined.
                continue

    names = columns_of(list(design.variables))
    shown = list(islice(panels(), most))
    note = f" {len(shown)} of the {len(names)} predictors are shown."
    return shown, note if len(shown) < len(names) else ""


@dataclass(frozen=True)
class _Effects:
    model: "Regression"
    predictors: dict[str, Predictor]
    residuals: Floats | None

    def curve(self, size: int, varied: dict[str, Column]) -> tuple[Floats, Floats, Floats]:
        """The mean and its band with some columns varied and the rest at their typical values."""
        values = np.full((3, size), np.nan)
        for rows in typical_rows(self.model.design, self.predictors, size, varied):
            values[:, rows.index] = predictor_of(rows, self.model.estimates, with_errors=True)
        reach = tails.critical(0.95, self.model.estimates.df) * values[1]
        return self.model.family.link.band(values[0], reach)

    def partner(self, name: str) -> Predictor | None:
        """A column that interacts with this one, to draw a curve for each of its values."""
        terms = (columns_of(term.variables) for term in self.model.design.terms)
        others = [self.predictors[x] for term in terms if name in term for x in term if x != name]
        usable = [other for other in others if len(other.names) <= _MOST_GROUPS]
        return max(usable, key=lambda other: bool(other.names), default=None)

    def groups(self, other: Predictor | None) -> Iterator[tuple[str, Column | None]]:
        if other is None:
            yield "", None
        elif other.names:
            for i, name in enumerate(other.names):
                yield f"{other.name} = {name}", other.grid[[i]]
        else:
            for x in np.unique(np.nanquantile(other.x, [0.1, 0.5, 0.9], method="nearest")):
                yield f"{other.name} = {number(x)}", other.column[np.flatnonzero(other.x == x)[:1]]

    def panel(self, focus: Predictor) -> Panel:
        other = self.partner(focus.name)
        groups = list(self.groups(other))
        layers: list[Layer] = []
        for i, (group, value) in enumerate(groups):
            varied = {focus.name: focus.grid}
            if other and value is not None:
                varied[other.name] = value[np.zeros(focus.size, dtype=np.intp)]
            mean, low, high = self.curve(focus.size, varied)
            if focus.names:
                places = focus.places + nudge(i, len(groups))
                layers.append(Intervals(places, mean, low, high, group))
            else:
                x = focus.places
                layers += [Band(x, low, high, group), Line(x, mean, group)]
        points = self.points(focus, other, [group for group, _ in groups])
        x_axis, y_axis = focus.axis, Axis(self.model.mean_label)
        return Panel(f"Effect of {focus.name}", x_axis, y_axis, [*points, *layers])

    def points(self, focus: Predictor, other: Predictor | None, groups: list[str]) -> list[Layer]:
        """Partial residuals: each row's residual, added to the curve at its own value."""
        if self.residuals is None or (other and not other.names):
            return []
        varied = {p.name: p.column for p in (focus, other) if p}
        y, x = self.curve(focus.x.size, varied)[0] + self.residuals, focus.x
        if focus.names:
            # To one side, so that the points do not hide the interval.
            jitter = np.random.default_rng(0).uniform(0.12, 0.45, x.size)
            x = x + jitter * 0.7 / len(groups) + (nudge(other.x, len(groups)) if other else 0)
        if other is None:
            return [Points(x, y)]
        return [Points(x[other.x == i], y[other.x == i], group) for i, group in enumerate(groups)]


def nudge(position: Floats | int, count: int) -> Floats | float:
    """How far to move one of `count` groups aside, so that their marks do not overlap."""
    return (position - (count - 1) / 2) * 0.7 / count


def effect_chart(model: "Regression", frame: ModelFrame, most: int) -> Chart:
    fitted, design = model.fitted_model, model.design
    (index, residuals), _ = drawn_values(frame, lambda rows: [rows.index, fitted.on(rows).residual])
    predictors, chosen = sampled_predictors(frame, index)
    additive = model.family.link_name == "identity" or len(predictors) == 1
    effects = _Effects(model, predictors, residuals[chosen] if additive else None)
    shown, note = effect_panels(design, lambda name: effects.panel(predictors[name]), most)
    caption = (
        "The fitted mean with its 95% band. The other predictors are held at their median or "
        "their most common level."
    )
    if additive:
        caption += " The points add each row's residual to the curve."
    if additive and (chosen.size < index.size or is_sampled(frame)):
        caption += f" They are a sample of {chosen.size:,} rows."
    return Chart("Effects", shown, caption + note)


def coefficient_chart(table: Columns, intercept: bool) -> Chart:
    statistic = np.nan_to_num(np.abs(np.asarray(table["statistic"], dtype=float)))
    slopes = np.arange(int(intercept and statistic.size > 1), statistic.size)
    shown = np.sort(slopes[top_k(statistic[slopes], _MOST_COEFFICIENTS)])
    estimate, low, high = (
        np.asarray(table[name], dtype=float)[shown]
        for name in ("estimate", "conf_low", "conf_high")
    )
    places = np.arange(shown.size, dtype=float)
    layers: list[Layer] = [Rule("x", 0), Intervals(places, estimate, low, high, horizontal=True)]
    names = Axis(categories=[str(table["term"][j]) for j in shown])
    caption = "Estimates with 95% intervals. Their sizes depend on each predictor's units."
    if shown.size < slopes.size:
        caption += f" The {shown.size} with the largest test statistics are shown."
    return Chart("Coefficients", [Panel("Coefficients", Axis("Estimate"), names, layers)], caption)
