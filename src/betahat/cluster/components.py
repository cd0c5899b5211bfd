"""The result of pca: its scores, tables, sentences and pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from betahat.cluster.colouring import MOST_POINTS, colour_column, scatter
from betahat.cluster.component_plots import biplot, loadings_chart, scree, strongest
from betahat.cluster.matrices import (
    Numbers,
    Sparse,
    Tabular,
    is_matrix,
    open_matrix,
    product,
    require_width,
)
from betahat.cluster.sparse_rows import new_sparse_rows
from betahat.core.arrays import Floats, top_k
from betahat.core.charts import Chart, Layer
from betahat.core.errors import FitError, OptionError, listed
from betahat.core.numbers import number, percent, row_count
from betahat.core.options import no_interval, require_count
from betahat.core.output import PathLike
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Facts, Page, Paragraph, Part, Table
from betahat.data.opening import Data, Frame, as_frame, frame_beside, open_source
from betahat.data.source import Source, scattered
from betahat.data.subset import Subset
from betahat.numeric.sparse import unit_rows
from betahat.results.result import NOT_SAVED, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from betahat.documents.vocabulary import Vocabulary

_COMPONENTS_SHOWN, _ABREAST, _TERMS_SHOWN, _TERMS_NAMED = 15, 6, 30, 4


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PrincipalComponents(Result):
    """A row's scores are `(row - centre) / scale @ rotation`.

    `possible` is the number of components that the data has, of which these may be the first few.
    `pair` has the positions of the two that the biplot shows. With a `vocabulary` the rows are
    documents, and it is they that were `scaled`.
    """

    terms: tuple[str, ...]
    centre: Floats
    scale: Floats
    centred: bool
    scaled: bool
    std_devs: Floats
    rotation: Floats
    total_variance: float
    possible: int
    n: int
    n_dropped: int
    by: str | None
    vocabulary: "Vocabulary | None" = None
    pair: tuple[int, ...] = field(default=(0, 1), metadata=NOT_SAVED)
    source: Source | None = field(default=None, metadata=NOT_SAVED)
    matrix_scores: Floats | None = field(default=None, metadata=NOT_SAVED)

    _plot_kinds: ClassVar[tuple[str, ...]] = ("scree", "biplot", "loadings")

    def _source(self) -> Source | None:
        return self.source

    @cached_property
    def _names(self) -> list[str]:
        return [f"PC{i + 1}" for i in range(self.std_devs.size)]

    @cached_property
    def _words(self) -> Sequence[str]:
        """The columns as they are shown, with stems written as words."""
        return self.vocabulary.spelt(range(len(self.terms))) if self.vocabulary else self.terms

    @cached_property
    def _shares(self) -> Floats:
        return self.std_devs**2 / self.total_variance

    @cached_property
    def _running(self) -> Floats:
        """The cumulative shares, which for all the components end at exactly 1."""
        running: Floats = self._shares.cumsum()
        last = float(running[-1])
        return running / (last if running.size == self.possible else max(last, 1.0))

    def _scores(self, new: Data | None, which: list[int] | slice = slice(None)) -> Floats:
        if new is None and self.matrix_scores is not None:
            return self.matrix_scores[:, which].copy()
        data: Data = self.source if new is None else new
        if data is None:
            raise FitError(
                "The scores need the rows that were analysed, and a saved result leaves them out. "
                "Give the data to predict."
            )
        with working("Computing the scores"):
            numbers = self._numbers_of(data)
            with crunching(numbers.n_rows * len(self.terms)):
                return product(numbers, self.centre, self.rotation[:, which] / self.scale[:, None])

    def _numbers_of(self, data: Data) -> Numbers:
        if self.vocabulary:
            x = new_sparse_rows(data, self.terms, self.vocabulary)
            return Sparse(self.terms, unit_rows(x) if self.scaled else x)
        if not is_matrix(data):
            return Tabular(self.terms, open_source(data))
        require_width(data, self.terms)
        return open_matrix(data, self.terms)

    @cached_property
    def scores(self) -> Floats:
        """A row for each of the data, with NaN if it was left out; a column for each component."""
        return self._scores(None)

    def predict(self, new: Data | None = None) -> Floats:
        """The scores of each row of a table or a matrix; by default, of the data's own rows."""
        return self._scores(new)

    def prediction_columns(
        self, source: Source, *, interval: str | None = None, level: float = 0.95
    ) -> Columns:
        no_interval(interval, "Scores on components")
        return dict(zip(self._names, self._scores(source).T, strict=True))

    def augment(self) -> Frame:
        """The data with its scores as PC1, PC2 and so on. For a matrix, the scores alone."""
        scores = dict(zip(self._names, self._scores(None).T, strict=True))
        return frame_beside(self.source, scores) if self.source else as_frame(scores, self.library)

    def loadings(self) -> Frame:
        """Each column's weight in each component: R's `rotation`. A component has length 1."""
        weights = dict(zip(self._names, self.rotation.T, strict=True))
        return as_frame({"term": list(self.terms), **weights}, self.library)

    def _tidy(self) -> Columns:
        return {
            "component": self._names,
            "std_dev": self.std_devs,
            "variance": self.std_devs**2,
            "share": self._shares,
            "cumulative_share": self._running,
        }

    @property
    def _notable(self) -> int:
        """The components with at least the average variance: Kaiser's (1960) rule."""
        return max(1, int(np.count_nonzero(self._shares * self.possible > 1 - 1e-9)))

    def glance(self) -> dict[str, Cell]:
        return {
            "n": self.n,
            "n_dropped": self.n_dropped,
            "n_columns": len(self.terms),
            "n_components": self.std_devs.size,
            "n_to_keep": self._notable,
            "total_variance": self.total_variance,
            "cumulative_share": float(self._running[-1]),
        }

    def _advice(self) -> str:
        count, running = self._notable, self._running
        held, needed = percent(running[count - 1]), int(np.searchsorted(running, 0.9 - 1e-12)) + 1
        if count == running.size < self.possible and 1 - running[-1] > 1 / self.possible:
            return (
                f"Every component that was computed has more than the average variance, and they "
                f"hold {held} of the total. Ask for more components to see where they level off."
            )
        advice = (
            f"Keep {count:,} components: they have at least the average variance, and together "
            f"hold {held} of the total."
            if count > 1
            else f"Keep 1 component: it alone has at least the average variance, and holds {held} "
            "of the total."
        )
        return advice + f" It takes {needed:,} to hold 90%." * (count < needed <= running.size)

    def descriptions(self, count: int | None = None) -> list[str]:
        """A sentence for each component, or the first `count`, on the columns that weigh most."""
        require_count("count", 1 if count is None else count)
        return [self._description(weights) for weights in self.rotation.T[:count]]

    def _description(self, weights: Floats) -> str:
        sizes = np.abs(weights).round(9)
        heavy = top_k(sizes, np.count_nonzero(sizes >= sizes.max() / 2))
        rising, falling = (
            ", ".join(
                f"{self._words[j]} ({number(weights[j], 2)})"
                for j in heavy[:_TERMS_NAMED]
                if sign * weights[j] > 0
            )
            for sign in (1, -1)
        )
        sides = [f"rises with {rising}"] * bool(rising) + [f"falls with {falling}"] * bool(falling)
        more = heavy.size - _TERMS_NAMED
        rest = f" {more:,} more weigh{'s' * (more == 1)} at least half as much." * (more > 0)
        return f"It {'; it '.join(sides)}.{rest}"

    def _page(self) -> Page:
        count = self.std_devs.size
        manner = {
            (True, True): "standardised",
            (True, False): "centred, in their own units",
            (False, True): "divided by their root mean squares, and not centred",
            (False, False): "in their own units, and not centred",
        }[self.centred, self.scaled]
        if self.vocabulary:
            manner = ", ".join(
                ["each document scaled to length 1"] * self.scaled
                + ["centred" if self.centred else "not centred"]
            )
        facts = [("Rows", row_count(self.n, self.n_dropped))]
        if self.vocabulary:
            facts += [("Terms", f"{len(self.terms):,}; {manner}")]
        else:
            facts += [("Numbers", f"{listed(self.terms, _TERMS_SHOWN)}; {manner}")]
        shown = {name: x[:_COMPONENTS_SHOWN] for name, x in self._tidy().items()}
        headers = ["", "Std. dev.", "Variance", "Share", "Cumulative"]
        note = f"These are the first {min(count, _COMPONENTS_SHOWN)} of {self.possible:,}."
        note *= min(count, _COMPONENTS_SHOWN) < self.possible
        if not self.centred:
            note += " Without centring, a variance is a mean square about 0."
        rows = strongest(self.rotation[:, :_ABREAST], _TERMS_SHOWN)
        weights = dict(zip(self._names, self.rotation[rows, :_ABREAST].T.round(3), strict=False))
        cut = "Some columns or components are not shown; loadings() has them all."
        cut *= rows.size < len(self._words) or count > _ABREAST
        sentences = self.descriptions(min(max(self._notable, 2), _ABREAST))
        parts: list[Part] = [
            Facts("", facts),
            Table("Components", shown, dict(zip(shown, headers, strict=True)), note.strip()),
            Paragraph(self._advice()),
            Table(
                "Loadings", {"term": [self._words[j] for j in rows], **weights}, {"term": ""}, cut
            ),
            Facts("What each is made of", list(zip(self._names, sentences, strict=False))),
        ]
        return Page("Principal components", "", parts, self.findings, self._advice())

    def biplot(
        self,
        *,
        components: Sequence[int] = (1, 2),
        by: str | None = None,
        path: PathLike | None = None,
    ) -> "Figure":
        """The biplot of any two components, counted from 1, coloured `by` any column."""
        pair = list(components) if np.iterable(components) else []
        if len(pair) != 2 or pair[0] == pair[1] or any(x not in self._numbers for x in pair):
            raise OptionError(
                "The option components must be two different whole numbers from 1 to "
                f"{self.std_devs.size:,}, but it is {components!r}."
            )
        if by is not None:
            if self.source is None:
                raise OptionError(
                    "The option by needs the table that was analysed, which a saved result and "
                    "the result of a matrix do not have. Run pca on the table."
                )
            by = colour_column(self.source, by)
        chosen = replace(self, pair=tuple(int(x) - 1 for x in pair), by=by or self.by)
        return chosen.plot("biplot", path=path)

    @property
    def _numbers(self) -> range:
        return range(1, self.std_devs.size + 1)

    def _scatter(self, pair: list[int]) -> tuple[list[Layer], str]:
        source = self.source
        if not source or source.in_memory or self.vocabulary or self.n <= MOST_POINTS:
            return scatter(self._scores(None, pair), source, self.by)
        sample = Subset(source, scattered(source.n_rows, MOST_POINTS * source.n_rows // self.n))
        places = self._scores(sample, pair)
        layers, note = scatter(places, sample, self.by)
        # Of more points than it draws, `scatter` gives its own note.
        count = int(np.count_nonzero(~np.isnan(places[:, 0])))
        return layers, f" A sample of {count:,} rows is drawn." * (count <= MOST_POINTS) + note

    def _biplot(self) -> Chart:
        if self.std_devs.size < 2:
            raise OptionError("A biplot needs two components, and this result has only one.")
        pair = list(self.pair)
        arrows = self.rotation[:, pair] * self.std_devs[pair]
        shares = {self._names[i]: float(self._shares[i]) for i in pair}
        if self.source is None and self.matrix_scores is None:
            return biplot(self._words, arrows, shares, [], None, "")
        points, note = self._scatter(pair)
        return biplot(self._words, arrows, shares, points, 2 * self.std_devs[pair].max(), note)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        charts = []
        if kind in (None, "scree"):
            charts.append(scree(self._shares, 1 / self.possible))
        if kind == "biplot" or (kind is None and self.std_devs.size > 1):
            charts.append(self._biplot())
        if kind in (None, "loadings"):
            charts.append(loadings_chart(self._words, self.rotation))
        return charts
