"""The errors that input can cause, and the helpers that word them."""

import difflib
from collections.abc import Iterable

from betahat.core.characters import safe_text


class BetahatError(Exception):
    """The base of every error that input can cause."""

    def __str__(self) -> str:
        return safe_text(super().__str__(), keep_newlines=True)


class DataError(BetahatError):
    """A file or table cannot be read, or holds a value that the method cannot use."""


class FormulaError(BetahatError):
    """A formula is malformed, or names a column or function that does not exist."""


class OptionError(BetahatError):
    """An option has a value that is not allowed."""


class FitError(BetahatError):
    """The model cannot be estimated from these rows."""


class OutputError(BetahatError):
    """A file cannot be written."""


class ModelFileError(BetahatError):
    """A saved model cannot be opened."""


class BetahatWarning(UserWarning):
    """A finding that invalidates the numbers of a result."""


def listed(items: Iterable[object], most: int = 12) -> str:
    """Join items with commas, cutting a long list short."""
    texts = [str(item) for item in items]
    if len(texts) > most:
        texts[most:] = [f"... ({len(texts):,} in all)"]
    return ", ".join(texts)


def quoted(items: Iterable[object], most: int = 12) -> str:
    """Like `listed`, with each item in quotes."""
    return listed((f"'{item}'" for item in items), most)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a space before it; or nothing."""
    folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), folded, n=1)
    return f" Did you mean '{folded[nearest[0]]}'?" if nearest else ""
