"""The languages that can be named, and recognising one from its common words."""

import re
from collections import Counter
from functools import cache

from betahat.core.errors import OptionError, listed, suggestion
from betahat.data.columns import composed
from betahat.documents.stop_words import usual_list

NONE = "none"
_MAIN = ("english", "spanish", "portuguese", "vietnamese")
_PAIRS = """arabic:ar armenian:hy basque:eu catalan:ca czech:cs danish:da dutch:nl english:en
    esperanto:eo estonian:et finnish:fi french:fr german:de greek:el hindi:hi hungarian:hu
    indonesian:id irish:ga italian:it lithuanian:lt nepali:ne norwegian:no persian:fa polish:pl
    portuguese:pt romanian:ro russian:ru serbian:sr sesotho:st spanish:es swedish:sv tamil:ta
    turkish:tr vietnamese:vi yiddish:yi"""
CODES = dict(pair.split(":") for pair in _PAIRS.split())
_OTHER_NAMES = {
    **{code: name for name, code in CODES.items()},
    **dict.fromkeys(("inglés", "inglês", "ingles", "tiếng anh"), "english"),
    **dict.fromkeys(("español", "espanol", "castellano", "espanhol"), "spanish"),
    **dict.fromkeys(("português", "portugués", "portugues"), "portuguese"),
    **dict.fromkeys(("tiếng việt", "tieng viet", "vietnamita"), "vietnamese"),
}
_LEAST_SHARE, _LEAD = 0.1, 1.25
# These function words of Spanish and Portuguese are also English nouns.
_LOOKALIKES = frozenset(("ante", "era", "hay", "sea", "sin", "sob", "solo", "son", "soy"))
_VIETNAMESE_LETTER = re.compile("[ơư\u1ea0-\u1ef9]")


@cache
def stemmed() -> frozenset[str]:
    import Stemmer

    return frozenset(Stemmer.algorithms())


def named(language: object) -> str:
    """The language that a name, an ISO code or a locale such as pt-BR means."""
    known = sorted({*stemmed(), "vietnamese"} - {"porter", "dutch_porter"})
    if isinstance(language, str):
        name = re.sub(r"(?<=^\w\w)[-_]\w+$", "", composed(language).strip().lower())
        if (name := _OTHER_NAMES.get(name, name)) in (*known, NONE):
            return name
    raise OptionError(
        f"The language {language!r:.40} is not known.{suggestion(str(language), known)} The known "
        f"ones are {listed(known, 60)}. With 'none', no word is stemmed or dropped."
    )


def recognised(counts: Counter[str]) -> str:
    """The language whose stop words these words in lower case most often are, if one stands out."""

    def hits(language: str) -> float:
        found = counts.keys() & usual_list(CODES[language]) - _LOOKALIKES
        if language == "vietnamese":
            found.update(filter(_VIETNAMESE_LETTER.search, counts))
        # Every broad list has single letters, and they are abbreviations as often as words.
        uses = [counts[word] * (1 if word[1:] else 0.5) for word in found]
        # One word proves nothing, however often it comes: "car" is on the French list.
        return sum(uses) - max(uses, default=0) * (language not in _MAIN)

    scores = {language: hits(language) for language in CODES}
    main, best = max(_MAIN, key=scores.__getitem__), max(scores, key=scores.__getitem__)
    if scores[best] <= max(_LEAD * scores[main], scores[main] + 2):
        # The broad lists of the other languages catch more by chance.
        best, scores = main, {language: scores[language] for language in _MAIN}
    top = scores.pop(best)
    clear = top > max(scores.values()) and top >= _LEAST_SHARE * counts.total()
    return best if clear else NONE
