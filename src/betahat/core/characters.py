"""Which characters are safe to show, and how much room they take in a terminal."""

import re
import unicodedata

# Codes that move the cursor, reorder the text around them, or cannot be stored in UTF-8 or XML.
UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def safe_text(text: str, *, keep_newlines: bool = False) -> str:
    r"""The text with its control and direction codes spelt out, such as `\x1b` or `\u202e`."""
    if keep_newlines:
        return "\n".join(safe_text(line) for line in text.split("\n"))
    return UNSAFE.sub(lambda found: spelt_out(found.group()), text)


def spelt_out(character: str) -> str:
    """A character as Python would escape it."""
    return character.encode("unicode_escape").decode("ascii")


def width(text: str) -> int:
    """The terminal columns that the text fills: none for an accent, two for a wide character."""
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(character) in ("W", "F") else 1
        for character in unicodedata.normalize("NFC", text)
        if unicodedata.category(character) not in ("Mn", "Me", "Cf")
    )
