"""The topics of a collection, by LDA, NMF or LSA."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.charts import Axis, Chart, Heatmap, Panel
from betahat.core.errors import OptionError
from betahat.core.numbers import number, percent, row_count
from betahat.core.options import no_interval, plain_options, require_choice, require_count
from betahat.core.progress import report_stage, working
from betahat.core.threads import serial_blas
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.data.documents import open_documents
from betahat.data.ids import Ids
from betahat.data.opening import Data, Frame, as_frame, frame_beside
from betahat.data.source import Source
from betahat.documents import factoring
from betahat.documents.analyser import Analyser, Ngrams, StopWords
from betahat.documents.collection import (
    OfDocuments,
    about_documents,
    options_of,
    require_room,
    term_panel,
    text_call,
)
from betahat.documents.vocabulary import Limits, Vocabulary
from betahat.formula.holding import require_room_for
from betahat.numeric import sparse

_NAMES = {
    "lda": "Latent Dirichlet allocation",
    "nmf": "Non-negative matrix factorisation",
    "plsa": "Probabilistic latent semantic analysis",
    "lsa": "Latent semantic analysis",
}
_SHOWN, _PANELS, _DOCUMENTS_DRAWN, _MANY_DOCUMENTS = 10, 12, 30, 100


@plain_options
def topics(
    data: Data,
    k: int = 10,
    *,
    column: str | None = None,
    id: str | None = None,
    method: Literal["lda", "nmf", "plsa", "lsa"] = "lda",
    iterations: int | None = None,
    seed: int = 0,
    min_documents: int | None = None,
    max_share: float = 1.0,
    max_terms: int | None = 20_000,
    language: str | None = None,
    stop_words: StopWords = True,
    stem: bool = True,
    lemmas: bool = False,
    lowercase: bool = True,
    fold_accents: bool = False,
    numbers: bool = False,
    ngrams: Ngrams = 1,
) -> "Topics":
    """Find `k` topics, each a weighting of the terms, and every document's mixture of them.

    In R these are `topicmodels::LDA`, `NMF::nmf` and `lsa::lsa`. The options from `min_documents`
    on are those of `vectorize`.

    Args:
        data: A table, a list of strings, or a folder of text files.
        k: The number of topics. They are numbered from 1, the largest first.
        column: The column of text. By default the only one, or the longest by far.
        id: The column that names the documents. By default their files, or their numbers from 1.
        method: "lda" (Blei, Ng and Jordan, 2003) and "plsa", which is NMF with the Kullback-Leibler
            loss, model counts. "nmf" and "lsa" factor TF-IDF vectors of length 1.
        iterations: The most passes over the documents.
        seed: Fixes the start.
        min_documents: By default 2, or 1 under 100 documents.

    >>> import betahat as bh
    >>> notes = ["goal and match", "the match, the team", "bank loan", "a loan rate", "team goal"]
    >>> bh.text.topics(notes, 2, method="nmf").labels
    array([1, 1, 2, 2, 1])
    """
    options = options_of(locals(), "k")
    require_count("k", k)
    require_choice("method", method, _NAMES)
    require_count("iterations", 1 if iterations is None else iterations)
    require_count("seed", seed, 0)
    with working("Reading the documents"):
        documents = open_documents(data, column, aside=[id])
        require_room_for("terms", documents.source)
        least = 1 + (len(documents) >= _MANY_DOCUMENTS) if min_documents is None else min_documents
        limits, ids = Limits(least, max_share, max_terms), documents.ids(id)
        analyser, counted = Analyser.of(documents, options), method in ("lda", "plsa")
        forms = ("raw", "none", False) if counted else ("log", "smooth", True)
        vocabulary, x = Vocabulary.learn(documents, analyser, limits, *forms)
        filled = sparse.row_sizes(x) > 0
        n, width = int(filled.sum()), x.shape[1]
        if k > min(n, width):
            raise OptionError(
                f"The option k is {k:,}, but {n:,} documents with {width:,} terms cannot show more "
                f"than {min(n, width):,} topics. Lower it."
            )
        require_room(max(x.shape), k, "Lower k.")
        report_stage("Finding the topics")
        with warnings.catch_warnings(action="ignore"), serial_blas():
            found = factoring.factored(
                method, x if n == len(ids) else x[filled], int(k), iterations, seed
            )
        mixtures = np.full((len(ids), int(k)), np.nan)
        mixtures[filled] = found.mixtures
        tops = np.argsort(-found.components, axis=1, kind="stable")[:, :_SHOWN]
    noticed = about_documents(documents, analyser, len(ids) - n, "They have no mixture.")
    return Topics(
        method=method,
        vocabulary=vocabulary,
        ids=ids,
        components=found.components,
        proportions=mixtures,
        shares=found.shares,
        coherences=factoring.coherences(x, tops),
        figures=found.figures,
        source=documents.source,
        findings=(*noticed, *_findings(found, tops)),
        library=documents.source.library,
        call=text_call(topics, documents, options, k),
    )


def _findings(found: factoring.Factors, tops: Ints) -> Iterator[Finding]:
    if not found.converged:
        message = "The topics were still changing when the passes ran out."
        yield Finding("not_converged", message, "Raise the option iterations.", "note")
    if unused := np.flatnonzero(found.shares < 0.02 / len(tops)).size:
        message = f"Almost no document has {unused:,} of the {len(tops):,} topics."
        yield Finding("empty_topics", message, "Lower k.")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Topics(OfDocuments):
    """`components` has a row for each topic, and `proportions` one for each document."""

    method: str
    vocabulary: Vocabulary
    ids: Ids
    components: Floats
    proportions: Floats
    shares: Floats
    coherences: Floats
    figures: dict[str, float]

    _plot_kinds: ClassVar[tuple[str, ...]] = ("terms", "shares", "documents")

    def require_sound(self) -> None:
        if self.components.shape != (self.shares.size, len(self.vocabulary.terms)):
            raise ValueError("The topics do not match the terms.")
        if self.proportions.shape != (len(self.ids), self.shares.size):
            raise ValueError("The mixtures do not match the documents.")
        if self.method == "lda" and not (self.components > 0).all():
            raise ValueError("The topics are not Dirichlet parameters.")

    @cached_property
    def _names(self) -> list[str]:
        return [f"topic_{i + 1}" for i in range(self.shares.size)]

    @cached_property
    def _weights(self) -> Floats:
        """Each term's share of its topic, or for LSA its loading."""
        return factoring.shares_of(self.components) if self.method != "lsa" else self.components

    def _main(self, mixtures: Floats) -> list[int | None]:
        best = np.abs(np.nan_to_num(mixtures)).argmax(axis=1) + 1
        return [topic or None for topic in (best * ~np.isnan(mixtures[:, 0])).tolist()]

    @property
    def labels(self) -> Any:
        """Each document's main topic, from 1, or NaN if it has no term."""
        main = self._main(self.proportions)
        return np.array(main, float if None in main else np.int64)

    def _columns(self, mixtures: Floats) -> dict[str, Any]:
        return {"topic": self._main(mixtures), **dict(zip(self._names, mixtures.T, strict=True))}

    def mixtures(self) -> Frame:
        """Each document's main `topic` and its share of each. Those of LSA are signed scores."""
        columns = self.ids.beside(slice(None), self._columns(self.proportions))
        return as_frame(columns, self.library)

    def predict(self, new: Data | None = None) -> Floats:
        """A row for each document with its mixture, or with NaN if it has no known term."""
        if new is None:
            return self.proportions.copy()
        with working("Reading the documents"):
            x = self.vocabulary.vectors(self.vocabulary.opened(new))
            filled, mixtures = (
                sparse.row_sizes(x) > 0,
                np.full((x.shape[0], self.shares.size), np.nan),
            )
            if filled.any():
                with warnings.catch_warnings(action="ignore"), serial_blas():
                    mixtures[filled] = factoring.mixed(self.method, x[filled], self.components)
        return mixtures

    def prediction_columns(
        self, source: Source, *, interval: str | None = None, level: float = 0.95
    ) -> Columns:
        no_interval(interval)
        return self._columns(self.predict(source))

    def augment(self) -> Frame:
        """The data with each document's main `topic` and its mixture."""
        return frame_beside(self.own_table("augment"), self._columns(self.proportions))

    def _tops(self, count: int) -> list[Ints]:
        sizes = np.abs(self._weights)
        orders = np.argsort(-sizes, axis=1, kind="stable")[:, :count]
        return [order[row[order] > 0] for order, row in zip(orders, sizes, strict=True)]

    def top_terms(self, n: int = 10) -> Frame:
        """The `n` terms with the most `weight` in each topic."""
        require_count("n", n)
        tops = self._tops(n)
        owners, places = np.arange(len(tops)).repeat([*map(len, tops)]), np.concatenate(tops)
        columns: Columns = {
            "topic": owners + 1,
            "rank": np.concatenate([np.arange(1, top.size + 1) for top in tops]),
            "term": [self.vocabulary.terms[i] for i in places],
            "word": self.vocabulary.spelt(places),
            "weight": self._weights[owners, places],
        }
        return as_frame(columns, self.library)

    def _tidy(self) -> Columns:
        def worded(weights: Floats, top: Ints) -> str:
            words = zip(self.vocabulary.spelt(top), weights[top], strict=True)
            return ", ".join("-" * bool(weight < 0) + word for word, weight in words)

        return {
            "topic": np.arange(1, self.shares.size + 1),
            "share": self.shares,
            "coherence": self.coherences,
            "terms": [*map(worded, self._weights, self._tops(_SHOWN))],
        }

    def glance(self) -> dict[str, Cell]:
        n = int(np.count_nonzero(~np.isnan(self.proportions[:, 0])))
        return {
            "n": n,
            "n_dropped": len(self.ids) - n,
            "n_terms": len(self.vocabulary.terms),
            "k": self.shares.size,
            "method": self.method,
            "coherence": float(self.coherences.mean()),
            **self.figures,
        }

    def _page(self) -> Page:
        figures: Any = self.glance()
        facts = [
            ("Documents", row_count(figures["n"], figures["n_dropped"])),
            ("Vocabulary", f"{figures['n_terms']:,}"),
            *self.vocabulary.analyser.facts(),
        ]
        for name, value in self.figures.items():
            worded = (
                f"{percent(value)} of the sum of squares"
                if name == "explained"
                else f"{number(value)}, on these same documents"
            )
            facts.append((name.title(), worded))
        note = "Coherence, from -1 to 1, says how much a topic's top terms occur together."
        note += " A term with a minus counts against its topic." * (self.method == "lsa")
        columns = self._tidy()
        table = Table("Topics", columns, {name: name.title() for name in columns}, note)
        lead = (
            f"Of the {figures['k']:,} topics in the {figures['n']:,} documents, the largest is "
            f"about {', '.join(self.vocabulary.spelt(self._tops(3)[0]))}."
        )
        parts: list[Part] = [Facts("", facts), table]
        return Page(_NAMES[self.method], self.vocabulary.column, parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        tops, lsa = self._tops(_SHOWN), self.method == "lsa"
        if kind == "shares":
            names = [
                f"{i}: {', '.join(self.vocabulary.spelt(x[:2]))}" for i, x in enumerate(tops, 1)
            ]
            return [Chart("Topics", [term_panel("Topics", names, self.shares, "Share")])]
        if kind == "documents":
            shown = self.proportions[:_DOCUMENTS_DRAWN].round(2)
            layer = Heatmap(shown, "Score", 1.0) if lsa else Heatmap(shown, "Share")
            across = Axis("Topic", [str(i + 1) for i in range(len(tops))])
            down = Axis(self.ids.name, self.ids[:_DOCUMENTS_DRAWN].texts)
            caption = f"The first {len(shown)} documents." * (len(shown) < len(self.ids))
            return [Chart("Mixtures", [Panel("Mixtures", across, down, [layer])], caption)]
        panels = [
            term_panel(
                f"Topic {i + 1} ({percent(self.shares[i])})",
                self.vocabulary.spelt(top),
                self._weights[i, top],
                "Loading" if lsa else "Share of the topic",
            )
            for i, top in enumerate(tops[:_PANELS])
        ]
        caption = f"The largest {_PANELS} of {len(tops):,} topics." * (len(tops) > _PANELS)
        return [Chart("Top terms", panels, caption)]
