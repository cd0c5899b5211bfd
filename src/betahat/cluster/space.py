"""The rows of a table as points: numbers on one scale, and categories as codes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from betahat.cluster.screening import Kinds, NoColumnsError, screen
from betahat.core.arrays import Array, Bools, Floats, Ints
from betahat.core.errors import DataError, listed, quoted
from betahat.core.numbers import number
from betahat.core.options import require_choice, require_flag
from betahat.core.values import Finding
from betahat.data.opening import Data, open_source
from betahat.data.selection import Names
from betahat.data.source import Source
from betahat.formula.design import Design
from betahat.formula.findings import dropped_rows
from betahat.formula.rows import Recipe, Rows
from betahat.formula.survey import Survey, survey
from betahat.formula.syntax import Name
from betahat.formula.variables import Factor, Numeric

MISSING_LEVEL = "(missing)"
# What a gap does to a row: it is left out, it stays as NaN or -1, or in a factor it is a level.
Missing = Literal["drop", "keep", "category"]


@dataclass(frozen=True)
class Space:
    """How a table becomes points. The design's variables are the `numeric`, then the `categorical`.

    A point has `(value - centre) / scale` for each number. `spread` is each one's standard
    deviation, which is also its scale if the space is `scaled`. `left_out` has the reasons.
    The columns of a sparse matrix are only counted, in `sparse`.
    """

    design: Design
    numeric: tuple[str, ...]
    categorical: tuple[str, ...]
    centre: Floats
    spread: Floats
    scaled: bool
    missing: Missing
    left_out: Mapping[str, str]
    sparse: int = 0

    @property
    def names(self) -> tuple[str, ...]:
        return self.numeric + self.categorical

    @cached_property
    def scale(self) -> Floats:
        return self.spread if self.scaled else np.ones_like(self.spread)

    @cached_property
    def levels(self) -> tuple[tuple[str, ...], ...]:
        """The names of each categorical column's codes."""
        extra = (MISSING_LEVEL,) * (self.missing == "category")
        factors = (x for x in self.design.variables.values() if isinstance(x, Factor))
        return tuple((*factor.positions, *extra) for factor in factors)

    def worded(self, column: int, value: float, digits: int) -> str:
        """A numeric column's value, with more digits where the first ones never vary."""
        shared = np.log10(max(abs(self.centre[column]) / self.spread[column] / 10, 1))
        return number(value, digits + int(np.ceil(shared)))

    def in_units(self, x: Floats) -> Floats:
        values = x * self.scale + self.centre
        # A mean of zeros comes back from the centring as a little rounding.
        return np.where(np.abs(values) < 1e-12 * np.abs(self.centre), 0, values)

    def encoded(self, rows: Rows) -> tuple[Floats, Ints, Ints]:
        """The numbers, the codes and the positions of the rows that have a point."""
        values, p = [rows.values[text] for text in self.design.variables], len(self.numeric)
        x, codes = (
            np.empty((p, rows.index.size)),
            np.empty((len(self.levels), rows.index.size), np.int32),
        )
        for j, column in enumerate(x):
            np.subtract(values[j], self.centre[j], out=column)
            column /= self.scale[j]
        for own, column, names in zip(codes, values[p:], self.levels, strict=True):
            own[:] = (
                np.where(column < 0, len(names) - 1, column)
                if self.missing == "category"
                else column
            )
        if np.isnan(x.min(initial=0)) or codes.min(initial=0) < 0:
            gaps: Bools = np.vstack([np.isnan(x), codes < 0])
            kept = ~(gaps.all(axis=0) if self.missing == "keep" else gaps.any(axis=0))
            return x.T[kept], codes.T[kept], rows.index[kept]
        return x.T, codes.T, rows.index

    def points(self, source: Source) -> "Points":
        """A table's rows in this space. An unseen level is an error."""
        recipe, n = Recipe(self.design), source.n_rows
        x, codes = np.empty((n, len(self.numeric))), np.empty((n, len(self.categorical)), np.int32)
        index, end = np.empty(n, np.intp), 0
        for pieces in source.map(recipe.columns, lambda b: [*map(self.encoded, recipe.rows(b))]):
            for piece in pieces:
                part = slice(end, end := end + len(piece[0]))
                x[part], codes[part], index[part] = piece
        return Points(source, self, x[:end], codes[:end], index[:end])

    def moved(self, mean: Floats, spread: Floats, scaled: bool) -> "Space":
        """The space centred on the `mean` of its points, which are in their own units."""
        return replace(self, centre=self.centre + mean, spread=spread, scaled=scaled)

    def facts(self) -> list[tuple[str, str]]:
        """What a summary says about the columns."""
        manner = "standardised" if self.scaled else "in their own units"
        return [
            *[("Numbers", f"{listed(self.numeric, 30)}; {manner}")] * bool(self.numeric),
            *[("Categories", listed(self.categorical, 30))] * bool(self.categorical),
            *[("Columns", f"{self.sparse:,}" + "; rows scaled to length 1" * self.scaled)]
            * bool(self.sparse),
        ]


@dataclass(frozen=True)
class Points:
    """`x` and `codes` have a row for each point, and `index` has their positions in the source."""

    source: Source
    space: Space
    x: Floats
    codes: Ints
    index: Ints
    findings: tuple[Finding, ...] = ()

    @classmethod
    def of(
        cls,
        data: Data,
        columns: Names,
        kinds: Kinds,
        *,
        scale: bool = True,
        missing: Missing = "drop",
    ) -> "Points":
        """Choose the columns unless they are named, and learn their space. Numbers are centred."""
        require_flag("scale", scale)
        return Surveyed.of(data, columns, kinds, missing).points(scale)

    @classmethod
    def bare(cls, source: Source, index: Ints, sparse: int = 0, scaled: bool = False) -> "Points":
        """Rows whose distances, or whose `sparse` columns, are held elsewhere."""
        none, design, n = np.empty(0), Design.with_gaps({}, {}, ()), index.size
        space = Space(design, (), (), none, none, scaled, "drop", {}, sparse)
        x, codes = np.empty((n, 0)), np.empty((n, 0), np.int32)
        return cls(source, space, x, codes, index, source.origin.findings)

    def _standardised(self, scale: bool) -> "Points":
        x = self.x
        if self.space.missing == "keep" and np.isnan(x.min(initial=0)):
            mean, spread = np.nanmean(x, axis=0), np.nanstd(x, axis=0, ddof=1)
        else:
            # The numbers are near enough to centred for their squares to lose nothing.
            mean = np.einsum("ij->j", x) / self.n
            spread = np.sqrt((np.einsum("ij,ij->j", x, x) - self.n * mean**2) / (self.n - 1))
        x -= mean
        if scale:
            x /= spread
        return replace(self, space=self.space.moved(mean, spread, scale))

    @property
    def n(self) -> int:
        return len(self.index)

    @property
    def n_dropped(self) -> int:
        return self.source.n_rows - self.n

    def per_row(self, values: Array, fill: Any) -> Array:
        """A value for each row of the source, from one for each point."""
        if not self.n_dropped:
            return values
        whole = np.full((self.source.n_rows, *values.shape[1:]), fill, values.dtype)
        whole[self.index] = values
        return whole

    def fields(self) -> dict[str, Any]:
        """The fields of an `OfPoints` but for its call and findings."""
        counts = {"n": self.n, "n_dropped": self.n_dropped}
        return {"space": self.space, **counts, "points": self, "library": self.source.library}


@dataclass(frozen=True)
class Surveyed:
    """A table whose columns are chosen. The `space` is unscaled, and only roughly centred."""

    source: Source
    space: Space
    survey: Survey
    notes: tuple[Finding, ...]

    @classmethod
    def of(cls, data: Data, columns: Names, kinds: Kinds, missing: Missing = "drop") -> "Surveyed":
        require_choice("missing", missing, ("drop", "keep", "category"))
        if isinstance(data, np.ndarray) and data.ndim == 2:
            data = {f"V{j}": column for j, column in enumerate(data.T, 1)}
        source = open_source(data)
        chosen = screen(source, columns, kinds)
        texts = {name: Name(name).text for name in chosen.numeric + chosen.categorical}
        declared = source.kinds()
        for name in chosen.numeric:
            texts[name] = f"({texts[name]} + 0)" if declared.get(name) == "logical" else texts[name]
        if kinds == "categorical":
            texts = {
                x: t if declared.get(x) == "categorical" else f"factor({t})"
                for x, t in texts.items()
            }
        optional = {"drop": [], "keep": texts, "category": chosen.categorical}[missing]
        found = survey([*texts.values()], source, optional=[texts[name] for name in optional])
        for name in (
            x for x in chosen.numeric if isinstance(found.variables.get(texts[x]), Factor)
        ):
            raise NoColumnsError(
                f"Column '{name}' holds categories, and this method needs numbers. Leave it out, "
                "or use kmodes, kprototypes, or hclust with Gower's distance."
            )
        flat = [x for x, text in texts.items() if _constant(found, text, missing)]
        if len(flat) == len(texts):
            raise DataError(
                f"The usable rows ({found.n:,}) are all alike in {quoted(flat)}, so there is "
                "nothing to tell apart. Use other columns, or more rows."
            )
        numeric = tuple(name for name in chosen.numeric if name not in flat)
        categorical = tuple(name for name in chosen.categorical if name not in flat)
        variables = {texts[name]: found.variables[texts[name]] for name in numeric + categorical}
        rough = np.array([x.centre[0] for x in variables.values() if isinstance(x, Numeric)])
        left_out = chosen.left_out | dict.fromkeys(flat, "it is constant")
        design = Design.with_gaps(variables, found.learnt, found.dates)
        space = Space(
            design, numeric, categorical, rough, np.ones(rough.size), False, missing, left_out
        )
        constant = Finding(
            "constant_columns",
            f"These columns are not used, because they are constant: {quoted(flat)}.",
            "Nothing is lost, since they tell no rows apart.",
            "note",
        )
        notes = (*source.origin.findings, *chosen.findings, *[constant] * bool(flat))
        return cls(source, space, found, notes)

    def points(self, scale: bool) -> Points:
        points = self.space.points(self.source)._standardised(scale)
        return replace(points, findings=tuple(self.findings(points.space, points.n)))

    def findings(self, space: Space, n: int) -> Iterator[Finding]:
        """`space` is the finished one, in which `n` rows have a point."""
        yield from self.notes
        yield from dropped_rows(replace(self.survey, n=n, n_dropped=self.source.n_rows - n))
        squares = (space.spread / space.spread.max(initial=0)) ** 2
        if not space.scaled and squares.size > 1 and squares.max() > 0.95 * squares.sum():
            yield Finding(
                "one_column_dominates",
                f"'{space.numeric[int(squares.argmax())]}' has over 95% of the variance, so "
                "the other numbers hardly count.",
                "Unless the columns share a unit, let them be standardised.",
            )


def _constant(found: Survey, text: str, missing: Missing) -> bool:
    variable = found.variables.get(text)
    if isinstance(variable, Factor):
        gaps = missing == "category" and sum(variable.counts) < found.n
        return sum(map(bool, variable.counts)) + gaps < 2
    return variable is None or variable.low == variable.high
