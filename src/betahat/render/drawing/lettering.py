"""Users' text in a figure: literal, in fonts that have its letters, and cut to fit."""

import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from matplotlib.font_manager import FontProperties, findfont, fontManager
from matplotlib.ft2font import FT2Font, LoadFlags

from betahat.core.characters import safe_text, spelt_out
from betahat.render.drawing.style import INK

# matplotlib ships this font, so figures look the same on every machine.
FAMILY = "DejaVu Sans"


def lettered(text: str, size: float, colour: str = INK) -> dict[str, Any]:
    """The properties under which matplotlib draws a text from `fitted` exactly as it is."""
    families = dict.fromkeys([FAMILY, *filter(None, map(_family, text.replace("\n", "")))])
    return {
        "fontfamily": list(families),
        "fontsize": size,
        "color": colour,
        "parse_math": False,
        "usetex": False,
    }


def fitted(text: str, size: float, room: float) -> str:
    """The text made drawable, and cut in the middle if it is longer than `room`.

    The middle goes because related labels tend to differ at one end or the other.
    """
    text = drawable(text)
    if length(text, size) <= room:
        return text
    room -= length("…", size)
    head = start_of(text, size, 0.6 * room)
    tail = start_of(text[::-1], size, room - length(head, size))[::-1]
    return f"{head.rstrip()}…{tail.lstrip()}"


def length(text: str, size: float) -> float:
    """How long a line of drawable text is, kerning aside."""
    return size * sum(map(_advance, text))


def start_of(text: str, size: float, room: float) -> str:
    """As much of a drawable text as fits in `room`."""
    for index, character in enumerate(text):
        room -= length(character, size)
        if room < 0:
            return text[:index]
    return text


def drawable(text: str) -> str:
    """A character that no font has is spelt out: an empty box would hide it, with a warning."""
    composed = unicodedata.normalize("NFC", safe_text(text))
    return "".join(each if _family(each) else spelt_out(each) for each in composed)


@cache
def _family(character: str) -> str | None:
    return next((name for name in _families() if _font(name).get_char_index(ord(character))), None)


def _families() -> Iterator[str]:
    yield FAMILY
    regular = {
        entry.name
        for entry in fontManager.ttflist
        if entry.style == "normal" and entry.weight == 400
    }
    # Last Resort claims every character and draws boxes; the cm fonts have their own encoding.
    usable = (name for name in regular if not name.startswith(("Last Resort", "cm")))
    yield from sorted(usable, key=lambda name: ("Sans" not in name, name))


@lru_cache(maxsize=32)
def _font(family: str) -> FT2Font:
    """A font of our own, because measuring changes the size of the one that matplotlib shares."""
    return FT2Font(findfont(FontProperties(family=[family], style="normal", weight=400)))


@cache
def _advance(character: str) -> float:
    """A character's width as a share of the font size."""
    font = _font(_family(character) or FAMILY)
    font.set_size(100, 72)
    return font.load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 100
