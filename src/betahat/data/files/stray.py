"""Finding the word that keeps a column of numbers from being numeric."""

from collections.abc import Sequence

from betahat.data.files.spelling import MISSING_NUMBER, is_number


def stray_text(values: Sequence[str]) -> str | None:
    """The first of a column's distinct texts that is not a number, if most of them are numbers.

    Any locale's spelling counts as a number. Marks for a missing number count for neither side.

    >>> stray_text(["5,1", "4,9", "5,2x"])
    '5,2x'
    >>> stray_text(["low", "high", "3"]) is None
    True
    """
    present = [value for value in values if value.strip() not in MISSING_NUMBER]
    words = [value for value in present if not is_number(value.strip())]
    return words[0] if 0 < 2 * len(words) < len(present) else None
