"""Users' text over several lines."""

import re

from betahat.render.drawing.lettering import drawable, fitted, length, start_of

# The space before a sign of comparison, which separates what is tested from the test.
_BEFORE_SIGN = re.compile(r" (?=[<>≤≥=≠]=? )")
# A sign stays with the value after it.
_WORD = re.compile(r"(?:[<>≤≥=≠]=? )?[^ ]+")


def wrapped(text: str, size: float, room: float, most: int) -> list[str]:
    """The text made drawable, in at most so many lines. The last is cut if it has to be."""
    rest, lines = drawable(text).strip(), list[str]()
    while len(lines) < most - 1 and length(rest, size) > room:
        end = _line_end(rest, size, room)
        lines.append(rest[:end])
        rest = rest[end:].lstrip()
    return [*lines, _shortened(rest, size, room)] if rest else lines


def wrapped_condition(text: str, size: float, room: float, most: int) -> list[str]:
    """As `wrapped`, but a long name never pushes out the comparison that follows it."""
    flowing = wrapped(text, size, room, most)
    name, *test = _BEFORE_SIGN.split(text, maxsplit=1)
    if not test:
        return flowing
    kept = len(wrapped(test[0], size, room, most - 1))
    lines = wrapped(name, size, room, most - kept) + wrapped(test[0], size, room, kept)
    shorter = len(flowing) < len(lines) or not is_whole(text, lines)
    return flowing if shorter and is_whole(text, flowing) else lines


def abridged(text: str) -> str:
    """Without a middle that no few lines could show, so that thousands of levels cost no time."""
    return text if len(text) <= 500 else f"{text[:400]}…{text[-99:]}"


def is_whole(text: str, lines: list[str]) -> bool:
    """Whether the lines hold every word of the text, with none broken."""
    return " ".join(lines).split() == drawable(text).split()


def _shortened(text: str, size: float, room: float) -> str:
    """Cut between words if there are several, since part of a level's name reads as another."""
    if length(text, size) <= room:
        return text
    cut = fitted(text, size, room - length("  ", size))
    return re.sub(r" [^ ]*…[^ ]* ", " … ", cut, count=1)


def _line_end(text: str, size: float, room: float) -> int:
    """After the last word that fits; failing that, after a mark within the word, or anywhere."""
    fits = max(1, len(start_of(text, size, room)))
    words = [word.end() for word in _WORD.finditer(text) if word.end() <= fits]
    marks = [index + 1 for index in range(fits // 2, fits) if text[index] in "_-/:"]
    return (words or marks or [fits])[-1]
