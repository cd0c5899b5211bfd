"""The result of `vectorize`: the matrix, its top terms and the likeness of its documents."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from betahat.core.arrays import Csr, Floats, Ints, top_k
from betahat.core.charts import Axis, Chart, Heatmap, Panel
from betahat.core.errors import OptionError
from betahat.core.numbers import percent
from betahat.core.options import require_choice, require_count
from betahat.core.progress import report_share, working
from betahat.core.values import Cell, Columns, Facts, Page, Part, Table
from betahat.data.columns import as_labels, level_text, sorted_levels
from betahat.data.documents import column_named
from betahat.data.ids import Ids
from betahat.data.opening import Data, Frame, as_frame
from betahat.data.source import Source
from betahat.documents.collection import OfDocuments, require_room, term_panel
from betahat.documents.vocabulary import Vocabulary
from betahat.numeric import sparse

_SHOWN, _PANELS, _PAIRED, _CELLS_A_STEP = 10, 12, 40, 4_000_000
Distance = Literal["cosine", "euclidean"]


def groups_in(source: Source, by: str | None) -> tuple[str | None, Ints, tuple[str, ...]]:
    """The column's name, each row's group or -1, and the groups' names."""
    if by is None:
        return None, np.empty(0, np.int32), ()
    by = column_named(source, "by", by)
    labels = as_labels(source.take([by], np.arange(source.n_rows)).columns[by])
    levels = [labels.levels[i] for i in np.flatnonzero(labels.counts())]
    names = (*dict.fromkeys(map(level_text, levels if labels.declared else sorted_levels(levels))),)
    return by, labels.positions({x: i for i, x in enumerate(names)}, -1).astype(np.int32), names


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Vectors(OfDocuments):
    """`groups` has each document's position in `group_names`, or -1, if there is a column `by`."""

    vocabulary: Vocabulary
    weights: Csr
    ids: Ids
    by: str | None
    groups: Ints
    group_names: tuple[str, ...]

    _plot_kinds: ClassVar[tuple[str, ...]] = ("terms", "groups", "documents", "similarity")

    def require_sound(self) -> None:
        if self.weights.shape != (len(self.ids), len(self.terms)):
            raise ValueError("The matrix does not match the documents and the terms.")
        if self.groups.max(initial=-1) >= len(self.group_names):
            raise ValueError("A document is in a group that has no name.")

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the matrix's columns."""
        return self.vocabulary.terms

    @cached_property
    def matrix(self) -> Csr:
        """A SciPy sparse array with a row for each document. It is a copy, free to change."""
        return self.canonical()

    def canonical(self) -> Csr:
        return _tidied(self.weights)

    def transform(self, new: Data) -> Csr:
        """The matrix of other documents, with the terms and the idf that were learnt."""
        with working("Reading the documents"):
            return _tidied(self.vocabulary.vectors(self.vocabulary.opened(new)))

    def table(self) -> Frame:
        """The matrix as an ordinary table, with the documents' ids first."""
        require_room(
            len(self.ids), len(self.terms), "Use matrix, which is sparse, or the option max_terms."
        )
        columns = dict(zip(self.terms, self.weights.T.toarray(), strict=True))
        return as_frame(self.ids.beside(slice(None), columns), self.library)

    def top_terms(self, n: int = 10, *, by: str | None = None) -> Frame:
        """The `n` heaviest terms of each document, or by their mean weight in each group `by`."""
        require_count("n", n)
        owners, matrix = (self.ids, self.weights) if by is None else self._by_group(by)
        rows, ranks, terms, weights = sparse.largest_cells(matrix, n)
        used, places = np.unique(terms, return_inverse=True)
        columns = {
            "rank": ranks,
            "term": np.array([self.terms[i] for i in used], object)[places],
            "word": np.array(self.vocabulary.spelt(used), object)[places],
            "weight": weights,
        }
        return as_frame(owners.beside(rows, columns), self.library)

    def _by_group(self, by: str) -> tuple[Ids, Csr]:
        name, groups, names = self.by, self.groups, self.group_names
        if not isinstance(by, str) or by != name:
            name, groups, names = groups_in(self.own_table("The option by"), by)
        return Ids(str(name), names), sparse.group_means(self.weights, groups, len(names))

    def _pairs(self, rows: Csr, distance: Distance) -> Floats:
        """The cosines or the distances of these rows with each document."""
        require_choice("distance", distance, ("cosine", "euclidean"))
        own = self.weights
        require_room(rows.shape[0], own.shape[0], "For one document's neighbours, use similar.")
        if distance == "cosine":
            rows, own = sparse.unit_rows(rows), sparse.unit_rows(own)
        pairs, turned = np.empty((rows.shape[0], own.shape[0])), own.T.tocsr()
        squares, step = sparse.row_squares(own), max(1, _CELLS_A_STEP // own.shape[0])
        with working("Comparing the documents"):
            for start in range(0, len(pairs), step):
                report_share(start / len(pairs))
                part, out = rows[start : start + step], pairs[start : start + step]
                np.minimum(
                    (part @ turned).toarray(), 1 if distance == "cosine" else np.inf, out=out
                )
                if distance == "euclidean":
                    sizes = sparse.row_squares(part)[:, None] + squares
                    gaps = sizes - 2 * out
                    # What is left between equal documents is rounding.
                    np.sqrt(np.where(gaps > 1e-14 * sizes, gaps, 0), out=out)
        return pairs

    def similarity(self, new: Data | None = None, *, distance: Distance = "cosine") -> Floats:
        """A row for each `new` document, by default each of these, and a column for each of these.

        The Euclidean similarity is 1 / (1 + distance). A document with no weight has cosines of 0.
        """
        pairs = self._pairs(self.weights if new is None else self.transform(new), distance)
        return pairs if distance == "cosine" else np.reciprocal(pairs + 1, out=pairs)

    def distances(self, new: Data | None = None, *, distance: Distance = "cosine") -> Floats:
        """Like `similarity`, but the Euclidean distance, or 1 less the cosine."""
        pairs = self._pairs(self.weights if new is None else self.transform(new), distance)
        pairs = np.subtract(1, pairs, out=pairs) if distance == "cosine" else pairs
        if new is None:
            np.fill_diagonal(pairs, 0)
        return pairs

    def similar(self, document: Any, k: int = 10, *, distance: Distance = "cosine") -> Frame:
        """The `k` other documents that are most like the one with this id, by their `score`."""
        require_count("k", k)
        own = self.ids.place_of(document)
        scores = self._pairs(self.weights[own : own + 1], distance)[0]
        scores = scores if distance == "cosine" else 1 / (1 + scores)
        scores[own] = 0
        best = top_k(scores, min(k, int(np.count_nonzero(scores))))
        columns = {"score": scores[best], "rank": np.arange(1, best.size + 1)}
        return as_frame(self.ids.beside(best, columns), self.library)

    @cached_property
    def _means(self) -> Floats:
        return np.asarray(self.weights.sum(axis=0) / len(self.ids))

    def _term_columns(self, places: Any) -> Columns:
        vocabulary = self.vocabulary
        return {
            "term": [self.terms[i] for i in places],
            "word": vocabulary.spelt(places),
            "documents": vocabulary.documents[places],
            "idf": vocabulary.rarities[places],
            "mean_weight": self._means[places],
        }

    def _tidy(self) -> Columns:
        return self._term_columns(np.arange(len(self.terms)))

    def glance(self) -> dict[str, Cell]:
        n, width = self.weights.shape
        return {
            "n": n,
            "n_dropped": 0,
            "n_empty": int(np.count_nonzero(sparse.row_sizes(self.weights) == 0)),
            "n_terms": width,
            "density": float(np.count_nonzero(self.weights.data) / (n * width)),
            "language": self.vocabulary.analyser.language,
        }

    def _tops(self, owners: Ids, matrix: Csr) -> list[tuple[str, list[str], Floats]]:
        rows, _, terms, weights = sparse.largest_cells(matrix[:_PANELS], _SHOWN)
        return [
            (name, self.vocabulary.spelt(terms[rows == i]), weights[rows == i])
            for i, name in enumerate(owners[:_PANELS].texts)
        ]

    def _page(self) -> Page:
        (n, width), vocabulary = self.weights.shape, self.vocabulary
        density = percent(np.count_nonzero(self.weights.data) / (n * width))
        size = f"{n:,} documents by {width:,} terms, with {density} of the cells filled"
        facts = [("Matrix", size), *vocabulary.analyser.facts(), ("Weight", vocabulary.weighting())]
        top = self._term_columns(self._heaviest(_SHOWN))
        headers = {name: name.replace("_", " ").capitalize() for name in top} | {"idf": "Idf"}
        parts: list[Part] = [Facts("", facts), Table("The heaviest terms", top, headers)]
        if self.by:
            tops = self._tops(*self._by_group(self.by))
            count = len(self.group_names)
            title = f"By {self.by}" + f", the first {_PANELS} of {count:,}" * (count > _PANELS)
            parts.append(Facts(title, [(name, ", ".join(words)) for name, words, _ in tops]))
        lead = f"The {n:,} documents have {width:,} terms. The heaviest is '{top['word'][0]}'."
        return Page("Document vectors", vocabulary.column, parts, self.findings, lead)

    def _heaviest(self, count: int) -> Ints:
        return top_k(self._means, count)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        if kind == "similarity":
            first = sparse.unit_rows(self.weights[:_PAIRED])
            names = Axis("", self.ids[:_PAIRED].texts)
            cosines = Heatmap((first @ first.T).toarray().round(2), "Cosine")
            caption = f"The first {_PAIRED} documents." * (len(self.ids) > _PAIRED)
            return [Chart("Similarity", [Panel("Similarity", names, names, [cosines])], caption)]
        if kind == "groups" and not self.by:
            raise OptionError("This plot needs groups. Give vectorize the option by.")
        if kind == "terms" or not (kind or self.group_names):
            top = self._heaviest(2 * _SHOWN)
            words = self.vocabulary.spelt(top)
            panel = term_panel("The heaviest terms", words, self._means[top], "Mean weight")
            return [Chart("Terms", [panel])]
        grouped = self.by and kind != "documents"
        owners, matrix = self._by_group(str(self.by)) if grouped else (self.ids, self.weights)
        label, tops = "Mean weight" if grouped else "Weight", self._tops(owners, matrix)
        panels = [term_panel(f"{owners.name} {x}", words, top, label) for x, words, top in tops]
        caption = f"The first {_PANELS} of {len(owners):,} are shown." * (len(owners) > _PANELS)
        return [Chart("Top terms", panels, caption)]


def _tidied(weights: Csr) -> Csr:
    matrix = weights.copy()
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix
