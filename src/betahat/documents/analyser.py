"""How a word becomes a term. It is settled once, and replayed on queries and new documents."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np

from betahat.core.errors import OptionError
from betahat.core.options import require_flag
from betahat.core.values import Finding
from betahat.data.source import Texts
from betahat.documents.languages import CODES, NONE, named, recognised, stemmed
from betahat.documents.stop_words import broad_list, negations_of, usual_list

StopWords: TypeAlias = bool | Literal["broad"] | Iterable[str]
Ngrams: TypeAlias = int | tuple[int, int]

LONGEST_NGRAM = 5
OPTIONS = (
    "language",
    "stop_words",
    "stem",
    "lemmas",
    "lowercase",
    "fold_accents",
    "numbers",
    "ngrams",
)
_SAMPLE_DOCUMENTS, _SAMPLE_CHARACTERS = 200, 20_000
_UNSEEN = re.compile("[ \u00ad\u200c\u200d\u2060\ufe00-\ufe0f]")
_APOSTROPHES = re.compile("[’´`ʼ]")
_NUMERAL = re.compile(r"^[\d.,⁄]+$", re.M)
_ELIDING = ("catalan", "french", "irish", "italian", "portuguese")
_ELISION = re.compile(r"^(?:\w|\w*qu|(?:a|da|de|ne|su)ll|un|quest|quell)'", re.M | re.I)
_ACCENTS = r"(?<=[A-Za-z\u0370-\u03ff])[\u0300-\u036f]+"
# The Portuguese stemmer knows these endings only with their accents.
_ENDINGS = {"cao": "ção", "coes": "ções", "avel": "ável", "ivel": "ível"}
_ENDINGS |= {"ancia": "ância", "encia": "ência", "encias": "ências"}
_ENDING = re.compile(f"(?:{'|'.join(_ENDINGS)})$", re.M)
_STROKES = dict(zip("đĐłŁøØı", "dDlLoOi", strict=True))
# Vietnamese has two customs for the tone mark of these endings: hoà and hòa, thuỷ and thủy.
_TONE = re.compile(
    r"(?<!q)(o(?=[ae])|u(?=y))([aey])([\u0300\u0301\u0303\u0309\u0323])$", re.M | re.I
)


@dataclass(frozen=True)
class Analyser:
    """`stop_words` are in lower case. `guessed` says that the documents showed the language."""

    language: str
    stop_words: tuple[str, ...] = ()
    roots: Literal["stems", "lemmas", "words"] = "words"
    lowercase: bool = True
    fold_accents: bool = False
    numbers: bool = True
    ngrams: tuple[int, int] = (1, 1)
    guessed: bool = False

    @classmethod
    def of(
        cls, documents: Iterable[Texts], options: Mapping[str, Any], *, negations: bool = False
    ) -> "Analyser":
        """The analyser for a function's `OPTIONS`. With `negations`, our lists spare those."""
        for name in ("stem", "lemmas", "lowercase", "fold_accents", "numbers"):
            require_flag(name, options[name])
        ngrams, given = _ngrams(options["ngrams"]), options["language"]
        language = language_of(documents) if given is None else named(given)
        roots: Any = "stems" if options["stem"] and language in stemmed() else "words"
        if options["lemmas"]:
            _require_lemmas(language)
            roots = "lemmas"
        listed = _stop_words(options["stop_words"], CODES.get(language, ""), negations)
        words = tuple(sorted(set(cls(language).spelt(listed))))
        flags = options["lowercase"], options["fold_accents"], options["numbers"]
        return cls(language, words, roots, *flags, ngrams, given is None)

    def require_sound(self) -> None:
        _ngrams(self.ngrams)
        if self.roots == "stems" and self.language not in stemmed():
            raise ValueError("The language has no stems.")

    @property
    def keeps_case(self) -> bool:
        """Whether the ASCII capitals matter. In Turkish, the small form of I is ı."""
        return not self.lowercase or self.language == "turkish"

    @cached_property
    def _dropped(self) -> frozenset[str]:
        # Without their accents, Vietnamese stop words are other words: thì is thi, an exam.
        folding = self.fold_accents and self.language != "vietnamese"
        folded = self._folded(self.stop_words) if folding else ()
        return frozenset((*self.stop_words, *folded, ""))

    def spelt(self, words: Sequence[str]) -> list[str]:
        """Each word in one spelling, or "" for a numeral that is to be dropped."""
        text = "\n".join(words)
        if not text.isascii():
            text = _UNSEEN.sub("", unicodedata.normalize("NFKC", _APOSTROPHES.sub("'", text)))
        if self.lowercase:
            dotless = text.replace("I", "ı") if self.language == "turkish" else text
            text = dotless.replace("İ", "i").lower()
        if self.language == "vietnamese":
            text = unicodedata.normalize("NFD", text.replace("ð", "đ").replace("Ð", "Đ"))
            text = _TONE.sub(r"\1\3\2", text)
        text = unicodedata.normalize("NFC", text.replace("`", "'"))
        if self.language in _ELIDING:
            text = _ELISION.sub("", text)
        return (text if self.numbers else _NUMERAL.sub("", text)).split("\n") if words else []

    def _folded(self, words: Sequence[str]) -> list[str]:
        """In Spanish, ñ is a letter of its own: año is not ano."""
        accents = r"(?!(?<=[nN])\u0303)" * (self.language == "spanish") + _ACCENTS
        text = re.sub(accents, "", unicodedata.normalize("NFD", "\n".join(words)))
        for letter, plain in _STROKES.items():
            text = text.replace(letter, plain)
        return unicodedata.normalize("NFC", text).split("\n") if words else []

    def terms(self, spelt: Sequence[str]) -> list[str]:
        """The term of each word that `spelt` gave, or "" for a stop word."""
        dropped = self._dropped
        if self.lowercase:
            words = ["" if word in dropped else word for word in spelt]
        else:
            words = ["" if word.lower() in dropped else word for word in spelt]
        if self.roots == "lemmas":
            lemmatize, code = _require_lemmas(self.language), _lemma_code(self.language)
            words = self.spelt([word and lemmatize(word, code) for word in words])
        # Folding comes before stemming, so that a word typed without its accents has the same stem.
        words = self._folded(words) if self.fold_accents else words
        if self.roots != "stems":
            return words
        import Stemmer

        stem_words = Stemmer.Stemmer(self.language, 0).stemWords
        if self.fold_accents and self.language == "portuguese" and words:
            accented = _ENDING.sub(lambda ending: _ENDINGS[ending[0]], "\n".join(words))
            stems = self._folded(stem_words(accented.split("\n")))
        else:
            stems = stem_words(words)
        return [stem or word for stem, word in zip(stems, words, strict=True)]

    def facts(self) -> list[tuple[str, str]]:
        low, high = self.ngrams
        language = self.language.title()
        if self.guessed:
            known = self.language != NONE
            language = (
                f"{language}, recognised from its common words" if known else "Not recognised"
            )
        steps = [
            self.roots + " with their case" * (not self.lowercase),
            f"in runs of {low} to {high}".removesuffix(f" to {low}") * (high > 1),
            "without accents" * self.fold_accents,
            "no numerals" * (not self.numbers),
            f"{len(self.stop_words):,} stop words dropped" * bool(self.stop_words),
        ]
        return [("Language", language), ("Terms", ", ".join(filter(None, steps)).capitalize())]

    def findings(self) -> Iterator[Finding]:
        if self.guessed and self.language == NONE:
            yield Finding(
                "language_unknown",
                "The documents do not show their language, so no word is stemmed or dropped.",
                "Name it with the option language.",
                "note",
            )


def language_of(documents: Iterable[Texts]) -> str:
    """The language of the openings of documents from all over the collection."""
    from betahat.documents.words import passages

    sample, stride, seen = list[str](), 1, 0
    for texts in documents:
        sample += filter(None, texts[-seen % stride :: stride])
        seen += len(texts)
        while len(sample) > _SAMPLE_DOCUMENTS:
            sample, stride = sample[::2], 2 * stride
    length = _SAMPLE_CHARACTERS // max(len(sample), 1)
    [passage] = passages([[text[:length] for text in sample]])
    counts, uses = Counter[str](), np.bincount(passage.words + 1)[1:].tolist()
    for word, count in zip(Analyser(NONE).spelt(passage.new), uses, strict=True):
        counts[word] += count * word[:1].isalpha()
    return recognised(counts)


def _ngrams(option: Any) -> tuple[int, int]:
    pair = tuple(option) if isinstance(option, list | tuple) else (1, option)
    whole = all(isinstance(x, Integral) and not isinstance(x, bool) for x in pair)
    if not (whole and len(pair) == 2 and 1 <= pair[0] <= pair[1] <= LONGEST_NGRAM):
        raise OptionError(
            f"The option ngrams must be the longest run of words, from 1 to {LONGEST_NGRAM}, or "
            f"the shortest and the longest, such as (2, 2), but it is {option!r}."
        )
    return int(pair[0]), int(pair[1])


def _stop_words(option: Any, code: str, negations: bool) -> list[str]:
    if isinstance(option, bool) or (isinstance(option, str) and option == "broad"):
        usual = usual_list(code) if option else frozenset()
        words = usual | broad_list(code) if option == "broad" else usual
        return [*words.difference(negations_of(code) if negations else ())]
    return word_list("stop_words", option, "True, False, 'broad'")


def word_list(option: str, value: Any, others: str) -> list[str]:
    """An option's words. `others` are the values that it may have besides."""
    own: list[Any] = [*value] if isinstance(value, Iterable) and not isinstance(value, str) else [0]
    if not all(isinstance(word, str) for word in own):
        raise OptionError(
            f"The option {option} must be {others} or a list of words, but it is {value!r:.60}."
        )
    return " ".join(own).split()


def _lemma_code(language: str) -> str:
    return {"norwegian": "nb", "serbian": "hbs"}.get(language) or CODES.get(language, "")


def _require_lemmas(language: str) -> Any:
    try:
        from simplemma import lemmatize
    except ImportError:
        raise OptionError(
            "Lemmas need the package simplemma. Install it with `pip install simplemma`, or with "
            "betahat's extra `lemmas`, or use stems."
        ) from None
    try:
        lemmatize("a", _lemma_code(language))
    except ValueError:
        raise OptionError(
            f"There are no lemmas for the language '{language}'. Name the documents' language, or "
            "remove the option lemmas."
        ) from None
    return lemmatize
