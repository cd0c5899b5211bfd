"""The sentiment of documents, from a list of words and their scores."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.core.arrays import Floats, Ints, top_k
from betahat.core.charts import Axis, Bars, Chart, Panel
from betahat.core.errors import DataError, OptionError, quoted
from betahat.core.numbers import number, percent, row_count
from betahat.core.options import no_interval, plain_options, require_count, require_flag
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.data.documents import Documents, new_documents, open_documents
from betahat.data.ids import Ids
from betahat.data.opening import Data, Frame, as_frame, frame_beside
from betahat.data.source import Source
from betahat.documents.analyser import Analyser, language_of, word_list
from betahat.documents.collection import OfDocuments, term_panel, text_call
from betahat.documents.languages import CODES, NONE, named
from betahat.documents.lexicons import english, own_lexicon
from betahat.documents.scorer import Scorer
from betahat.documents.stop_words import negations_of
from betahat.formula.holding import require_room_for
from betahat.results.result import is_short, warn

_KINDS = ("negative", "neutral", "positive")
_SHOWN = 10


@plain_options
def sentiment(
    data: Data,
    *,
    column: str | None = None,
    id: str | None = None,
    language: str | None = None,
    lexicon: Any = None,
    negations: bool | Iterable[str] = True,
    stem: bool = True,
) -> "Sentiment":
    """Score each document by adding up the scores of its words.

    A negation reverses the next three words, up to any punctuation. A word list misses irony and
    context, so a `classifier` does better where there are labels. In R this is tidytext's join of
    words with `get_sentiments()`, which ignores negations.

    Args:
        data: A string, a list of them, a table, or a folder of text files.
        column: The column of text. By default the only one, or the longest by far.
        id: The column that names the documents. By default their files, or their numbers from 1.
        language: By default it is recognised. Any but English needs a lexicon.
        lexicon: A dict of scores, or a table of words and then scores. By default the English words
            of VADER (Hutto and Gilbert, 2014), from -4 to 4. An entry may be a phrase.
        negations: The words that negate, or False for none. By default the language's.
        stem: Let a word that your lexicon lacks take the score of its words with the same stem.

    >>> import betahat as bh
    >>> bh.text.sentiment(["A good film.", "It is not good.", "It is on at six."]).scores
    array([ 1.9, -1.9,  0. ])
    >>> words = {"bueno": 1, "malo": -1}
    >>> bh.text.sentiment(["Las camas son buenas"], language="es", lexicon=words).scores
    array([1.])
    """
    options: dict[str, Any] = {"column": column, "id": id, "language": language, "stem": stem}
    require_flag("stem", stem)
    with working("Reading the documents"):
        documents = open_documents(data, column, aside=[id], single=True)
        require_room_for("sentiment", documents.source)
        spoken = language_of(documents) if language is None else named(language)
        if lexicon is None and spoken != "english" and (language or spoken != NONE):
            raise OptionError(
                f"There is no sentiment lexicon for the documents' language, '{spoken}', but only "
                "for English. Give your own with the option lexicon, or learn from labelled "
                "documents with text.classifier."
                + " If they are in English, say so with the option language."
                * (not language)
            )
        own = lexicon is not None
        guessed = language is None and (own or spoken != NONE)
        analyser = Analyser(spoken if own else "english", guessed=guessed)
        words = _negations(negations, analyser)
        scorer = Scorer(
            analyser,
            documents.column,
            own_lexicon(lexicon, analyser) if own else english(),
            words,
            own and stem,
        )
        scores, matches, terms = scorer.score(documents)
    if matches.max() < 0:
        raise DataError(f"Every document in '{documents.column}' is missing. Check the column.")
    short = is_short(lexicon)
    options["lexicon"] = (
        lexicon if short or isinstance(lexicon, str | Source | None) else np.empty(0)
    )
    options["negations"] = negations if isinstance(negations, bool) else list(words)
    doubts = [*_doubts(scorer, spoken, negations)]
    # The scores are often used without being printed.
    for doubt in doubts:
        warn(doubt)
    return Sentiment(
        scorer=scorer,
        ids=documents.ids(id),
        scores=scores,
        matches=matches,
        **terms,
        source=documents.source,
        findings=(*documents.source.origin.findings, *doubts, *_findings(matches, scorer)),
        library=documents.source.library,
        call=text_call(sentiment, documents, options),
    )


def _negations(option: Any, analyser: Analyser) -> tuple[str, ...]:
    if isinstance(option, bool):
        option = negations_of(CODES.get(analyser.language, "")) if option else []
    return tuple(sorted(analyser.spelt(word_list("negations", option, "True, False"))))


def _doubts(scorer: Scorer, spoken: str, negations: Any) -> Iterator[Finding]:
    """What may make the scores wrong for the documents' language."""
    if spoken == NONE and scorer.analyser.language == "english":
        message = "The documents do not show their language, and are scored as English."
        remedy = "Name it with the option language. Any but English needs a lexicon."
        yield Finding("language_unknown", message, remedy)
    if negations is True and not scorer.negations:
        message = "The negations of the documents' language are not known, so none is used."
        yield Finding("no_negations", message, "Name the language, or give the option negations.")


def _findings(matches: Ints, scorer: Scorer) -> Iterator[Finding]:
    if skipped := scorer.lexicon.skipped:
        message = f"These entries of the lexicon are left out: {quoted(skipped, 5)}."
        yield Finding("entries_left_out", message, "Symbols are not part of any word.", "note")
    if unscored := int(np.count_nonzero(matches == 0)):
        yield Finding(
            "no_words_scored",
            f"The lexicon has no word of {unscored:,} of the {matches.size:,} documents, which "
            "therefore count as neutral.",
            "A lexicon of this subject, or text.classifier, would cover more.",
            "note" if unscored < matches.size / 2 else "caution",
        )


def _columns(scores: Floats, matches: Ints) -> dict[str, Any]:
    kinds = np.array([*_KINDS, None], object)[np.nan_to_num(np.sign(scores) + 1, nan=3).astype(int)]
    return {"score": scores, "sentiment": kinds, "matches": matches.clip(0)}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Sentiment(OfDocuments):
    """`words` are those that were found, each with its value and its `plain` and `negated` uses."""

    scorer: Scorer
    ids: Ids
    scores: Floats
    matches: Ints
    words: tuple[str, ...]
    values: Floats
    plain: Ints
    negated: Ints

    def require_sound(self) -> None:
        if not self.scores.shape == self.matches.shape == (len(self.ids),):
            raise ValueError("The scores do not match the documents.")

    def predict(self, new: Data | None = None) -> Floats:
        """The score of each new document, or NaN if it is missing."""
        if new is None:
            return self.scores.copy()
        with working("Reading the documents"):
            return self._scored(new_documents(new, self.scorer.column))[0]

    def _scored(self, documents: Documents) -> tuple[Floats, Ints]:
        own, spoken = self.scorer.analyser.language, language_of(documents)
        if own != spoken and NONE not in (own, spoken):
            message = (
                f"The new documents seem to be in {spoken.title()}, but are scored as "
                f"{own.title()}."
            )
            warn(Finding("other_language", message, "If so, use a lexicon of their language."))
        return self.scorer.score(documents)[:2]

    def prediction_columns(
        self, source: Source, *, interval: str | None = None, level: float = 0.95
    ) -> Columns:
        no_interval(interval)
        return _columns(*self._scored(new_documents(source, self.scorer.column)))

    def augment(self) -> Frame:
        """The data with each document's `score`, `sentiment` and `matches` in the lexicon."""
        return frame_beside(self.own_table("augment"), _columns(self.scores, self.matches))

    def _top(self, count: int | None = None) -> dict[str, Any]:
        totals = self.values * (self.plain - self.negated)
        order = top_k(np.abs(totals), count)
        own = {"score": self.values, "count": self.plain, "negated": self.negated, "total": totals}
        return {"term": np.array(self.words, str)[order], **{x: own[x][order] for x in own}}

    def top_terms(self, n: int | None = None) -> Frame:
        """The words that add most to the `total`, with how often each is plain and `negated`."""
        require_count("n", 1 if n is None else n)
        return as_frame(self._top(n), self.library)

    def _tidy(self) -> Columns:
        return self.ids.beside(slice(None), _columns(self.scores, self.matches))

    def glance(self) -> dict[str, Cell]:
        scores = self.scores[self.matches >= 0]
        shares = np.bincount(np.sign(scores).astype(int) + 1, minlength=3) / scores.size
        return {
            "n": scores.size,
            "n_dropped": self.scores.size - scores.size,
            "mean_score": float(scores.mean()),
            **dict(zip(_KINDS, shares.tolist(), strict=True)),
        }

    def _page(self) -> Page:
        figures: Any = self.glance()
        lexicon, shares = self.scorer.lexicon, [f"{percent(figures[x])} {x}" for x in _KINDS[::-1]]
        facts = [
            ("Documents", row_count(figures["n"], figures["n_dropped"])),
            self.scorer.analyser.facts()[0],
            ("Lexicon", f"{lexicon.name}, with {len(lexicon.entries):,} entries"),
            ("Sentiment", ", ".join(shares)),
            ("Mean score", number(figures["mean_score"], 3)),
        ]
        top = self._top(_SHOWN)
        table = Table("The words that count most", top, {name: name.title() for name in top})
        lead = f"Of the {figures['n']:,} documents, {shares[0]} and {shares[2]} by their words."
        lead = lead.replace("% ", "% are ")
        parts: list[Part] = [Facts("", facts), *[table] * bool(self.words)]
        return Page("Sentiment", self.scorer.column, parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        scores, top = self.scores[self.matches >= 0], self._top(2 * _SHOWN)
        step = float(np.abs(scores).max() or 1) / 15
        # Only a score of exactly 0 is in the middle bar.
        bins, sizes = np.unique(
            np.sign(scores) * np.ceil(np.abs(scores) / step), return_counts=True
        )
        bars = [
            Bars(
                bins[own] * step,
                sizes[own].astype(float),
                0.9 * step,
                kind.title(),
            )
            for kind, own in zip(_KINDS[::-1], (bins > 0, bins == 0, bins < 0), strict=True)
        ]
        panels = [Panel("Scores", Axis("Score"), Axis("Documents"), [bars[0], bars[2], bars[1]])]
        panels += [
            term_panel("The words that count most", top["term"], top["total"], "Total score")
        ] * bool(self.words)
        return [Chart("Sentiment", panels)]
