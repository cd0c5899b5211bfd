"""The chi-square test of independence of two factors."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from betahat.core.arrays import Array, Floats, Ints, top_k
from betahat.core.charts import Axis, Chart, Heatmap, Panel
from betahat.core.errors import DataError, FormulaError, quoted
from betahat.core.numbers import number, p_clause
from betahat.core.options import plain_options, require_count, require_flag
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.data.opening import Data, open_source
from betahat.data.source import Source
from betahat.explore.plots import side_by_side
from betahat.explore.sparse_tables import MOST_SIMULATED, fisher_p, simulated_p
from betahat.formula.frame import ModelFrame, frame_of
from betahat.formula.rows import Rows
from betahat.formula.specification import PerRow, per_row, specify
from betahat.formula.variables import Factor
from betahat.numeric import tails
from betahat.results.result import NOT_SAVED, Result, call_text

MOST_CELLS = 250_000
SMALL_EXPECTED = 5
_LARGEST_PRINTED = (25, 12)
_MOST_BARS = (8, 12)


@plain_options
def chisq_test(
    formula: str, data: Data, *, weights: PerRow = None, correct: bool = True, seed: int = 0
) -> "ChiSquareTest":
    """Test whether two factors are independent (Pearson, 1900), as R's `chisq.test` does.

    If an expected count is under 5, a p-value that is valid anyway is given too: Fisher's exact
    one for a 2 by 2 table, and a Monte Carlo one for a larger table.

    Args:
        formula: Two columns or expressions, as in "a ~ b". Numbers are taken as categories.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        weights: A column that says how many cases each row stands for.
        correct: Whether to apply Yates's continuity correction to a 2 by 2 table.
        seed: The seed of the Monte Carlo p-value.

    >>> import betahat as bh
    >>> test = bh.chisq_test("species ~ island", bh.datasets.penguins()).glance()
    >>> round(test["statistic"], 2), test["df"]
    (299.55, 4)
    """
    require_flag("correct", correct)
    require_count("seed", seed, least=0)
    with working("Counting the rows"):
        names, frame = _two_factors(formula, data, weights)
        observed, levels = _counted(frame, names)
        expected, exact, draws = _expected(observed), None, 0
        if expected.min() < SMALL_EXPECTED:
            if observed.shape == (2, 2):
                exact = fisher_p(observed)
            elif observed.sum() <= MOST_SIMULATED:
                exact, draws = simulated_p(observed, expected, seed)
    options = {"weights": weights, "correct": None if correct else False, "seed": seed or None}
    return ChiSquareTest(
        names=names,
        levels=levels,
        observed=observed,
        corrected=correct and observed.shape == (2, 2),
        exact_p_value=exact,
        draws=draws,
        n_dropped=frame.survey.n_dropped,
        source=frame.source,
        findings=(*frame.findings, *_small_counts(expected, exact, draws)),
        library=frame.source.library,
        call=call_text("chisq_test", formula, frame.source, **options),
    )


def _two_factors(formula: str, data: Data, weights: PerRow) -> tuple[tuple[str, ...], ModelFrame]:
    weighting, source = per_row("weights", weights, open_source(data))
    written = specify(formula, source, [weighting] if weighting else [])
    if len(written.predictors) != 1 or written.offsets:
        raise FormulaError(
            f"A chi-square test needs one factor on each side, as in a ~ b, but the formula is "
            f"'{formula}'. For more factors, use loglinear()."
        )
    names = (written.response, *written.predictors)
    down, across = (x if x.startswith("factor(") else f"factor({x})" for x in names)
    factors = replace(written, response=down, products=((across,),), intercept=False)
    return names, frame_of(factors, source, weighting)


def _counted(frame: ModelFrame, names: Sequence[str]) -> tuple[Ints, tuple[tuple[str, ...], ...]]:
    """The table and its levels."""
    across, weights = frame.specification.predictors[0], frame.recipe.weights
    factors = (frame.response, frame.survey.variables[across])
    levels = tuple(tuple(x.positions) for x in factors if isinstance(x, Factor))
    height, width = map(len, levels)
    if height * width > MOST_CELLS:
        raise DataError(
            f"{names[0]} has {height:,} levels and {names[1]} has {width:,}, which makes more "
            f"than {MOST_CELLS:,} cells. Group the levels, or use cor() for measurements."
        )
    if weights and (found := frame.first_row(lambda r: r.values[weights] % 1 != 0, weights)):
        raise DataError(
            f"The weights must be counts, but {weights} is {found[1]:g} in row {found[0]}. "
            "The test is not valid for shares or survey weights, so give whole numbers of cases."
        )

    def count(rows: Rows) -> Array:
        cells = rows.y.astype(np.intp, copy=False) * width + rows.values[across]
        return np.bincount(cells, rows.weights, height * width)

    with crunching(frame.survey.n):
        table = frame.fold(count).reshape(height, width)
    if table.sum() > 2**53:
        raise DataError(
            f"The counts in {weights} add up to {table.sum():.3g}, too many to be exact."
        )
    for name, level, used in zip(
        names, levels, (table.any(axis=1), table.any(axis=0)), strict=True
    ):
        if used.sum() < 2:
            raise DataError(
                f"A chi-square test needs two levels of each factor, but {name} has only "
                f"{quoted(np.array(level)[used])} in the rows counted. Choose a column that varies."
            )
    return table.astype(np.int64), levels


def _expected(observed: Ints) -> Floats:
    counts = observed.astype(float)
    return np.asarray(np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum())


def _small_counts(expected: Floats, exact: float | None, draws: int) -> Iterator[Finding]:
    if small := int((expected < SMALL_EXPECTED).sum()):
        remedy = "Merge the rare levels, or group a measurement with cut()."
        if exact is not None:
            remedy = f"Use {'the Monte Carlo' if draws else 'the exact'} test: {p_clause(exact)}."
        yield Finding(
            "small_expected_counts",
            f"The expected count is under {SMALL_EXPECTED} in {small:,} of the {expected.size:,} "
            f"cells (the least is {number(expected.min(), 3)}), so the chi-square p-value may be "
            "wrong.",
            remedy,
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ChiSquareTest(Result):
    """`observed` has a row for each of the first `levels`, and a column for each of the second.

    `exact_p_value` is Fisher's, or comes from `draws` random tables. It is None unless needed.
    """

    names: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    observed: Ints
    corrected: bool
    exact_p_value: float | None
    draws: int
    n_dropped: int
    source: Source | None = field(default=None, metadata=NOT_SAVED)

    @property
    def n(self) -> int:
        return int(self.observed.sum())

    @cached_property
    def expected(self) -> Floats:
        """The counts that independence would give."""
        return _expected(self.observed)

    @property
    def residuals(self) -> Floats:
        """Pearson's residuals, whose squares add up to the uncorrected statistic."""
        return np.asarray((self.observed - self.expected) / np.sqrt(self.expected))

    @property
    def std_residuals(self) -> Floats:
        """Residuals that are standard normal under independence (Haberman, 1973)."""
        down, across = (1 - self.observed.sum(axis=axis) / self.n for axis in (1, 0))
        return np.asarray(self.residuals / np.sqrt(np.outer(down, across)))

    @property
    def statistic(self) -> float:
        gaps = np.maximum(np.abs(self.observed - self.expected) - 0.5 * self.corrected, 0)
        return float((gaps**2 / self.expected).sum())

    @property
    def df(self) -> int:
        return math.prod(size - 1 for size in self.observed.shape)

    @property
    def p_value(self) -> float:
        return tails.chi_square(self.statistic, self.df)

    @property
    def cramers_v(self) -> float:
        """The strength of the association from 0 to 1, from the uncorrected statistic."""
        return math.sqrt(np.square(self.residuals).sum() / self.n / (min(self.observed.shape) - 1))

    def glance(self) -> dict[str, Cell]:
        return {
            "n": self.n,
            "n_dropped": self.n_dropped,
            "statistic": self.statistic,
            "df": self.df,
            "p_value": self.p_value,
            "exact_p_value": self.exact_p_value,
            "cramers_v": self.cramers_v,
            "min_expected": float(self.expected.min()),
        }

    def _tidy(self) -> dict[str, Array]:
        down, across = (np.array(levels, object) for levels in self.levels)
        return {
            "term": np.repeat(down, across.size),
            "other": np.tile(across, down.size),
            "observed": self.observed.ravel(),
            "expected": self.expected.ravel(),
            "pearson_residual": self.residuals.ravel(),
            "std_residual": self.std_residuals.ravel(),
        }

    def _source(self) -> Source | None:
        return self.source

    def _crossed(self, title: str, values: Array, note: str = "") -> Table:
        columns: Columns = {"": self.levels[0], **{str(i): x for i, x in enumerate(values.T)}}
        headers = {"": " \\ ".join(self.names), **{str(i): x for i, x in enumerate(self.levels[1])}}
        return Table(title, columns, headers, note)

    def _tables(self) -> list[Table]:
        note = "Under independence, about 1 standardised residual in 20 is beyond ±2."
        if np.less_equal(self.observed.shape, _LARGEST_PRINTED).all():
            return [
                self._crossed("Observed", self.observed),
                self._crossed("Expected under independence", self.expected.round(1)),
                self._crossed("Standardised residuals", self.std_residuals.round(2), note),
            ]
        order = top_k(np.abs(self.std_residuals.ravel()), 10)
        columns = {key: values[order] for key, values in self._tidy().items()}
        headers = dict(zip(("term", "other"), self.names, strict=True))
        return [Table("The cells farthest from independence", columns, headers, note)]

    def _page(self) -> Page:
        test = f"{number(self.statistic)} on {self.df:,} df, {p_clause(self.p_value)}"
        dropped = f", with {self.n_dropped:,} rows left out" if self.n_dropped else ""
        facts = [
            ("Cases", f"{self.n:,}{dropped}"),
            ("Chi-square (Yates)" if self.corrected else "Chi-square", test),
        ]
        p = self.p_value if self.exact_p_value is None else self.exact_p_value
        if self.draws:
            least = ", the least that they can show" if p * (self.draws + 1) < 1.5 else ""
            facts.append(("Monte Carlo", f"{p_clause(p)} from {self.draws:,} tables{least}"))
        elif self.exact_p_value is not None:
            facts.append(("Fisher's exact test", p_clause(p)))
        facts.append(("Cramér's V", f"{number(self.cramers_v, 3)} (0 is none, 1 is complete)"))
        lead = (
            "The data shows an association between {} and {} ({}). Its strength (0 to 1) is {}."
            if p < 0.05
            else "The data does not show an association between {} and {} ({}), which does not "
            "prove that there is none. Its strength in these rows (0 to 1) is {}."
        ).format(*self.names, p_clause(p), number(self.cramers_v, 2))
        parts: list[Part] = [*self._tables(), Facts("", facts)]
        title = "Chi-square test of independence"
        return Page(title, " ~ ".join(self.names), parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        down, across = map(Axis, self.names, self.levels)
        residuals = self.std_residuals
        # A floor keeps residuals that are only noise pale.
        colours = Heatmap(residuals.round(1), "", max(4.0, float(np.abs(residuals).max())))
        panels = [Panel("Standardised residuals", across, down, [colours])]
        if np.less_equal(self.observed.shape, _MOST_BARS).all():
            bars = side_by_side(100 * self.observed / self.observed.sum(axis=0), self.levels[0])
            panels.insert(0, Panel(f"Shares of {self.names[0]}", Axis("Per cent"), across, bars))
        caption = "Blue cells have more cases than independence would give, and orange ones fewer."
        return [Chart(f"{self.names[0]} by {self.names[1]}", panels, caption)]
