"""The result of `classifier`: its predictions and its telling terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from betahat.core.arrays import Array, Csr, Floats, Ints, top_k
from betahat.core.charts import Chart
from betahat.core.errors import OptionError
from betahat.core.numbers import row_count
from betahat.core.options import require_count
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Facts, Page, Paragraph, Part, Table
from betahat.data.documents import Documents
from betahat.data.opening import Data, Frame, as_frame
from betahat.data.source import Source
from betahat.documents.collection import term_panel
from betahat.documents.vocabulary import Vocabulary
from betahat.numeric import sparse
from betahat.results.supervised import Learner, Predictions

_SHOWN, _CLASSES_SHOWN = 10, 12


def emphasised(x: Csr, emphasis: Floats) -> Csr:
    return sparse.unit_rows(sparse.with_values(x, x.data * emphasis[x.indices]))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TextClassifier(Learner):
    """`coefficients` has a row for each class, and they sum to 0 over the classes.

    With an `emphasis`, each weight is multiplied by its term's, and each vector scaled to length 1.
    """

    vocabulary: Vocabulary
    method: str
    penalty: float
    emphasis: Floats | None
    coefficients: Floats
    intercepts: Floats
    sizes: Ints
    n_dropped: int

    def require_sound(self) -> None:
        count, width = len(self.classes), len(self.vocabulary.terms)
        if (self.coefficients.shape, self.intercepts.shape) != ((count, width), (count,)):
            raise ValueError("The coefficients do not match the classes and the terms.")
        if self.emphasis is not None and self.emphasis.shape != (width,):
            raise ValueError("The emphasis does not match the terms.")

    @property
    def text_columns(self) -> list[str]:
        return [self.vocabulary.column]

    def opened(self, new: Data | None) -> Source:
        return super().opened(None) if new is None else self.vocabulary.opened(new).source

    def _features(self, documents: Documents) -> Csr:
        x = self.vocabulary.vectors(documents)
        return x if self.emphasis is None else emphasised(x, self.emphasis)

    def predictions(self, source: Source, *, chances: bool = True) -> Predictions:
        documents = self.vocabulary.opened(source)
        with working("Reading the documents"):
            scores = self._features(documents) @ self.coefficients.T + self.intercepts
        shares = softmax(scores.T, axis=0) if scores.size else scores.T
        shares[:, documents.missing()] = np.nan
        return Predictions.most_probable(shares)

    @cached_property
    def _effects(self) -> Floats:
        """How each term moves the log odds of each class against the mean of the others."""
        return self.coefficients * (len(self.classes) / (len(self.classes) - 1))

    def _telling(self, count: int) -> list[Ints]:
        orders = (top_k(row.round(12), count) for row in self._effects)
        return [order[row[order] > 0] for order, row in zip(orders, self._effects, strict=True)]

    def _term_columns(self, places: Ints, **more: Array) -> dict[str, Any]:
        terms = np.array([self.vocabulary.terms[i] for i in places], str)
        return {"term": terms, "word": np.array(self.vocabulary.spelt(places), str), **more}

    def _by_class(self, tops: list[Ints]) -> Columns:
        owners, places = np.arange(len(tops)).repeat([*map(len, tops)]), np.concatenate(tops)
        effects, documents = self._effects[owners, places], self.vocabulary.documents[places]
        own = self._term_columns(places, estimate=effects, documents=documents)
        return {"class": self.labels(owners), **own}

    def top_terms(self, n: int = 10) -> Frame:
        """For each class, the `n` terms that most raise its log odds."""
        require_count("n", n)
        return as_frame(self._by_class(self._telling(n)), self.library)

    def importance(self, new: Data | None = None, *, repeats: int = 5, seed: int = 0) -> Frame:
        """Each term, by the most that it moves the log odds between two classes."""
        if new is not None:
            raise OptionError("The importance of terms comes from the model, and takes no data.")
        sizes = np.ptp(self.coefficients, axis=0)
        order = np.argsort(-sizes, kind="stable")
        return as_frame(self._term_columns(order, importance=sizes[order]), self.library)

    def explain(self, text: str) -> Frame:
        """What each term of a text adds to the log odds of its predicted `class` over the next."""
        if not isinstance(text, str):
            raise OptionError(f"The text must be one string, but it is {text!r:.60}.")
        x = self._features(self.vocabulary.opened([text]))
        first, second = top_k((x @ self.coefficients.T + self.intercepts)[0], 2)
        parts = x.data * (self.coefficients[first] - self.coefficients[second])[x.indices]
        order = np.argsort(-np.abs(parts), kind="stable")
        columns = self._term_columns(x.indices[order], contribution=parts[order])
        return as_frame({"class": self.labels(np.full(x.nnz, first)), **columns}, self.library)

    def _tidy(self) -> Columns:
        """Each term under the class that it speaks for most."""
        best = self._effects.argmax(axis=0)
        order = np.argsort(-self._effects.max(axis=0).round(12), kind="stable")
        return self._by_class([order[best[order] == i] for i in range(len(self.classes))])

    def glance(self) -> dict[str, Cell]:
        return {
            "n": int(self.sizes.sum()),
            "n_dropped": self.n_dropped,
            "n_classes": len(self.classes),
            "n_terms": len(self.vocabulary.terms),
            "method": self.method,
            "language": self.vocabulary.analyser.language,
            **({"event": self.class_names[self.event]} if len(self.classes) == 2 else {}),
        }

    def _page(self) -> Page:
        vocabulary, names, n = self.vocabulary, self.class_names, int(self.sizes.sum())
        logistic = f"Logistic regression on TF-IDF, with the penalty {self.penalty:g}"
        facts = [
            ("Documents", row_count(n, self.n_dropped)),
            ("Vocabulary", f"{len(vocabulary.terms):,}"),
            *vocabulary.analyser.facts(),
            ("Model", logistic if self.method == "logistic" else "Multinomial naive Bayes"),
            *[("Event", f"{self.response} = {names[self.event]}")] * (len(names) == 2),
        ]
        telling = [", ".join(vocabulary.spelt(places)) for places in self._telling(_SHOWN)]
        sizes: Columns = {"class": names, "size": self.sizes, "share": self.sizes / n}
        parts: list[Part] = [
            Facts("", facts),
            Table(
                "Classes", sizes, {"class": self.response, "size": "Documents", "share": "Share"}
            ),
            Facts(
                "The most telling terms", [*zip(names, telling, strict=True)][: 4 * _CLASSES_SHOWN]
            ),
            Paragraph(
                "For its accuracy on new documents, use cross_validate, or confusion on a test set."
            ),
        ]
        lead = (
            f"The model has learnt {len(names)} classes of {self.response} from {n:,} documents. "
            "How well it tells them apart is not measured here: cross_validate does that."
        )
        return Page("Text classifier", self.formula, parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        own = zip(self.class_names[:_CLASSES_SHOWN], self._telling(15), self._effects, strict=False)
        panels = [
            term_panel(
                f"{self.response} = {name}", self.vocabulary.spelt(top), row[top], "Coefficient"
            )
            for name, top, row in own
        ]
        return [Chart("The most telling terms", panels, "The terms that most favour each class.")]
