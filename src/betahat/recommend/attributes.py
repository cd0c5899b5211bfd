"""Items, and users' profiles, as vectors of their numbers, tags and text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np

from betahat.core.arrays import Csr, Floats
from betahat.core.errors import DataError, listed, quoted, suggestion
from betahat.data.columns import composed
from betahat.data.documents import Documents
from betahat.data.source import Source
from betahat.documents.analyser import Analyser
from betahat.documents.vocabulary import Limits, Vocabulary
from betahat.numeric import sparse
from betahat.recommend.ratings import numbers_in

_BETWEEN_TAGS = re.compile(r"\s*[|;,]\s*")
_HIGHEST_MARK = 100
_NO_TAG = ("", "(no genres listed)")
_TERMS = {"stop_words": True, "stem": True, "lemmas": False, "lowercase": True}
_TERMS_TOO = {"fold_accents": False, "numbers": True, "ngrams": 1}


def _tag_lists(source: Source, name: str) -> list[list[str]]:
    texts = (composed(text or "").strip() for text in chain.from_iterable(source.texts(name)))
    return [[tag for tag in _BETWEEN_TAGS.split(text) if tag not in _NO_TAG] for text in texts]


def is_prose(source: Source, name: str) -> bool:
    """Whether a column has sentences or titles, and not tags, which are short or repeat."""
    texts = [*islice(filter(None, chain.from_iterable(source.texts(name))), 2_000)]
    pieces = [piece for text in texts for piece in _BETWEEN_TAGS.split(text)]
    if not pieces or any("|" in text for text in texts[:20]):
        return False
    words = sum(len(piece.split()) for piece in pieces) / len(pieces)
    return words > 4 or (words > 1.5 and len(set(pieces)) > 0.7 * len(pieces))


def _share_a_scale(values: Floats) -> bool:
    """Whether several columns look like marks out of one total."""
    tops = values.max(axis=1)
    most = min(3 * tops[tops > 0].min(initial=np.inf), _HIGHEST_MARK)
    return bool(len(values) > 1 and values.min() >= 0 and tops.max() <= most)


@dataclass(frozen=True, eq=False)
class Attributes:
    """The numbers together, and each column of tags or text, weigh about the same in a vector."""

    numeric: tuple[str, ...]
    centres: Floats
    scales: Floats
    standardised: bool
    tags: Mapping[str, tuple[str, ...]]
    texts: tuple[Vocabulary, ...]

    @classmethod
    def learn(
        cls,
        source: Source,
        kinds: Mapping[str, str],
        scale: bool | None,
        plain: bool,
        language: str | None,
    ) -> "Attributes":
        """With no word on `scale`, numbers on one scale stay as they are if `plain`, or 0 and 1."""
        numeric = [name for name, kind in kinds.items() if kind == "numbers"]
        values = np.ma.masked_invalid(numbers_in(source, numeric) if numeric else np.empty((0, 1)))
        if scale is None:
            binary = bool(np.isin(values.filled(0), (0, 1)).all())
            scale = not (binary or (plain and _share_a_scale(values.filled(0))))
        centres = values.mean(axis=1).filled(0) * scale
        scales = values.std(axis=1, ddof=1).filled(0) if scale else np.ones(len(numeric))
        scales = np.where(scales > 1e-12 * np.abs(centres), scales, np.inf)
        length = np.sqrt(
            np.square((values.filled(centres[:, None]).T - centres) / scales).sum(axis=1).mean()
        )
        tags, texts = {}, []
        for name in (name for name, kind in kinds.items() if kind == "tags"):
            spellings = {
                tag.casefold(): tag for own in _tag_lists(source, name)[::-1] for tag in own
            }
            tags[name] = tuple(spellings[key] for key in sorted(spellings))
        for name in (name for name, kind in kinds.items() if kind == "text"):
            documents = Documents(source, name)
            analyser = Analyser.of(documents, _TERMS | _TERMS_TOO | {"language": language})
            texts.append(Vocabulary.learn(documents, analyser, Limits(), "log", "smooth", True)[0])
        return cls(tuple(numeric), centres, scales * (length or 1), scale, tags, tuple(texts))

    @property
    def columns(self) -> list[str]:
        return [*self.numeric, *self.tags, *(vocabulary.column for vocabulary in self.texts)]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """One for each cell of a vector."""
        words = (own.spelt(range(len(own.terms))) for own in self.texts)
        return (*self.numeric, *chain(*self.tags.values()), *chain(*words))

    def facts(self) -> list[tuple[str, str]]:
        numbers = listed(self.numeric) + (
            "; standardised" if self.standardised else "; as they are"
        )
        facts = {
            "Numbers": self.numeric and numbers,
            "Tags": listed(f"{name} ({len(own):,})" for name, own in self.tags.items()),
            "Text": listed(f"{own.column} ({len(own.terms):,} terms)" for own in self.texts),
        }
        return [(label, text) for label, text in facts.items() if text]

    def vectors(self, source: Source) -> Csr:
        """A vector of length 1 for each item. A missing number counts as the mean, or else as 0."""
        return self._joined(source, {name: source.resolve(name) for name in self.columns}, {})

    def profiles(self, source: Source, user: str | None) -> Csr:
        """The same for users, who may lack some columns, and may have one that weighs a tag."""
        own = {name.casefold(): name for name in source.names if name != user}
        present = {
            name: own.pop(name.casefold()) for name in self.columns if name.casefold() in own
        }
        tags = {tag.casefold() for tag in chain(*self.tags.values())}
        for name in (name for key, name in own.items() if key not in tags):
            known = [*self.columns, *chain(*self.tags.values())]
            raise DataError(
                f"A profile has '{name}', which is not a feature of the items."
                f"{suggestion(name, known)} They are {quoted(known)}."
            )
        return self._joined(source, present, own)

    def _joined(
        self, source: Source, present: Mapping[str, str], weights: Mapping[str, str]
    ) -> Csr:
        from scipy.sparse import csr_array, hstack

        numbers = np.full((len(self.numeric), n := source.n_rows), np.nan)
        if given := [i for i, name in enumerate(self.numeric) if name in present]:
            numbers[given] = numbers_in(source, [present[self.numeric[i]] for i in given])
        blocks = [csr_array(np.nan_to_num((numbers.T - self.centres) / self.scales))]
        for name, tags in self.tags.items():
            lists = _tag_lists(source, present[name]) if name in present else [[]] * n
            blocks.append(_tagged(source, lists, tags, weights))
        for own in self.texts:
            blank = csr_array((n, len(own.terms)))
            blocks.append(
                own.vectors(Documents(source, present[own.column]))
                if own.column in present
                else blank
            )
        return sparse.unit_rows(hstack(blocks, format="csr"))


def _tagged(
    source: Source, lists: list[list[str]], tags: Sequence[str], weights: Mapping[str, str]
) -> Csr:
    from scipy.sparse import csr_array

    places = {tag.casefold(): i for i, tag in enumerate(tags)}
    rows = [{places[key] for key in map(str.casefold, own) if key in places} for own in lists]
    columns, starts = (
        np.fromiter(chain(*map(sorted, rows)), np.int32),
        np.cumsum([0, *map(len, rows)]),
    )
    matrix = sparse.from_rows(np.ones(columns.size), columns, starts, len(tags))
    if weighed := [key for key in weights if key in places]:
        values = csr_array(np.nan_to_num(numbers_in(source, [weights[key] for key in weighed]).T))
        matrix = matrix + sparse.moved(
            values, np.array([places[key] for key in weighed]), len(tags)
        )
    return sparse.unit_rows(matrix)
